"""MLflow's failures as messages that name the cause and hold no secret."""

from scoring.core import settings
from scoring.core.errors import ServiceError
from scoring.core.redaction import redact
from scoring.core.text import shorten
from scoring.tracking.connection import shown_uri, sqlite_file, without_credentials

_STATUS_OF_CODE = {"UNAUTHENTICATED": 401, "CUSTOMER_UNAUTHORIZED": 401, "PERMISSION_DENIED": 403}
_CHECK_SERVER = "Check that it is running and that MLFLOW_TRACKING_URI is right, then try again."


def error_code(error: BaseException) -> str | None:
    """Return MLflow's name for the kind of error, if it has one."""
    return getattr(error, "error_code", None)


def http_status(error: BaseException) -> int | None:
    """Return the HTTP status behind a refusal, whether it came from the tracking API or from an upload."""
    response = getattr(error, "response", None)
    return _STATUS_OF_CODE.get(error_code(error) or "") or getattr(response, "status_code", None)


def explain(error: BaseException) -> ServiceError:
    """Turn anything that MLflow raised into an error that says what to do."""
    mlflow, first = f"MLflow at {shown_uri()}", _first_cause(error)
    if http_status(error) == 401:
        return ServiceError(
            f"{mlflow} did not accept the sign-in. Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, "
            "or MLFLOW_TRACKING_TOKEN."
        )
    if http_status(error) == 403:
        return ServiceError(
            f"{mlflow} denied permission ({_words(error)}). Ask its administrator for rights on the experiment: "
            "READ to take cases, EDIT to publish, and MANAGE to remove traces or move a run."
        )
    if sqlite_file(settings.tracking_uri()):
        return ServiceError(f"{mlflow} could not be used. {_words(error)}.")
    if isinstance(first, ConnectionError | TimeoutError):
        return ServiceError(f"{mlflow} did not answer ({_words(first)}). {_CHECK_SERVER}")
    return ServiceError(f"{mlflow} could not be used. {_words(error)}. {_CHECK_SERVER}")


def _words(error: BaseException) -> str:
    # A database's error goes on to quote the statement's values, which are a run's text.
    text = (str(error) or repr(error)).partition("\n[SQL:")[0]
    return shorten(redact(without_credentials(text)), 300).rstrip(".")


def _first_cause(error: BaseException) -> BaseException:
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return error
