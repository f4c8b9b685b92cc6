"""The evaluation engine: dataset -> cases -> agent -> outcomes -> scorers -> store -> analysis."""

import os

# The libraries read these as they are imported, so they are set before anything else.
_NO_PHONING_HOME = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
for _name, _value in _NO_PHONING_HOME.items():
    os.environ.setdefault(_name, _value)
