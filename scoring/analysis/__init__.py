"""Pure functions from stored scores to numbers: rates, intervals, verdicts and groups."""
