"""What the operator decided when starting the dashboard. No page can change it."""

import os
from ipaddress import ip_address
from urllib.parse import urlsplit

from msgspec import Struct

from scoring.core.errors import InputError


class Hosting(Struct, frozen=True):
    host: str = "127.0.0.1"
    port: int = 8501
    # Agents' folders and URLs, and custom scorers as `file.py::name`, that the pages may offer.
    agents: list[str] = []
    scorers: list[str] = []

    @property
    def address(self) -> str:
        """Where a browser on this machine finds it."""
        host = "127.0.0.1" if self.host in ("0.0.0.0", "::") else self.host
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"


# Set once, before the server starts.
current = Hosting()


def public_url() -> str | None:
    """Where other people reach the dashboard, as scheme://host[:port]."""
    given = os.environ.get("SCOREDECK_PUBLIC_URL", "").strip().rstrip("/")
    if not given:
        return None
    parts = urlsplit(given)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.path or parts.query:
        raise InputError("SCOREDECK_PUBLIC_URL must be a scheme and a host, such as https://scoredeck.example.com.")
    usual_port = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(usual_port)}"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
