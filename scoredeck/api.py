"""Evaluating from Python."""

import asyncio
import logging
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from scoredeck.json_forms import run_json
from scoring.core.actors import COMMAND_LINE
from scoring.core.errors import InputError
from scoring.core.runs import Run
from scoring.core.spec import DEFAULT_EXPERIMENT
from scoring.services import exports, planning, python_agents, running, runs, sources
from scoring.services.case_steps import find_attempt
from scoring.services.results import agent_usage_of, cases_to_replay, summary_of
from scoring.services.running import Lease
from scoring.services.scorers import Scorer, found_beside, from_python
from scoring.wording.figures import coverage, percent, replays
lazy from scoredeck.case_forms import case_json

Data = str | os.PathLike[str] | Iterable[Mapping[str, Any]]
PredictFn = Callable[..., Any]

_log = logging.getLogger(__name__)


class RunResult:
    """A stored run. `scorers` maps each scorer's name to its counts, pass rate, interval and mean score."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.id = run.id
        self.experiment = run.spec.experiment
        self.version = run.spec.version
        self.status = run.status
        self.cases = run.dataset.facts.cases
        self.mlflow_run_id = run.mlflow_run_id
        self.scorers = summary_of(run)
        self.agent_usage = agent_usage_of(run).headline()

    def results(self) -> Iterator[dict[str, Any]]:
        """Yield one dict for each result, as in a JSON Lines export."""
        return exports.result_records(self._run)

    def case(self, case: str | int, repeat: int = 0) -> dict[str, Any]:
        """Return what `scoredeck case --json` prints: one try at a case, with every step."""
        return case_json(self._run, find_attempt(self._run, str(case), repeat))

    def to_dict(self) -> dict[str, Any]:
        """Return what `scoredeck show --json` prints."""
        return run_json(self._run, self.scorers)

    def __repr__(self) -> str:
        rates = "; ".join(f"{name} {percent(s.pass_rate)} ({coverage(s)})" for name, s in self.scorers.items())
        return f"<Run {self.id} {self.version!r}, {self.status}: {rates}>"


class _Begun(NamedTuple):
    """A run that this process has taken up, with the objects that it needs."""

    lease: Lease
    scorers: list[Scorer]
    answering: PredictFn | None

    def carry_out(self) -> running.Report:
        return running.carry_out(self.lease, scorers=self.scorers, predict_fn=self.answering)


def evaluate(
    data: Data,
    scorers: Iterable[Any] | None = None,
    experiment: str = DEFAULT_EXPERIMENT,
    version: str | None = None,
    predict_fn: PredictFn | None = None,
    *,
    agent: Any = None,
    dataset: str | None = None,
    **settings: Any,
) -> RunResult:
    """Score rows, a DataFrame, a file or a folder of ADK's test files; store the run and publish it to MLflow.

    The answers come from `predict_fn`, from an ADK `agent` (an agent, an App, a folder or a URL), or from the data
    itself. Without `scorers`, ADK's files are checked as ADK would. `dataset` names the stored cases. `settings` are
    repeats, concurrency, agent_concurrency, timeout, use_cache, budget, publish and trace_limit.
    """
    return _result(_carry_out(_start(data, scorers, experiment, version, predict_fn, agent, dataset, settings, None)))


async def evaluate_async(
    data: Data,
    scorers: Iterable[Any] | None = None,
    experiment: str = DEFAULT_EXPERIMENT,
    version: str | None = None,
    predict_fn: PredictFn | None = None,
    *,
    agent: Any = None,
    dataset: str | None = None,
    **settings: Any,
) -> RunResult:
    """Do as `evaluate` does, with an async `predict_fn` or an ADK agent object on the caller's event loop.

    Cancelling it cancels the run at once. What is done by then stays stored.
    """
    return _result(
        await _carry_out_async(
            partial(_start, data, scorers, experiment, version, predict_fn, agent, dataset, settings)
        )
    )


def resume(
    run: RunResult | str,
    scorers: Iterable[Any] = (),
    predict_fn: PredictFn | None = None,
    *,
    agent: Any = None,
    **settings: Any,
) -> RunResult:
    """Do what is missing or ended in an error. Pass again any scorer, function or agent that was a Python object."""
    return _result(_carry_out(_take_up(run, scorers, predict_fn, agent, settings, None)))


async def resume_async(
    run: RunResult | str,
    scorers: Iterable[Any] = (),
    predict_fn: PredictFn | None = None,
    *,
    agent: Any = None,
    **settings: Any,
) -> RunResult:
    """Do as `resume` does, in the way of `evaluate_async`."""
    return _result(await _carry_out_async(partial(_take_up, run, scorers, predict_fn, agent, settings)))


def get_run(run: str) -> RunResult:
    """Fetch a stored run by its id, or as EXPERIMENT/VERSION."""
    return RunResult(stored_run(run))


def stored_run(run: RunResult | str) -> Run:
    """Fetch the run that a result or a name stands for."""
    return runs.named(run if isinstance(run, str) else run.id)


def _start(
    data: Data,
    scorers: Iterable[Any] | None,
    experiment: str,
    version: str | None,
    predict_fn: PredictFn | None,
    agent: Any,
    dataset: str | None,
    settings: dict[str, Any],
    loop: asyncio.AbstractEventLoop | None,
) -> _Begun:
    answers, answering = python_agents.chosen(predict_fn, agent, loop)
    source, built = source_and_scorers(data, scorers, experiment, dataset)
    label = None if version is None else str(version)
    with source.checked() as cases:
        spec = planning.plan(cases, built, experiment, label, agent=answers, **settings)
        return _Begun(running.start(COMMAND_LINE, spec, cases), built, answering)


def source_and_scorers(
    data: Data, scorers: Iterable[Any] | None, experiment: str, dataset: str | None
) -> tuple[sources.Source, list[Scorer]]:
    """Open the data, and build the scorers, which ADK's files may bring with them."""
    built = [] if scorers is None else from_python(scorers)
    if isinstance(data, str | os.PathLike):
        source = sources.from_location(os.fspath(data))
        if not built:
            built, notes = found_beside(os.fspath(data))
            for note in notes:
                _log.warning("%s", note)
    else:
        source = sources.from_python(data, f"{experiment} cases")
    source.name = dataset or source.name
    return source, built


def _take_up(
    run: RunResult | str,
    scorers: Iterable[Any],
    predict_fn: PredictFn | None,
    agent: Any,
    settings: dict[str, Any],
    loop: asyncio.AbstractEventLoop | None,
) -> _Begun:
    stored, built = stored_run(run), from_python(scorers)
    answers, answering = python_agents.chosen(predict_fn, agent, loop)
    if agent and answers != stored.spec.agent:
        raise InputError("A run keeps its agent. Start a new run for another.")
    if begun := cases_to_replay(stored):
        warnings.warn(replays(begun), stacklevel=3)
    lease = running.resume(COMMAND_LINE, stored, scorers=built, predict_fn=answering, **settings)
    return _Begun(lease, built, answering)


def _result(report: running.Report) -> RunResult:
    if report.publishing_problem:
        warnings.warn(
            f"Run {report.run.id} is stored, but not yet in MLflow. {report.publishing_problem}", stacklevel=3
        )
    return RunResult(report.run)


def _carry_out(begun: _Begun) -> running.Report:
    return waited_for(begun.carry_out, begun.lease.run)


def waited_for[T](job: Callable[[], T], *working_on: Run) -> T:
    """Do work that has an event loop of its own, also where one is running already."""
    if not _in_event_loop():
        return job()
    # A notebook's own loop is running in this thread.
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(job)
        for at_once in (False, True):
            try:
                return work.result()
            except KeyboardInterrupt:
                for run in working_on:
                    running.cancel(COMMAND_LINE, run, at_once=at_once)
        return work.result()


def _in_event_loop() -> bool:
    try:
        return asyncio.get_running_loop() is not None
    except RuntimeError:
        return False


async def _carry_out_async(begin: Callable[[asyncio.AbstractEventLoop], _Begun]) -> running.Report:
    loop = asyncio.get_running_loop()
    # Not the loop's own pool, whose few threads the caller needs meanwhile.
    pool = ThreadPoolExecutor(2)
    beginning, working = pool.submit(begin, loop), None

    def stop() -> None:
        lease = beginning.result().lease
        if working is None:
            lease.release("cancelled")
        elif not working.done():
            running.cancel(COMMAND_LINE, lease.run, at_once=True)
            working.result()

    try:
        begun = await asyncio.shield(asyncio.wrap_future(beginning))
        return await asyncio.shield(asyncio.wrap_future(working := pool.submit(begun.carry_out)))
    except asyncio.CancelledError:
        # The run has stopped by the time the caller goes on, and perhaps closes what the agent uses.
        with suppress(Exception):
            await asyncio.shield(asyncio.wrap_future(pool.submit(stop)))
        raise
    finally:
        pool.shutdown(wait=False)
