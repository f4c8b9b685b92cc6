"""Starts the dashboard: Streamlit and the share links, behind the access gate."""

import socket
import tomllib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import pandas  # noqa: F401 - Altair would meet it half loaded, if two visitors' first charts loaded it together
import streamlit as st
from starlette.middleware import Middleware

from dashboard import hosting
from dashboard.hosting import Hosting
from dashboard.server import app, background, links
from dashboard.server.access import AccessGate
from dashboard.widgets import browser
from scoring.core import settings
from scoring.core.errors import InputError
from scoring.services import installation
from scoring.wording import figures

_CONFIG = Path(__file__).parents[1] / ".streamlit" / "config.toml"
_PORTS_TRIED = 20


def free_port(host: str, wanted: int | None) -> int:
    """Check the port that was asked for, or else find the first free one from the usual."""
    usual = Hosting().port
    for port in range(usual, usual + _PORTS_TRIED) if wanted is None else [wanted]:
        try:
            with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
                return int(probe.getsockname()[1])
        except (OSError, OverflowError) as error:
            problem = f"The dashboard cannot listen on {host}, port {port}: {error}. Choose another with --port."
    raise InputError(problem)


def serve(chosen: Hosting, key: str, on_ready: Callable[[], None]) -> None:
    """Serve the dashboard until it is stopped."""
    hosting.current = chosen
    figures.readers_zone = browser.time_zone
    public_url = settings.public_url()
    installation.open_store()

    @asynccontextmanager
    async def lifespan(_: Any) -> AsyncIterator[None]:
        background.start()
        on_ready()
        yield

    gate = Middleware(AccessGate, key=key, public_url=public_url)
    server = st.App(app.main, routes=[links.route], middleware=[gate], lifespan=lifespan, on_script_error=app.explain)
    # Given here, these win over any Streamlit settings that the user keeps for other apps.
    config = dict(_flattened(tomllib.loads(_CONFIG.read_text(encoding="utf-8"))))
    config |= {"server.address": chosen.host, "server.port": chosen.port, "server.baseUrlPath": ""}
    server.run(config=config | {"server.corsAllowedOrigins": [public_url] if public_url else []})


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
