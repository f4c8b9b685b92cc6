"""A small made-up timetable. Prices are in euros."""

from typing import NamedTuple

YEAR = 2027


class City(NamedTuple):
    ja: str
    zh: str
    hotel: str
    price_per_night: int
    sky: str
    celsius: int


class Flight(NamedTuple):
    origin: str
    destination: str
    departs: str
    price: int
    gate: str
    minutes_late: int = 0


CITIES = {
    "London": City("ロンドン", "伦敦", "Canal House", 160, "rainy", 14),
    "Paris": City("パリ", "巴黎", "Hotel Lanterne", 140, "cloudy", 18),
    "Oslo": City("オスロ", "奥斯陆", "Fjord Lodge", 130, "windy", 11),
    "Lisbon": City("リスボン", "里斯本", "Casa Azul", 90, "sunny", 24),
    "Rome": City("ローマ", "罗马", "Villa Pineta", 110, "sunny", 26),
    "Tokyo": City("東京", "东京", "Maple Inn", 120, "cloudy", 21),
    "Osaka": City("大阪", "大阪", "River Gate", 85, "rainy", 20),
    "Shanghai": City("上海", "上海", "Lotus Court", 95, "rainy", 23),
    "Beijing": City("北京", "北京", "Pine Garden", 80, "windy", 19),
}

# Each flies every day.
FLIGHTS = {
    "SD101": Flight("London", "Paris", "08:15", 89, "A4"),
    "SD102": Flight("Paris", "London", "18:40", 95, "C2", minutes_late=25),
    "SD203": Flight("London", "Lisbon", "10:05", 120, "A9"),
    "SD204": Flight("Lisbon", "London", "15:30", 115, "B1"),
    "SD310": Flight("Oslo", "Rome", "07:20", 149, "D3"),
    "SD311": Flight("Rome", "Oslo", "13:45", 155, "E6", minutes_late=50),
    "SD320": Flight("Oslo", "London", "09:10", 99, "D7"),
    "SD415": Flight("Paris", "Rome", "11:25", 105, "C8"),
    "SD520": Flight("Paris", "Tokyo", "21:50", 690, "F1"),
    "SD601": Flight("Tokyo", "Osaka", "09:30", 70, "12"),
    "SD602": Flight("Osaka", "Tokyo", "17:10", 75, "5", minutes_late=15),
    "SD710": Flight("Tokyo", "Shanghai", "10:45", 230, "31"),
    "SD801": Flight("Beijing", "Shanghai", "08:00", 110, "22"),
    "SD802": Flight("Shanghai", "Beijing", "19:20", 115, "9", minutes_late=40),
    "SD811": Flight("Shanghai", "Osaka", "12:35", 190, "17"),
}
# Its status comes from a service that often fails, which makes one case flaky.
UNRELIABLE_FLIGHT = "SD310"

# The flight, its date and the fare.
BOOKINGS = {
    "KX4821": ("SD101", "2027-05-12", "flex"),
    "MB7305": ("SD310", "2027-06-03", "standard"),
    "QT1967": ("SD203", "2027-05-28", "light"),
    "RW5540": ("SD601", "2027-05-20", "flex"),
    "HN2284": ("SD801", "2027-06-09", "standard"),
}
REFUNDED_SHARE = {"light": 0.0, "standard": 0.5, "flex": 1.0}
# Kilograms in the cabin and in the hold.
BAGGAGE = {"light": (8, 0), "standard": (8, 23), "flex": (12, 32)}
