"""What a person can do. Pages and commands call these, and nothing below them but `core` and `wording`."""
