"""Imports the agent in a folder of any name."""

import importlib
import sys
import time
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from google.adk.apps import App


def load_agent(folder: Path, name: str) -> Any:
    """Return the folder's App or root agent, from its code or else from its root_agent.yaml."""
    sys.path.insert(0, str(folder.parent))
    sys.path.append(str(folder))
    package = _import_package(folder, name)
    found = _agent_in(package)
    if found is None and (folder / "agent.py").is_file():
        found = _agent_in(importlib.import_module(f"{package.__name__}.agent"))
    if found is None and (config := folder / "root_agent.yaml").is_file():
        from google.adk.agents.config_agent_utils import from_config

        found = from_config(str(config))
    if found is None:
        raise LookupError("agent.py must define `root_agent` as an ADK agent, or `app` as an ADK App.")
    return found


def check_unchanged(folder: Path, since: float) -> None:
    """Refuse an agent that was imported from files written after a moment, as cases before it ran on other code."""
    for module in list(sys.modules.values()):
        file = str(getattr(module, "__dict__", {}).get("__file__"))
        if (
            file.startswith(f"{folder.parent}/")
            and "-packages/" not in file
            and since < Path(file).stat().st_mtime < time.time()
        ):
            raise RuntimeError(
                f"{Path(file).name} was changed during the run, and this agent is imported for each case."
            )


def _import_package(folder: Path, name: str) -> ModuleType:
    known = None if name in sys.modules else find_spec(name)
    if known and str(folder) in (known.submodule_search_locations or []):
        return importlib.import_module(name)
    # The folder's name is no identifier, or is taken by another module.
    name = f"{name}_under_test"
    entry = folder / "__init__.py"
    spec = (spec_from_file_location(name, entry) if entry.is_file() else None) or ModuleSpec(name, None)
    spec.submodule_search_locations = [str(folder)]
    package = sys.modules[name] = module_from_spec(spec)
    if spec.loader:
        spec.loader.exec_module(package)
    return package


def _agent_in(module: ModuleType) -> Any:
    if isinstance(app := getattr(module, "app", None), App):
        return app
    root = getattr(module, "root_agent", None)
    # Agents and workflows have no public base class in common across ADK's versions.
    return root if hasattr(root, "name") and hasattr(root, "description") else None
