"""The decision that a page leads with: on which run, and against which."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from scoring.core.rules import Rules
from scoring.core.runs import Run
from scoring.services.baselines import baseline_for
from scoring.services.decisions import Decision
from scoring.services.results import summary_of
from scoring.wording.decisions import rejected_before

_RUNS_LOOKED_BACK = 10


def decision_on(run: Run, siblings: Sequence[Run], thresholds: Mapping[str, float] | None = None) -> Decision:
    """Decide on a run, against its usual baseline if it has one. `siblings` are its experiment's runs, newest first."""
    previous = baseline_for(run, siblings)
    steps = list(_steps_back(run, previous, siblings))
    baseline = _past_falls(run, previous, steps)
    found = Decision(run, baseline, Rules(dict(thresholds or {})))
    found.looks_further_back = baseline is not previous
    if found.choice != "stop" and (twin := _rejected_twin(run, steps, siblings)):
        found.warning = rejected_before(twin.spec.version)
    return found


def usual_baseline(run: Run, siblings: Sequence[Run]) -> Run | None:
    """Choose the run that pages decide against, unless they are told another."""
    previous = baseline_for(run, siblings)
    return _past_falls(run, previous, _steps_back(run, previous, siblings))


def latest(siblings: Sequence[Run]) -> Run | None:
    """Pick the run whose decision an experiment leads with."""
    return next((run for run in siblings if run.concluded), None)


def _past_falls(run: Run, previous: Run | None, steps: Iterable[tuple[Run, Run]]) -> Run | None:
    """Being no worse than a version that was stopped or held for a fall earns no Ship: the one before is the bar."""
    for later, earlier in steps:
        if _passed_more(earlier, run) and all(Decision(one, earlier).on_quality != "ship" for one in (later, run)):
            return earlier if Decision(run, previous).on_quality == "ship" else previous
    return previous


def _rejected_twin(run: Run, steps: Iterable[tuple[Run, Run]], siblings: Sequence[Run]) -> Run | None:
    """One lucky try can pass code that more tries have already stopped."""
    twins = (one for one, _ in steps if run.same_code_as(one))
    return next((one for one in twins if Decision(one, usual_baseline(one, siblings)).on_quality == "stop"), None)


def _steps_back(run: Run, later: Run | None, siblings: Sequence[Run]) -> Iterator[tuple[Run, Run]]:
    """The last few runs, each with its own baseline. A baseline that someone chose ends the search."""
    for _ in range(_RUNS_LOOKED_BACK):
        if not later or later.pinned or run.spec.against or not (earlier := baseline_for(later, siblings)):
            return
        yield later, earlier
        later = earlier


def _passed_more(earlier: Run, run: Run) -> bool:
    """Told from their summaries, so that most pages load no further run."""
    own = summary_of(run)
    return any(
        (found.pass_rate or 0) > (own[name].pass_rate or 0)
        for name, found in summary_of(earlier).items()
        if name in own
    )
