"""Everything that is needed to carry out a run, and to read its results later."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, Literal

from msgspec import Struct, structs

from scoring.core.distinctions import distinctions

DEFAULT_EXPERIMENT = "Default"
# Starts the names of the demo's experiment and dataset.
DEMO_PREFIX = "Demo: "
DEFAULT_CONCURRENCY = 64
DEFAULT_AGENT_CONCURRENCY = 16
DEFAULT_TIMEOUT = 300.0
DEFAULT_TRACE_LIMIT = 1000

# The `agent` of a run whose answers came from a Python function, which only its own process can call.
PYTHON_FUNCTION = "python:predict_fn"
# The `agent` of a run whose tries were read from a baseline file. It cannot be played.
BASELINE_FILE = "file:baseline"


class ScorerSpec(Struct, frozen=True):
    # A built-in scorer's class name, or `path/to/file.py::name`.
    kind: str
    # Unique within a run.
    name: str
    threshold: float
    # Every other option, defaults included, as JSON. A custom scorer has a fingerprint of its code and settings.
    options: dict[str, Any] = {}
    # The plain words: "Used the right tools", "using the right tools", and a sentence on what is checked.
    title: str = ""
    activity: str = ""
    about: str = ""
    # Whether a turn's context or extra expectations can change the score.
    reads_extras: bool = False

    @property
    def measure(self) -> tuple[str, list[tuple[str, Any]]]:
        """What decides its scores. A file's folder does not: two checkouts hold the same scorer."""
        return PurePath(self.kind).name, sorted(self.options.items())

    def measures_like(self, other: ScorerSpec) -> bool:
        """Tell whether two scorers give the same scores, whatever their names and thresholds."""
        return self.measure == other.measure

    @property
    def plain(self) -> ScorerSpec:
        """As it is on its own, without the words that `told_apart` added."""
        title, bracket, words = self.title.partition(" (")
        # A custom scorer's title is its name, which may hold anything.
        if not bracket or self.title == self.name:
            return self
        return structs.replace(self, title=title, activity=self.activity.removesuffix(bracket + words))


def told_apart(scorers: Sequence[ScorerSpec]) -> list[ScorerSpec]:
    """Add what differs to the titles and activities of scorers of one kind: options, else pass marks, else names."""
    found = [scorer.plain for scorer in scorers]
    kinds: dict[str, list[int]] = defaultdict(list)
    for index, scorer in enumerate(found):
        if scorer.title not in ("", scorer.name):
            kinds[scorer.title].append(index)
    for indexes in (indexes for indexes in kinds.values() if len(indexes) > 1):
        alike = [found[index] for index in indexes]
        words = distinctions([scorer.options for scorer in alike])
        words = _added_where_equal(words, [f"pass mark {scorer.threshold:g}" for scorer in alike])
        words = _added_where_equal(words, [scorer.name for scorer in alike])
        for index, scorer, own in zip(indexes, alike, words, strict=True):
            if own:
                title, activity = f"{scorer.title} ({own})", f"{scorer.activity} ({own})"
                found[index] = structs.replace(scorer, title=title, activity=activity)
    return found


def _added_where_equal(words: list[str], more: list[str]) -> list[str]:
    pairs = list(zip(words, more, strict=True))
    return [", ".join(filter(None, pair)) if pairs.count(pair) < words.count(pair[0]) else pair[0] for pair in pairs]


class RunSpec(Struct, frozen=True):
    experiment: str
    version: str
    dataset_id: int
    scorers: list[ScorerSpec]
    # An agent's folder or URL; `None` scores the dataset's recorded answers.
    agent: str | None = None
    repeats: int = 1
    # The ceiling on judge requests in flight.
    concurrency: int = DEFAULT_CONCURRENCY
    agent_concurrency: int = DEFAULT_AGENT_CONCURRENCY
    # Seconds that the agent gets for one case.
    timeout: float = DEFAULT_TIMEOUT
    use_cache: bool = True
    # US dollars that the agent and the judges may cost together, before the run pauses.
    budget: float | None = None
    publish: bool = True
    trace_limit: int = DEFAULT_TRACE_LIMIT
    # The git commit of an agent's folder when the run was planned. Empty if git does not track it.
    commit: str = ""
    # The id of the run that it was started to be checked against.
    against: str = ""
    # The limits that this check was given over its experiment's, as the fields of `Rules`.
    limits: dict[str, Any] = {}
    # Only on a run of fresh tries: the id of the run whose agent made them.
    tries_of: str = ""

    def __post_init__(self) -> None:
        # Also when it is read, so that stored runs get the words too.
        structs.force_setattr(self, "scorers", told_apart(self.scorers))


Need = Literal["expected_response", "expected_tool_calls"]


class DatasetFacts(Struct):
    """Counts over a dataset, enough to plan a run without reading it."""

    cases: int = 0
    turns: int = 0
    expected_tool_calls: int = 0
    # Recorded answers, repeats included, and the cases that have none.
    recordings: int = 0
    unrecorded_cases: int = 0
    # Cases with at least one turn that has the expectation.
    with_expected_response: int = 0
    with_expected_tool_calls: int = 0
    # Cases whose expected tool calls are all empty lists.
    expecting_no_calls: int = 0

    def cases_with(self, need: Need | None) -> int:
        """Count the cases that have what a scorer needs."""
        return self.cases if need is None else int(getattr(self, f"with_{need}"))
