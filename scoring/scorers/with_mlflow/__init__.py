"""Our scorers as MLflow's, and MLflow's as ours. Apart from the rest, because importing MLflow is slow."""
