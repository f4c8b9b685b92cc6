"""From what a person chose to a RunSpec, refusing whatever could not give a result."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_type_hints

import msgspec
from msgspec import Struct

from scoring import agents
from scoring.core.cases import Case
from scoring.core.datasets import Dataset
from scoring.core.errors import InputError
from scoring.core.outcomes import Outcome
from scoring.core.settings import cluster_address
from scoring.core.spec import DEFAULT_CONCURRENCY, PYTHON_FUNCTION, RunSpec, ScorerSpec
from scoring.core.text import checked_name, counted
from scoring.scorers.base import Estimate, Scorer
from scoring.services.sources import Cases
from scoring.store import contents, rules, runs
from scoring.wording import forecasts
from scoring.wording.figures import dollars, duration

MOST_REPEATS = 100
MOST_IN_FLIGHT = 1024
MOST_SCORERS = 50
_SAMPLE_CASES = 50
SETTINGS = ("repeats", "concurrency", "agent_concurrency", "timeout", "use_cache", "budget", "publish", "trace_limit")
_NEEDS = {"expected_response": "an expected answer", "expected_tool_calls": "expected tool calls"}


class Preflight(Struct):
    scorer: ScorerSpec
    cases: int
    # How many cases it can score, in words.
    reach: str
    # Where its credentials come from, in words, when none are missing.
    credentials: str
    credentials_problem: str | None
    estimate: Estimate | None

    @property
    def forecast(self) -> str:
        """The estimate in words; empty for a scorer that needs no judge."""
        if not self.estimate:
            return ""
        requests = _span(self.estimate.requests, "{:,}".format)
        cost = _span(self.estimate.cost, dollars) if self.estimate.cost else "unknown, so a budget does not limit it"
        time = _span(self.estimate.seconds, duration)
        return f"About {requests} judge requests; cost {cost}; {time}. Less where replies are cached."


class AgentPreflight(Struct):
    tries: int
    # The version whose run the estimate is from. The figures are `None` without one, or without a price.
    based_on: str | None
    cost: float | None
    seconds: float | None
    forecast: str


def plan(
    dataset: Cases,
    scorers: Sequence[Scorer],
    experiment: str,
    version: str | None = None,
    *,
    agent: str | None = None,
    **settings: Any,
) -> RunSpec:
    """Check what a person chose, and make it a specification. It stores nothing.

    A scorer that was given no threshold takes the experiment's pass mark. `settings` are RunSpec's other fields.
    """
    experiment = checked_name(experiment, "experiment name")
    commit = _commit_of(agent)
    version = checked_name(version or commit or _next_version(experiment), "version name")
    # Cases that are not stored get their number when the run is started.
    dataset_id = dataset.id if isinstance(dataset, Dataset) else 0
    specs = scorer_specs(dataset, with_pass_marks(experiment, scorers))
    spec = RunSpec(experiment, version, dataset_id, specs, agent, commit=commit, **typed_settings(settings))
    check_settings(spec)
    if spec.agent is None and not dataset.facts.recordings:
        raise InputError(f"{dataset.name} holds no recorded answers. Choose an agent to answer its questions.")
    if spec.agent is None and spec.repeats > 1:
        raise InputError("Repeats need an agent. To repeat a recorded case, give several rows the same id and input.")
    return spec


def with_pass_marks(experiment: str, scorers: Sequence[Scorer]) -> list[Scorer]:
    """Give each scorer the experiment's pass mark for it, unless it was given a threshold."""
    marks = rules.rules_of(experiment).pass_marks
    return [
        scorer.model_copy(update={"threshold": marks[name]})
        if (name := scorer.spec().name) in marks and "threshold" not in scorer.model_fields_set
        else scorer
        for scorer in scorers
    ]


def scorer_specs(dataset: Cases, scorers: Sequence[Scorer], kept: Sequence[ScorerSpec] = ()) -> list[ScorerSpec]:
    """Check that these scorers, beside those `kept`, can score the dataset, and specify them all."""
    specs = [*kept, *(scorer.spec() for scorer in scorers)]
    if not scorers:
        raise InputError("Choose at least one scorer.")
    if len(specs) > MOST_SCORERS:
        raise InputError(f"A run can have up to {MOST_SCORERS} scorers.")
    for name, count in Counter(checked_name(spec.name, "scorer name") for spec in specs).items():
        if count > 1:
            raise InputError(f"Two scorers are named {name}. Give one of them another name, with its `name` option.")
    if not any(dataset.facts.cases_with(scorer.needs) for scorer in scorers):
        lacking = " or ".join(dict.fromkeys(_NEEDS[scorer.needs] for scorer in scorers if scorer.needs))
        raise InputError(f"Every case would be skipped: no case in {dataset.name} has {lacking}.")
    return specs


def typed_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """Convert settings to the types that RunSpec declares. A spec stored with any other could not be read back."""
    types, typed = get_type_hints(RunSpec), {}
    for name, value in given.items():
        if name not in SETTINGS:
            raise InputError(f"There is no setting named {name}. The settings are {', '.join(SETTINGS)}.")
        try:
            # `item` is how NumPy's numbers become Python's.
            typed[name] = msgspec.convert(value.item() if hasattr(value, "item") else value, types[name], strict=False)
        except ValueError as error:
            raise InputError(f"{name} cannot be {value!r}. {error}.") from None
    return typed


def check_settings(spec: RunSpec) -> None:
    """Refuse settings that are out of range."""
    for what, value, most in (
        ("number of repeats", spec.repeats, MOST_REPEATS),
        ("number of judge requests at once", spec.concurrency, MOST_IN_FLIGHT),
        ("number of agent cases at once", spec.agent_concurrency, MOST_IN_FLIGHT),
    ):
        if not 1 <= value <= most:
            raise InputError(f"The {what} must be from 1 to {most:,}, not {value}.")
    if not 0 < spec.timeout < float("inf"):
        raise InputError("The time limit must be a number of seconds above zero.")
    if spec.budget is not None and not 0 < spec.budget < float("inf"):
        raise InputError("The budget must be an amount above zero.")
    if spec.trace_limit < 0:
        raise InputError("The number of traces to publish cannot be negative.")


def suggested_version(experiment: str, agent: str | None) -> str:
    """Suggest a version name: the agent's commit, or else the next free one of v1, v2 and so on."""
    return _commit_of(agent) or _next_version(experiment)


def _commit_of(agent: str | None) -> str:
    return (agents.default_version(agent) or "") if agent and agent != PYTHON_FUNCTION else ""


def _next_version(experiment: str) -> str:
    taken = runs.versions(experiment)
    return next(name for number in range(len(taken) + 1, 2 * len(taken) + 2) if (name := f"v{number}") not in taken)


def preflight(
    dataset: Cases, scorer: Scorer, *, live: bool, repeats: int = 1, concurrency: int = DEFAULT_CONCURRENCY
) -> Preflight:
    """Work out, before a run, how many cases a scorer can score, what it lacks and what it may cost."""
    facts = dataset.facts
    cases = facts.cases_with(scorer.needs)
    estimate = None
    if scorer.uses_judge and cases:
        each = repeats if live else (facts.recordings + facts.unrecorded_cases) / facts.cases
        estimate = scorer.estimate(_samples(dataset, live), round(cases * each), concurrency)
    reach = _reach(dataset, scorer, cases)
    if scorer.uses_judge and cluster_address():
        return Preflight(
            scorer.spec(), cases, reach, "The cluster's workers use their own credentials.", None, estimate
        )
    credentials = "Credentials are set." if scorer.uses_judge else "Needs no credentials."
    return Preflight(scorer.spec(), cases, reach, credentials, scorer.credentials_problem(), estimate)


def agent_preflight(dataset: Cases, spec: RunSpec, checks: Sequence[Preflight]) -> AgentPreflight | None:
    """Estimate what the agent will cost and take, from its last run. `None` for recorded answers.

    Of `spec` it reads the agent, the experiment, the repeats, the cases at once and the budget.
    """
    if not spec.agent:
        return None
    tries = dataset.facts.cases * spec.repeats
    version, usage = runs.last_usage(spec.agent, spec.experiment) or (None, None)
    cost = None if not usage or usage.cost_per_case is None else usage.cost_per_case * tries
    seconds = (usage.mean_seconds or 0) * math.ceil(tries / spec.agent_concurrency) if usage else None
    judges = sum(check.estimate.cost[0] for check in checks if check.estimate and check.estimate.cost)
    told = [
        forecasts.agent_forecast(tries, version, usage, cost, seconds),
        forecasts.budget_outlook(spec.budget, usage, cost, judges),
    ]
    return AgentPreflight(tries, version, cost, seconds, " ".join(filter(None, told)))


def _reach(dataset: Cases, scorer: Scorer, cases: int) -> str:
    facts = dataset.facts
    reach = f"Can score {cases:,} of {counted(facts.cases, 'case')}."
    if scorer.needs and cases < facts.cases:
        reach += f" It skips the {facts.cases - cases:,} without {_NEEDS[scorer.needs]}."
    if facts.expecting_no_calls and scorer.spec().options.get("match_type", "EXACT") != "EXACT":
        reach += (
            f" Nothing is checked in the {counted(facts.expecting_no_calls, 'case')} with no expected calls, "
            "because this setting allows extra calls."
        )
    return reach


def _samples(dataset: Cases, live: bool) -> list[tuple[Case, Outcome | None]]:
    spread = list(range(0, dataset.facts.cases, max(1, dataset.facts.cases // _SAMPLE_CASES)))
    found = contents.read(dataset, spread) if isinstance(dataset, Dataset) else dataset.read(spread)
    return [(case, recorded[0] if recorded and not live else None) for case, recorded in found]


def _span(ends: tuple[Any, Any], words: Callable[[Any], str]) -> str:
    return " to ".join(dict.fromkeys(map(words, ends)))
