"""Scoring from ordinary code, whether or not its thread is running an event loop."""

import asyncio
import atexit
import threading
from concurrent.futures import Future

from scoring.core.cases import Case
from scoring.core.outcomes import Outcome
from scoring.core.scores import Score
from scoring.core.spec import DEFAULT_CONCURRENCY
from scoring.llm.client import Judges
from scoring.scorers.base import Scorer

# Seconds. A caller that comes back later may have mended a stopped judge, so it gets a fresh client.
IDLE_LIMIT = 2.0


class _JudgeThread:
    """One event loop for all callers, so that the threads of `mlflow.genai.evaluate` share limits and connections."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._judges = Judges(DEFAULT_CONCURRENCY)
        self._callers = 0
        self._idle_since = self._loop.time()
        self.thread = threading.Thread(target=self._loop.run_forever, name="scoredeck-judges", daemon=True)
        self.thread.start()
        atexit.register(self._close)

    def submit(self, scorer: Scorer, case: Case, outcome: Outcome) -> Future[Score]:
        return asyncio.run_coroutine_threadsafe(self._score(scorer, case, outcome), self._loop)

    async def _score(self, scorer: Scorer, case: Case, outcome: Outcome) -> Score:
        self._callers += 1
        try:
            if self._callers == 1 and self._loop.time() - self._idle_since > IDLE_LIMIT:
                stale, self._judges = self._judges, Judges(DEFAULT_CONCURRENCY)
                await stale.__aexit__()
            return await scorer.score(case, outcome, self._judges.uncached_session())
        finally:
            self._callers -= 1
            self._idle_since = self._loop.time()

    def _close(self) -> None:
        if self.thread.is_alive():
            asyncio.run_coroutine_threadsafe(self._judges.__aexit__(), self._loop).result()


_starting = threading.Lock()
_judge_thread: _JudgeThread | None = None


def score_now(scorer: Scorer, case: Case, outcome: Outcome) -> Score:
    """Score one attempt and wait for the result, with no cache."""
    global _judge_thread
    if not scorer.uses_judge:
        return scorer.score_without_judge(case, outcome)
    with _starting:
        # A forked process has lost the thread.
        if _judge_thread is None or not _judge_thread.thread.is_alive():
            _judge_thread = _JudgeThread()
    pending = _judge_thread.submit(scorer, case, outcome)
    try:
        return pending.result()
    finally:
        pending.cancel()
