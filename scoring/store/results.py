"""Reading a run's attempts: each case with its outcome and its scores."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Table, func, select

from scoring.core.outcomes import Outcome
from scoring.core.runs import Run
from scoring.core.scores import Attempt, Score
from scoring.store import contents, rescorings
from scoring.store.database import reading
from scoring.store.encoding import read_outcome
from scoring.store.manifests import PAGE_CASES, page_slices
from scoring.store.queries import among, in_steps
from scoring.store.schema import begun_attempts, judge_replies, live_outcomes, rescored_results, results

read_causes = msgspec.json.Decoder(list[str]).decode
_read_body = msgspec.json.Decoder(tuple[str, dict[str, Any]]).decode

# A table of results, and which of its rows count.
_Scores = tuple[Table, ColumnElement[bool]]


def attempts(run: Run, positions: Sequence[int] | None = None) -> Iterator[Attempt]:
    """Yield every repeat of these cases, or of all, in the order given."""
    for page in _pages(run, positions):
        found = _attempts(run, page, [(results, results.c.run == run.number)])
        # Fresh tries are made only until their case is settled, so the rest are not missing.
        yield from (attempt for attempt in found if attempt.answered) if run.settles else found


def attempts_at(run: Run, keys: Sequence[tuple[int, int]]) -> list[Attempt]:
    """Fetch attempts by position and repeat, in the order given."""
    wanted = set(keys)
    every = attempts(run, sorted({position for position, _ in keys}))
    found = {key: attempt for attempt in every if (key := (attempt.position, attempt.repeat)) in wanted}
    return [found[key] for key in keys]


def unfinished_attempts(run: Run, positions: Sequence[int] | None = None) -> Iterator[list[Attempt]]:
    """Yield, a page at a time, the attempts that the run or else its rescoring still has to answer or to score."""
    scorers = len((run.rescoring or run.spec).scorers)
    for page in _pages(run, positions):
        found = _attempts(run, page, _scores_so_far(run))
        yield [a for a in found if len(a.scores) < scorers and (a.answered or not run.rescoring)]


def count_scores(run: Run) -> Counter[str]:
    """Count, by scorer, the results that the run or else its rescoring has, errors aside."""
    counts: Counter[str] = Counter()
    with reading() as connection:
        for table, counting in _scores_so_far(run):
            query = select(table.c.scorer, func.count()).where(counting, table.c.state != "error")
            counts.update(dict(connection.execute(query.group_by(table.c.scorer)).all()))
    return counts


def count_played(run: Run) -> int:
    """Count the attempts that a live agent was given and that have ended, be it in an outage."""
    return _count(live_outcomes.c.owner == run.number)


def count_answered(run: Run) -> int:
    """Count the attempts that have an outcome. One of an outage counts only for a rescoring, which plays nothing."""
    if not run.spec.agent:
        return run.attempts
    return count_played(run) - (0 if run.rescoring else count_outages(run))


def count_begun(run: Run) -> int:
    """Count the attempts that the agent was given and that have no outcome, or that of an outage."""
    return _count(begun_attempts.c.run == run.number)


def count_outages(run: Run) -> int:
    """Count the attempts whose outcome is that of an outage."""
    return _count(_outages(run)) if run.spec.agent else 0


def first_outage(run: Run) -> str:
    """Fetch the cause of a run's first outage, or nothing."""
    with reading() as connection:
        body = connection.scalar(select(live_outcomes.c.body).where(_outages(run)).limit(1))
    return failure.message if body and (failure := read_outcome(body).failure) else ""


def cached_replies(subjects: Iterable[str]) -> dict[str, dict[str, bytes]]:
    """Fetch the judges' replies on these subjects: by subject, then by key."""
    found: dict[str, dict[str, bytes]] = defaultdict(dict)
    with reading() as connection:
        for subject, key, body in connection.execute(
            select(judge_replies).where(judge_replies.c.subject.in_(subjects))
        ):
            found[subject][key] = body
    return dict(found)


def _scores_so_far(run: Run) -> list[_Scores]:
    if not run.rescoring:
        return [(results, results.c.run == run.number)]
    kept = rescorings.still_valid(run, run.rescoring.scorers)
    return [(results, kept), (rescored_results, rescored_results.c.run == run.number)]


def _outages(run: Run) -> ColumnElement[bool]:
    return (live_outcomes.c.owner == run.number) & live_outcomes.c.outage


def _count(condition: ColumnElement[bool]) -> int:
    with reading() as connection:
        return connection.execute(select(func.count()).where(condition)).scalar_one()


def _pages(run: Run, positions: Sequence[int] | None) -> Iterator[Sequence[int]]:
    c, stored = live_outcomes.c, contents.manifest_of(run.dataset).entries["bytes"]
    for some in in_steps(range(len(stored)) if positions is None else positions, PAGE_CASES):
        sizes = stored[list(some)]
        if run.spec.agent:
            query = select(c.position, func.sum(func.length(c.body))).where(
                c.owner == run.number, among(c.position, some)
            )
            with reading() as connection:
                answers = dict(connection.execute(query.group_by(c.position)).all())
            sizes += [answers.get(position, 0) for position in some]
        yield from (some[page] for page in page_slices(sizes))


def _attempts(run: Run, positions: Sequence[int], sources: list[_Scores]) -> Iterator[Attempt]:
    cases = contents.cases_at(run.dataset, positions)
    # In this order, so that no score of a run that is going is seen without its outcome.
    scores = _scores_at(positions, sources)
    for position, case, outcomes in zip(positions, cases, _outcomes_at(run, positions), strict=True):
        for repeat, outcome in enumerate(outcomes):
            scored = scores.get((position, repeat), {})
            yield Attempt(case, repeat, outcome or Outcome(), scored, position, outcome is not None)


def _outcomes_at(run: Run, positions: Sequence[int]) -> Sequence[Sequence[Outcome | None]]:
    if not run.spec.agent:
        # A recorded dataset's case that has no answer counts as answered with nothing.
        return [recorded or [Outcome()] for recorded in contents.recordings_at(run.dataset, positions)]
    c = live_outcomes.c
    query = select(c.position, c.repeat, c.body).where(c.owner == run.number, among(c.position, positions))
    with reading() as connection:
        found = {(position, repeat): read_outcome(body) for position, repeat, body in connection.execute(query).all()}
    return [[found.get((position, repeat)) for repeat in range(run.spec.repeats)] for position in positions]


def _scores_at(positions: Sequence[int], sources: list[_Scores]) -> dict[tuple[int, int], dict[str, Score]]:
    found: dict[tuple[int, int], dict[str, Score]] = defaultdict(dict)
    with reading() as connection:
        for table, counting in sources:
            query = select(table).where(counting, among(table.c.position, positions))
            for _, position, repeat, scorer, state, value, causes, body in connection.execute(query).all():
                explanation, detail = _read_body(body)
                found[position, repeat][scorer] = Score(state, value, explanation, read_causes(causes), detail)
    return found
