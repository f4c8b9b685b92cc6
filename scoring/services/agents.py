"""The agents that a run can use."""

from scoring.agents.locations import agent_labels, discover, locate

__all__ = ["agent_labels", "discover", "locate"]
