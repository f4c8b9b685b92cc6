"""Tells whether an agent's code is still what it was."""

import ast
import asyncio
import functools
import inspect
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any

from xxhash import xxh3_64

from scoring.agents.locations import ENTRY_FILES, is_url, refuse_baseline_file, split_commit
from scoring.agents.repositories import git_answer, top_of
from scoring.core.errors import ScoredeckError
from scoring.core.outcomes import AgentProfile
lazy from scoring.agents.deployed import open_deployed

# Not .json, .csv, .log or .db, which is where an agent's tools keep what they change.
_CODE_AND_PROMPTS = (".py", ".yaml", ".yml", ".md", ".j2", ".jinja", ".jinja2", ".prompt", ".tmpl")
_ASKING_SECONDS = 10
_PROMPT_WORDS = ("prompt", "instruction")
_NOT_THE_AGENT = ("__pycache__", "node_modules", "site-packages", "tests")


def agent_fingerprint(agent: str | Callable[..., Any]) -> str | None:
    """Hash a folder's code and prompts with what they import from beside it, or a function's own code.

    A commit is its own hash. `None` for a URL, whose code cannot be seen.
    """
    if not isinstance(agent, str):
        return xxh3_64(repr(_function_parts(agent)).encode(errors="replace")).hexdigest()
    if is_url(agent):
        return None
    refuse_baseline_file(agent)
    if committed := split_commit(agent):
        return committed[1]
    folder = Path(agent)
    contents = _code_in(folder)
    hashed = xxh3_64()
    for file in sorted(contents):
        hashed.update(os.fsencode(os.path.relpath(file, folder)) + b"\0" + contents[file] + b"\0")
    return hashed.hexdigest()


def default_version(agent: str) -> str | None:
    """Return the short git commit, marked if the agent has changed since. `None` if git does not track it."""
    if committed := split_commit(agent):
        return git_answer(top_of(committed[0]), "rev-parse", "--short", committed[1])
    folder = Path(agent).expanduser()
    if is_url(agent) or not git_answer(folder, "ls-files", "--", *ENTRY_FILES):
        return None
    commit = git_answer(folder, "rev-parse", "--short", "HEAD")
    top = top_of(folder.resolve())
    beside = (file for file in _code_in(folder.resolve()) if not file.is_relative_to(folder.resolve()))
    imported = [f":(literal){file}" for file in beside if file.is_relative_to(top)]
    changes = git_answer(folder, "status", "--porcelain", "--", ".", *imported, ":!*.pyc", ":(exclude,glob)**/.adk/**")
    return f"{commit}-modified" if commit and changes else commit


def written_since(folder: str, moment: float) -> bool:
    """Tell whether any file that a folder's fingerprint covers was written after a moment."""
    return any(file.stat().st_mtime > moment for file in _code_in(Path(folder)))


def deployed_differs(url: str, earlier: list[AgentProfile]) -> bool:
    """Tell whether the agent at a URL now has other instructions or tools. False if that cannot be learnt."""

    async def profiles() -> list[AgentProfile]:
        async with asyncio.timeout(_ASKING_SECONDS), open_deployed(url, _ASKING_SECONDS) as agent:
            return agent.profiles

    # In a thread, as the caller's may be running a notebook's event loop.
    with suppress(ScoredeckError, TimeoutError), ThreadPoolExecutor(1) as thread:
        return bool(earlier) and thread.submit(lambda: asyncio.run(profiles())).result() not in ([], earlier)
    return False


def _code_in(folder: Path) -> dict[Path, bytes]:
    contents: dict[Path, bytes] = {}
    waiting = list(_files_in(folder))
    while waiting:
        if (file := waiting.pop()) not in contents:
            with suppress(OSError):
                contents[file] = file.read_bytes()
                waiting += _imported_files(contents[file], file, folder.parent) if file.suffix == ".py" else ()
    return contents


def _files_in(folder: Path) -> Iterator[Path]:
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NOT_THE_AGENT]
        if "pyvenv.cfg" in names:
            folders.clear()
        for file in (Path(place, name) for name in names):
            named = str(file.relative_to(folder)).lower()
            if file.suffix in _CODE_AND_PROMPTS or (file.suffix == ".txt" and any(w in named for w in _PROMPT_WORDS)):
                yield file


def _imported_files(source: bytes, file: Path, root: Path) -> Iterator[Path]:
    """The modules under `root`, which is on the agent's import path, that a file imports."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError, ValueError, RecursionError:
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            base, names = root, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = file.parents[min(node.level, len(file.parents)) - 1] if node.level else root
            names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in names:
            place = base
            for part in filter(None, name.split(".")):
                place = place / part
                yield from filter(Path.is_file, (place.parent / f"{part}.py", place / "__init__.py"))


def _function_parts(function: Any) -> Any:
    """Its instructions and constants. Its line numbers are left out: a notebook's cell changes them when run again."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return _function_parts(function.func)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return _code_parts(code) if code else type(function).__qualname__


def _code_parts(value: Any) -> Any:
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_code_parts(constant) for constant in value.co_consts]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
