"""Scoredeck."""
