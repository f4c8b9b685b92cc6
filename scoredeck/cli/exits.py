"""Exit statuses."""

DONE = 0
GATE_FAILED = 1
BAD_INPUT = 2
# Also for scorer errors, and for a gate that cannot decide.
UNFINISHED = 3
