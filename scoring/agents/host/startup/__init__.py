"""Goes on PYTHONPATH for an agent at a commit, so it must hold no other module."""
