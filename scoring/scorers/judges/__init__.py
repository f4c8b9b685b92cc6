"""Scorers that ask a model or a service."""
