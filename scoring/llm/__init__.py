"""The model client: limits, retries, the cache and the cost."""
