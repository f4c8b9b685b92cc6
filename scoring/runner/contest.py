"""Two versions in one process, turn about: first what their runs are missing, then fresh tries at what changed."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from functools import partial
from itertools import chain, count, zip_longest
from typing import Any

from msgspec import Struct, structs

from scoring.agents.fingerprints import agent_fingerprint
from scoring.analysis import settling, stopping
from scoring.analysis.comparison import Comparison, compare
from scoring.core.rules import Rules
from scoring.core.runs import Run
from scoring.core.scores import Attempt
from scoring.core.tables import RunScores
from scoring.llm.client import together
from scoring.runner.budget import AgentBudget, spent_so_far
from scoring.runner.cancelling import Cancellation
from scoring.runner.evaluator import Evaluator, WorkLeft, work_for
from scoring.runner.execution import Work, conduct, end, opened
from scoring.runner.pipeline import Batch, Ending, Pipeline, Track
from scoring.runner.remaining import work_left
from scoring.scorers.base import Scorer
from scoring.store import results, runs, score_tables
from scoring.store.leases import Lease
from scoring.wording import settling as words


class Contender(Struct):
    """One version. It has a lease on its run if that is missing something, and one on fresh tries if it can play."""

    run: Run
    missing: Lease | None = None
    fresh: Lease | None = None
    # The objects that its specification cannot rebuild.
    scorers: Sequence[Scorer] = ()
    predict_fn: Callable[..., Any] | None = None

    @property
    def leases(self) -> list[Lease]:
        return [lease for lease in (self.missing, self.fresh) if lease]


class Contest(Struct):
    # `None` if only the rules are to decide.
    old: Contender | None
    new: Contender
    rules: Rules
    # US dollars for all of it. Each version that has work to do gets an equal part.
    budget: float | None = None
    # Only for two runs of one dataset.
    may_stop_early: bool = False

    @property
    def sides(self) -> list[Contender]:
        return [side for side in (self.old, self.new) if side]

    @property
    def leases(self) -> list[Lease]:
        return [lease for side in self.sides for lease in side.leases]


def hold(contest: Contest, tell: Callable[[str], object]) -> Ending:
    """Carry a contest out. `tell` gets a sentence at each look and each round."""
    return conduct(contest.leases, _Referee(contest, tell).prepare, lambda _: words.budget_reached(contest.budget))


class _Player:
    """A version's agent and judges, which are opened when they are first needed."""

    def __init__(self, side: Contender, budget: float | None, rivals: int) -> None:
        self.side = side
        self._work = _work_of(side, rivals)
        spent = spent_so_far(structs.replace(side.run, spec=structs.replace(side.run.spec, budget=budget)))
        self._spent = structs.replace(spent, left=budget and budget / rivals)
        self._open: tuple[Evaluator, AgentBudget] | None = None
        for lease in side.leases:
            if self._work.agent and not lease.run.agent_fingerprint:
                lease.note(agent_fingerprint=agent_fingerprint(self._work.agent))

    async def track(self, lease: Lease, stack: AsyncExitStack) -> Track:
        self._open = self._open or await stack.enter_async_context(opened(self._work, self._spent))
        return Track(lease, self._work, *self._open)


class _Referee:
    def __init__(self, contest: Contest, tell: Callable[[str], object]) -> None:
        self._contest, self._tell = contest, tell
        self._players: list[_Player] = []
        self._stack = AsyncExitStack()
        self._turns = count()

    def prepare(self) -> Work:
        sides = [side for side in self._contest.sides if side.leases]
        self._players = [_Player(side, self._contest.budget, len(sides)) for side in sides]
        return self._work

    async def _work(self, cancellation: Cancellation) -> Ending:
        async with self._stack:
            ending = await self._play_missing(cancellation)
            return await self._settle(cancellation) if ending is None else ending

    async def _play_missing(self, cancellation: Cancellation) -> Ending | None:
        """`None` if both runs got to their end."""
        contest, run = self._contest, self._contest.new.run
        playing = [(player, player.side.missing) for player in self._players if player.side.missing]
        cases = (await asyncio.to_thread(self._scores, run)).cases
        waves = list(stopping.waves(cases, int(run.dataset.cases_hash[:8], 16))) if contest.may_stop_early else []
        played, safe = 0, False
        for wave in [wave.tolist() for wave in waves] or [None] * bool(playing):
            ending = await self._play([(p, lease, partial(_at_cases, wave)) for p, lease in playing], cancellation)
            if ending != "finished":
                return ending
            played += len(wave or ())
            if wave and played < len(cases):
                comparison, *both = await asyncio.to_thread(self._compare)
                self._tell(words.look(comparison, played, len(cases)))
                if safe := await asyncio.to_thread(stopping.may_stop, comparison, both[0], both[1], contest.rules):
                    break
        for _, lease in playing:
            early = safe and bool(lease.run.spec.agent)
            why = (lambda _: words.stopped_early(played, len(cases))) if early else None
            await asyncio.to_thread(end, lease, "stopped_early" if early else "finished", why)
        return "finished" if safe else None

    async def _settle(self, cancellation: Cancellation) -> Ending:
        old, new = self._contest.old, self._contest.new
        if not (old and new.fresh):
            return "finished"
        comparison, before, after = await asyncio.to_thread(self._compare)
        if stopping.needs_no_settling(comparison):
            return "finished"
        most, last = new.fresh.run.spec.repeats, None

        def due() -> list[tuple[int, int, int]]:
            tried = [self._scores(side.fresh.run) if side.fresh else None for side in (old, new)]
            assert tried[1]
            fresh = settling.FreshTries(tried[0], tried[1], most)
            return settling.next_tries(settling.changed_cases(comparison, before, after, fresh))

        while tries := await asyncio.to_thread(due):
            assert tries != last, "a round of fresh tries left no results"
            if not last or len(tries) != len(last):
                self._tell(words.round_of(len(tries), most, both=bool(old.fresh), first=not last))
            rounds = {id(side): {case[n]: case[2] for case in tries} for n, side in enumerate((old, new))}
            playing = [
                (p, p.side.fresh, partial(_at_rounds, rounds[id(p.side)])) for p in self._players if p.side.fresh
            ]
            if (ending := await self._play(playing, cancellation)) != "finished":
                return ending
            last = tries
        return "finished"

    async def _play(
        self,
        playing: Sequence[tuple[_Player, Lease, Callable[[Run], Iterator[list[Attempt]]]]],
        cancellation: Cancellation,
    ) -> Ending:
        tracks = await together(player.track(lease, self._stack) for player, lease, _ in playing)
        queues = [chain.from_iterable(map(t.batches, due(t.run))) for t, (*_, due) in zip(tracks, playing, strict=True)]
        return await Pipeline(tracks, _turn_about(queues, self._turns), cancellation).drain()

    def _compare(self) -> tuple[Comparison, RunScores, RunScores]:
        before, after = (self._scores(side.run) for side in self._contest.sides)
        return compare(before, after), before, after

    def _scores(self, run: Run) -> RunScores:
        return score_tables.load(runs.get(run.id)).at_marks(self._contest.rules.pass_marks)


def _work_of(side: Contender, rivals: int) -> WorkLeft:
    if side.fresh:
        # The run's own scorers, of which fresh tries may use only some.
        spec = structs.replace(side.fresh.run.spec, scorers=side.run.spec.scorers)
        names = [s.name for lease in side.leases for s in (lease.run.rescoring or lease.run.spec).scorers]
        work = work_for(spec, names, unanswered=True, scorers=side.scorers, predict_fn=side.predict_fn)
    else:
        work = work_left(side.leases[0].run, side.scorers, side.predict_fn)
    return structs.replace(work, spec=structs.replace(work.spec, concurrency=max(1, work.spec.concurrency // rivals)))


def _at_cases(positions: Sequence[int] | None, run: Run) -> Iterator[list[Attempt]]:
    return results.unfinished_attempts(run, positions)


def _at_rounds(rounds: dict[int, int], run: Run) -> Iterator[list[Attempt]]:
    for page in results.unfinished_attempts(run, list(rounds)):
        yield [attempt for attempt in page if attempt.repeat == rounds[attempt.position]]


def _turn_about(queues: Sequence[Iterator[Batch]], turns: Iterator[int]) -> Iterator[list[Batch]]:
    """Each version goes first every other time, so that neither always meets the state that the other left."""
    for batches in zip_longest(*queues):
        yield [batch for batch in (batches[::-1] if next(turns) % 2 else batches) if batch]
