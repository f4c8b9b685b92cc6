"""A worker's side of a run: a session that keeps a LocalEvaluator, and so its agent, open from job to job.

The run calls the public functions through Dask's `Client.run`, on the worker's event loop. A session has a thread and
a loop of its own, so that no scorer keeps the worker from answering its scheduler.
"""

import asyncio
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from queue import SimpleQueue
from typing import Any

import msgspec

from scoring.core.errors import InputError, ScoredeckError
from scoring.core.redaction import redact
from scoring.core.scores import Score
from scoring.llm.failures import BudgetReached
from scoring.runner.cluster.messages import Done, Failure, Job, News, Opening
from scoring.runner.evaluator import LocalEvaluator, local_evaluator, work_for
from scoring.store.encoding import to_json

_TICK_SECONDS = 0.01
# How long a reply that was paid for may wait for company, and how long a call waits when nothing happens.
_GATHERING_SECONDS = 0.1
_QUIET_SECONDS = 2.0

_sessions: dict[str, "_Session"] = {}
_read_jobs = msgspec.json.Decoder(list[Job]).decode


class _Session:
    def __init__(self, opening: Opening, is_wanted: Callable[[], bool]) -> None:
        self.inbox: SimpleQueue[str] = SimpleQueue()
        self.news = News()
        self.lock = threading.Lock()
        self._opening = opening
        self._is_wanted = is_wanted

    async def serve(self) -> None:
        """Until the run lets go, even after a failure, which the run has yet to collect."""
        working = asyncio.create_task(self._work())
        while self._is_wanted():
            await asyncio.sleep(_TICK_SECONDS * 5)
        working.cancel()
        with suppress(asyncio.CancelledError):
            await working

    async def _work(self) -> None:
        opening = self._opening
        try:
            if opening.release != version("scoredeck"):
                raise InputError(f"It has Scoredeck {version('scoredeck')}. Install {opening.release}, as the run has.")
            work = work_for(opening.spec, opening.scorers, unanswered=opening.unanswered)
            async with local_evaluator(work, opening.budget) as evaluator, asyncio.TaskGroup() as jobs:
                while True:
                    while not self.inbox.empty():
                        for job in _read_jobs(self.inbox.get()):
                            jobs.create_task(self._do(job, evaluator))
                    await asyncio.sleep(_TICK_SECONDS)
        except Exception as error:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            message = str(cause) if isinstance(cause, ScoredeckError) else f"{type(cause).__name__}: {cause}"
            with self.lock:
                self.news.failure = Failure("input" if isinstance(cause, InputError) else "service", redact(message))

    async def _do(self, job: Job, evaluator: LocalEvaluator) -> None:
        done = Done(job.number, await evaluator.answer(job.cases))
        try:
            await evaluator.score(job.tasks, _JobSink(self, job.number, evaluator))
        except BudgetReached:
            done.out_of_budget = True
        with self.lock:
            self.news.done.append(done)
            self.news.usage += evaluator.take_usage()


class _JobSink(msgspec.Struct):
    session: _Session
    job: int
    evaluator: LocalEvaluator

    def add_score(self, position: int, repeat: int, scorer: str, score: Score) -> None:
        with self.session.lock:
            self.session.news.scores.append((self.job, position, repeat, scorer, score))

    def add_reply(self, subject: str, key: str, reply: bytes) -> None:
        with self.session.lock:
            self.session.news.replies.append((self.job, subject, key, reply))
            self.session.news.usage += self.evaluator.take_usage()


def open_session(key: str, opening: str, dask_worker: Any) -> None:
    """The run has put a value under `key` on this worker. Dask drops it when the run's process ends in any way."""
    logging.getLogger("distributed.worker").addFilter(_is_not_routine)
    session = _sessions[key] = _Session(msgspec.json.decode(opening, type=Opening), lambda: key in dask_worker.data)

    def serve() -> None:
        try:
            asyncio.run(session.serve())
        finally:
            del _sessions[key]

    threading.Thread(target=serve, name="scoredeck-session", daemon=True).start()


def deliver(key: str, jobs: str) -> None:
    if session := _sessions.get(key):
        session.inbox.put(jobs)


async def collect(key: str) -> str | None:
    """Waits a little for something to tell. `None` if the session has ended."""
    waited = 0.0
    while session := _sessions.get(key):
        await asyncio.sleep(_TICK_SECONDS)
        waited += _TICK_SECONDS
        with session.lock:
            news = session.news
            if not (news.done or news.failure or waited > (_GATHERING_SECONDS if news.replies else _QUIET_SECONDS)):
                continue
            session.news = News()
        return to_json(news)
    return None


def _is_not_routine(record: logging.LogRecord) -> bool:
    """Dask would log each of these calls, many a second."""
    return not (str(record.msg).startswith("Run out-of-band") and record.args in (("collect",), ("deliver",)))
