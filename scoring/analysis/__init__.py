"""Pure functions from stored scores to rates, verdicts and sentences."""
