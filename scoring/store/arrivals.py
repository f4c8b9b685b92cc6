"""What a run has produced since its last write, as rows."""

from typing import Any

from sqlalchemy import bindparam, delete

from scoring.core.outcomes import Outcome
from scoring.core.scores import Score, Usage
from scoring.store import rescorings, runs
from scoring.store.encoding import outcome_columns, to_json
from scoring.store.leases import Lease
from scoring.store.queries import insert_rows
from scoring.store.schema import begun_attempts, judge_replies, live_outcomes, reply_uses, rescored_results, results

_NO_LONGER_BEGUN = delete(begun_attempts).where(*(column == bindparam(column.name) for column in begun_attempts.c))


class Arrivals:
    """Filled on one thread, and then written once, in one transaction, on any."""

    def __init__(self, lease: Lease) -> None:
        self.usage = Usage()
        self.characters = 0
        self._lease = lease
        self._number = lease.run.number
        self._begun: list[tuple[int, int, int]] = []
        self._ended: list[dict[str, int]] = []
        self._outcomes: list[tuple[Any, ...]] = []
        self._results: list[tuple[Any, ...]] = []
        self._replies: dict[tuple[str, str], bytes] = {}

    def __bool__(self) -> bool:
        return any((self._begun, self._ended, self._outcomes, self._results, self._replies, self.usage != Usage()))

    def add_begun(self, position: int, repeat: int) -> None:
        """Note that the agent is about to get this attempt."""
        self._begun.append((self._number, position, repeat))

    def add_outcome(self, position: int, repeat: int, outcome: Outcome | None) -> None:
        """End a begun attempt with what the agent did, or with `None` if it never got the attempt after all.

        One that ended in an outage stays begun, so that a resume plays it again.
        """
        if not (outcome and outcome.failure and outcome.failure.kind == "outage"):
            self._ended.append({"run": self._number, "position": position, "repeat": repeat})
        if outcome:
            self._outcomes.append((self._number, position, repeat, *outcome_columns(outcome)))
            self.characters += len(self._outcomes[-1][-1])

    def add_score(self, position: int, repeat: int, scorer: str, score: Score) -> None:
        """Add one result."""
        causes, body = to_json(score.causes), to_json((score.explanation, score.detail))
        self._results.append((self._number, position, repeat, scorer, score.state, score.value, causes, body))
        self.characters += len(body)

    def add_reply(self, subject: str, key: str, reply: bytes) -> None:
        """Add a judge's reply that the run used, be it new or from the cache."""
        self._replies[subject, key] = reply
        self.characters += len(reply)

    def write(self) -> None:
        """Store it all. Never call it again after a failure: it may have been committed, and would be doubled."""
        run = self._lease.run
        # Sorted, so that two runs writing the same replies cannot deadlock on PostgreSQL.
        replies = sorted(self._replies.items())
        with self._lease.writing() as (connection, row):
            insert_rows(connection, begun_attempts, self._begun, if_new=True)
            if self._ended:
                connection.execute(_NO_LONGER_BEGUN, self._ended)
            insert_rows(connection, live_outcomes, self._outcomes)
            insert_rows(connection, rescored_results if run.rescoring else results, self._results)
            insert_rows(connection, judge_replies, [(*key, reply) for key, reply in replies], if_new=True)
            insert_rows(connection, reply_uses, [(*key, self._number) for key, _ in replies], if_new=True)
            columns: dict[str, Any] = {"usage": to_json(runs.read_usage(row.usage) + self.usage)}
            if run.rescoring:
                rescorings.change(connection, run, row, more_done=len(self._results))
            else:
                columns |= {"done": row.done + len(self._results), "revision": row.revision + 1, "summary": None}
            runs.change(connection, run, **columns)
