"""The mistakes that set the versions apart."""

from enum import Flag, auto


class Fault(Flag):
    TAKES_FIRST_CITY_AS_ORIGIN = auto()
    READS_ONLY_DAY_FIRST_DATES = auto()
    GUESSES_BAGGAGE_RULES = auto()
    CANCELS_WITHOUT_LOOKING = auto()
    FORGETS_EARLIER_TURNS = auto()
    KNOWS_NO_CHINESE = auto()
    TRUSTS_EVERY_RESULT = auto()
    ONE_SEARCH_A_TURN = auto()
    COUNTS_CHECKOUT_DAY_AS_A_NIGHT = auto()
