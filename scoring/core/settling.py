"""How many fresh tries a changed case gets, on each version."""

DEFAULT_MAX_TRIES = 12
