"""The address of every view."""

from collections.abc import Sequence
from urllib.parse import urlencode

Parameter = str | int | Sequence[str] | None


def url(page: str, section: str = "", /, **parameters: Parameter) -> str:
    """Make a view's address. `section` is the heading to scroll to, when the link stays on its page."""
    given = {name: value for name, value in parameters.items() if value not in (None, "")}
    query = urlencode(given, doseq=True)
    return f"/{page}" + (f"?{query}" if query else "") + (f"#{section}" if section else "")


def link_path(token: str) -> str:
    """Make the path of a share link."""
    return f"/s/{token}"
