import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoring.agents import agent_label, default_version, discover, locate
from scoring.agents.locations import agent_labels
from scoring.core.errors import InputError
from scoring.wording.figures import distinct
from tests.support.agents import write_agent


def test_a_folder_however_it_is_named(tmp_path, monkeypatch):
    folder = str(write_agent(tmp_path / "shop"))
    monkeypatch.chdir(tmp_path)
    assert {locate(name) for name in ("shop", "./shop/", "shop/agent.py", folder)} == {folder}
    assert agent_label(folder) == "shop"
    with pytest.raises(InputError, match=f"agents inside it: {folder}"):
        locate(".")
    with pytest.raises(InputError, match="no agent at 'missing'"):
        locate("missing")


def test_a_url():
    assert locate("https://localhost:8443/team/apps/shop/") == "https://localhost:8443/team/apps/shop"
    assert agent_label("http://localhost:8000/apps/shop") == "shop at localhost:8000"
    assert default_version("http://localhost:8000/apps/shop") is None


@pytest.mark.parametrize(
    "url",
    [
        *("http://me:s3cret@localhost/apps/a", "http://localhost/apps/a?key=s3cret", "http://localhost:s3cret/apps/a"),
        *("http://localhost:8000", "ftp://localhost/apps/a", "http:///apps/a", "http://[/apps/a"),
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError) as refusal:
        locate(url)
    assert "s3cret" not in str(refusal.value)


@given(st.text("ab:/[]@%.1 ", max_size=12))
def test_a_located_url_stays_as_it_is(host):
    try:
        url = locate(f"http://{host}/apps/shop")
    except InputError:
        return
    assert locate(url) == url


def test_discovery(tmp_path):
    first, second = (str(write_agent(tmp_path / name)) for name in "ab")
    write_agent(tmp_path / "a" / "sub_agent")
    write_agent(tmp_path / ".hidden")
    url = "http://localhost/apps/shop"
    assert discover([url, second, str(tmp_path), first]) == [url, second, first]


def test_the_version_is_the_commit(tmp_path):
    def git(*arguments):
        settings = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *settings, *arguments], cwd=tmp_path, text=True).strip()

    folder = write_agent(tmp_path / "shop")
    assert default_version(str(folder)) is None
    git("init")
    git("add", ".")
    git("commit", "-m", "Begin")
    commit = git("rev-parse", "--short", "HEAD")
    for litter in (tmp_path / "elsewhere.txt", folder / "__pycache__/agent.pyc", folder / ".adk/session.db"):
        litter.parent.mkdir(exist_ok=True)
        litter.touch()
    assert default_version(str(folder)) == commit
    assert default_version(str(write_agent(tmp_path / "untracked"))) is None
    (folder / "prompt.txt").touch()
    assert default_version(str(folder)) == f"{commit}-modified"


def test_the_package_is_light():
    code = "import sys, scoring.agents; assert not {'aiohttp', 'mlflow', 'google.adk'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_agents_of_one_name_get_labels_that_differ():
    agents = ["/a/old/shop", "/a/new/shop", "/b/new/shop", "/a/desk", "http://h/x/apps/s", "http://h/y/apps/s"]
    assert list(agent_labels(agents).values()) == ["old/shop", "a/new/shop", "b/new/shop", "desk", *agents[4:]]
    assert distinct({1: "a", 2: "a", 3: "a (2)"}) == {1: "a", 2: "a (2)", 3: "a (2) (2)"}
