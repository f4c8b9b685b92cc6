"""Commands that start the dashboard: serve and demo."""

import os
import secrets
import threading
from typing import Annotated
lazy import socket
lazy import time
lazy import webbrowser
lazy from contextlib import suppress
lazy from urllib.parse import urlencode, urlsplit

from typer import Option, Typer

lazy from dashboard.hosting import Hosting
lazy from dashboard.server import startup
lazy from scoredeck.cli import terminal
lazy from scoredeck.demo import seed
lazy from scoring.services.agents import discover
lazy from scoring.services.scorers import BUILT_IN, parse

commands = Typer()

Port = Annotated[int | None, Option(help="By default the first free port from 8501.")]
Browser = Annotated[bool, Option(help="Open the dashboard in a browser.")]
_LOOPBACK = "127.0.0.1"


@commands.command()
def demo(port: Port = None, browser: Browser = True) -> None:
    """Add an example experiment, then open the dashboard. Needs no key."""
    seed.fill(terminal.note)
    _serve(_LOOPBACK, port, browser, seed.agent_folders(), [])


@commands.command()
def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = _LOOPBACK,
    port: Port = None,
    browser: Browser = True,
    agents: Annotated[
        list[str] | None, Option(metavar="DIR_OR_URL", help="An agent, or a folder of them, to offer. Repeatable.")
    ] = None,
    scorers: Annotated[
        list[str] | None, Option("--scorer", metavar="FILE.py::NAME", help="A custom scorer to offer. Repeatable.")
    ] = None,
) -> None:
    """Open the dashboard."""
    kinds = [parse(scorer).spec().kind for scorer in scorers or []]
    _serve(host, port, browser, discover(agents or []), [kind for kind in kinds if kind not in BUILT_IN])


def _serve(host: str, port: int | None, browser: bool, agents: list[str], scorers: list[str]) -> None:
    hosting = Hosting(host, startup.free_port(host, port), agents, scorers)
    given = os.environ.get("SCOREDECK_ACCESS_KEY", "").strip()
    key = given or secrets.token_hex(24)
    entrance = f"{hosting.address}/?{urlencode({'key': key})}"

    def announce() -> None:
        while True:
            with suppress(OSError), socket.create_connection((urlsplit(entrance).hostname, hosting.port), 1):
                break
            time.sleep(0.05)
        # A key that the operator chose is never printed: this output often ends up in a log.
        shown = f"{hosting.address} (sign in with SCOREDECK_ACCESS_KEY)" if given else entrance
        terminal.say(f"Scoredeck is at {shown}\nPress Ctrl-C to stop it. Runs that are going will carry on.")
        if browser:
            webbrowser.open(entrance)

    with suppress(KeyboardInterrupt):
        startup.serve(hosting, key, threading.Thread(target=announce, daemon=True).start)
