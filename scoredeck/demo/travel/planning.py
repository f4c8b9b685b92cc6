"""Which tools a request calls for."""

from collections.abc import Container
from datetime import date
from typing import Any, NamedTuple

from scoredeck.demo.travel.habits import Habits
from scoredeck.demo.travel.reading import Request

TRANSFER = "transfer_to_agent"
# What an instruction calls each intent.
_TOPICS = {
    "flights": "flights",
    "status": "flights",
    "book": "bookings",
    "booking": "bookings",
    "cancel": "bookings",
    "baggage": "baggage",
    "hotel": "hotels",
    "weather": "weather",
}


class Call(NamedTuple):
    tool: str
    args: dict[str, Any]


class Instead(Exception):
    """No tool is called, and this phrase is the answer."""


def plan(request: Request, habits: Habits, tools: Container[str]) -> list[Call]:
    """Choose the calls that a request needs, from the agent's own tools."""
    if (topic := _TOPICS.get(request.intent or "")) and (colleague := habits.colleague_for(topic)):
        return [Call(TRANSFER, {"agent_name": colleague})]
    calls = _calls(request, habits)
    if calls[0].tool not in tools:
        raise Instead("guessed_baggage" if topic == "baggage" else "unknown")
    return calls


def _calls(request: Request, habits: Habits) -> list[Call]:
    match request.intent:
        case "flights" | "weather":
            searches = _flights(request, habits) if request.intent == "flights" else _forecasts(request)
            return searches[:1] if habits.searches_once else searches
        case "hotel":
            return [_hotel(request, habits)]
        case "status":
            return [Call("flight_status", {"flight": _need(request.flight, "flight")})]
        case "book":
            flight, day = _need(request.flight, "flight"), _need(request.dates, "date")[0]
            return [Call("book_flight", {"flight": flight, "date": day})]
        case "booking" | "cancel":
            booking = {"reference": _need(request.reference, "reference")}
            look, cancel = Call("get_booking", booking), Call("cancel_booking", booking)
            if request.intent == "booking":
                return [look]
            return [look, cancel] if habits.looks_before_cancelling else [cancel]
        case "baggage":
            return [Call("baggage_allowance", {"fare": _need(request.fare, "fare")})]
    raise Instead(request.intent or "unknown")


def _flights(request: Request, habits: Habits) -> list[Call]:
    cities = _need(request.cities, "city")
    marked = request.origin if habits.reads_from else None
    origin = _need(marked or (cities[0] if len(cities) > 1 else habits.home), "city")
    destination = _need([city for city in cities if city != origin], "city")[0]
    # A second date is the way back.
    legs = zip([(origin, destination), (destination, origin)], _need(request.dates, "date"), strict=False)
    return [Call("search_flights", {"origin": start, "destination": end, "date": day}) for (start, end), day in legs]


def _forecasts(request: Request) -> list[Call]:
    cities, day = _need(request.cities, "city"), _need(request.dates, "date")[0]
    return [Call("get_weather", {"city": city, "date": day}) for city in cities]


def _hotel(request: Request, habits: Habits) -> Call:
    city, days = _need(request.cities, "city")[-1], _need(request.dates, "date")
    between = (date.fromisoformat(days[-1]) - date.fromisoformat(days[0])).days
    nights = _need(request.nights or max(between, 0), "nights")
    if habits.counts_check_out:
        nights += 1
    return Call("search_hotels", {"city": city, "check_in": days[0], "nights": nights})


def _need[Fact](fact: Fact | None, name: str) -> Fact:
    if not fact:
        raise Instead(f"ask_{name}")
    return fact
