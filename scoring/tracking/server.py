"""The routes of an MLflow server that `MlflowClient` has no method for."""

import re
from typing import Any

lazy from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from scoring.core.errors import ServiceError
from scoring.tracking.connection import shown_uri
from scoring.tracking.undocumented import request

# Before this, a server cannot tell a trace that has its spans from one whose publication broke off.
OLDEST_VERSION = (3, 7)


def supported_version() -> tuple[int, int]:
    """Return the server's major and minor version, or raise a ServiceError if it is too old to publish to."""
    given = request("GET", "/version").strip()
    if not (numbers := re.fullmatch(r"(\d+)\.(\d+)\S{0,40}", given)):
        raise ServiceError(f"{shown_uri()} gives no MLflow version at /version. Check MLFLOW_TRACKING_URI.")
    if (version := (int(numbers[1]), int(numbers[2]))) < OLDEST_VERSION:
        raise ServiceError(
            f"MLflow at {shown_uri()} is version {given}, and Scoredeck's traces need "
            f"{OLDEST_VERSION[0]}.{OLDEST_VERSION[1]} or newer. Upgrade it, or run with --no-publish."
        )
    return version


def post_spans(experiment_id: str, spans: list[Any]) -> None:
    """Send the spans of any number of traces over OTLP."""
    export = ExportTraceServiceRequest()
    exported = export.resource_spans.add().scope_spans.add().spans
    for span in spans:
        exported.append(span.to_otel_proto(serialize_strings=True))
        # Older servers take this for the trace's id, quotes and all. Without it, they use OTLP's own.
        attributes = exported[-1].attributes
        del attributes[[attribute.key for attribute in attributes].index("mlflow.traceRequestId")]
    headers = {"Content-Type": "application/x-protobuf", "x-mlflow-experiment-id": experiment_id}
    request("POST", "/v1/traces", export.SerializeToString(), headers)
