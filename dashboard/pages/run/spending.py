"""What a run's agent cost and how long it took, in all and case by case."""

from dashboard.widgets import address
from dashboard.widgets.page import show
from scoring.services.results import RunResults
from scoring.wording import figures, spending

_CASES_A_PAGE = 10


def cost_and_time(results: RunResults) -> None:
    """Draw the cases, the dearest or the slowest first, and then the totals."""
    if facts := spending.facts(results.agent_usage):
        _cases(results)
    else:
        advice = (
            "Run an agent, or add the columns `latency_seconds`, `input_tokens`, `output_tokens` and `agent_model`."
        )
        show("basics.empty", "The agent's cost and time were not recorded", advice)
    if used := figures.judge_use(results.run.usage):
        facts.append(("Judges", used.removeprefix("Judges: ")))
    if facts:
        show("basics.heading", "The whole run", "Costs are the models' list prices, in US dollars.")
        show("basics.facts", None, facts, "Cost and time of the run")


def _cases(results: RunResults) -> None:
    repeated = results.agent_usage.tries > results.run.dataset.facts.cases
    show("basics.heading", "Each case", "The mean of its tries." if repeated else "")
    order = address.tabs("Order", "order", {"cost": "Most costly first", "time": "Slowest first"}, resets=("page",))
    ranked = results.spending_by_case(by_cost=order == "cost")
    pages = address.Pages(len(ranked.positions), _CASES_A_PAGE)
    positions, *measures = (
        v[pages.shown].tolist() for v in (ranked.positions, ranked.costs, ranked.seconds, ranked.tokens)
    )
    questions = {attempt.position: attempt.case.turns[0].question for attempt in results.attempts(positions)}
    rows = [
        (questions[position], address.here("case", case=position + 1, order=None), *spending.case_cells(*spent))
        for position, *spent in zip(positions, *measures, strict=True)
    ]
    show("spending.cases", rows)
    pages.controls()
