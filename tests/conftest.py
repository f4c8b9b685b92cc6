import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

OPERATOR_SETTINGS = ("SCOREDECK_", "GOOGLE_", "GEMINI_", "OPENAI_", "MLFLOW_TRACKING_")
CORPUS = os.environ.get("SCOREDECK_CORPUS")

# No test may reach the developer's own stores, keys or services.
for name in [name for name in os.environ if name.startswith(OPERATOR_SETTINGS) and name != "SCOREDECK_CORPUS"]:
    del os.environ[name]
os.environ["NO_GCE_CHECK"] = "true"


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
