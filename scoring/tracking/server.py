"""MLflow's client for a server, changed to give up within seconds where its own retries take minutes."""

# mypy: allow-untyped-calls

import contextvars
import json
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import cache, partial
from typing import Any, TypeVar

T = TypeVar("T")

_CHECK_EVERY = 2.0
_CHECK_SECONDS = 3
# For one request to a server that still answers others.
_PATIENCE_SECONDS = 60


def _seconds(default: int) -> int:
    return int(os.environ.get("MLFLOW_HTTP_REQUEST_TIMEOUT") or default)


def watched(call: Callable[[], T], check: Callable[[], object] | None, seconds: float) -> T:
    """Wait for `call` for up to `seconds`, and only while `check` does not raise: busy is not the same as stuck."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    # A daemon, so that a call that was given up on does not keep the process alive.
    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    deadline = time.monotonic() + seconds
    while not wait([outcome], _CHECK_EVERY).done:
        if time.monotonic() > deadline:
            raise TimeoutError("It did not answer in time.")
        if check:
            check()
    return outcome.result()


@cache
def open_server(uri: str) -> Any:
    from mlflow.exceptions import MlflowException
    from mlflow.store.tracking.rest_store import RestStore
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.proto_json_utils import parse_dict
    from mlflow.utils.rest_utils import http_request, verify_rest_response

    credentials = partial(get_default_host_creds, uri)

    def send(path: str, method: str, seconds: int, **content: Any) -> Any:
        try:
            return http_request(
                credentials(), path, method, max_retries=0, raise_on_status=False, timeout=seconds, **content
            )
        except MlflowException as error:
            raise ConnectionError(f"It did not answer ({_first_cause(error)}).") from error

    def check() -> None:
        query = {"max_results": 1}
        reply = send("/api/2.0/mlflow/experiments/search", "GET", _seconds(_CHECK_SECONDS), params=query)
        if reply.status_code >= 500:
            raise ConnectionError(f"It answered with status {reply.status_code}.")

    class Server(RestStore):
        def patiently(self, call: Callable[[], T], extra_seconds: float = 0) -> T:
            return watched(call, check, _seconds(_PATIENCE_SECONDS) + extra_seconds)

        def _call_endpoint(
            self,
            api: Any,
            json_body: Any = None,
            endpoint: Any = None,
            retry_timeout_seconds: Any = None,
            response_proto: Any = None,
        ) -> Any:
            self._validate_workspace_support_if_specified()
            usual, method = (self._V3_METHOD_TO_INFO if api in self._V3_APIS else self._METHOD_TO_INFO)[api]
            path = endpoint or usual
            content = {"params" if method == "GET" else "json": json_body and json.loads(json_body)}
            reply = self.patiently(partial(send, path, method, _seconds(_PATIENCE_SECONDS), **content))
            message = response_proto or api.Response()
            parse_dict(verify_rest_response(reply, path).json(), message)
            return message

        def log_spans(self, location: str, spans: Any, tracking_uri: Any = None) -> Any:
            try:
                return self.patiently(partial(super().log_spans, location, spans))
            except NotImplementedError:
                # MLflow would remember for good that it once failed to learn the server's version.
                self._get_server_version.cache_clear()
                raise

    return Server(credentials)


def _first_cause(error: BaseException) -> BaseException:
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return error
