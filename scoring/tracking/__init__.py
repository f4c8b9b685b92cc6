"""MLflow: its experiments, publishing runs to it, and its datasets and traces as sources of cases."""
