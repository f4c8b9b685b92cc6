"""The agents that a run can use."""

from scoring.agents import agent_label, discover, locate

__all__ = ["agent_label", "discover", "locate"]
