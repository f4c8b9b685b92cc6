"""Where agents are, and what to call them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from scoring.agents.repositories import COMMIT, commit_named, git_answer, top_of
from scoring.core.errors import InputError
from scoring.core.spec import BASELINE_FILE, PYTHON_FUNCTION

TOKEN_VARIABLE = "SCOREDECK_AGENT_TOKEN"
ENTRY_FILES = ("agent.py", "root_agent.yaml")


def is_url(agent: str) -> bool:
    """Tell a deployed agent's URL from a folder."""
    return "://" in agent


def locate(agent: str) -> str:
    """Return the absolute folder, the tidied URL or the commit of one agent. Raises `InputError` if it is none."""
    refuse_baseline_file(agent)
    if committed := split_commit(agent):
        return _at_commit(*committed)
    if is_url(agent):
        return _checked_url(agent.strip())
    folder = _existing_folder(agent)
    if _holds_agent(folder):
        return str(folder)
    within = ", ".join(str(inner) for inner in _agents_within(folder)[:5])
    advice = f"Name one of the agents inside it: {within}" if within else "Name the folder that holds it."
    raise InputError(f"There is no {' or '.join(ENTRY_FILES)} in {folder}. {advice}")


def refuse_baseline_file(agent: str) -> None:
    """Raise `InputError` for what stands in the place of an agent in a run that was read from a file."""
    if agent == BASELINE_FILE:
        raise InputError("This run was read from a baseline file, which holds tries but no agent that could be run.")


def at_commit(folder: str, ref: str) -> str:
    """Locate the agent that a folder held at a commit. `ref` is a branch, a tag or any other revision."""
    if is_url(folder) or folder == PYTHON_FUNCTION:
        raise InputError(
            "An old version can be taken from git only if the new one is a folder in that repository. "
            "Name the old version by its own folder or URL, a run or a baseline file."
        )
    committed = split_commit(folder)
    return _at_commit(committed[0] if committed else _existing_folder(folder), ref)


def split_commit(agent: str) -> tuple[Path, str] | None:
    """Split the location of an agent at a commit into its folder and that commit. `None` for any other location."""
    found = re.fullmatch(rf"git:({COMMIT}):(.+)", agent, re.DOTALL)
    return (Path(found[2]), found[1]) if found else None


def discover(locations: Iterable[str]) -> list[str]:
    """List the agents at the locations, each an agent's folder, a folder of such folders, or a URL."""
    found: list[str] = []
    for location in locations:
        if not is_url(location) and (inner := _agents_within(_existing_folder(location))):
            found += [str(folder.resolve()) for folder in inner]
        else:
            found.append(locate(location))
    return list(dict.fromkeys(found))


def agent_label(agent: str) -> str:
    """Name an agent briefly, for people."""
    if agent == PYTHON_FUNCTION:
        return "Python function"
    if agent == BASELINE_FILE:
        return "a baseline file"
    if committed := split_commit(agent):
        return f"{committed[0].name} at {committed[1][:7]}"
    if is_url(agent):
        server, app = split_url(agent)
        return f"{app} at {urlsplit(server).netloc}"
    return Path(agent).name


def agent_labels(agents: Sequence[str]) -> dict[str, str]:
    """Name agents so that no two are alike. Folders of one name get as much of their paths as that takes."""

    def label(agent: str) -> str:
        alike = [other for other in agents if other != agent and agent_label(other) == agent_label(agent)]
        if not alike or is_url(agent):
            return agent if alike else agent_label(agent)
        endings = (Path(*Path(agent).parts[-length:]) for length in range(2, len(Path(agent).parts)))
        return str(next((end for end in endings if not any(o.endswith(f"/{end}") for o in alike)), agent))

    return {agent: label(agent) for agent in agents}


def split_url(url: str) -> tuple[str, str]:
    """Split an agent's URL into the server's address and the app's name."""
    server, _, app = url.rpartition("/apps/")
    return server, unquote(app)


def _at_commit(folder: Path, ref: str) -> str:
    top = top_of(folder)
    commit, within = commit_named(top, ref), folder.relative_to(top)
    entries = (f"{commit}:{(within / name).as_posix()}" for name in ENTRY_FILES)
    if all(git_answer(top, "cat-file", "-e", entry) is None for entry in entries):
        raise InputError(
            f"The agent did not exist at {ref}: that commit has no {within / ENTRY_FILES[0]}. "
            "If it has moved since, check the old version out elsewhere and name its folder."
        )
    return f"git:{commit}:{folder}"


def _checked_url(url: str) -> str:
    # No message quotes the URL, which may hold a secret.
    if re.search(r"[@?#]", url):
        raise InputError(
            f"An agent's URL cannot hold a user name, password or query. Put its bearer token in {TOKEN_VARIABLE}."
        )
    malformed = InputError("An agent's URL must look like http://host:port/apps/NAME.")
    try:
        parts = urlsplit(url.rstrip("/"))
        addressed = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        raise malformed from None
    if not addressed or not re.search(r"/apps/[^/\s]+$", parts.path):
        raise malformed
    return parts.geturl()


def _existing_folder(location: str) -> Path:
    path = Path(location).expanduser()
    folder = (path.parent if path.name in ENTRY_FILES else path).resolve()
    if not location or not folder.is_dir():
        raise InputError(
            f"There is no agent at '{location}'. "
            f"Name the folder that holds agent.py, or a URL such as http://host:port/apps/NAME."
        )
    return folder


def _holds_agent(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ENTRY_FILES)


def _agents_within(folder: Path) -> list[Path]:
    if _holds_agent(folder):
        return []
    return sorted(filter(_holds_agent, folder.glob("[!.]*/")))
