"""What a version of one experiment must meet to ship."""

from dashboard.widgets import address
from dashboard.widgets.page import show


def page() -> None:
    """Draw the page."""
    show("basics.title", "Rules for shipping", address.get("experiment"))
