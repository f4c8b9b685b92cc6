"""One case in two runs, made ready to be shown side by side from where the versions part."""

from msgspec import Struct

from scoring.analysis.comparison import ScorerComparison
from scoring.analysis.moves import Move
from scoring.analysis.partings import Parting
from scoring.analysis.tries import most_telling
from scoring.core.outcomes import Outcome
from scoring.core.steps import AGENT
from scoring.services.case_views import AttemptView, CaseResult, attempt_view, case_result
from scoring.services.comparisons import RunComparison
from scoring.services.timelines import IN_BRIEF
from scoring.store import results
from scoring.wording.text_diff import Pieces, word_diff


class Side(Struct):
    name: str
    view: AttemptView
    standing: CaseResult
    explanation: str
    answers: list[Pieces] = []
    href: str | None = None


class CasePair(Struct):
    # The baseline's, then the candidate's.
    sides: list[Side]
    parting: Parting | None


def case_pair(comparison: RunComparison, compared: ScorerComparison, index: int) -> CasePair:
    """Make one paired case ready. With repeats, each side has a try that bears the change out."""
    scorer, improved = compared.scorer, bool(compared.after[index] > compared.before[index])
    tries = [
        list(results.attempts(comparison.baseline, [int(compared.baseline_positions[index])])),
        list(results.attempts(comparison.candidate, [int(compared.candidate_positions[index])])),
    ]
    old, new = most_telling(tries[0], [scorer], best=not improved), most_telling(tries[1], [scorer], best=improved)
    parting = comparison.blame.parting(compared, old.outcome, new.outcome)
    moves = (parting.before, parting.after) if parting else (None, None)
    # The scorer in question first, so that its alignment of the calls is the one shown.
    scorers = [scorer, *(other for other in comparison.after.scorers if other.name != scorer.name)]
    sides = []
    names = comparison.baseline_name, comparison.candidate_name
    for name, shown, every, move in zip(names, (old, new), tries, moves, strict=True):
        view = attempt_view(shown, scorers, IN_BRIEF, marked=False, first_step=_number_of(move, shown.outcome))
        explanation = score.explanation if (score := shown.scores.get(scorer.name)) else ""
        sides.append(Side(name, view, case_result(every, scorer), explanation))
    for turns in zip(*(side.view.turns for side in sides), strict=True):
        answers = ("".join(text for text, _ in turn.actual) for turn in turns)
        for side, pieces in zip(sides, word_diff(*answers), strict=True):
            side.answers.append(pieces)
    return CasePair(sides, parting)


def _number_of(move: Move | None, outcome: Outcome) -> int:
    """The number of a move's step on the timeline. An agent's answer comes after the steps within it."""
    if move is None:
        return 0
    number = next(n for n, step in enumerate(outcome.root.walk()) if step is move.step)
    return number + sum(1 for _ in move.step.walk()) * (move.kind == "answer" and move.step.kind is AGENT)
