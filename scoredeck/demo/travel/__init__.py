"""An ADK agent like any other, except that a script stands in for its language models."""

from google.adk.agents import LlmAgent

from scoredeck.demo.travel import tools
from scoredeck.demo.travel.model import ScriptedModel

# Neither is ever called. Their names give the script's tokens a price.
_SMALL_MODEL, _LARGE_MODEL = "gemini-2.5-flash-lite", "gemini-2.5-pro"


def travel_agent(*, desk: str, flights: str, hotels: str) -> LlmAgent:
    """Build one version from the instructions of its front desk and its two specialists."""
    flight_agent = LlmAgent(
        name="flight_agent",
        description="Finds, books and cancels flights, and knows the baggage rules.",
        model=ScriptedModel(model=_LARGE_MODEL),
        instruction=flights,
        tools=[
            tools.search_flights,
            tools.flight_status,
            tools.book_flight,
            tools.get_booking,
            tools.cancel_booking,
            tools.baggage_allowance,
        ],
    )
    hotel_agent = LlmAgent(
        name="hotel_agent",
        description="Finds hotel rooms.",
        model=ScriptedModel(model=_LARGE_MODEL),
        instruction=hotels,
        tools=[tools.search_hotels],
    )
    return LlmAgent(
        name="travel_agent",
        description="The front desk, which also knows the weather.",
        model=ScriptedModel(model=_SMALL_MODEL),
        instruction=desk,
        tools=[tools.get_weather],
        sub_agents=[flight_agent, hotel_agent],
    )
