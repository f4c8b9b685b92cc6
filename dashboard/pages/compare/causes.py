"""Why cases broke, and what changed in the agent."""

from dashboard.widgets import address
from dashboard.widgets.page import show
from scoring.services.comparisons import BreakGroup, RunComparison
from scoring.wording import blame

_GROUPS_A_PAGE = 5
_CHANGES_A_PAGE = 8


def cases_of(group: BreakGroup) -> str:
    """Make the address of a cause's cases."""
    return address.here("compare", scorer=group.scorer.name, cause=group.cause, change=None, page=None)


def why_cases_broke(comparison: RunComparison) -> None:
    """Draw the causes, each beside what changed in the agent that it blames."""
    if groups := comparison.break_groups:
        show("basics.heading", "Why cases broke", blame.about_causes(any(group.manner for group in groups)))
        pages = address.Pages(len(groups), _GROUPS_A_PAGE, "groups")
        show("blame.causes", groups[pages.shown], bool(comparison.blame.changes), cases_of)
        pages.controls()


def what_changed(comparison: RunComparison) -> None:
    """Draw the changes to the agent, or say why there are none to draw."""
    changes, commits = comparison.blame.changes, comparison.commits
    show("basics.heading", "What changed in the agent", blame.about_changes(changes, comparison.blame.sight))
    if changes or commits:
        pages = address.Pages(len(changes), _CHANGES_A_PAGE, "changes")
        show("blame.changes", changes[pages.shown], commits)
        pages.controls()
