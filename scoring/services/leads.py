"""The decision that a page leads with: on which run, and against which."""

from collections.abc import Mapping, Sequence

from scoring.core.rules import Rules
from scoring.core.runs import Run
from scoring.services.baselines import baseline_for
from scoring.services.decisions import Decision
from scoring.services.results import summary_of

_RUNS_LOOKED_BACK = 5


def decision_on(run: Run, siblings: Sequence[Run], thresholds: Mapping[str, float] | None = None) -> Decision:
    """Decide on a run, against its usual baseline if it has one. `siblings` are its experiment's runs, newest first."""
    previous = baseline_for(run, siblings)
    baseline = _past_rejections(run, previous, siblings)
    found = Decision(run, baseline, Rules(dict(thresholds or {})))
    found.looks_further_back = baseline is not previous
    return found


def usual_baseline(run: Run, siblings: Sequence[Run]) -> Run | None:
    """Choose the run that pages decide against, unless they are told another."""
    return _past_rejections(run, baseline_for(run, siblings), siblings)


def latest(siblings: Sequence[Run]) -> Run | None:
    """Pick the run whose decision an experiment leads with."""
    return next((run for run in siblings if run.concluded), None)


def _past_rejections(run: Run, previous: Run | None, siblings: Sequence[Run]) -> Run | None:
    """Being no worse than a version that could not ship earns no Ship: the one before that is the bar."""
    later = previous
    for _ in range(_RUNS_LOOKED_BACK):
        if not later or later.pinned or run.spec.against or not (earlier := baseline_for(later, siblings)):
            break
        if (
            _passed_more(earlier, run)
            and Decision(later, earlier).on_quality == "stop"
            and Decision(run, earlier).on_quality != "ship"
        ):
            return earlier if Decision(run, previous).choice == "ship" else previous
        later = earlier
    return previous


def _passed_more(earlier: Run, run: Run) -> bool:
    """Told from their summaries, so that most pages load no further run."""
    own = summary_of(run)
    return any(
        (found.pass_rate or 0) > (own[name].pass_rate or 0)
        for name, found in summary_of(earlier).items()
        if name in own
    )
