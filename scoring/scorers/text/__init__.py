"""Scorers of an answer's text that need no model."""
