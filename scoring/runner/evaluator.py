"""Answers and scores batches of attempts. It touches no store, so a cluster's workers run it too."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, Protocol

from msgspec import Struct

from scoring import agents
from scoring.core.cases import Case
from scoring.core.errors import InputError
from scoring.core.outcomes import Outcome
from scoring.core.scores import Score, Usage
from scoring.core.spec import PYTHON_FUNCTION, RunSpec
from scoring.llm.client import Judges, together
from scoring.scorers import registry
from scoring.scorers.base import Scorer
from scoring.scorers.threads import ScorerThreads

# Scorers that wait for nothing are fastest in one lane of large batches.
_QUICK_BATCH = 250


class Unscored(Struct, gc=False):
    """An answered attempt, and the scorers that have yet to see it."""

    position: int
    repeat: int
    case: Case
    outcome: Outcome
    scorers: list[str]
    # Where its judge replies are cached, and those that are there.
    subject: str = ""
    cached: Mapping[str, bytes] = {}


class Sink(Protocol):
    def add_score(self, position: int, repeat: int, scorer: str, score: Score) -> None:
        """Keep one scorer's result for one attempt."""

    def add_reply(self, subject: str, key: str, reply: bytes) -> None:
        """Keep a judge's reply for the cache."""


class WorkLeft(Struct):
    """What is left of a run."""

    spec: RunSpec
    scorers: dict[str, Scorer]
    # Absent when every outcome is stored.
    agent: str | Callable[..., Any] | None

    @property
    def judged(self) -> bool:
        """Whether any of the scorers uses a judge."""
        return any(scorer.uses_judge for scorer in self.scorers.values())

    @property
    def pace(self) -> tuple[int, int]:
        """How many batches to keep going, and of how many attempts."""
        # Twice the ceiling, so that a request is always ready when a slot frees.
        waiting = 2 * self.spec.concurrency * self.judged + self.spec.agent_concurrency * bool(self.agent)
        return (waiting, 1) if waiting else (1, _QUICK_BATCH)


class Evaluator(Protocol):
    # The run keeps this many batches going, of this many attempts each.
    lanes: int
    batch_size: int

    async def answer(self, cases: Sequence[Case]) -> list[Outcome]:
        """Play each case with the agent, and return the outcomes in the same order."""

    async def score(self, tasks: Sequence[Unscored], sink: Sink) -> None:
        """Score the attempts into the sink. Raises `BudgetReached`, after doing all that it can for free."""

    def take_usage(self) -> Usage:
        """Return the judges' traffic since the last call."""

    def set_aside(self, dollars: float) -> None:
        """Keep this much of the budget, in all, from the judges: it is the agent's."""


def work_for(
    spec: RunSpec,
    unfinished: Sequence[str],
    *,
    unanswered: bool,
    scorers: Sequence[Scorer] = (),
    predict_fn: Callable[..., Any] | None = None,
) -> WorkLeft:
    """Gather a run's unfinished scorers and its agent, rebuilding from the spec whatever the caller did not pass."""
    if unanswered and spec.agent == PYTHON_FUNCTION and not predict_fn:
        raise InputError(
            "This run's agent is a Python function or object. Finish it with scoredeck.resume(run, predict_fn=…), "
            "or with agent=… for an ADK agent."
        )
    given = {scorer.spec().name: scorer for scorer in scorers}
    built = {s.name: given.get(s.name) or registry.from_spec(s) for s in spec.scorers if s.name in unfinished}
    return WorkLeft(spec, built, (predict_fn or spec.agent) if unanswered else None)


class LocalEvaluator:
    def __init__(self, work: WorkLeft, agent: agents.Agent | None, judges: Judges) -> None:
        self.judges = judges
        self._budget = judges.budget
        self._scorers = work.scorers
        self._agent = agent
        self._agent_slots = asyncio.Semaphore(work.spec.agent_concurrency)
        self.lanes, self.batch_size = work.pace
        # The loop times live cases, so beside an agent even our own scorers keep off it.
        self._threads = {
            name: ScorerThreads(scorer)
            for name, scorer in work.scorers.items()
            if not scorer.uses_judge and (scorer.runs_user_code or agent)
        }

    async def answer(self, cases: Sequence[Case]) -> list[Outcome]:
        """Play the cases, within the run's limit on cases in flight."""
        return await asyncio.gather(*map(self._answer, cases))

    async def score(self, tasks: Sequence[Unscored], sink: Sink) -> None:
        """Score the attempts into the sink: by judges, in threads, or at once where that holds up no agent."""
        waiting: list[Callable[[], Awaitable[None]]] = []
        for name, scorer in self._scorers.items():
            due = [task for task in tasks if name in task.scorers]
            if scorer.uses_judge:
                waiting += (partial(self._score_with_judge, task, name, sink) for task in due)
            elif name in self._threads:
                waiting.append(partial(self._score_in_threads, due, name, sink))
            else:
                for task in due:
                    sink.add_score(
                        task.position, task.repeat, name, scorer.score_without_judge(task.case, task.outcome)
                    )
        await together(job() for job in waiting)

    def take_usage(self) -> Usage:
        """Return the judges' traffic since the last call."""
        return self.judges.take_usage()

    def set_aside(self, dollars: float) -> None:
        """Keep this much of the budget, in all, from the judges."""
        if self._budget is not None:
            self.judges.budget = self._budget - dollars

    async def _answer(self, case: Case) -> Outcome:
        assert self._agent
        async with self._agent_slots:
            return await self._agent.run(case)

    async def _score_in_threads(self, tasks: Sequence[Unscored], name: str, sink: Sink) -> None:
        def keep(index: int, score: Score) -> None:
            sink.add_score(tasks[index].position, tasks[index].repeat, name, score)

        await self._threads[name].score([(task.case, task.outcome) for task in tasks], keep)

    async def _score_with_judge(self, task: Unscored, name: str, sink: Sink) -> None:
        session = self.judges.session(task.cached, partial(sink.add_reply, task.subject))
        score = await self._scorers[name].score(task.case, task.outcome, session)
        sink.add_score(task.position, task.repeat, name, score)


def _prepare(scorers: Iterable[Scorer]) -> None:
    for scorer in scorers:
        # Scoring meets the same fault, and reports it for that scorer alone.
        with suppress(Exception):
            scorer.prepare()


@asynccontextmanager
async def local_evaluator(work: WorkLeft, budget: float | None) -> AsyncIterator[LocalEvaluator]:
    """Open the agent and the judges, for work in this process. `budget` is in US dollars."""
    spec = work.spec
    async with AsyncExitStack() as stack:
        agent = None
        if work.agent:
            opening = agents.open_agent(work.agent, timeout=spec.timeout, concurrency=spec.agent_concurrency)
            # An import in the middle of the run would count as the time of every case in flight.
            await asyncio.to_thread(_prepare, work.scorers.values())
            agent = await stack.enter_async_context(opening)
        yield LocalEvaluator(work, agent, await stack.enter_async_context(Judges(spec.concurrency, budget)))
