"""The Python and the variables that an agent's folder is run with."""

import os
import re
import sys
from pathlib import Path

from dotenv import dotenv_values

from scoring.agents.checkouts import Checkout
from scoring.agents.locations import TOKEN_VARIABLE
from scoring.core.errors import InputError
from scoring.core.redaction import secrets_in

_STARTUP = Path(__file__).with_name("host") / "startup"
_PROJECT_MARKS = (".git", "pyproject.toml")
# ADK hides a missing package behind "cannot import name". A module's name need not be its package's.
_NEEDED_FOR = {
    r"No module named 'mcp\b|cannot import name .* from 'google\.adk\.tools\.mcp_tool": "mcp",
    r"No module named 'litellm\b": "litellm",
    r"(google-adk\[\w+\])": r"\1",
    r"Its Python has ADK|(No module named|cannot import name .* from) 'google\.adk": "google-adk",
    r"ModuleNotFoundError": "",
}
_WITHHELD_VARIABLES = (TOKEN_VARIABLE, "SCOREDECK_ACCESS_KEY", "SCOREDECK_DATABASE_URL")


def python_for(folder: Path) -> str:
    """Find the Python of the project's nearest virtual environment with ADK in it, else the operator's or our own."""
    if not folder.is_relative_to(Path(sys.prefix).resolve()):
        for place in _project_folders(folder):
            for venv in (place / ".venv", place / "venv"):
                if any(venv.glob("lib/python*/site-packages/google/adk")) and (venv / "bin/python").exists():
                    return str(venv / "bin/python")
    return os.environ.get("SCOREDECK_AGENT_PYTHON") or sys.executable


def variables_for(folder: Path, python: str, checkout: Checkout | None = None) -> dict[str, str]:
    """Build the agent's environment. As in ADK, the nearest .env fills in what the operator has not set."""
    variables = _nearest_dotenv(folder, checkout) | dict(os.environ)
    if checkout:
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_STARTUP), variables.get("PYTHONPATH")]))
        variables |= {"SCOREDECK_WORKING_TREE": str(checkout.working_tree), "SCOREDECK_CHECKOUT": str(checkout.root)}
    # Tools start programs that were installed beside their Python, such as MCP servers.
    variables["PATH"] = os.pathsep.join([str(Path(python).parent), variables.get("PATH", os.defpath)])
    return {name: value for name, value in variables.items() if name not in _WITHHELD_VARIABLES}


def installation_advice(cause: str, python: str) -> str:
    """Say what to install, if that is why an agent could not be loaded. It begins with a space."""
    for pattern, package in _NEEDED_FOR.items():
        if found := re.search(pattern, cause):
            place = "there, or in a .venv beside the agent" if python == sys.executable else "there"
            needed = found.expand(package)
            command = f": pip install --upgrade '{needed}'" if needed else ""
            return f" The agent runs in {python}. Install what is missing {place}{command}."
    return ""


def _nearest_dotenv(folder: Path, checkout: Checkout | None) -> dict[str, str]:
    files = [place / ".env" for place in (folder, *folder.parents)]
    current = _first_dotenv(files)
    if not checkout:
        return current
    # A .env that is committed is part of the version, as it may name the model. The keys are today's even so.
    committed = _first_dotenv([old if (old := checkout.place_of(file)).is_file() else file for file in files])
    keys = secrets_in(current)
    return committed | {name: value for name, value in current.items() if value in keys}


def _first_dotenv(files: list[Path]) -> dict[str, str]:
    for file in files:
        if file.is_file():
            try:
                values = dotenv_values(file, encoding="utf-8-sig")
            except (OSError, UnicodeDecodeError) as error:
                raise InputError(f"{file} could not be read as UTF-8 text: {error}") from error
            return {name: value for name, value in values.items() if value is not None}
    return {}


def _project_folders(folder: Path) -> list[Path]:
    """From the folder up to its project's top, or only to its parent if it is in no project."""
    upwards = [folder, *folder.parents]
    for height, place in enumerate(upwards):
        if any((place / mark).exists() for mark in _PROJECT_MARKS):
            return upwards[: height + 1]
    return upwards[:2]
