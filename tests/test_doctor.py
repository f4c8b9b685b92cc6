import socket

import pytest

from scoring.services.doctor import examine
from scoring.store import database, runs
from tests.store.samples import begun
from tests.support.agents import logged, write_agent
from tests.support.commands import scoredeck
from tests.support.model_server import model_server


def findings(agents=(), scorers=()):
    return {found.subject: (found.status, found.message) for found in examine(agents, scorers)}


@pytest.fixture
def closed_port():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield closed.getsockname()[1]


def test_judges_that_are_not_set_up_are_no_failure():
    report = scoredeck("doctor", "--json").json
    assert report["ok"]
    assert {check["subject"]: check["status"] for check in report["checks"]} == {
        **dict.fromkeys(["Settings", "Disk", "Store", "MLflow"], "ok"),
        **dict.fromkeys(["Gemini judges", "Safety judge", "OpenAI judges"], "not set up"),
    }


def test_a_judge_that_was_asked_for_must_be_set_up():
    shown = scoredeck("doctor", "--scorer", "Hallucination", "--scorer", "ResponseMatch", check=3).stdout
    assert "problem     Scorer Hallucination: Set GEMINI_API_KEY" in shown and "1 problem to fix" in shown


def test_each_judge_gets_one_small_request(monkeypatch):
    with model_server() as judge:
        for name, value in judge.env.items():
            monkeypatch.setenv(name, value)
        found = findings()
        assert [found[name][0] for name in ("Gemini judges", "Safety judge", "OpenAI judges")] == [
            "ok",
            "ok",
            "not tried",
        ]
        assert judge.stats()["requests"] == 2

        known, unknown = "ResponseEvaluation:model=openai/small", "ResponseEvaluation:model=no-such-model"
        found = findings(scorers=[known, unknown, "Nonsense"])
        assert [found[f"Scorer {spec}"][0] for spec in (known, unknown, "Nonsense")] == ["ok", "problem", "problem"]

        for key in ("bad-key", "two\nlines"):
            monkeypatch.setenv("GEMINI_API_KEY", key)
            status, message = findings()["Gemini judges"]
            assert status == "problem" and "GEMINI_API_KEY" in message


def test_every_broken_service_is_reported_without_its_password(closed_port):
    broken = {
        "SCOREDECK_DATABASE_URL": f"postgresql://user:tiny@127.0.0.1:{closed_port}/scoredeck",
        "MLFLOW_TRACKING_URI": f"http://user:tiny@127.0.0.1:{closed_port}",
        "SCOREDECK_MAX_RUNS": "many",
    }
    ended = scoredeck("doctor", "--json", env=broken, check=3)
    problems = {check["subject"]: check["message"] for check in ended.json["checks"] if check["status"] == "problem"}
    assert list(problems) == ["Settings", "Store", "MLflow"] and "tiny" not in ended.stdout + ended.stderr
    assert all(any(name in message for message in problems.values()) for name in broken)


def test_a_damaged_store_and_a_home_that_is_no_folder_are_reported(home, tmp_path, monkeypatch):
    home.mkdir()
    (home / "scoredeck.db").write_text("This is not a database. " * 100)
    status, message = findings()["Store"]
    assert status == "problem" and "restore a backup" in message
    monkeypatch.setenv("SCOREDECK_HOME", str(home / "scoredeck.db"))
    status, message = findings()["Disk"]
    assert status == "problem" and "Set SCOREDECK_HOME" in message


def test_an_interrupted_run_is_pointed_out():
    run = begun().run
    with database.writing() as connection:
        runs.change(connection, run, heartbeat=0)
    assert f"scoredeck resume {run.id}" in findings()["Store"][1]


def test_agents_are_loaded_and_not_asked_anything(tmp_path):
    write_agent(tmp_path / "agents" / "sound", log=tmp_path / "log")
    write_agent(tmp_path / "agents" / "broken", code="import a_missing_library")
    found = findings([str(tmp_path / "agents"), str(tmp_path / "absent")])
    assert found["Agent sound"][0] == "ok" and logged(tmp_path / "log") == []
    assert found["Agent broken"][0] == "problem" and "a_missing_library" in found["Agent broken"][1]
    assert found["Agent"][0] == "problem" and "absent" in found["Agent"][1]
