"""Evaluating and comparing from Python."""

import asyncio
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from scoredeck.json_forms import comparison_json, run_json
from scoring.core.actors import COMMAND_LINE
from scoring.core.errors import InputError
from scoring.core.runs import Run
from scoring.core.spec import DEFAULT_EXPERIMENT, PYTHON_FUNCTION
from scoring.services import agents, exports, planning, running, runs, sources
from scoring.services.comparisons import RunComparison
from scoring.services.results import cases_to_replay, summary_of
from scoring.services.running import Lease
from scoring.services.scorers import Scorer, from_python
from scoring.wording.figures import coverage, percent, replays

Data = str | os.PathLike[str] | Iterable[Mapping[str, Any]]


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

    def results(self) -> Iterator[dict[str, Any]]:
        """Yield one dict for each result, as in a JSON Lines export."""
        return exports.result_records(self._run)

    def to_dict(self) -> dict[str, Any]:
        """Return what `scoredeck show --json` prints."""
        return run_json(self._run, self.scorers)

    def __repr__(self) -> str:
        rates = "; ".join(f"{name} {percent(s.pass_rate)} ({coverage(s)})" for name, s in self.scorers.items())
        return f"<Run {self.id} {self.version!r}, {self.status}: {rates}>"


def evaluate(
    data: Data,
    scorers: Iterable[Any],
    experiment: str = DEFAULT_EXPERIMENT,
    version: str | None = None,
    predict_fn: Callable[..., Any] | None = None,
    *,
    agent: str | os.PathLike[str] | None = None,
    dataset: str | None = None,
    **settings: Any,
) -> RunResult:
    """Score rows, a DataFrame or a file, store the run and publish it to MLflow.

    The answers come from `predict_fn`, from an ADK `agent` (a folder or a URL), or from the data itself.
    `dataset` names the stored cases. `settings` are repeats, concurrency, agent_concurrency, timeout,
    use_cache, budget, publish and trace_limit.
    """
    if predict_fn and agent:
        raise InputError("Give either predict_fn or agent, not both.")
    if predict_fn is not None and not callable(predict_fn):
        raise InputError("predict_fn must be a function. Give an agent's folder or URL as `agent`.")
    built = from_python(scorers)
    answers = PYTHON_FUNCTION if predict_fn else agents.locate(os.fspath(agent)) if agent else None
    if isinstance(data, str | os.PathLike):
        source = sources.from_location(os.fspath(data))
    else:
        source = sources.from_python(data, f"{experiment} cases")
    source.name = dataset or source.name
    label = None if version is None else str(version)
    with source.checked() as cases:
        lease = running.start(
            COMMAND_LINE, planning.plan(cases, built, experiment, label, agent=answers, **settings), cases
        )
    return _carry_out(lease, built, predict_fn)


def resume(
    run: RunResult | str, scorers: Iterable[Any] = (), predict_fn: Callable[..., Any] | None = None, **settings: Any
) -> RunResult:
    """Do what is missing or ended in a scorer error. Pass again any scorer or function that was a Python object."""
    stored, built = _stored(run), from_python(scorers)
    if begun := cases_to_replay(stored):
        warnings.warn(replays(begun), stacklevel=2)
    lease = running.resume(COMMAND_LINE, stored, scorers=built, predict_fn=predict_fn, **settings)
    return _carry_out(lease, built, predict_fn)


def get_run(run: str) -> RunResult:
    """Fetch a stored run by its id, or as EXPERIMENT/VERSION."""
    return RunResult(_stored(run))


def compare(baseline: RunResult | str, candidate: RunResult | str) -> dict[str, Any]:
    """Compare two runs. Returns what `scoredeck compare --json` prints."""
    comparison = RunComparison(_stored(baseline), _stored(candidate))
    return comparison_json(comparison, comparison.gate({}, {}))


def _stored(run: RunResult | str) -> Run:
    return runs.named(run if isinstance(run, str) else run.id)


def _carry_out(lease: Lease, scorers: list[Scorer], predict_fn: Callable[..., Any] | None) -> RunResult:
    carry_out = partial(running.carry_out, lease, scorers=scorers, predict_fn=predict_fn)
    report = _beside_the_event_loop(carry_out, lease.run) if _in_event_loop() else carry_out()
    if report.publishing_problem:
        warnings.warn(
            f"Run {report.run.id} is stored, but not yet in MLflow. {report.publishing_problem}", stacklevel=3
        )
    return RunResult(report.run)


def _in_event_loop() -> bool:
    try:
        return asyncio.get_running_loop() is not None
    except RuntimeError:
        return False


def _beside_the_event_loop(carry_out: Callable[[], running.Report], run: Run) -> running.Report:
    """A notebook's own loop is running in this thread."""
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(carry_out)
        for at_once in (False, True):
            try:
                return work.result()
            except KeyboardInterrupt:
                running.cancel(COMMAND_LINE, run, at_once=at_once)
        return work.result()
