"""A run's agents and tools, and the routes that its cases took."""

from dashboard.pages.run.case_table import FILTERS
from dashboard.widgets import address
from dashboard.widgets.page import show
from scoring.services.results import RunResults
from scoring.services.run_parts import Route
from scoring.wording import blame

_PARTS_A_PAGE = 20


def agents_and_tools(results: RunResults) -> None:
    """Draw the graph of routes, and then a row for each agent and tool."""
    found = results.parts
    if not found.parts:
        advice = "Run an agent, or score answers that come with their tool calls or traces."
        show("basics.empty", "No agents or tool calls were recorded", advice)
        return

    def cases_of(route: Route) -> str:
        return address.here("run", "cases", view=None, **(dict.fromkeys(FILTERS) | {"route": route.id}))

    show("basics.heading", "Routes that the cases took", blame.about_routes(found.sampled))
    show("blame.routes", found, cases_of)
    show("basics.heading", "Each agent and tool", blame.about_parts(found.source))
    pages = address.Pages(len(found.parts), _PARTS_A_PAGE)
    show("blame.parts", found.parts[pages.shown])
    pages.controls()
