"""What one attempt took, added up from its steps."""

from msgspec import Struct

from scoring.core.steps import Step

MODEL_SEPARATOR = ", "


class Effort(Struct, gc=False):
    """`None` where the source does not say."""

    seconds: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # Every model that was used, joined by MODEL_SEPARATOR.
    model: str | None = None


def effort_of(whole: Step) -> Effort:
    """Add up a step and all within it."""
    found = Effort(whole.seconds)
    models: dict[str, None] = {}
    for step in whole.walk():
        if step.input_tokens is not None:
            found.input_tokens = (found.input_tokens or 0) + step.input_tokens
        if step.output_tokens is not None:
            found.output_tokens = (found.output_tokens or 0) + step.output_tokens
        if step.model:
            models[step.model] = None
    found.model = MODEL_SEPARATOR.join(models) or None
    return found
