import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from scoring.core.settings import database_url
from scoring.store import database
from tests.support.isolation import forget_operator_settings
from tests.support.model_server import model_server
from tests.support.postgres import postgres_server

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

CORPUS = os.environ.get("SCOREDECK_CORPUS")
forget_operator_settings()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "home"
    monkeypatch.setenv("SCOREDECK_HOME", str(folder))
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path / "no-gcloud"))
    return folder


@pytest.fixture(scope="session")
def corpus():
    """A folder of other people's files and recorded runs, which is not part of the project."""
    if not CORPUS:
        pytest.skip("SCOREDECK_CORPUS is not set")
    return Path(CORPUS).resolve()


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, monkeypatch):
    """The URL of an empty store of each kind, which the environment also names."""
    if request.param == "postgres":
        monkeypatch.setenv("SCOREDECK_DATABASE_URL", request.getfixturevalue("postgres").new_database())
    yield database_url()
    while database._engines:
        database._engines.popitem()[1].dispose()


@pytest.fixture
def judge(monkeypatch):
    """The stand-in judge, which this process and those that it starts are aimed at."""
    with model_server() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail any test that would be skipped")
    parser.addoption("--no-corpus", action="store_true", help="leave out the tests that read SCOREDECK_CORPUS")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--no-corpus"):
        config.hook.pytest_deselected(items=[item for item in items if "corpus" in item.fixturenames])
        items[:] = [item for item in items if "corpus" not in item.fixturenames]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped, which --no-skips forbids: {report.longrepr}"
    return report
