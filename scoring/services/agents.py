"""The agents that a run can use."""

from scoring.agents.locations import agent_labels, at_commit, discover, locate

__all__ = ["agent_labels", "at_commit", "discover", "locate"]
