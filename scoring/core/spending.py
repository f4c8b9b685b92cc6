"""The money, time, tokens and calls that an agent spent: in one try, and in a whole run."""

from msgspec import Struct

from scoring.core.prices import step_cost
from scoring.core.steps import MODEL, MODEL_SEPARATOR, TOOL, Step

# The sources that show every call, so that no step means no call.
_WATCHED = ("plugin", "events")


class Spending(Struct, gc=False):
    """Of one try, nested calls included. `None` where the source does not say."""

    # `None` after an outage too, as that time was not the agent's.
    seconds: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # US dollars, without the tokens whose price is unknown.
    priced_cost: float | None = None
    unpriced_tokens: int | None = None
    model_calls: int | None = None
    tool_calls: int | None = None
    outage: bool | None = None
    # Every model that was used, joined by MODEL_SEPARATOR.
    model: str | None = None

    @property
    def cost(self) -> float | None:
        """`None` unless every token has a price."""
        return None if self.unpriced_tokens else self.priced_cost


# The fields of `Spending` that are numbers.
MEASURES = Spending.__struct_fields__[:-1]


class AgentUsage(Struct, omit_defaults=True):
    """Totals over a run's tries. It is stored with the run. `None` where no try says."""

    model_calls: int | None = None
    tool_calls: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    priced_cost: float | None = None
    unpriced_tokens: int = 0
    unpriced_models: list[str] = []
    # Of single tries, without those that ended in an outage.
    p50_seconds: float | None = None
    p95_seconds: float | None = None
    mean_seconds: float | None = None
    total_seconds: float | None = None
    mean_priced_cost: float | None = None
    mean_tokens: float | None = None
    # Counts of tries: all, those whose tokens were not recorded, and those that ended in an outage.
    tries: int = 0
    unmeasured: int = 0
    outages: int = 0

    @property
    def cost(self) -> float | None:
        """US dollars in all. `None` unless every token has a price."""
        return None if self.unpriced_tokens else self.priced_cost

    @property
    def cost_per_case(self) -> float | None:
        """The mean of one try at one case."""
        return None if self.unpriced_tokens else self.mean_priced_cost

    @property
    def measured(self) -> bool:
        """Whether anything is known of the time or the tokens."""
        return self.p50_seconds is not None or self.priced_cost is not None

    def headline(self) -> dict[str, float | None]:
        """List the figures that scripts and MLflow get."""
        names = "model_calls", "tool_calls", "input_tokens", "output_tokens", "cost", "p50_seconds", "p95_seconds"
        return {name: getattr(self, name) for name in names}


def spending_of(root: Step) -> Spending:
    """Add up an outcome's steps, pricing each by its own model. It runs for every row of a file, so it walks once."""
    found = Spending(root.seconds)
    models: dict[str, None] = {}
    model_calls = tool_calls = failed_calls = 0
    steps = [root]
    for step in steps:
        steps += step.steps
        if step.kind is TOOL:
            tool_calls += 1
        elif step.kind is MODEL:
            model_calls += 1
            failed_calls += step.error is not None
        if step.model:
            models[step.model] = None
        if step.input_tokens is not None or step.output_tokens is not None:
            _add_tokens(found, step)
    if model_calls or root.source in _WATCHED:
        found.model_calls, found.tool_calls = model_calls, tool_calls
        if found.priced_cost is None and failed_calls == model_calls:
            # No model answered, so nothing was billed.
            found.priced_cost = 0.0
    elif tool_calls:
        found.tool_calls = tool_calls
    if root.error and root.error.kind == "outage":
        found.outage, found.seconds = True, None
    if models:
        found.model = MODEL_SEPARATOR.join(models)
    return found


def _add_tokens(found: Spending, step: Step) -> None:
    if step.input_tokens is not None:
        found.input_tokens = (found.input_tokens or 0) + step.input_tokens
    if step.output_tokens is not None:
        found.output_tokens = (found.output_tokens or 0) + step.output_tokens
    cost = step_cost(step)
    found.priced_cost = (found.priced_cost or 0.0) + (cost or 0.0)
    if cost is None:
        found.unpriced_tokens = (found.unpriced_tokens or 0) + (step.input_tokens or 0) + (step.output_tokens or 0)
