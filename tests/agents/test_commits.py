"""An agent as it was at a git commit."""

import json
import subprocess
import sys
import sysconfig
import venv

import pytest

from scoring.agents import agent_label, checkouts, default_version, locate
from scoring.agents.checkouts import check_out
from scoring.agents.environment import variables_for
from scoring.agents.fingerprints import agent_fingerprint
from scoring.core.errors import InputError
from scoring.core.scratch import clear_leftovers
from scoring.core.spec import BASELINE_FILE
from scoring.services.agents import at_commit
from scoring.store import results, runs
from tests.agents.playing import answer, opened, result
from tests.support.agents import call, wait_until, write_agent
from tests.support.commands import scoredeck, started
from tests.support.repositories import commit, git, write_files
from tests.support.stored import write_rows


@pytest.fixture
def project(tmp_path):
    return tmp_path / "my project"


@pytest.fixture
def scratch(tmp_path):
    (folder := tmp_path / "scratch").mkdir()
    return folder


def everything_in(folder):
    return {path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def new_python(project):
    """An environment of the project's own, which sees the packages of this one. Returns its site-packages."""
    venv.create(project / ".venv", symlinks=True)
    [packages] = project.glob(".venv/lib/python*/site-packages")
    (packages / "tests.pth").write_text(sysconfig.get_path("purelib"))
    (packages / "google/adk").mkdir(parents=True)
    return packages


def test_the_old_version_runs_and_the_repository_is_only_read(project, home, tmp_path, monkeypatch):
    code = """
import shared
SETTINGS["answers"]["Which?"] = "say " + shared.VERSION
root_agent.instruction = f"Read {Path(__file__).parent}."
def read(name: str) -> dict:
    return {"text": shared.read(name)}
root_agent.tools.append(read)
"""
    shared = "import os\nVERSION = {!r}\ndef read(name):\n    return open(os.path.abspath(name), 'r+').read()\n"
    folder = write_agent(project / "agents/shop", code=code)
    rules = {".gitignore": ".venv\n.env\n*.db\n", ".gitattributes": "src export-ignore\n"}
    old = commit(project, {"src/shared.py": shared.format("old"), **rules})
    commit(project, {"src/shared.py": shared.format("new")})
    write_files(project, {"src/shared.py": shared.format("staged"), ".env": "SHOP=open", "agents/shop.db": "rows"})
    git(project, "add", "src")
    (new_python(project) / "editable.pth").write_text(str(project / "src"))
    for hook in ("post-index-change", "post-checkout", "reference-transaction", "watcher"):
        write_files(project, {f".git/hooks/{hook}": f"#!/bin/sh\ntouch '{tmp_path}/hook ran'\n"})
        (project / ".git/hooks" / hook).chmod(0o755)
    git(project, "config", "core.splitIndex", "true")
    git(project, "config", "core.fsmonitor", project / ".git/hooks/watcher")
    # As in a hook of git's own.
    monkeypatch.setenv("GIT_INDEX_FILE", str(project / ".git/index"))
    before = everything_in(project)

    location = at_commit(str(folder), "HEAD~1")
    assert location == locate(location) == f"git:{old}:{folder}"
    assert (agent_label(location), default_version(location)) == (f"shop at {old[:7]}", old[:7])
    assert agent_fingerprint(location) != agent_fingerprint(at_commit(str(folder), "main"))
    with opened(location) as agent:
        said, missing = agent.play("Which?"), agent.play(call("read", name="missing"))
        assert result(agent.play(call("variable", name="SHOP"))) == {"value": "open", "prefix": str(project / ".venv")}
        assert result(agent.play(call("read", name="shop.db"))) == {"text": "rows"}
    with opened(folder) as agent:
        said_now, missing_now = agent.play("Which?"), agent.play(call("read", name="missing"))

    assert (answer(said), answer(said_now)) == ("old", "staged")
    assert said.agents == said_now.agents
    assert missing.failure == missing_now.failure and f"{project}/agents/missing" in missing.failure.message
    tracebacks = [[step.traceback for step in outcome.root.walk()] for outcome in (missing, missing_now)]
    assert tracebacks[0] == tracebacks[1] and any(tracebacks[0])
    assert everything_in(project) == before
    assert not (tmp_path / "hook ran").exists()
    assert list((home / "scratch").iterdir()) == []


FINDER = """
import sys, importlib.util
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "shared" else None
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("how", ["path file", "import hook", "PYTHONPATH", "link", "sys.path", "copy"])
def test_shared_modules_are_the_commits_however_they_are_found(project, scratch, tmp_path, monkeypatch, how):
    package = {"src/shared/__init__.py": "V = 'old'", "src/shared/gone.py": "V = 'old'", "src/shared/tools.py": "V = 1"}
    old = commit(project, {**package, ".gitignore": ".venv"})
    (project / "src/shared/gone.py").unlink()
    commit(project, {"src/shared/__init__.py": "V = 'new'", "src/shared/added.py": "", "src/shared/tools.py": "V = 2"})
    packages, source = new_python(project), project / "src"
    (tmp_path / "link").symlink_to(source)
    monkeypatch.setenv("PYTHONPATH", {"PYTHONPATH": str(source), "link": str(tmp_path / "link")}.get(how, ""))
    installed = {
        "path file": {"project.pth": str(source)},
        "import hook": {"project.pth": "import hook", "hook.py": FINDER.format(str(source / "shared/__init__.py"))},
        "copy": {
            "shared/__init__.py": "V = 'new'",
            "project-1.dist-info/RECORD": "shared/__init__.py,,\n",
            "project-1.dist-info/direct_url.json": json.dumps({"url": project.as_uri(), "dir_info": {}}),
        },
    }
    write_files(packages, installed.get(how, {}))
    program = f"import sys; sys.path.insert(0, {str(source)!r})\n" * (how == "sys.path")
    program += (
        "import shared; print(shared.V)\nfrom shared import gone, tools; print(gone.V, tools.V)\nimport shared.added"
    )
    python = str(project / ".venv/bin/python")

    def printed(checkout):
        variables = variables_for(project, python, checkout)
        return subprocess.run([python, "-B", "-c", program], env=variables, cwd=scratch, capture_output=True, text=True)

    assert printed(None).stdout == "new\n"
    at_old = printed(check_out(project, old, scratch))
    assert at_old.stdout == "old\nold 1\n", at_old.stderr
    assert "No module named 'shared.added'" in at_old.stderr


def test_a_python_that_a_tool_starts_with_bare_variables_has_the_commits_modules_too(project, scratch):
    old = commit(project, {"src/server.py": "print('old')", ".gitignore": ".venv"})
    commit(project, {"src/server.py": "print('new')"})
    (new_python(project) / "editable.pth").write_text(str(project / "src"))
    python = str(project / ".venv/bin/python")
    tool = "import subprocess, sys; subprocess.run([sys.executable, '-m', 'server'], env={})"
    variables = variables_for(project, python, check_out(project, old, scratch))
    assert subprocess.check_output([python, "-c", tool], env=variables) == b"old\n"


def test_the_projects_own_sitecustomize_still_runs(project, scratch, monkeypatch):
    old = commit(project, {"sitecustomize.py": "print('old')"})
    commit(project, {"sitecustomize.py": "print('new')"})
    monkeypatch.setenv("PYTHONPATH", str(project))
    variables = variables_for(project, sys.executable, check_out(project, old, scratch))
    assert subprocess.check_output([sys.executable, "-c", ""], env=variables) == b"old\n"


def test_a_committed_dotenv_is_the_commits_but_for_its_keys(project, scratch):
    old = commit(project, {".env": "SHOP_MODEL=small\nSHOP_API_KEY=fill-this-in"})
    write_files(project, {".env": "SHOP_MODEL=large\nSHOP_API_KEY=a-real-key-of-today"})
    variables = variables_for(project / "shop", sys.executable, check_out(project, old, scratch))
    assert (variables["SHOP_MODEL"], variables["SHOP_API_KEY"]) == ("small", "a-real-key-of-today")


def test_links_submodules_and_ignored_files(project, scratch, tmp_path, monkeypatch):
    monkeypatch.setattr(checkouts, "COPIED_BYTES", 10)
    commit(tmp_path / "library", {"tool.py": "old"})
    commit(project, {"prompt.md": "old", ".gitignore": "data/\n*.bin\n"})
    write_files(tmp_path, {"beside.txt": "beside"})
    git(project, "submodule", "add", tmp_path / "library", "library")
    for name, target in {"near": "prompt.md", "absolute": project / "prompt.md", "out": "../beside.txt"}.items():
        (project / name).symlink_to(target)
    old = commit(project)
    commit(project / "library", {"tool.py": "new"})
    commit(project, {"prompt.md": "new"})
    write_files(project, {"data/deep/shop.db": "rows", "large.bin": "x" * 11, "unfinished.py": "new"})

    root = check_out(project, old, scratch).root
    names = "near", "absolute", "library/tool.py", "out", "data/deep/shop.db", "large.bin"
    assert [(root / name).read_text() for name in names] == ["old", "old", "old", "beside", "rows", "x" * 11]
    assert (root / "large.bin").is_symlink() and not (root / "unfinished.py").exists()
    (root / "data/deep/shop.db").write_text("changed by a tool")
    assert (project / "data/deep/shop.db").read_text() == "rows"

    git(project, "update-index", "--cacheinfo", f"160000,{'1' * 40},library")
    git(project, "commit", "--message=A commit that the submodule lacks")
    with pytest.raises(InputError, match=f"submodule library lacks a commit.*git fetch origin {'1' * 40}"):
        check_out(project, git(project, "rev-parse", "HEAD"), tmp_path / "more")


def test_an_agent_that_is_its_whole_repository_in_a_sparse_worktree(project, tmp_path):
    write_agent(project, code="from .parts import words\nSETTINGS['answers']['Which?'] = words.SAID")
    commit(project, {"parts/words.py": "SAID = 'say old'"})
    git(project, "worktree", "add", "-b", "feature", tmp_path / "shop")
    commit(tmp_path / "shop", {"parts/words.py": "SAID = 'say new'"})
    git(tmp_path / "shop", "sparse-checkout", "set", "other")
    with opened(at_commit(str(tmp_path / "shop"), "main")) as agent:
        assert answer(agent.play("Which?")) == "old"


def test_refs_and_refusals(project, tmp_path):
    folder = str(write_agent(tmp_path / "loose"))
    with pytest.raises(InputError, match="not in a git repository"):
        at_commit(folder, "main")
    commit(project, {"README": ""})
    folder = str(write_agent(project / "shop"))
    main = commit(project)
    git(project, "tag", "-a", "v1", "-m", "v1")
    git(project, "switch", "-c", "feature")
    commit(project)
    assert {at_commit(folder, ref) for ref in ("main", "v1", "HEAD~1", main[:7])} == {f"git:{main}:{folder}"}
    for ref, reason in {
        "main~1": "did not exist at main~1: that commit has no shop/agent.py",
        "mian": "has no commit “mian”. Check its spelling",
        "^main": "has no commit",
        "main:shop": "has no commit",
        f"{main[:7]}-modified": "never committed",
        "--all": "cannot name a commit",
        "": "cannot name a commit",
    }.items():
        with pytest.raises(InputError, match=reason):
            at_commit(folder, ref)
    with pytest.raises(InputError, match="only if the new one is a folder"):
        at_commit("http://localhost:8000/apps/shop", "main")
    with pytest.raises(InputError, match="read from a baseline file"):
        locate(BASELINE_FILE)
    assert agent_label(BASELINE_FILE) == "a baseline file"

    git(tmp_path, "clone", "--depth=1", project.as_uri(), clone := tmp_path / "clone")
    with pytest.raises(InputError, match="git fetch --unshallow"):
        at_commit(str(clone / "shop"), "HEAD~1")
    with pytest.raises(InputError, match="shallow") as refusal:
        at_commit(str(clone / "shop"), "main")
    git(clone, *str(refusal.value).rpartition(": git ")[2].split())
    assert at_commit(str(clone / "shop"), "main") == f"git:{main}:{clone / 'shop'}"


def test_an_old_version_that_cannot_load_is_named_without_its_scratch_path(project, home):
    old = commit(write_agent(project / "shop", code="open(Path(__file__).with_name('prompt.md'))").parent)
    with pytest.raises(InputError) as refusal, opened(at_commit(str(project / "shop"), "main")):
        pass
    assert f"at {old[:7]} could not be loaded" in str(refusal.value)
    assert f"{project}/shop/prompt.md" in str(refusal.value) and str(home) not in str(refusal.value)


def test_a_killed_run_leaves_no_checkout_and_resumes_on_its_commit(project, home, tmp_path):
    go, mark = tmp_path / "go", tmp_path / "mark"
    orders = {"One": "say old", "Two": f"{call('block', until=str(go), mark=str(mark))} | say old"}
    commit(write_agent(project / "shop", answers=orders).parent)
    cases = write_rows(tmp_path / "cases.jsonl", [{"question": name, "expected_response": "old"} for name in orders])
    agent = at_commit(str(project / "shop"), "main")
    with started("run", cases, "--agent", agent, "--scorer", "ResponseMatch", "--no-publish") as command:
        wait_until(lambda: mark.exists() and runs.listed()[0].done)
        command.kill()
    assert list(home.glob("scratch/*/files"))
    clear_leftovers()
    assert list((home / "scratch").iterdir()) == []

    git(project, "rm", "-r", "shop")
    commit(project)
    go.touch()
    scoredeck("resume", runs.listed()[0].id)
    assert [answer(attempt.outcome) for attempt in results.attempts(runs.listed()[0])] == ["old", "old"]


def test_an_uncommitted_edit_to_a_module_beside_the_agent_marks_its_version(tmp_path):
    head = commit(tmp_path, {"shop/agent.py": "import prices", "prices.py": "TAX = 1", "notes.py": ""})[:7]
    write_files(tmp_path, {"notes.py": "# Not imported."})
    assert default_version(str(tmp_path / "shop")) == head
    write_files(tmp_path, {"prices.py": "TAX = 2"})
    assert default_version(str(tmp_path / "shop")) == f"{head}-modified"
