"""MLflow's traces."""
