"""Learns to search for two things at once, and breaks hotel searches."""

from scoredeck.demo.travel import travel_agent
from scoredeck.demo.travel.faults import Fault

root_agent = travel_agent(Fault.COUNTS_CHECKOUT_DAY_AS_A_NIGHT)
