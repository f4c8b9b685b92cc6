"""What the scripted model understands of its instruction. Change these words there, and it acts otherwise."""

import re
from dataclasses import dataclass

LANGUAGES = {"en": "English", "ja": "Japanese", "zh": "Chinese"}
_HANDING_OVER = re.compile(r"Hand questions about ([^.]+) to (\w+)\.")
_HOME = re.compile(r"Home city: (\w+)")


@dataclass(frozen=True)
class Habits:
    languages: set[str]
    # The topics that it hands over, by the agent that gets them.
    colleagues: dict[str, str]
    home: str | None
    remembers: bool
    reads_month_first: bool
    reads_from: bool
    searches_once: bool
    looks_before_cancelling: bool
    counts_check_out: bool

    def colleague_for(self, topic: str) -> str | None:
        """Name the agent that a topic is to be handed to."""
        return next((name for name, topics in self.colleagues.items() if topic in topics), None)


def habits_from(instruction: str) -> Habits:
    """Read an agent's instruction."""
    return Habits(
        languages={code for code, name in LANGUAGES.items() if name in instruction},
        colleagues={name: topics for topics, name in _HANDING_OVER.findall(instruction)},
        home=home[1] if (home := _HOME.search(instruction)) else None,
        remembers="what the traveller said earlier" in instruction,
        reads_month_first="month first" in instruction,
        reads_from='the city after "from"' in instruction,
        searches_once="one search in a turn" in instruction,
        looks_before_cancelling="up before you cancel" in instruction,
        counts_check_out="including the day of check-out" in instruction,
    )
