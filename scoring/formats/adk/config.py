"""ADK's test_config.json as scorers and thresholds."""

from pathlib import Path
from typing import Any

from msgspec import Struct
from pydantic.alias_generators import to_snake

from scoring.core.errors import InputError, within
from scoring.core.text import quoted
from scoring.formats.adk.fields import objects
from scoring.formats.adk.invocations import rubric_texts
from scoring.formats.files import checked_file
from scoring.formats.json_files import read_document
from scoring.formats.text_files import open_text
from scoring.formats.values import as_object

_SCORERS: dict[str, tuple[str, dict[str, Any]]] = {
    "tool_trajectory_avg_score": ("ToolTrajectory", {}),
    "response_match_score": ("ResponseMatch", {}),
    "final_response_match_v2": ("ResponseEvaluation", {}),
    "hallucinations_v1": ("Hallucination", {}),
    "safety_v1": ("Safety", {}),
    "rubric_based_final_response_quality_v1": ("Rubric", {"on": "answer", "name": "AnswerRubric"}),
    "rubric_based_tool_use_quality_v1": ("Rubric", {"on": "tool_use", "name": "ToolUseRubric"}),
}
_JUDGES = ("ResponseEvaluation", "Hallucination", "Rubric")
# In the order of ADK's enum, which a config may give by number.
_MATCH_TYPES = ("EXACT", "IN_ORDER", "ANY_ORDER")


class Criteria(Struct):
    # Each scorer's kind and options.
    scorers: list[tuple[str, dict[str, Any]]] = []
    # A sentence for each criterion or option that could not be used.
    unused: list[str] = []


def default_criteria() -> Criteria:
    """Return what ADK checks where it finds no config."""
    criteria = Criteria()
    for metric, threshold in (("tool_trajectory_avg_score", 1.0), ("response_match_score", 0.8)):
        _add_criterion(criteria, metric, threshold)
    return criteria


def read_criteria(path: Path, name: str | None = None) -> Criteria:
    """Read an ADK config as scorers, with a sentence for each part of it that cannot be used."""
    with checked_file(path, name), open_text(path, "utf-8-sig") as file:
        config = read_document(file)
        if not isinstance(config, dict) or not isinstance(config.get("criteria"), dict):
            found = (
                f" It has {', '.join(map(quoted, list(config)[:5]))}." if isinstance(config, dict) and config else ""
            )
            raise InputError(f'This is not an ADK config, which has "criteria": {{"metric name": threshold}}.{found}')
        settings = _snake_case(config)
        custom = as_object(settings.pop("custom_metrics", None), "custom_metrics")
        criteria = Criteria()
        for metric, criterion in settings.pop("criteria").items():
            if metric in custom:
                criteria.unused.append(f"{metric} was not used: it is a custom ADK metric. Add it as an MLflow scorer.")
            elif metric not in _SCORERS:
                criteria.unused.append(f"{metric} was not used: Scoredeck has no scorer that measures the same.")
            else:
                with within(metric):
                    _add_criterion(criteria, metric, criterion)
        criteria.unused += [f"The setting {key} was not used." for key, value in settings.items() if value]
        return criteria


def _snake_case(fields: dict[str, Any]) -> dict[str, Any]:
    return {to_snake(key): value for key, value in fields.items()}


def _add_criterion(criteria: Criteria, metric: str, criterion: Any) -> None:
    kind, fixed = _SCORERS[metric]
    given = _snake_case(criterion) if isinstance(criterion, dict) else {"threshold": criterion}
    options: dict[str, Any] = {"threshold": _threshold(given.pop("threshold", None)), **fixed}
    if kind == "ToolTrajectory":
        options["match_type"] = _match_type(given.pop("match_type", None))
        options["args"] = "ignore" if given.pop("ignore_args", None) in (True, "true") else "exact"
    if kind in _JUDGES:
        judge = _snake_case(as_object(given.pop("judge_model_options", None), "judge_model_options"))
        for theirs, ours in (("judge_model", "model"), ("num_samples", "num_samples")):
            if value := judge.pop(theirs, None):
                options[ours] = value
        given |= judge
    if kind == "Rubric":
        options["criteria"] = rubric_texts(objects(given, "rubrics"))
        given.pop("rubrics", None)
        if not options["criteria"]:
            criteria.unused.append(f"{metric} was not used: the config lists no rubrics for it.")
            return
    criteria.scorers.append((kind, options))
    criteria.unused += [f"The option {key} of {metric} was not used." for key, value in given.items() if value]


def _threshold(value: Any) -> float:
    try:
        if 0 <= float(value) <= 1:
            return float(value)
    except TypeError, ValueError, OverflowError:
        pass
    raise InputError(f"The threshold must be a number from 0 to 1, not {quoted(value)}.")


def _match_type(value: Any) -> str:
    name = str(value or 0).strip().upper().replace("-", "_").replace(" ", "_")
    for number, match_type in enumerate(_MATCH_TYPES):
        if name in (match_type, str(number)):
            return match_type
    raise InputError(f"match_type must be one of {', '.join(_MATCH_TYPES)}, not {quoted(value)}.")
