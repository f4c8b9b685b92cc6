"""Any MLflow scorer as a Scoredeck scorer."""

import asyncio
import inspect
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cached_property, partial
from importlib.util import module_from_spec, spec_from_file_location
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any

import mlflow.genai
from mlflow.entities import Feedback
from mlflow.genai.scorers import Scorer as MlflowScorer
from pydantic import PrivateAttr
from xxhash import xxh3_64_hexdigest

from scoring.core.errors import InputError
from scoring.core.redaction import redact
from scoring.core.scores import Score
from scoring.core.spec import ScorerSpec
from scoring.core.text import backticked, shorten
from scoring.formats.rows import mlflow_fields
from scoring.llm.client import JudgeSession
from scoring.scorers.base import IN_MEMORY, LONGEST_MESSAGE, Exchange, Scorer
from scoring.scorers.custom.fingerprints import code_behind, fingerprint
from scoring.scorers.custom.turn_traces import turn_trace

_WORDS = {"yes": 1.0, "true": 1.0, "pass": 1.0, "no": 0.0, "false": 0.0, "fail": 0.0}
# Seconds. Code that was quick this often in a row runs on the event loop, until it is slow once.
_QUICK = 0.005
_SLOW = 0.1
_TRIALS = 20
# Code that was not quick this often in a row gets several cases at once, as many as in `mlflow.genai.evaluate`.
_SLOW_CALLS = 3
_THREADS = 10


class _Caller:
    """Runs a scorer's code in a thread, under MLflow's time limit, until it has proved too quick to need one."""

    def __init__(self, scorer: MlflowScorer, kind: str, code: str) -> None:
        self.scorer = scorer
        self.kind = kind
        self.fingerprint = fingerprint(scorer, code)
        self.slow_calls = 0
        self._threads = ThreadPoolExecutor(_THREADS)
        self.parameters = inspect.signature(scorer.__call__).parameters
        self._trials = _TRIALS
        self._quick_calls = 0

    async def __call__(self, fields: dict[str, Any]) -> Any:
        given = {name: value for name, value in fields.items() if name in self.parameters}
        if self._quick_calls >= self._trials:
            try:
                return self._timed(self.scorer, given, _SLOW)
            except RuntimeError:
                # Code that starts an event loop of its own can only run in a thread.
                self._distrust()
        call = partial(copy_context().run, self._timed, self.scorer.run, given, _QUICK)
        return await asyncio.wrap_future(self._threads.submit(call))

    def _timed(self, call: Callable[..., Any], given: dict[str, Any], limit: float) -> Any:
        started = time.perf_counter()
        try:
            return call(**given)
        except SystemExit as error:
            raise ValueError("The scorer called exit().") from error
        finally:
            quick = time.perf_counter() - started < limit
            self.slow_calls = 0 if quick else self.slow_calls + 1
            if quick:
                self._quick_calls += 1
            elif self._quick_calls >= self._trials:
                self._distrust()
            else:
                self._quick_calls = 0

    def _distrust(self) -> None:
        self._trials *= 10
        self._quick_calls = 0


class Custom(Scorer):
    _caller: _Caller = PrivateAttr()

    @cached_property
    def caller(self) -> _Caller:
        return self._caller

    @property
    def waits(self) -> bool:
        return self.caller.slow_calls >= _SLOW_CALLS

    def spec(self) -> ScorerSpec:
        scorer = self.caller.scorer
        name = self.name or scorer.name
        about = shorten(scorer.description or "A scorer of your own.", 200)
        options = {"fingerprint": self.caller.fingerprint}
        return ScorerSpec(self.caller.kind, name, self.threshold, options, name, f"passing {name}", about, True)

    async def score_turn(self, exchange: Exchange, judge: JudgeSession) -> Score:
        caller = self.caller
        fields = mlflow_fields(exchange.turn, exchange.reply)
        if caller.scorer.is_session_level_scorer:
            if exchange.number + 1 < len(exchange.outcome.turns or exchange.case.turns):
                return Score("skipped", explanation="The whole conversation is scored at its last turn.")
            fields["session"] = [turn_trace(*pair) for pair in [*exchange.earlier, (exchange.turn, exchange.reply)]]
        elif "trace" in caller.parameters:
            fields["trace"] = turn_trace(exchange.turn, exchange.reply)
        return self._read(await caller(fields))

    def _read(self, returned: Any) -> Score:
        """Several feedbacks score their mean."""
        values, reasons, causes = [], [], []
        for item in returned if isinstance(returned, list) else [returned]:
            value, rationale = (item.value, item.rationale) if isinstance(item, Feedback) else (item, None)
            if isinstance(item, Feedback) and item.error:
                return Score("error", explanation=_stored(f"{item.error.error_code}: {item.error.error_message}"))
            if value is None:
                continue
            if (number := self._number(value)) is None:
                problem = f"The scorer returned {shorten(repr(value), 80)}. Return yes or no, or a number from 0 to 1."
                return Score("error", explanation=_stored(problem))
            values.append(number)
            several = isinstance(returned, list) and isinstance(item, Feedback)
            reasons.append(f"{item.name}: {rationale or value}" if several else rationale or f"Returned {value}.")
            if number < 1:
                causes.append(f"fell short on {backticked(item.name if several else self.caller.scorer.name)}")
        if not values:
            return Score("skipped", explanation="The scorer returned nothing.")
        explanation = _stored("; ".join(reasons)) if isinstance(returned, list | Feedback) else reasons[0]
        return Score("scored", sum(values) / len(values), explanation, list(dict.fromkeys(causes)))

    def _number(self, value: Any) -> float | None:
        # NumPy's booleans are not numbers.
        value = value.item() if type(value).__module__ == "numpy" else value
        if pass_if := self.caller.scorer.pass_if:
            return float(bool(pass_if(value)))
        if isinstance(value, str):
            return _WORDS.get(value.strip().lower())
        return float(value) if isinstance(value, Real) and 0 <= float(value) <= 1 else None


def _stored(text: str) -> str:
    return shorten(redact(text), LONGEST_MESSAGE)


def wrap(given: Any, kind: str = "", code: str = "") -> Scorer:
    """A scorer, a scorer's class or a plain function. Scoredeck's own MLflow scorers are unwrapped."""
    if isinstance(given, type) and issubclass(given, MlflowScorer):
        try:
            given = given()  # type: ignore[call-arg]
        except Exception as error:
            raise InputError(f"{given.__name__} is a class. Make a scorer from it, and name that.") from error
    elif inspect.isfunction(given):
        given = mlflow.genai.scorer(given)
    if not isinstance(given, MlflowScorer):
        raise InputError(f"{shorten(repr(given), 80)} is not a scorer. Write a function with MLflow's @scorer.")
    if isinstance(own := getattr(given, "scoredeck_scorer", None), Scorer):
        return own
    custom = Custom()
    custom._caller = _Caller(given, kind or IN_MEMORY + given.name, code)
    return custom


def load(kind: str) -> Scorer:
    file, _, name = kind.rpartition("::")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"There is no file {path} to take the scorer {name} from.")
    source = path.read_bytes()
    module = _imported(path, source)
    if not hasattr(module, name):
        found = [key for key, value in vars(module).items() if isinstance(value, MlflowScorer)]
        raise InputError(f"{path.name} has no {name}. Its scorers are: {', '.join(found) or 'none'}.")
    return wrap(getattr(module, name), f"{path}::{name}", code_behind(name, source))


def _imported(path: Path, source: bytes) -> ModuleType:
    """Once for each content, and with its folder importable, as when Python runs it."""
    name = f"scoredeck_scorers_{xxh3_64_hexdigest(bytes(path) + source)}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        sys.modules[name] = module = module_from_spec(spec)
        try:
            # Python's bytecode cache misses an edit that keeps the file's size and second.
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            del sys.modules[name]
            raise InputError(_stored(f"{path.name} cannot be loaded. {type(error).__name__}: {error}")) from error
    return sys.modules[name]
