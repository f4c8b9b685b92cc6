"""ADK's eval sets, configs and events."""
