"""The failures that a person is told about. Their messages are complete sentences that say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager


class ScoredeckError(Exception):
    """Anything that is shown as a message and never as a traceback."""


class InputError(ScoredeckError, ValueError):
    """A file, option or setting is wrong. Raised before anything is stored."""


class ServiceError(ScoredeckError):
    """The store, MLflow or a cluster could not do its part. Trying again later may work."""


class PlacedError(InputError):
    """An error that begins with where it is: "cases.csv, row 3: ..."."""


def placed(error: InputError, place: str) -> InputError:
    """Return the error with a place, such as a file or a row, put before its message."""
    return PlacedError(f"{place}{',' if isinstance(error, PlacedError) else ':'} {error}") if place else error


@contextmanager
def within(place: str) -> Iterator[None]:
    """Put a place before the message of any InputError that the block raises."""
    try:
        yield
    except InputError as error:
        raise placed(error, place) from None
