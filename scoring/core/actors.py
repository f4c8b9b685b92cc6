"""Who does something, and the record of what they did."""

from msgspec import Struct


class Actor(Struct, frozen=True):
    name: str


# Whoever is signed in to the dashboard.
KEY_HOLDER = Actor("access key")
# Whoever can run a command or a Python program beside the store.
COMMAND_LINE = Actor("command line")


class Act(Struct):
    """It holds names and ids, never a case's text, so that it can outlive what it is about."""

    at: float
    actor: str
    # Such as "run.start" or "dataset.delete".
    action: str
    subject: str
