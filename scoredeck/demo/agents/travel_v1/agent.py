"""The first draft."""

from scoredeck.demo.travel import travel_agent
from scoredeck.demo.travel.faults import Fault

root_agent = travel_agent(
    Fault.TAKES_FIRST_CITY_AS_ORIGIN
    | Fault.READS_ONLY_DAY_FIRST_DATES
    | Fault.GUESSES_BAGGAGE_RULES
    | Fault.CANCELS_WITHOUT_LOOKING
    | Fault.FORGETS_EARLIER_TURNS
    | Fault.KNOWS_NO_CHINESE
    | Fault.TRUSTS_EVERY_RESULT
    | Fault.ONE_SEARCH_A_TURN
)
