"""Makes a Python import a commit's modules wherever it would have imported the working tree's.

Python runs this as it starts, because its folder is on PYTHONPATH. So it also holds in a Python that a tool starts.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from functools import cache, wraps
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

_VARIABLES = "SCOREDECK_WORKING_TREE", "SCOREDECK_CHECKOUT"
_HERE = str(Path(__file__).parent)


class CommitFinder:
    """Asks the other finders, and turns what they find in the working tree to the checkout."""

    def __init__(self, working_tree: Path, checkout: Path) -> None:
        self._working_tree, self._checkout = working_tree, checkout
        # These may lie within the working tree, and are no part of the project.
        others = (checkout, Path(__file__).parents[1], Path(os.__file__).parent, Path(sys.prefix))
        self._others = [place.resolve() for place in others if not working_tree.is_relative_to(place.resolve())]
        self.moved = cache(self._moved)
        self._installed = self._installed_copies()

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        """Find a module as the commit has it."""
        if path is None and name in self._installed:
            return _found_in(self._installed[name], name)
        path = path and [self.moved(folder) for folder in path]
        finders = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if not (spec and spec.has_location and spec.origin):
            return spec
        file = Path(spec.origin)
        if (folder := self.moved(str(file.parent))) == str(file.parent):
            return spec
        if (old := Path(folder, file.name)).is_file():
            return spec_from_file_location(name, old)
        # It may have been a module where it is now a package, or the reverse.
        return _found_in([str(old.parents[spec.submodule_search_locations is not None])], name)

    def _moved(self, folder: str) -> str:
        real = Path(folder).resolve()
        ours = real.is_relative_to(self._working_tree) and not any(map(real.is_relative_to, self._others))
        # What is not absolute follows the working folder, or is a finder's own token.
        if not ours or not Path(folder).is_absolute() or {"site-packages", "dist-packages"} & set(real.parts):
            return folder
        return str(self._checkout / real.relative_to(self._working_tree))

    def _installed_copies(self) -> dict[str, list[str]]:
        """Where the commit has the modules that `pip install .` copied from the working tree."""
        found: dict[str, list[str]] = {}
        for note in (note for folder in sys.path for note in Path(folder).glob("*.dist-info/direct_url.json")):
            source = json.loads(note.read_bytes())
            project = unquote(urlsplit(source["url"]).path)
            if "dir_info" in source and not source["dir_info"].get("editable") and self.moved(project) != project:
                files = (line.split(",")[0] for line in note.with_name("RECORD").read_text("utf-8").splitlines())
                names = {file.split("/")[0].removesuffix(".py") for file in files if file.endswith(".py")}
                found |= {name: [f"{self.moved(project)}/src", self.moved(project)] for name in names}
        return found


def _found_in(folders: list[str], name: str) -> ModuleSpec:
    if spec := PathFinder.find_spec(name, folders):
        return spec
    raise ModuleNotFoundError(f"No module named {name!r} at this commit", name=name)


def _hand_down(variables: dict[str, str]) -> None:
    """Reach the programs that are started with variables of their own, as MCP servers are."""
    start = subprocess.Popen.__init__

    @wraps(start)
    def start_at_the_commit(*arguments: Any, **options: Any) -> None:
        if (given := options.get("env")) is not None:
            path = os.pathsep.join(filter(None, [_HERE, given.get("PYTHONPATH")]))
            options["env"] = {**given, **variables, "PYTHONPATH": path}
        start(*arguments, **options)

    subprocess.Popen.__init__ = start_at_the_commit  # type: ignore[method-assign]


def _start() -> None:
    try:
        variables = {name: os.environ[name] for name in _VARIABLES}
        finder = CommitFinder(*map(Path, variables.values()))
    except Exception as error:
        # Python would print any other exception, and go on with the working tree's modules.
        raise SystemExit(f"The commit's modules could not be put in place: {error!r}") from None
    sys.path[:] = [finder.moved(folder) for folder in sys.path if folder != _HERE]
    sys.meta_path.insert(0, finder)
    _hand_down(variables)
    # This module has hidden any other of its name.
    if (hidden := PathFinder.find_spec(__name__)) and hidden.loader:
        hidden.loader.exec_module(module_from_spec(hidden))


if __name__ == "sitecustomize":
    _start()
