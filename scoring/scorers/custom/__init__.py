"""MLflow's scorers as ours, and ours as MLflow's. Loaded only when used, as importing MLflow is slow."""
