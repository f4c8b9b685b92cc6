"""The model client: endpoints, limits, retries, votes and cost."""
