"""Files, MLflow datasets and traces as cases, and cases as files."""
