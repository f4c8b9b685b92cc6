"""Mends most of the first draft's faults."""

from scoredeck.demo.travel import travel_agent
from scoredeck.demo.travel.faults import Fault

root_agent = travel_agent(Fault.ONE_SEARCH_A_TURN)
