"""Explains when a module of the user's own hides one of Scoredeck's packages, whose names are common words."""

import sys
import traceback
from importlib.machinery import PathFinder
from pathlib import Path

# Scoredeck's packages, installed or copied, lie in a folder that holds this file.
_OWN_FILE = "scoring/scorers/adk_prompts.py"
# The command line's status for bad input. Python's own, 1, would say that a gate failed.
_BAD_INPUT = 2


def _clash(package: str) -> str | None:
    """What to tell the user, if importing this name would not give Scoredeck's package."""
    if package in sys.modules:
        file = getattr(sys.modules[package], "__file__", None) or next(iter(_folders_of(package)), None)
    else:
        file = getattr(PathFinder.find_spec(package), "origin", None)
    if file is None:
        return None
    path = Path(file).parent if Path(file).name == "__init__.py" else Path(file)
    if path.is_dir() and (path.parent / _OWN_FILE).exists():
        return None
    return f"{path} hides Scoredeck's own package `{package}`. Rename it, for example to my_{path.name}."


def _folders_of(package: str) -> list[str]:
    return list(getattr(sys.modules[package], "__path__", ()))


def _is_command_line() -> bool:
    program = Path(sys.argv[0] if sys.argv else "")
    if program.name == "-m":
        # Python is still looking for the module, whose name stands just before its arguments.
        return sys.orig_argv[-len(sys.argv)].removeprefix("-m") == "scoredeck"
    return program.name in ("scoredeck", "scoredeck.exe") or program.parts[-2:] == ("scoredeck", "__main__.py")


def _refuse_if_hidden(package: str) -> None:
    if message := _clash(package):
        if _is_command_line():
            advice = " Or run `scoredeck` in place of `python -m scoredeck`." * (sys.path[0] == str(Path.cwd()))
            print(f"Error: {message}{advice}", file=sys.stderr)
            sys.exit(_BAD_INPUT)
        raise ImportError(message)


class _DashboardGuard:
    """Refuses only when Scoredeck itself imports `dashboard`. Few commands do, and the Python API never does."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "dashboard":
            modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1)))
            importer = next((module for module in modules if "importlib" not in module), "")
            if importer.startswith("scoredeck."):
                _refuse_if_hidden(name)


# On import, as this has to come before the first import of `scoring`.
_refuse_if_hidden("scoring")
if _clash("dashboard"):
    sys.meta_path.insert(0, _DashboardGuard())
