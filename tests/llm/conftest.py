import pytest

from tests.support.model_server import model_server


@pytest.fixture
def server(monkeypatch):
    """The stand-in, with every judge aimed at it and short waits between retries."""
    monkeypatch.setattr("scoring.llm.limiter.FIRST_WAIT", 0.005)
    with model_server() as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running
