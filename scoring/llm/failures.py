"""The ways in which a request to a judge ends without a verdict."""


class BudgetReached(Exception):
    """One more request would pass the cap on judge cost."""


class JudgeError(Exception):
    """This request gave nothing usable. The message is for the user."""


class JudgeStopped(JudgeError):
    """No request can succeed: the key is bad, the model unknown or the endpoint dead."""


class Unavailable(JudgeError):
    """Worth trying again, after `wait` seconds if the service named a time."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Throttled(Unavailable):
    """The service wants fewer requests."""


class Unreachable(Unavailable):
    """No connection could be made."""
