"""A commit's files in scratch space, laid out so that they work as they would in the working tree."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from scoring.agents.repositories import GitRefused, git, git_answer
from scoring.core.errors import InputError

# Ignored files are copied up to this much in all, and linked beyond it.
COPIED_BYTES = 100 * 2**20
_SUBMODULE, _LINK = "160000", "120000"


class Checkout(Struct, frozen=True):
    commit: str
    working_tree: Path
    # Has the working tree's name, and is alone in its folder.
    root: Path

    def place_of(self, path: Path) -> Path:
        """Give the checkout's counterpart of a path. One outside the working tree has none, and stays as it is."""
        inside = path.is_relative_to(self.working_tree)
        return self.root / path.relative_to(self.working_tree) if inside else path

    @property
    def aliases(self) -> dict[str, str]:
        """What to call its scratch paths, the longest first."""
        return {str(self.root): str(self.working_tree), str(self.root.parent): str(self.working_tree.parent)}


def check_out(top: Path, commit: str, scratch: Path) -> Checkout:
    """Write a commit's files into an empty folder. The repository is only read."""
    checkout = Checkout(commit, top, scratch / "files" / top.name)
    try:
        _write(checkout, top, commit, scratch / "index")
    except (GitRefused, OSError) as error:
        raise InputError(f"Commit {commit[:7]} of {top} could not be checked out. {error}") from None
    return checkout


def _write(checkout: Checkout, repository: Path, commit: str, index: Path) -> None:
    target = checkout.place_of(repository)
    target.mkdir(parents=True, exist_ok=True)
    # With an index of our own. `git archive` would leave out what is marked export-ignore.
    apart = {"GIT_INDEX_FILE": str(index), "GIT_WORK_TREE": str(target)}
    git(repository, "read-tree", "--no-recurse-submodules", commit, **apart)
    git(repository, "checkout-index", "--all", **apart)
    index.unlink()
    for entry in filter(None, git(repository, "ls-tree", "-r", "-z", commit).split("\0")):
        about, name = entry.split("\t", 1)
        mode, _, content = about.split()
        if mode == _LINK:
            _aim_link(checkout, repository / name)
        elif mode == _SUBMODULE and (repository / name / ".git").exists():
            if git_answer(repository / name, "cat-file", "-e", content) is None:
                raise GitRefused(
                    f"Its submodule {name} lacks a commit. In that folder, run: git fetch origin {content}"
                )
            _write(checkout, repository / name, content, index)
    _add_ignored(checkout, repository)


def _aim_link(checkout: Checkout, original: Path) -> None:
    """A link that leaves the repository would dangle, and an absolute one into it would lead to the new version."""
    link = checkout.place_of(original)
    if link.is_symlink():
        target = checkout.place_of(Path(os.path.normpath(original.parent / link.readlink())))
        link.unlink()
        link.symlink_to(target)


def _add_ignored(checkout: Checkout, repository: Path) -> None:
    """No commit holds them, and an old version that lacked its data would make any new one look better."""
    listed = git(repository, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    ignored = (repository / name for name in listed.split("\0") if name)
    wanted = (path for path in ignored if path.name != "__pycache__" and not checkout.root.is_relative_to(path))
    room = COPIED_BYTES
    for size, path in sorted((_bytes_to_copy(path), path) for path in wanted):
        place = checkout.place_of(path)
        # What the commit has comes first, and nothing is written through one of its links.
        if os.path.lexists(place) or not place.parent.resolve().is_relative_to(checkout.root):
            continue
        # A file may be unreadable, or gone by now. The new version cannot use it either.
        with suppress(OSError):
            place.parent.mkdir(parents=True, exist_ok=True)
            if size > room:
                place.symlink_to(path)
                continue
            room -= size
            for file in _files_at(path):
                (copy := checkout.place_of(file)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, copy)
            if path.is_dir():
                place.mkdir(exist_ok=True)


def _bytes_to_copy(path: Path) -> int:
    """More than there is room for, if it is better linked: settings, caches, installed packages and links."""
    too_much, size = COPIED_BYTES + 1, 0
    if path.name.startswith(".") or path.name == "node_modules" or (path / "pyvenv.cfg").exists():
        return too_much
    with suppress(OSError):
        for file in _files_at(path):
            if file.is_symlink() or not file.is_file() or (size := size + file.stat().st_size) >= too_much:
                return too_much
    return size


def _files_at(path: Path) -> Iterator[Path]:
    if path.is_symlink() or not path.is_dir():
        yield path
    else:
        for inner in path.iterdir():
            yield from _files_at(inner)
