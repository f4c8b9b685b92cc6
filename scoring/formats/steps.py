"""A transcript as JSON with named fields, for exports."""

from typing import Any

import msgspec

from scoring.core.errors import InputError
from scoring.core.steps import Step, StepKind

_BLANK = msgspec.structs.asdict(Step())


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
        return msgspec.convert(_as_array(fields), Step)
    except (msgspec.ValidationError, KeyError, TypeError, AttributeError):
        raise InputError("agent_steps is not as Scoredeck exported it. Export it again, or remove it.") from None


def _as_array(fields: dict[str, Any]) -> list[Any]:
    error = fields.get("error")
    converted = {
        "kind": StepKind[fields["kind"].upper()],
        "steps": [_as_array(inner) for inner in fields.get("steps", ())],
        "error": error and [error["kind"], error["message"]],
    }
    return list((_BLANK | fields | converted).values())
