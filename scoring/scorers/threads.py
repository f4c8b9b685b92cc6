"""Runs a scorer in threads, so that its code neither holds the event loop nor hangs a run.

Attempts go to the threads and come back in batches: waking the loop for each would cost more than a quick scorer does.
"""

import asyncio
import contextvars
import ctypes
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec import Struct

from scoring.core.cases import Case
from scoring.core.outcomes import Outcome
from scoring.core.scores import Score
from scoring.scorers.base import Scorer, scorer_error_text

# As many as in `mlflow.genai.evaluate`.
MOST_THREADS = 10
# The scorer is given up once this many cases in a row have run out of time.
MOST_HUNG_CASES = 20
_CHECK_SECONDS = 0.1


class _ScoreBatch:
    def __init__(self, size: int) -> None:
        self.scores: deque[tuple[int, Score]] = deque()
        self.complete = asyncio.get_running_loop().create_future()
        self.cancelled = False
        self._missing = size

    def add(self, index: int, score: Score) -> None:
        self.scores.append((index, score))
        self._missing -= 1
        if not self._missing:
            # The loop may have closed since.
            with suppress(RuntimeError):
                self.complete.get_loop().call_soon_threadsafe(self.complete.set_result, None)


class _ScoreTask(Struct):
    batch: _ScoreBatch
    index: int
    case: Case
    outcome: Outcome
    # Its place in the order in which tasks are begun.
    number: int


class _ScoringThread(threading.Thread):
    task: _ScoreTask | None = None
    call_began = 0.0


def restart_time_limit() -> None:
    """Give the call that this thread is about to make the whole time limit."""
    if isinstance(worker := threading.current_thread(), _ScoringThread):
        worker.call_began = time.monotonic()


class ScorerThreads:
    """The threads of one scorer that needs no judge, in one run. They end whenever there is nothing to score."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._lock = threading.Lock()
        self._queue: deque[_ScoreTask] = deque()
        self._workers: set[_ScoringThread] = set()
        self._queued = 0
        # The number of the latest task that returned, and the cases begun after it that ran out of time.
        self._last_returned = -1
        self._hung: dict[str, int] = {}
        self._given_up = False

    async def score(self, attempts: Sequence[tuple[Case, Outcome]], keep: Callable[[int, Score], None]) -> None:
        """Score the attempts. `keep` gets each one's index and score, on the event loop, soon after it is known."""
        batch = _ScoreBatch(len(attempts))
        self._queue.extend(_ScoreTask(batch, index, *pair, self._queued + index) for index, pair in enumerate(attempts))
        self._queued += len(attempts)
        try:
            while attempts and not batch.complete.done():
                self._add_workers()
                await asyncio.wait([batch.complete], timeout=_CHECK_SECONDS)
                self._time_out_calls()
                while batch.scores:
                    keep(*batch.scores.popleft())
        finally:
            batch.cancelled = not batch.complete.done()
            if batch.cancelled:
                with self._lock:
                    for worker in [worker for worker in self._workers if worker.task and worker.task.batch is batch]:
                        self._abandon(worker)

    def _add_workers(self) -> None:
        for _ in range(MOST_THREADS):
            with self._lock:
                if not self._queue or len(self._workers) == MOST_THREADS:
                    return
                # A daemon, so that a call which hangs does not keep Python from exiting.
                worker = _ScoringThread(target=contextvars.copy_context().run, args=[self._work], daemon=True)
                self._workers.add(worker)
            worker.start()

    def _work(self) -> None:
        worker = threading.current_thread()
        assert isinstance(worker, _ScoringThread)
        score = None
        with suppress(SystemExit):
            while task := self._next_task(worker, score):
                try:
                    score = self._scorer.score_without_judge(task.case, task.outcome)
                except BaseException as error:
                    score = Score("error", explanation=scorer_error_text(error))

    def _next_task(self, worker: _ScoringThread, score: Score | None) -> _ScoreTask | None:
        """Hand in the score of the worker's last task, and take its next one."""
        with self._lock:
            if worker not in self._workers:
                return None
            if (done := worker.task) and score:
                done.batch.add(done.index, score)
                # A case whose agent failed never reaches the scorer's code.
                if not done.outcome.failure:
                    self._last_returned = max(self._last_returned, done.number)
            while self._queue:
                task = self._queue.popleft()
                if not task.batch.cancelled and not self._refuse(task):
                    worker.task, worker.call_began = task, time.monotonic()
                    return task
            self._workers.remove(worker)
            return None

    def _refuse(self, task: _ScoreTask) -> bool:
        """Give the task an error if the scorer has been given up and the task would reach its code."""
        if not self._given_up or task.outcome.failure:
            return False
        problem = f"The scorer was not called, as it had run out of time on {MOST_HUNG_CASES} cases in a row."
        task.batch.add(task.index, Score("error", explanation=problem))
        return True

    def _time_out_calls(self) -> None:
        if (limit := self._scorer.time_limit) is None:
            return
        with self._lock:
            for worker in list(self._workers):
                if (task := worker.task) and time.monotonic() - worker.call_began > limit:
                    self._abandon(worker)
                    problem = f"The scorer did not finish within {limit:g} s. Set its limit with @scorer(timeout=…)."
                    task.batch.add(task.index, Score("error", explanation=problem))
                    self._hung[task.case.id] = task.number
                    self._hung = {case: number for case, number in self._hung.items() if number > self._last_returned}
                    self._given_up |= len(self._hung) >= MOST_HUNG_CASES

    def _abandon(self, worker: _ScoringThread) -> None:
        self._workers.remove(worker)
        _interrupt(worker)


def _interrupt(thread: threading.Thread) -> None:
    """Raise SystemExit in a thread when it next runs Python. An endless loop would otherwise slow the whole process."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit))
