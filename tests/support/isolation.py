"""No test or benchmark may reach the developer's own stores, keys or services."""

import os

_OPERATOR_SETTINGS = ("SCOREDECK_", "GOOGLE_", "GEMINI_", "OPENAI_", "MLFLOW_TRACKING_")


def forget_operator_settings():
    for name in [name for name in os.environ if name.startswith(_OPERATOR_SETTINGS) and name != "SCOREDECK_CORPUS"]:
        del os.environ[name]
    os.environ["NO_GCE_CHECK"] = "true"
