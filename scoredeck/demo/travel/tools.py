"""The agent's tools. They change nothing but the session's state, so cases can run in any order."""

import zlib
from typing import Any

from google.adk.tools.tool_context import ToolContext

from scoredeck.demo.travel.world import BAGGAGE, BOOKINGS, CITIES, FLIGHTS, REFUNDED_SHARE, UNRELIABLE_FLIGHT

Result = dict[str, Any]


def search_flights(origin: str, destination: str, date: str, tool_context: ToolContext) -> Result:
    """Find the direct flight between two cities on a date (YYYY-MM-DD)."""
    for number, flight in FLIGHTS.items():
        if (flight.origin, flight.destination) == (origin, destination):
            tool_context.state["offered_flight"] = number
            return {"flight": number, "departs": flight.departs, "price": flight.price}
    return {"error": "no_flight"}


def flight_status(flight: str, tool_context: ToolContext) -> Result:
    """Today's departure time, gate and delay of a flight."""
    if flight not in FLIGHTS:
        return {"error": "unknown_flight"}
    # Fails in half of all sessions. Scoredeck's ids end in the repeat's number, so there it is every second one.
    if flight == UNRELIABLE_FLIGHT and ord(tool_context.user_id[-1]) % 2 == 0:
        return {"error": "service_down"}
    found = FLIGHTS[flight]
    return {"departs": found.departs, "gate": found.gate, "minutes_late": found.minutes_late}


def book_flight(flight: str, date: str, tool_context: ToolContext) -> Result:
    """Book one seat on a flight on a date (YYYY-MM-DD)."""
    if flight not in FLIGHTS:
        return {"error": "unknown_flight"}
    reference = f"NB{zlib.crc32(f'{flight}{date}'.encode()) % 9000 + 1000}"
    tool_context.state["booked"] = reference
    return {"reference": reference, "price": FLIGHTS[flight].price}


def get_booking(reference: str) -> Result:
    """The flight, date and fare of a booking."""
    if reference not in BOOKINGS:
        # A fault that no version has mended: the other tools return their errors, and this one raises.
        raise ValueError(f"There is no booking {reference}.")
    flight, date, fare = BOOKINGS[reference]
    route = FLIGHTS[flight]
    return {"flight": flight, "origin": route.origin, "destination": route.destination, "date": date, "fare": fare}


def cancel_booking(reference: str, tool_context: ToolContext) -> Result:
    """Cancel a booking for good, and refund what its fare allows."""
    if reference not in BOOKINGS:
        return {"error": "unknown_booking"}
    flight, _, fare = BOOKINGS[reference]
    tool_context.state["cancelled"] = reference
    return {"refund": round(FLIGHTS[flight].price * REFUNDED_SHARE[fare])}


def search_hotels(city: str, check_in: str, nights: int, tool_context: ToolContext) -> Result:
    """Find a room from a date (YYYY-MM-DD) for a number of nights."""
    price = CITIES[city].price_per_night
    tool_context.state["offered_room"] = {"hotel": CITIES[city].hotel, "nights": nights}
    return {"hotel": CITIES[city].hotel, "price_per_night": price, "total": price * nights}


def get_weather(city: str, date: str) -> Result:
    """The forecast for a city on a date (YYYY-MM-DD)."""
    return {"sky": CITIES[city].sky, "celsius": CITIES[city].celsius}


def baggage_allowance(fare: str) -> Result:
    """The kilograms of baggage that a fare includes: light, standard or flex."""
    cabin, checked = BAGGAGE[fare]
    return {"cabin_kg": cabin, "checked_kg": checked}
