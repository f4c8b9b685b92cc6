"""Carries a run out: answers and scores what is missing, here or on a cluster, and stores it."""
