"""A share of a run's ceilings and budget, used by a session on one worker, and on another if that one is lost."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import msgspec
from msgspec import Struct, structs

from scoring.core.cases import Case
from scoring.core.errors import InputError, ServiceError
from scoring.core.scores import Usage
from scoring.runner.cluster import worker
from scoring.runner.cluster.connection import not_installed
from scoring.runner.cluster.messages import Done, Job, News, Opening
from scoring.runner.evaluator import Sink, Unscored
from scoring.store.encoding import to_json

# A case that has been on this many lost workers is probably what kills them.
MOST_LOSSES = 3
_WATCH_SECONDS = 0.5
_read_news = msgspec.json.Decoder(News).decode


class _Lost(Exception):
    pass


class Errand(Struct):
    """A job, and what has come back of it so far."""

    cases: Sequence[Case] = ()
    tasks: Sequence[Unscored] = ()
    sink: Sink | None = None
    scored: set[tuple[int, int, str]] = set()
    replies: dict[str, dict[str, bytes]] = {}
    losses: int = 0

    def remainder(self, number: int) -> Job:
        """Nothing that has come back is scored, or paid for, again."""
        tasks = list(self.tasks)
        if self.scored or self.replies:
            tasks = [self._rest_of(task) for task in tasks]
        return Job(number, list(self.cases), tasks)

    def _rest_of(self, task: Unscored) -> Unscored:
        scorers = [name for name in task.scorers if (task.position, task.repeat, name) not in self.scored]
        return structs.replace(task, scorers=scorers, cached={**task.cached, **self.replies.get(task.subject, {})})


class Seat:
    def __init__(self, client: Any, worker: str, opening: Opening, on_usage: Callable[[Usage], None]) -> None:
        self.worker = worker
        self.out_of_budget = False
        self._client = client
        self._opening = opening
        self._on_usage = on_usage
        self._numbers = count()
        self._errands: dict[int, tuple[Errand, asyncio.Future[Done]]] = {}
        self._unsent: list[int] = []
        self._has_unsent = asyncio.Event()
        self._failure: Exception | None = None

    @property
    def load(self) -> int:
        return len(self._errands)

    async def do(self, errand: Errand) -> Done:
        if self._failure:
            raise self._failure
        number, ending = next(self._numbers), asyncio.get_running_loop().create_future()
        self._errands[number] = errand, ending
        self._unsent.append(number)
        self._has_unsent.set()
        done: Done = await ending
        return done

    async def keep_taken(self, another_worker: Callable[[], Awaitable[str]]) -> None:
        """Until it is cancelled. A failure is raised by `do`."""
        try:
            while True:
                with suppress(_Lost):
                    await self._hold_session()
                self._take_back_errands()
                # The scheduler needs a moment to strike the worker off.
                await asyncio.sleep(_WATCH_SECONDS)
                self.worker = await another_worker()
        except Exception as error:
            self._failure = error
            for _, ending in self._errands.values():
                if not ending.done():
                    ending.set_exception(error)

    async def _hold_session(self) -> None:
        key = f"scoredeck-{secrets.token_hex(8)}"
        try:
            # The session lives as long as this value does, so it ends with this process, even after kill -9.
            lifeline = (await self._client.scatter({key: True}, workers=[self.worker], direct=False))[key]
        except (OSError, KeyError) as error:
            raise _Lost from error
        try:
            await self._call(worker.open_session, key, to_json(self._opening))
            async with asyncio.TaskGroup() as group:
                for duty in (self._send(key), self._receive(key), self._watch(lifeline)):
                    group.create_task(duty)
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            lifeline.release()

    async def _send(self, key: str) -> None:
        while await self._has_unsent.wait():
            self._has_unsent.clear()
            jobs, self._unsent = [self._errands[number][0].remainder(number) for number in self._unsent], []
            await self._call(worker.deliver, key, to_json(jobs))

    async def _receive(self, key: str) -> None:
        while told := await self._call(worker.collect, key):
            self._take(_read_news(told))
        raise _Lost

    async def _watch(self, lifeline: Any) -> None:
        """A machine that drops off the network breaks no connection. The scheduler notices its silence."""
        while lifeline.status == "finished":
            await asyncio.sleep(_WATCH_SECONDS)
        raise _Lost

    async def _call(self, function: Callable[..., Any], *arguments: str) -> Any:
        if self._client.status != "running":
            raise _Lost
        try:
            return (await self._client.run(function, *arguments, workers=[self.worker]))[self.worker]
        except OSError as error:
            raise _Lost from error
        except ImportError as error:
            raise not_installed(self.worker, error) from error

    def _take(self, news: News) -> None:
        self._on_usage(news.usage)
        if self._opening.budget is not None:
            self._opening.budget -= news.usage.cost
        for number, subject, key, reply in news.replies:
            errand = self._errands[number][0]
            assert errand.sink is not None
            errand.replies.setdefault(subject, {})[key] = reply
            errand.sink.add_reply(subject, key, reply)
        for number, position, repeat, scorer, score in news.scores:
            errand = self._errands[number][0]
            assert errand.sink is not None
            errand.scored.add((position, repeat, scorer))
            errand.sink.add_score(position, repeat, scorer, score)
        for done in news.done:
            _, ending = self._errands.pop(done.job)
            if not ending.done():
                ending.set_result(done)
        if news.failure:
            kind = InputError if news.failure.kind == "input" else ServiceError
            raise kind(f"The worker {self.worker} cannot do this run. {news.failure.message}")

    def _take_back_errands(self) -> None:
        for errand, _ in self._errands.values():
            errand.losses += 1
            if errand.losses == MOST_LOSSES:
                raise ServiceError(
                    f"{MOST_LOSSES} workers were lost while they had the same cases. The agent or a scorer may be "
                    "ending them, or they may be out of memory: see their logs, then resume."
                )
        self._unsent = list(self._errands)
        self._has_unsent.set()
