"""Scores across an experiment's runs: each scorer's trend, that of cost and time, and one case's history."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from scoring.core.runs import Run
from scoring.core.scores import Attempt
from scoring.core.spec import ScorerSpec, told_apart
from scoring.core.spending import AgentUsage
from scoring.core.summary import ScorerSummary
from scoring.services.results import agent_usage_of, scores_of, summary_of
from scoring.store import results
from scoring.wording.sentences import scorer_settings

RECENT_RUNS = 30


class TrendPoint(Struct):
    run: Run
    # The version, numbered where several runs share it.
    label: str
    summary: ScorerSummary
    # An index into the trend's set-ups. Only points of one set-up are on the same scale.
    setup: int


class Trend(Struct):
    scorer: ScorerSpec
    points: list[TrendPoint]
    # Each distinct dataset and scorer setting, in words.
    setups: list[str]


class UsagePoint(Struct):
    run: Run
    label: str
    usage: AgentUsage
    # Only points of one set of cases are on the same scale.
    setup: int


class Appearance(Struct):
    run: Run
    attempts: list[Attempt]
    # Whether its question or expectations were others in that run.
    differs: bool


def trends(newest_first: Sequence[Run]) -> list[Trend]:
    """Work out each scorer's trend over the recent finished runs, oldest first. The latest run's scorers lead."""
    finished = recent(newest_first)
    found = {scorer.name: Trend(scorer, [], []) for scorer in scorers_in(finished)}
    setups: dict[str, dict[str, int]] = {name: {} for name in found}
    for run, label in zip(finished[::-1], distinct_labels(finished[::-1]), strict=True):
        for scorer in run.spec.scorers:
            trend, known, summary = found[scorer.name], setups[scorer.name], summary_of(run)[scorer.name]
            if summary.pass_rate is not None:
                measure = repr((run.dataset.cases_hash, scorer.measure, scorer.threshold))
                if measure not in known:
                    known[measure] = len(known)
                    trend.setups.append(f"{run.dataset.label}; {scorer_settings(scorer)}")
                trend.points.append(TrendPoint(run, label, summary, known[measure]))
    return [trend for trend in found.values() if trend.points]


def usage_trend(newest_first: Sequence[Run]) -> list[UsagePoint]:
    """List what the agent spent in those of the recent finished runs that measured it, oldest first."""
    finished = recent(newest_first)[::-1]
    setups: dict[str, int] = {}
    return [
        UsagePoint(run, label, usage, setups.setdefault(run.dataset.cases_hash, len(setups)))
        for run, label in zip(finished, distinct_labels(finished), strict=True)
        if (usage := agent_usage_of(run)).measured
    ]


def recent(newest_first: Sequence[Run]) -> list[Run]:
    """Keep the latest finished runs."""
    return [run for run in newest_first if run.status == "finished"][:RECENT_RUNS]


def scorers_in(newest_first: Sequence[Run]) -> list[ScorerSpec]:
    """List these runs' scorers, each as the latest run with it has it, and told apart from the others."""
    found: dict[str, ScorerSpec] = {}
    for run in newest_first:
        for scorer in run.spec.scorers:
            found.setdefault(scorer.name, scorer)
    return told_apart(list(found.values()))


def distinct_labels(runs: Sequence[Run]) -> list[str]:
    """Label runs by their version, numbered where several share it."""
    labels: dict[str, None] = {}
    seen: Counter[str] = Counter()
    for run in runs:
        label = version = run.spec.version
        while label in labels:
            seen[version] += 1
            label = f"{version} ({seen[version] + 1})"
        labels[label] = None
    return list(labels)


def case_history(run: Run, position: int, case_id: str, others: Sequence[Run]) -> list[Appearance]:
    """Find the case in each of the other runs that has it."""
    expectations = scores_of(run).cases.expectations[position]
    found = []
    for other in others:
        cases = scores_of(other).cases
        if (there := cases.position_of(case_id)) is not None:
            differs = bool(cases.expectations[there] != expectations)
            found.append(Appearance(other, list(results.attempts(other, [there])), differs))
    return found
