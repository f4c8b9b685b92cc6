"""Asking git about a repository, without changing it or running its hooks."""

import os
import re
import subprocess
from pathlib import Path

from scoring.core.errors import InputError
from scoring.core.text import quoted, shorten

# Each of these would run a program of the repository's, write beside its index, or leave files out.
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
)
# Git sets these for a hook, and they would aim every command at the hook's own repository and index.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
COMMIT = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"


class GitRefused(InputError):
    """The message holds git's own reason."""


def git(folder: Path, *arguments: str, **variables: str) -> str:
    """Run git in a folder, and return what it printed. Raises `GitRefused`."""
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    environment = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK} | variables
    command = ["git", "--no-optional-locks", "-C", str(folder), *settings, *arguments]
    try:
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise GitRefused(f"git could not be run: {error.strerror}.") from None
    if done.returncode:
        raise GitRefused(f"git said: {shorten(done.stderr.decode(errors='replace'), 400)}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def git_answer(folder: Path, *arguments: str) -> str | None:
    """Return what git printed, or `None` if it refused."""
    try:
        return git(folder, *arguments)
    except GitRefused:
        return None


def top_of(folder: Path) -> Path:
    """Find the top of the working tree that a folder is in, or was in on another branch."""
    existing = next(place for place in (folder, *folder.parents) if place.is_dir())
    try:
        return Path(git(existing, "rev-parse", "--show-toplevel")).resolve()
    except GitRefused as error:
        raise InputError(f"{folder} is not in a git repository that can be read. {error}") from None


def project_of(folder: Path, otherwise: Path) -> Path:
    """Find the top of the working tree that a folder is in, if it is in one."""
    return Path(git_answer(folder, "rev-parse", "--show-toplevel") or otherwise)


def commit_named(top: Path, ref: str) -> str:
    """Find the full name of the commit that a branch, a tag or any other revision stands for."""
    if not ref or ref.startswith("-") or not ref.isprintable():
        raise InputError(f"{quoted(ref)} cannot name a commit. Write a branch, a tag or a commit, as in git:main.")
    # A clone for continuous integration has the other branches only as origin's. Its HEAD is not origin's, though.
    for name in (ref,) if re.match(r"HEAD\b|@", ref) else (ref, f"origin/{ref}"):
        found = git_answer(top, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")
        if found and re.fullmatch(COMMIT, found):
            return found
    raise InputError(f"The repository at {top} has no commit {quoted(ref)}. {_advice_for(top, ref)}")


def _advice_for(top: Path, ref: str) -> str:
    if ref.endswith("-modified"):
        return "That version had changes that were never committed, so git cannot bring it back."
    if git_answer(top, "rev-parse", "--is-shallow-repository") != "true":
        return "Check its spelling, or fetch it."
    if re.fullmatch(r"(?!HEAD$|[0-9a-f]{7,}$)[\w./-]+", ref):
        branch = ref.removeprefix("origin/")
        return f"This clone is shallow. Fetch it: git fetch --depth=1 origin {branch}:refs/remotes/origin/{branch}"
    return "This clone is shallow. Fetch its history: git fetch --unshallow"
