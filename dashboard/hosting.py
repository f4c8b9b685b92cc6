"""What the operator decided when starting the dashboard. No page can change it."""

from ipaddress import ip_address

from msgspec import Struct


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


def is_loopback(host: str) -> bool:
    """Tell whether a host can be reached only from its own machine."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
