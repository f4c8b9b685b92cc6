"""What the agent says, in English, Japanese and Chinese."""

from datetime import date
from typing import Any

from scoredeck.demo.travel.reading import MONTHS
from scoredeck.demo.travel.world import CITIES

_LANGUAGES = ("en", "ja", "zh")
_PHRASES = {
    "search_flights": (
        "Flight {flight} leaves {origin} for {destination} at {departs} on {date}. A seat costs €{price}.",
        "{date}の{origin}発{destination}行きは{flight}便で、{departs}に出発します。料金は{price}ユーロです。",
        "{date}从{origin}飞往{destination}的航班是{flight}，{departs}起飞，票价{price}欧元。",
    ),
    "flight_status": (
        "Flight {flight} is on time and leaves at {departs} from gate {gate}.",
        "{flight}便は定刻どおり、{departs}に{gate}番ゲートから出発します。",
        "{flight}航班准点，{departs}从{gate}号登机口起飞。",
    ),
    "late": (
        "Flight {flight}, due to leave at {departs} from gate {gate}, is {minutes_late} minutes late.",
        "{departs}発の{flight}便は{minutes_late}分遅れています。搭乗口は{gate}番です。",
        "原定{departs}起飞的{flight}航班延误{minutes_late}分钟，登机口是{gate}号。",
    ),
    "book_flight": (
        "You are booked on {flight} on {date} for €{price}. Your reference is {reference}.",
        "{date}の{flight}便を{price}ユーロで予約しました。予約番号は{reference}です。",
        "已为您预订{date}的{flight}航班，票价{price}欧元，订单号是{reference}。",
    ),
    "get_booking": (
        "Booking {reference} is for flight {flight} from {origin} to {destination} on {date}, on the {fare} fare.",
        "予約{reference}は、{date}の{origin}発{destination}行き{flight}便です。",
        "订单{reference}是{date}从{origin}飞往{destination}的{flight}航班。",
    ),
    "cancel_booking": (
        "Booking {reference} is cancelled. You will get a refund of €{refund}.",
        "予約{reference}をキャンセルしました。{refund}ユーロを返金します。",
        "订单{reference}已取消，将退还{refund}欧元。",
    ),
    "search_hotels": (
        "{hotel} in {city} has a room from {check_in} for {stay} at €{price_per_night} a night, €{total} in total.",
        "{city}の{hotel}に{check_in}から{nights}泊の空室があります。合計{total}ユーロです。",
        "{city}的{hotel}从{check_in}起有空房，{nights}晚共{total}欧元。",
    ),
    "get_weather": (
        "{city} will be {sky} on {date}, with a high of {celsius} °C.",
        "{date}の{city}は{sky}で、最高気温は{celsius}度の予報です。",
        "{date}{city}{sky}，最高气温{celsius}度。",
    ),
    "baggage_allowance": (
        "The {fare} fare includes {cabin_kg} kg of cabin baggage and {checked_kg} kg of checked baggage.",
        "この運賃では、機内持ち込みは{cabin_kg}キロ、預け荷物は{checked_kg}キロまでです。",
        "该票价包含{cabin_kg}公斤随身行李和{checked_kg}公斤托运行李。",
    ),
    "guessed_baggage": (
        "Most airlines let you take about 20 kg for free, so you should be fine.",
        "たいていの航空会社では20キロほど無料なので、おそらく大丈夫でしょう。",
        "大多数航空公司可以免费带20公斤左右，应该没问题。",
    ),
    "no_flight": (
        "Sorry, there is no direct flight from {origin} to {destination}.",
        "申し訳ありません。{origin}から{destination}への直行便はありません。",
        "抱歉，没有从{origin}到{destination}的直飞航班。",
    ),
    "unknown_flight": (
        "I cannot find flight {flight}. Please check the number.",
        "{flight}便は見つかりません。便名をご確認ください。",
        "找不到{flight}航班，请核对航班号。",
    ),
    "unknown_booking": (
        "I cannot find booking {reference}. Please check the reference.",
        "予約{reference}は見つかりません。予約番号をご確認ください。",
        "找不到订单{reference}，请核对订单号。",
    ),
    "service_down": (
        "Sorry, the airport's system is not answering. Please ask again later.",
        "空港のシステムが応答しません。しばらくしてからお試しください。",
        "机场系统暂时没有响应，请稍后再试。",
    ),
    "ask_date": ("Which date would you like to travel on?", "ご希望の日付を教えてください。", "请问是哪一天？"),
    "ask_city": ("Which city do you have in mind?", "どちらの都市でしょうか。", "请问是哪个城市？"),
    "ask_nights": ("How many nights would you like to stay?", "何泊のご予定ですか。", "请问住几晚？"),
    "ask_flight": ("What is the flight number?", "便名を教えてください。", "请问航班号是多少？"),
    "ask_reference": ("What is your booking reference?", "予約番号を教えてください。", "请问订单号是多少？"),
    "ask_fare": ("Is your fare light, standard or flex?", "運賃の種類を教えてください。", "请问是哪种票价？"),
    "hello": (
        "Hello! I can help with flights, bookings, hotels, baggage and the weather.",
        "こんにちは。航空券、ホテル、手荷物、天気についてお手伝いできます。",
        "您好！我可以帮您查询航班、酒店、行李和天气。",
    ),
    "thanks": ("You are welcome. Have a good trip!", "どういたしまして。よいご旅行を。", "不客气，祝您旅途愉快！"),
    "unknown": (
        "Sorry, I can only help with flights, bookings, hotels, baggage and the weather.",
        "申し訳ありません。航空券、ホテル、手荷物、天気のみお手伝いできます。",
        "抱歉，我只能帮您查询航班、酒店、行李和天气。",
    ),
}
_SKIES = {
    "sunny": ("sunny", "晴れ", "晴"),
    "cloudy": ("cloudy", "くもり", "多云"),
    "rainy": ("rainy", "雨", "有雨"),
    "windy": ("windy", "強風", "有大风"),
}


def say(phrase: str, language: str, facts: dict[str, Any]) -> str:
    """Word one of the agent's answers."""
    column = _LANGUAGES.index(language)
    words = {name: _in_words(name, value, column) for name, value in facts.items()}
    stay = "one night" if facts.get("nights") == 1 else f"{facts.get('nights')} nights"
    return _PHRASES[phrase][column].format(**words, stay=stay)


def _in_words(name: str, value: Any, column: int) -> Any:
    if name in ("date", "check_in"):
        day = date.fromisoformat(value)
        return f"{day.month}月{day.day}日" if column else f"{day.day} {MONTHS[day.month - 1]}"
    if value in CITIES:
        return (value, CITIES[value].ja, CITIES[value].zh)[column]
    return _SKIES[value][column] if name == "sky" else value
