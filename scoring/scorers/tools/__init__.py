"""Scorers of tool calls, and how calls are aligned."""
