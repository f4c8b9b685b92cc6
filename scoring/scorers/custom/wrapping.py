"""Any MLflow scorer as a Scoredeck scorer."""

import inspect
import sys
from functools import cached_property
from importlib.util import module_from_spec, spec_from_file_location
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

import mlflow.genai
from mlflow.entities import Feedback
from mlflow.genai.scorers import Scorer as MlflowScorer
from mlflow.genai.scorers.base import DEFAULT_SCORER_TIMEOUT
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
from scoring.scorers.threads import restart_time_limit

_WORDS = {"yes": 1.0, "true": 1.0, "pass": 1.0, "no": 0.0, "false": 0.0, "fail": 0.0}


class _UserCode:
    """An MLflow scorer, and what is known of it."""

    def __init__(self, scorer: MlflowScorer, kind: str, code: str) -> None:
        self.scorer = scorer
        self.kind = kind
        self.fingerprint = fingerprint(scorer, code)
        self.parameters = inspect.signature(scorer.__call__).parameters

    def __call__(self, fields: dict[str, Any]) -> Any:
        restart_time_limit()
        try:
            # Not through MLflow's `run`, which starts a thread for every call.
            return self.scorer(**{name: value for name, value in fields.items() if name in self.parameters})
        except SystemExit as error:
            raise ValueError("The scorer called exit().") from error


class Custom(Scorer):
    """A user's scorer. Its code blocks, so a run calls it through `ScorerThreads`."""

    runs_user_code: ClassVar[bool] = True

    _user_code: _UserCode = PrivateAttr()

    @cached_property
    def user_code(self) -> _UserCode:
        """The wrapped scorer. Pydantic's private attributes are slow to read."""
        return self._user_code

    @property
    def time_limit(self) -> float | None:
        timeout = self.user_code.scorer.timeout
        return DEFAULT_SCORER_TIMEOUT if timeout is None else timeout or None

    def spec(self) -> ScorerSpec:
        scorer = self.user_code.scorer
        name = self.name or scorer.name
        about = shorten(scorer.description or "A scorer of your own.", 200)
        options = {"fingerprint": self.user_code.fingerprint}
        return ScorerSpec(self.user_code.kind, name, self.threshold, options, name, f"passing {name}", about, True)

    async def score_turn(self, exchange: Exchange, judge: JudgeSession) -> Score:
        user_code = self.user_code
        fields = mlflow_fields(exchange.turn, exchange.reply)
        if user_code.scorer.is_session_level_scorer:
            if exchange.number + 1 < len(exchange.outcome.turns or exchange.case.turns):
                return Score("skipped", explanation="The whole conversation is scored at its last turn.")
            fields["session"] = [turn_trace(exchange.case, exchange.outcome, n) for n in range(exchange.number + 1)]
        elif "trace" in user_code.parameters:
            fields["trace"] = turn_trace(exchange.case, exchange.outcome, exchange.number)
        return self._read(user_code(fields))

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
                causes.append(f"fell short on {backticked(item.name if several else self.user_code.scorer.name)}")
        if not values:
            return Score("skipped", explanation="The scorer returned nothing.")
        explanation = _stored("; ".join(reasons)) if isinstance(returned, list | Feedback) else reasons[0]
        return Score("scored", sum(values) / len(values), explanation, list(dict.fromkeys(causes)))

    def _number(self, value: Any) -> float | None:
        # NumPy's booleans are not numbers.
        value = value.item() if type(value).__module__ == "numpy" else value
        if pass_if := self.user_code.scorer.pass_if:
            return float(bool(pass_if(value)))
        if isinstance(value, str):
            return _WORDS.get(value.strip().lower())
        return float(value) if isinstance(value, Real) and 0 <= float(value) <= 1 else None


def _stored(text: str) -> str:
    return shorten(redact(text), LONGEST_MESSAGE)


def wrap(given: Any, kind: str = "", code: str = "") -> Scorer:
    """Wrap an MLflow scorer, a scorer's class or a plain function. Scoredeck's own MLflow scorers are unwrapped."""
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
    custom._user_code = _UserCode(given, kind or IN_MEMORY + given.name, code)
    return custom


def load(kind: str) -> Scorer:
    """Load the scorer that `file.py::name` names."""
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
