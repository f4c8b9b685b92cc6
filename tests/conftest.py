import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.isolation import forget_operator_settings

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


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail any test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped, which --no-skips forbids: {report.longrepr}"
    return report
