"""Each built-in scorer as an MLflow scorer of the same name, and the way back."""

import inspect
from typing import Any, ClassVar

from mlflow.entities import AssessmentError, AssessmentSource, Feedback
from mlflow.genai.judges import CategoricalRating
from mlflow.genai.scorers import Scorer as MlflowScorer

from scoring.core.errors import InputError
from scoring.core.outcomes import Outcome
from scoring.core.scores import Score
from scoring.formats.rows import to_row
from scoring.scorers import registry
from scoring.scorers.base import Scorer, scorer_error_text
from scoring.scorers.custom import wrapping
from scoring.scorers.custom.direct_calls import score_now

# Options that MLflow's ADK scorers take by position, in their order.
_POSITIONAL = ("criteria", "match_type", "model", "threshold", "num_samples")
_MLFLOW_OPTIONS = ("aggregations", "description", "timeout")


class Adapter(MlflowScorer):
    adapts: ClassVar[type[Scorer]]
    scoredeck_scorer: Scorer

    def __init__(self, *args: Any, **options: Any) -> None:
        kind = type(self).__name__
        for_mlflow = {name: options.pop(name) for name in _MLFLOW_OPTIONS if name in options}
        try:
            given = _signature(self.adapts).bind(*args, **options).arguments
        except TypeError as error:
            raise TypeError(f"{kind}() {error}. Its options are {', '.join(self.adapts.model_fields)}.") from None
        scorer = registry.validated(self.adapts, {k: v for k, v in given.items() if v is not None}, kind)
        fields: dict[str, Any] = {"name": scorer.spec().name, "description": scorer.about, "scoredeck_scorer": scorer}
        super().__init__(**fields | for_mlflow)

    def __getattr__(self, name: str) -> Any:
        if name in self.adapts.model_fields:
            return getattr(self.scoredeck_scorer, name)
        return super().__getattr__(name)  # type: ignore[misc]

    def __call__(  # type: ignore[override]
        self, *, inputs: Any = None, outputs: Any = None, expectations: Any = None, trace: Any = None
    ) -> Feedback:
        """Never raises: what cannot be scored comes back with `error` set."""
        if inputs is None and trace is None:
            inputs = ""
        try:
            row = to_row({"inputs": inputs, "outputs": outputs, "expectations": expectations, "trace": trace}, "")
            score = score_now(self.scoredeck_scorer, row.case, row.outcome or Outcome())
        except Exception as error:
            score = Score(
                "error", explanation=str(error) if isinstance(error, InputError) else scorer_error_text(error)
            )
        return self._feedback(score)

    def _feedback(self, score: Score) -> Feedback:
        scorer = self.scoredeck_scorer
        source_id = getattr(scorer, "model", f"scoredeck/{type(scorer).__name__}")
        source = AssessmentSource("LLM_JUDGE" if scorer.uses_judge else "CODE", source_id)
        metadata: dict[str, Any] = {"threshold": scorer.threshold, "mlflow.scorer.framework": "scoredeck"}
        if score.value is None:
            error = AssessmentError("SKIPPED" if score.state == "skipped" else "SCORER_ERROR", score.explanation)
            return Feedback(name=self.name, error=error, source=source, metadata=metadata)
        value = CategoricalRating.YES if score.status(scorer.threshold) == "passed" else CategoricalRating.NO
        metadata["score"] = score.value
        return Feedback(name=self.name, value=value, rationale=score.explanation, source=source, metadata=metadata)


def _signature(scorer: type[Scorer]) -> inspect.Signature:
    fields, Parameter = scorer.model_fields, inspect.Parameter
    names = [name for name in _POSITIONAL if name in fields] + [name for name in fields if name not in _POSITIONAL]
    return inspect.Signature(
        [
            Parameter(
                name,
                Parameter.POSITIONAL_OR_KEYWORD if name in _POSITIONAL else Parameter.KEYWORD_ONLY,
                default=Parameter.empty if fields[name].is_required() else fields[name].default,
            )
            for name in names
        ]
    )


def _adapter(scorer: type[Scorer]) -> type[Adapter]:
    members = {"adapts": scorer, "__doc__": scorer.about, "__module__": __name__}
    adapter: type[Adapter] = type(scorer.__name__, (Adapter,), members)
    adapter.__signature__ = _signature(scorer)
    return adapter


_ADAPTERS = {name: _adapter(scorer) for name, scorer in registry.BUILT_IN.items()}


def __getattr__(name: str) -> type[Adapter]:
    if name not in _ADAPTERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _ADAPTERS[name]


def to_scorer(obj: Any) -> Scorer:
    """Make a scorer from one of the adapters above, a Scoredeck scorer, a SPEC, or any other MLflow scorer."""
    if isinstance(obj, Scorer):
        return obj
    return registry.parse(obj) if isinstance(obj, str) else wrapping.wrap(obj)
