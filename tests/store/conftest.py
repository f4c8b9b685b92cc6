import pytest

from scoring.core import settings
from scoring.store import database
from tests.faults.watching import judge  # noqa: F401
from tests.support.postgres import postgres_server


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, monkeypatch):
    """The URL of an empty store of each kind, which the environment also names."""
    if request.param == "postgres":
        monkeypatch.setenv("SCOREDECK_DATABASE_URL", request.getfixturevalue("postgres").new_database())
    yield settings.database_url()
    while database._engines:
        database._engines.popitem()[1].dispose()
