"""The words for many versions at once: the best, a slide, and who was left out. They are plain text."""

from collections.abc import Sequence

from scoring.analysis.leaderboard import Leaderboard
from scoring.analysis.slides import Slide
from scoring.core.spec import ScorerSpec
from scoring.core.text import counted
from scoring.wording.figures import percent, percents, points, short_name

_MOST_NAMED = 4
_MOST_STEPS = 6
_LONGEST_NAME = 50


def named(labels: Sequence[str], most: int = _MOST_NAMED) -> str:
    """List versions, and count those beyond the first few."""
    names = [short_name(label, _LONGEST_NAME) for label in labels]
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def best(boards: Sequence[Leaderboard], labels: Sequence[str]) -> tuple[str, list[str]]:
    """Say which version is best by these checks' rankings of the same runs, and how sure that is."""
    runs, first = list(boards[0].shares), boards[0]
    leaders = [run for run in runs if all(board.rate(run) == board.standings[0].pass_rate for board in boards)]
    if not leaders:
        return "No version is best at everything.", [_lead(board, labels) for board in boards]
    several = len(boards) > 1
    rate = percent(first.standings[0].pass_rate)
    at = f"on {'both' if len(boards) == 2 else f'all {len(boards)}'} checks" if several else f"at {rate}"
    if len(leaders) == len(runs):
        return f"All {len(runs)} versions tie {at}.", []
    beaten = set().union(
        *(standing.clearly_behind for b in boards for standing in b.standings if standing.run in leaders)
    )
    rivals = [labels[run] for run in reversed(runs) if run not in leaders and run not in beaten]
    who, one = named([labels[run] for run in leaders]), len(leaders) == 1
    if several and any(len(board.leaders) > len(leaders) for board in boards):
        at = f"ahead or level {at}"
    if one:
        headline = f"{who} is the best of {len(runs)} versions{' so far' * bool(rivals)}, {at}."
    else:
        headline = f"{who} tie for best of {len(runs)} versions, {at}."
    if not rivals:
        return headline, [f"{'It is' if one else 'They are'} clearly ahead of the rest."]
    luck = "Among several versions, one is bound to lead by luck"
    return headline, [f"{'Its' if one else 'Their'} lead over {named(rivals)} is not proven by the pass rates. {luck}."]


def _lead(board: Leaderboard, labels: Sequence[str]) -> str:
    leaders, everyone = board.leaders, len(board.standings)
    at = f"at {board.scorer.activity}, with {percent(leaders[0].pass_rate)}"
    if len(leaders) == everyone:
        return f"All tie {at}."
    beaten = set().union(*(leader.clearly_behind for leader in leaders))
    sure = "" if len(beaten) + len(leaders) == everyone else ", but the lead is not proven"
    who = named([labels[leader.run] for leader in reversed(leaders)])
    return f"{who} {'leads' if len(leaders) == 1 else 'tie for the lead'} {at}{sure}."


def sliding(board: Leaderboard, slide: Slide, labels: Sequence[str], other_checks: int) -> str:
    """Tell a slide, and whether luck could explain it."""
    steps = [percent(rate, int(slide.fall < 0.05)) for rate in slide.rates]
    if len(steps) > _MOST_STEPS:
        steps[2:-2] = ["…"]
    first, last = (named([labels[run]]) for run in (slide.runs[0], slide.runs[-1]))
    fell = f"From {first} to {last}, {board.scorer.activity} fell by {points(slide.fall)}: {' → '.join(steps)}."
    sure = "That is more than luck explains." if slide.proven else "The pass rates alone do not prove it."
    back = " It has come part of the way back." * (slide.rates[-1] > slide.rates[-2])
    return f"{fell} {sure}{back}" + f" {counted(other_checks, 'other check')} fell too." * bool(other_checks)


def gap(board: Leaderboard, run: int, labels: Sequence[str], *, with_check: bool) -> str:
    """Set a run's pass rate against the best."""
    leader = board.leader_over(run)
    own, highest = percents(board.rate(run), leader.pass_rate)
    return f"{own} against {highest} for {named([labels[leader.run]])}" + f" at {board.scorer.activity}" * with_check


def basis(
    boards: Sequence[Leaderboard], last: int | None, unlike: Sequence[str], unshared: Sequence[ScorerSpec]
) -> str:
    """Say what the best version was chosen on. `last` is how many runs were looked at, if there are older ones."""
    fewest, most = min(board.cases for board in boards), max(board.cases for board in boards)
    cases = counted(most, "case") if fewest == most else f"{fewest:,} to {most:,} cases"
    checks = f"{len(boards)} checks" if len(boards) > 2 else " and ".join(f"“{b.scorer.title}”" for b in boards)
    notes = [f"By {checks}, on the {cases} scored in every one of these runs. Limits are not counted."]
    if last:
        notes.append(f"Only the last {last} runs were looked at.")
    if unlike:
        notes.append(f"Left out for other settings or too few scored cases in common: {named(unlike)}.")
    notes += [f"“{scorer.title}” is left out, as it cannot rank all of these runs." for scorer in unshared]
    return " ".join(notes)


def not_ranked(board: Leaderboard, labels: Sequence[str]) -> list[str]:
    """Name the runs that a leaderboard leaves out, and say why."""
    reasons = (
        (board.left_out, "Scored without this check, or with other settings for it"),
        (board.apart, "Too few scored cases in common with the runs that are ranked"),
    )
    return [f"{why}: {named([labels[run] for run in reversed(runs)], 12)}." for runs, why in reasons if runs]
