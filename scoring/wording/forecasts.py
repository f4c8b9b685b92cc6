"""The words for what an agent is likely to cost, and for the budget."""

from scoring.core.runs import Run
from scoring.core.spending import AgentUsage
from scoring.core.text import counted
from scoring.wording.figures import dollars, duration
from scoring.wording.spending import no_price


def agent_forecast(
    tries: int, version: str | None, last: AgentUsage | None, cost: float | None, seconds: float | None
) -> str:
    """Say what the agent's tries may cost and take, going by its last run."""
    answers = counted(tries, "answer")
    if not last:
        return f"{answers}. There is no estimate of cost or time yet, as no run of this agent has been measured."
    takes, basis = f"take about {duration(max(1, seconds or 0))}", f"going by its last run, {version}"
    if cost is not None:
        amount = dollars(cost)
        return f"{answers} should cost {'about ' * amount.startswith('$')}{amount} and {takes}, {basis}."
    reason = no_price(last) if last.unpriced_tokens else "the agent does not report its tokens"
    return f"{answers} should {takes}, {basis}. The cost is unknown, as {reason}."


def budget_outlook(budget: float | None, last: AgentUsage | None, agent: float | None, judges: float) -> str | None:
    """Say what a budget will do to a run whose agent and judges may cost this much, if that is worth saying."""
    if budget is None:
        return None
    if not last:
        return "The first case goes alone, to learn its cost for the budget."
    if agent is None:
        return f"The budget cannot cap {'all of ' * bool(last.priced_cost)}the agent's cost."
    if agent + judges <= budget:
        return None
    whole = f"With the judges that is {dollars(agent + judges)} or more, which" if judges else "That"
    return f"{whole} is over the budget of {dollars(budget)}, so expect the run to pause."


def uncapped(model: str | None) -> str:
    """Warn, during a run, that the agent's cost does not count against the budget."""
    reason = f"a price for {model} is not known" if model else "it does not report its tokens and their model"
    return f"The budget cannot cap all of the agent's cost, as {reason}."


def budget_reached(run: Run) -> str:
    """Say why a run has paused."""
    agent, judges = run.spent - run.usage.cost, run.usage.cost
    parts = [f"{dollars(amount)} on {who}" for who, amount in (("the agent", agent), ("judges", judges)) if amount]
    spent = f"The run has spent {' and '.join(parts)}. " if parts else ""
    return f"{spent}Going on could pass the budget of {dollars(run.spec.budget)}. Raise it to go on."
