"""A worker's side of a run: a Dask actor that keeps a LocalEvaluator, and so its agent, open from batch to batch."""

import asyncio
import math
import threading
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import msgspec
from distributed import WorkerPlugin, get_worker

from scoring.core.errors import InputError, ScoredeckError, ServiceError
from scoring.core.redaction import redact
from scoring.core.scores import Score
from scoring.llm.failures import BudgetReached
from scoring.runner.cluster.messages import BatchResult, WorkerBatch, WorkerOrder, WorkerReport, WorkerShare
from scoring.runner.evaluator import LocalEvaluator, local_evaluator, work_for
from scoring.store.encoding import to_json

# A run reads this, by name, before it starts an actor.
RELEASE = version("scoredeck")
# The longest that each is held back, so that one report carries many. A reply was paid for; a result is waited for.
_SCORE_SECONDS, _REPLY_SECONDS, _RESULT_SECONDS = 1.0, 0.1, 0.01
_read_order = msgspec.json.Decoder(WorkerOrder).decode


class EvaluatorActor(WorkerPlugin):
    """Evaluates on a thread of its own, so that no scorer keeps the worker from answering its scheduler.

    Dask drops an actor without telling it, so it is also a plugin, which is told.
    """

    async def start(self, key: str, share: WorkerShare) -> None:
        """Begin to open the agent and the scorers. `key` is the actor's own."""
        self._key, self._worker, self._outbox = key, get_worker(), _Outbox()
        self._inbox: asyncio.Queue[str] = asyncio.Queue()
        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = runner.get_loop()
        self._serving = self._loop.create_task(self._serve(share))

        def run() -> None:
            with runner:
                runner.run(asyncio.wait([self._serving]))

        threading.Thread(target=run, name=key, daemon=True).start()
        await self._worker.plugin_add(self, name=key)

    async def submit(self, order: str) -> None:
        """Begin the batches of a `WorkerOrder`. Their results come in reports."""
        # The loop is closed after a failure, which `next_report` raises.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._inbox.put_nowait, order)

    async def next_report(self) -> str:
        """Wait for a report and return it as JSON, or raise what ended the actor."""
        return to_json(await self._outbox.take())

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        """Remove the plugin when Dask drops the actor, as it does when the run's process ends in any way."""
        if key == self._key and start == "memory":
            self._worker.loop.add_callback(self._worker.plugin_remove, key)

    def teardown(self, worker: Any) -> None:
        """Cancel the batches and close the agent."""
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._serving.cancel)

    async def _serve(self, share: WorkerShare) -> None:
        try:
            work = work_for(share.spec, share.scorers, unanswered=share.unanswered)
            async with local_evaluator(work, share.budget) as evaluator, asyncio.TaskGroup() as group:
                while True:
                    order = _read_order(await self._inbox.get())
                    evaluator.set_aside(order.set_aside)
                    for number, batch in order.batches.items():
                        group.create_task(self._evaluate(number, batch, evaluator))
        except Exception as error:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            message = str(cause) if isinstance(cause, ScoredeckError) else f"{type(cause).__name__}: {cause}"
            kind = InputError if isinstance(cause, InputError) else ServiceError
            self._outbox.close(kind(f"The worker {self._worker.address} cannot do this run. {redact(message)}"))
        finally:
            self._outbox.close(ConnectionError("The actor was stopped."))

    async def _evaluate(self, number: int, batch: WorkerBatch, evaluator: LocalEvaluator) -> None:
        result = BatchResult(await evaluator.answer(batch.cases))
        try:
            await evaluator.score(batch.unscored, _BatchSink(self._outbox, number, evaluator))
        except BudgetReached:
            result.out_of_budget = True
        with self._outbox.lock:
            report = self._outbox.due_in(_RESULT_SECONDS)
            report.results.append((number, result))
            report.usage += evaluator.take_usage()


class _Outbox:
    """The next report. The evaluator's thread fills it, and the worker's loop takes it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._loop = asyncio.get_running_loop()
        self._report, self._due, self._delay = WorkerReport(), asyncio.Event(), math.inf
        self._error: Exception | None = None

    def due_in(self, seconds: float) -> WorkerReport:
        """Return the report to add to, and have it sent within this time. The caller holds the lock."""
        if seconds < self._delay:
            self._delay = seconds
            self._loop.call_soon_threadsafe(self._loop.call_later, seconds, self._due.set)
        return self._report

    def close(self, error: Exception) -> None:
        """Have `take` raise the first such error, once it has returned what is already here."""
        with self.lock:
            self._error = self._error or error
            self.due_in(0)

    async def take(self) -> WorkerReport:
        """Wait until the report is due, and return it."""
        await self._due.wait()
        with self.lock:
            report, self._report = self._report, WorkerReport()
            if not self._error:
                self._due, self._delay = asyncio.Event(), math.inf
            elif report == WorkerReport():
                raise self._error
        return report


class _BatchSink(msgspec.Struct):
    outbox: _Outbox
    number: int
    evaluator: LocalEvaluator

    def add_score(self, position: int, repeat: int, scorer: str, score: Score) -> None:
        """Put a score in the next report."""
        with self.outbox.lock:
            self.outbox.due_in(_SCORE_SECONDS).scores.append((self.number, position, repeat, scorer, score))

    def add_reply(self, subject: str, key: str, reply: bytes) -> None:
        """Put a judge's reply, and what it cost, in the next report."""
        with self.outbox.lock:
            report = self.outbox.due_in(_REPLY_SECONDS)
            report.replies.append((self.number, subject, key, reply))
            report.usage += self.evaluator.take_usage()
