"""Evaluating and comparing from Python."""

import asyncio
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from scoredeck.json_forms import comparison_json, run_json
from scoring import agents
from scoring.core.errors import InputError, ServiceError
from scoring.core.outcomes import Row
from scoring.core.spec import DEFAULT_EXPERIMENT, PYTHON_FUNCTION
from scoring.formats.rows import to_row
from scoring.runner import execution
from scoring.scorers import registry
from scoring.scorers.base import Scorer
from scoring.services import exports, planning, publishing, running, sources
from scoring.services.comparisons import RunComparison
from scoring.services.results import summary_of
from scoring.store import leases, runs
from scoring.store.leases import Lease
from scoring.store.runs import Run
from scoring.wording.figures import coverage, percent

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
        """One dict for each result, as in a JSON Lines export."""
        return exports.result_records(self._run)

    def to_dict(self) -> dict[str, Any]:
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
    built = _scorers(scorers)
    answers = PYTHON_FUNCTION if predict_fn else agents.locate(os.fspath(agent)) if agent else None
    source = _source(data, experiment)
    source.name = dataset or source.name
    label = None if version is None else str(version)
    spec = planning.plan(source.store(), built, experiment, label, agent=answers, **settings)
    return _finish(running.begin(spec), built, predict_fn)


def resume(
    run: RunResult | str, scorers: Iterable[Any] = (), predict_fn: Callable[..., Any] | None = None, **settings: Any
) -> RunResult:
    """Do what is missing or ended in a scorer error. Pass again any scorer or function that was a Python object."""
    stored, built, changes = _stored(run), _scorers(scorers), planning.typed_settings(settings)
    if changes.get("repeats", stored.spec.repeats) != stored.spec.repeats:
        raise InputError("A run keeps its number of repeats. Start a new run for another number.")
    return _finish(running.reopen(stored, scorers=built, predict_fn=predict_fn, **changes), built, predict_fn)


def get_run(run: str) -> RunResult:
    return RunResult(_stored(run))


def compare(baseline: RunResult | str, candidate: RunResult | str) -> dict[str, Any]:
    """What `scoredeck compare --json` prints, less the gate."""
    return comparison_json(RunComparison(_stored(baseline), _stored(candidate)))


def _stored(run: RunResult | str) -> Run:
    return runs.named(run if isinstance(run, str) else run.id)


def _scorers(scorers: Iterable[Any]) -> list[Scorer]:
    given: list[Any] = [scorers] if isinstance(scorers, str) or callable(scorers) else list(scorers)
    if all(isinstance(scorer, str) for scorer in given):
        return [registry.parse(scorer) for scorer in given]
    from scoring.scorers.custom.adapters import to_scorer

    return [to_scorer(scorer) for scorer in given]


def _source(data: Any, experiment: str) -> sources.Source:
    if isinstance(data, str | os.PathLike):
        return sources.open_source(os.fspath(data))
    return sources.Source(f"{experiment} cases", "The data", _rows(data))


def _rows(data: Any) -> Iterator[Row]:
    frame = data.to_df() if hasattr(data, "to_df") else data
    records = frame.to_dict("records") if hasattr(frame, "columns") else frame
    if isinstance(records, Mapping) or not isinstance(records, Iterable):
        raise InputError(f"The data must be a list of rows, a DataFrame or a file, not {type(data).__name__}.")
    for number, record in enumerate(records, 1):
        yield to_row(record, f"row {number}")


def _finish(lease: Lease, scorers: list[Scorer], predict_fn: Callable[..., Any] | None) -> RunResult:
    def execute() -> Run:
        return execution.execute(lease, scorers=scorers, predict_fn=predict_fn)

    run = _beside_the_event_loop(execute, lease) if _in_event_loop() else execute()
    try:
        publishing.catch_up(run)
    except ServiceError as error:
        warnings.warn(f"Run {run.id} is stored, but not yet in MLflow. {error}", stacklevel=3)
    return RunResult(runs.get(run.id))


def _in_event_loop() -> bool:
    try:
        return asyncio.get_running_loop() is not None
    except RuntimeError:
        return False


def _beside_the_event_loop(execute: Callable[[], Run], lease: Lease) -> Run:
    """A notebook's own loop is running in this thread."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(execute)
        try:
            return running.result()
        except KeyboardInterrupt:
            leases.request_cancel(lease.run)
            return running.result()
