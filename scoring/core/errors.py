"""The failures that a person is told about. Their messages are complete sentences that say what to do."""


class ScoredeckError(Exception):
    """Anything that is shown as a message and never as a traceback."""


class InputError(ScoredeckError, ValueError):
    """A file, option or setting is wrong. Raised before anything is stored."""


class ServiceError(ScoredeckError):
    """The store, MLflow or a cluster could not do its part. Trying again later may work."""
