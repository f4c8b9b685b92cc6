"""Which of an experiment's recent versions is best, whether it is sliding, and why the others are worse."""

import threading
from collections.abc import Iterator, Sequence
from itertools import accumulate

from cachetools import LRUCache, cached
from msgspec import Struct, structs

from scoring.analysis.leaderboard import Leaderboard
from scoring.analysis.settling import Proof
from scoring.analysis.slides import slide
from scoring.core.runs import Run
from scoring.core.spec import ScorerSpec
from scoring.services import history, leaderboards
from scoring.services.blame import BreakGroup
from scoring.services.comparisons import RunComparison
from scoring.services.results import summary_of
from scoring.wording import rankings

# Of two, their comparison says all.
_FEWEST_RUNS = 3
_MOST_RESULTS = 2_000_000
_MOST_LISTED = 5
# Finding a cause reads both runs' tries at every broken case.
_MOST_TRIES_READ = 15_000


class Behind(Struct):
    """A version, on the check at which it is most surely behind the best."""

    run: Run
    label: str
    best: Run
    scorer: ScorerSpec
    figures: str
    proven: bool
    # Both runs' tries at the cases that broke.
    tries: int
    # The biggest, unless too many cases broke to look for it here.
    cause: BreakGroup | None = None


class BestVersion(Struct):
    headline: str
    # How sure that is, and with several checks who leads each.
    findings: list[str]
    slide: str
    slide_proven: bool
    # The latest first, and how many more there are.
    behind: list[Behind]
    more: int
    basis: str


def best_version(newest_first: Sequence[Run]) -> BestVersion | None:
    """Sum up an experiment's recent finished runs. `None` if fewer than three are like the latest."""
    recent = history.recent(newest_first)[::-1]
    sizes = accumulate(run.total for run in reversed(recent))
    count = max(_FEWEST_RUNS, sum(size <= _MOST_RESULTS for size in sizes))
    found, labels = recent[-count:], history.distinct_labels(recent)[-count:]
    if len(found) < _FEWEST_RUNS:
        return None
    # One whose checks all failed has nothing to be like.
    latest = next((run for run in reversed(found) if any(s.scored for s in summary_of(run).values())), found[-1])
    own = [(scorer.name, scorer.measure) for scorer in latest.spec.scorers]
    checks = [check for check in leaderboards.checks(found).values() if (check.name, check.measure) in own]
    older = sum(run.status == "finished" for run in newest_first) > len(found)
    best = _summed_up(found, labels, checks, older)
    # Causes are not kept with the rest, as fresh tries can change them.
    return best and structs.replace(best, behind=list(_with_causes(best.behind)))


@cached(
    LRUCache(32),
    key=lambda found, *rest: repr(([(run.id, run.edition) for run in found], rest)),
    condition=threading.Condition(),
)
def _summed_up(found: list[Run], labels: list[str], checks: list[ScorerSpec], older: bool) -> BestVersion | None:
    every = [leaderboards.leaderboard(found, check, by_hand=False) for check in checks]
    ranked = max((list(board.shares) for board in every), key=len, default=[])
    if len(ranked) < _FEWEST_RUNS:
        return None
    boards = [board for board in every if list(board.shares) == ranked]
    slides = [(board, fall) for board in boards if (fall := slide(board, len(boards)))]
    for board, fall in slides:
        if fall.proven:
            board.standing(fall.runs[0]).clearly_behind.add(fall.runs[-1])
    worst = max(slides, key=lambda pair: (pair[1].proven, pair[1].fall), default=None)
    gaps = [gap for run in reversed(ranked) if (gap := _surest_gap(run, boards))]
    # Those that are proven to be worse are not crowded out by later ones that may not be.
    listed = sorted(gaps, key=lambda gap: (gap[0] != ranked[-1], not gap[2]))[:_MOST_LISTED]
    behind = []
    for run, board, proven in (gap for gap in gaps if any(gap is one for one in listed)):
        best = board.leader_over(run).run
        figures = rankings.gap(board, run, labels, with_check=len(boards) > 1)
        tries = int((board.tries[run] + board.tries[best])[board.shares[run] < board.shares[best]].sum())
        behind.append(Behind(found[run], labels[run], found[best], board.scorer, figures, proven, tries))
    unlike = [label for index, label in enumerate(labels) if index not in ranked]
    unshared = [board.scorer for board in every if list(board.shares) != ranked]
    return BestVersion(
        *rankings.best(boards, labels),
        rankings.sliding(*worst, labels, len(slides) - 1) if worst else "",
        bool(worst and worst[1].proven),
        behind,
        len(gaps) - len(behind),
        rankings.basis(boards, len(labels) if older else None, unlike, unshared),
    )


def _surest_gap(run: int, boards: Sequence[Leaderboard]) -> tuple[int, Leaderboard, bool] | None:
    """The run, the ranking in which it trails most surely, and whether that is proven."""
    gaps = [
        (run in board.leader_over(run).clearly_behind, gap, board)
        for board in boards
        if (gap := board.standings[0].pass_rate - board.rate(run))
    ]
    if not gaps:
        return None
    proven, _, board = max(gaps, key=lambda found: found[:2])
    return run, board, proven


def _with_causes(behind: Sequence[Behind]) -> Iterator[Behind]:
    room = _MOST_TRIES_READ
    for one in behind:
        if one.tries <= room:
            room -= one.tries
            yield _with_cause(one)
        else:
            yield one


def _with_cause(behind: Behind) -> Behind:
    """More tries of the same cases may also have proven what the pass rates could not."""
    comparison = RunComparison(behind.best, behind.run, {behind.scorer.name: behind.scorer.threshold})
    changed = next(one for one in comparison.changed_cases if one.compared.scorer.name == behind.scorer.name)
    proven = behind.proven or changed.worse or len(changed.found(Proof.CONFIRMED)) > 0
    return structs.replace(behind, proven=proven, cause=next(iter(comparison.causes(changed.compared)), None))
