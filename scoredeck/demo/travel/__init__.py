"""An ADK agent like any other, except that rules stand in for its language model."""

from google.adk.agents import LlmAgent

from scoredeck.demo.travel import tools
from scoredeck.demo.travel.faults import Fault
from scoredeck.demo.travel.model import RuleBasedModel

INSTRUCTION = """You help travellers with flights, bookings, hotels, baggage and the weather.
Take every fact from your tools, and answer briefly in the traveller's language.
Look a booking up before you cancel it. Ask when something is missing.
Home city: {home_city?}"""


def travel_agent(faults: Fault) -> LlmAgent:
    """Build one version of the travel agent."""
    return LlmAgent(
        name="travel_agent",
        model=RuleBasedModel(model="rule-based-demo", faults=faults),
        instruction=INSTRUCTION,
        tools=[
            tools.search_flights,
            tools.flight_status,
            tools.book_flight,
            tools.get_booking,
            tools.cancel_booking,
            tools.search_hotels,
            tools.get_weather,
            tools.baggage_allowance,
        ],
    )
