"""A transcript as JSON with named fields, for exports."""

from typing import Any

import msgspec

from scoring.core.errors import InputError
from scoring.core.steps import Step, StepKind

_BLANK = msgspec.structs.asdict(Step())
_STORED_KEYS = {field.name: field.encode_name for field in msgspec.structs.fields(Step)}


def step_fields(step: Step) -> dict[str, Any]:
    """Write a step, and those within it, leaving out what was not recorded."""
    fields = msgspec.structs.asdict(step) | {
        "kind": step.kind.name.lower(),
        "steps": list(map(step_fields, step.steps)),
        "error": step.error and msgspec.structs.asdict(step.error),
    }
    return {name: value for name, value in fields.items() if value != _BLANK[name]}


def read_step(fields: Any) -> Step:
    """Read what `step_fields` wrote."""
    try:
        return msgspec.convert(_as_stored(fields), Step)
    except msgspec.ValidationError, KeyError, TypeError, AttributeError:
        raise InputError("agent_steps is not as Scoredeck exported it. Export it again, or remove it.") from None


def _as_stored(fields: dict[str, Any]) -> dict[str, Any]:
    error = fields.get("error")
    converted = {
        "kind": StepKind[fields["kind"].upper()],
        "steps": [_as_stored(inner) for inner in fields.get("steps", ())],
        "error": error and [error["kind"], error["message"]],
    }
    return {_STORED_KEYS[name]: value for name, value in (fields | converted).items()}
