"""Which tools a request calls for."""

from datetime import date
from typing import Any, NamedTuple, TypeVar

from scoredeck.demo.travel.faults import Fault
from scoredeck.demo.travel.reading import Request

Fact = TypeVar("Fact")


class Call(NamedTuple):
    tool: str
    args: dict[str, Any]


class Instead(Exception):
    """No tool is called, and this phrase is the answer."""


def plan(request: Request, home: str | None, faults: Fault) -> list[Call]:
    """Choose the tool calls that a request needs."""
    match request.intent:
        case "flights" | "weather":
            searches = _flights(request, home, faults) if request.intent == "flights" else _forecasts(request)
            return searches[:1] if Fault.ONE_SEARCH_A_TURN in faults else searches
        case "hotel":
            return [_hotel(request, faults)]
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
            return [cancel] if Fault.CANCELS_WITHOUT_LOOKING in faults else [look, cancel]
        case "baggage":
            if Fault.GUESSES_BAGGAGE_RULES in faults:
                raise Instead("guessed_baggage")
            return [Call("baggage_allowance", {"fare": _need(request.fare, "fare")})]
    raise Instead(request.intent or "unknown")


def _flights(request: Request, home: str | None, faults: Fault) -> list[Call]:
    cities = _need(request.cities, "city")
    marked = None if Fault.TAKES_FIRST_CITY_AS_ORIGIN in faults else request.origin
    origin = _need(marked or (cities[0] if len(cities) > 1 else home), "city")
    destination = _need([city for city in cities if city != origin], "city")[0]
    # A second date is the way back.
    legs = zip([(origin, destination), (destination, origin)], _need(request.dates, "date"), strict=False)
    return [Call("search_flights", {"origin": start, "destination": end, "date": day}) for (start, end), day in legs]


def _forecasts(request: Request) -> list[Call]:
    cities, day = _need(request.cities, "city"), _need(request.dates, "date")[0]
    return [Call("get_weather", {"city": city, "date": day}) for city in cities]


def _hotel(request: Request, faults: Fault) -> Call:
    city, days = _need(request.cities, "city")[-1], _need(request.dates, "date")
    between = (date.fromisoformat(days[-1]) - date.fromisoformat(days[0])).days
    nights = _need(request.nights or max(between, 0), "nights")
    if Fault.COUNTS_CHECKOUT_DAY_AS_A_NIGHT in faults:
        nights += 1
    return Call("search_hotels", {"city": city, "check_in": days[0], "nights": nights})


def _need(fact: Fact | None, name: str) -> Fact:
    if not fact:
        raise Instead(f"ask_{name}")
    return fact
