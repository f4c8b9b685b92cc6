"""Outcomes, scores and judge replies: written in batches, and read back a case at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from sqlalchemy import func, select

from scoring.core.outcomes import Outcome
from scoring.core.scores import Attempt, Score, Usage
from scoring.store import datasets, runs
from scoring.store.database import reading
from scoring.store.encoding import outcome_columns, to_json
from scoring.store.leases import Lease
from scoring.store.queries import insert_rows
from scoring.store.runs import Run
from scoring.store.schema import judge_replies, live_outcomes, results

read_causes = msgspec.json.Decoder(list[str]).decode
_read_body = msgspec.json.Decoder(tuple[str, dict[str, Any]]).decode


class Unwritten:
    """What has arrived since the last write."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._number = lease.run.number
        self._outcomes: list[tuple[Any, ...]] = []
        self._results: list[tuple[Any, ...]] = []
        self._replies: list[tuple[str, str, bytes]] = []
        self._usage = Usage()
        self._in_doubt = False

    def __len__(self) -> int:
        return len(self._outcomes) + len(self._results) + len(self._replies)

    def add_outcome(self, position: int, repeat: int, outcome: Outcome) -> None:
        self._outcomes.append((self._number, position, repeat, *outcome_columns(outcome)))

    def add_score(self, position: int, repeat: int, scorer: str, score: Score) -> None:
        causes, body = to_json(score.causes), to_json((score.explanation, score.detail))
        self._results.append((self._number, position, repeat, scorer, score.state, score.value, causes, body))

    def add_reply(self, subject: str, key: str, reply: bytes) -> None:
        self._replies.append((subject, key, reply))

    def add_usage(self, usage: Usage) -> None:
        self._usage += usage

    def write(self) -> None:
        """Does nothing once a write has broken off: it may have been committed, and would then be doubled."""
        if self._in_doubt or (not len(self) and self._usage == Usage()):
            return
        self._in_doubt = True
        with self._lease.writing() as (connection, row):
            insert_rows(connection, live_outcomes, self._outcomes)
            insert_rows(connection, results, self._results)
            # Sorted, so that two runs writing the same replies cannot deadlock on PostgreSQL.
            insert_rows(connection, judge_replies, sorted(self._replies), if_new=True)
            runs.change(
                connection,
                self._lease.run,
                done=row.done + len(self._results),
                revision=row.revision + 1,
                summary=None,
                usage=to_json(runs.read_usage(row.usage) + self._usage),
            )
        self._outcomes, self._results, self._replies, self._usage = [], [], [], Usage()
        self._in_doubt = False


def attempts(run: Run, positions: Sequence[int] | None = None) -> Iterator[Attempt]:
    """Every repeat of these cases, or of all, in the order given."""
    for page in datasets.pages(range(run.dataset.facts.cases) if positions is None else positions):
        cases = datasets.cases_at(run.dataset.id, page)
        # In this order, so that no score of a run that is going is seen without its outcome.
        scores = _scores_at(run, page)
        outcomes = datasets.outcomes_at(*run.outcomes, page)
        for position in page:
            # A recorded dataset's case that has no answer counts as answered with nothing.
            known = outcomes[position] or ({} if run.spec.agent else {0: Outcome()})
            for repeat in range(run.spec.repeats) if run.spec.agent else known:
                outcome, scored = known.get(repeat), scores.get((position, repeat), {})
                yield Attempt(cases[position], repeat, outcome or Outcome(), scored, position, outcome is not None)


def attempts_at(run: Run, keys: Sequence[tuple[int, int]]) -> list[Attempt]:
    """By position and repeat, in the order given."""
    found = {(a.position, a.repeat): a for a in attempts(run, sorted({position for position, _ in keys}))}
    return [found[key] for key in keys]


def progress(run: Run) -> tuple[int, dict[str, int]]:
    """How many live outcomes are stored, and how many results of each scorer, errors aside."""
    answered = select(func.count()).where(live_outcomes.c.owner == run.number)
    scored = select(results.c.scorer, func.count()).where(results.c.run == run.number, results.c.state != "error")
    with reading() as connection:
        counts = connection.execute(scored.group_by(results.c.scorer)).all()
        return connection.execute(answered).scalar_one(), dict(counts)


def search(run: Run, text: str) -> list[int]:
    """The positions of the cases that hold the text, in the case itself or in what the agent did."""
    table, owner = run.outcomes
    answered = datasets.positions_holding(table, table.c.owner == owner, text)
    return sorted({*datasets.search(run.dataset.id, text), *answered})


def cached_replies(subjects: Iterable[str]) -> dict[str, dict[str, bytes]]:
    found: dict[str, dict[str, bytes]] = defaultdict(dict)
    with reading() as connection:
        for subject, key, body in connection.execute(
            select(judge_replies).where(judge_replies.c.subject.in_(subjects))
        ):
            found[subject][key] = body
    return dict(found)


def _scores_at(run: Run, positions: Sequence[int]) -> dict[tuple[int, int], dict[str, Score]]:
    query = select(results).where(results.c.run == run.number, datasets.among(results, positions))
    found: dict[tuple[int, int], dict[str, Score]] = defaultdict(dict)
    with reading() as connection:
        for _, position, repeat, scorer, state, value, causes, body in connection.execute(query).all():
            explanation, detail = _read_body(body)
            found[position, repeat][scorer] = Score(state, value, explanation, read_causes(causes), detail)
    return found
