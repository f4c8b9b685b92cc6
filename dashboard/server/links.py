"""Serves a share link's report as plain HTTP, with no Streamlit session behind it."""

import gzip
import threading
import time
from collections.abc import Hashable, Sequence
from contextlib import suppress

from cachetools import LRUCache, cached
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from dashboard.views import report
from dashboard.views.blocks import block
from dashboard.views.urls import link_path
from scoring.core.errors import InputError, ServiceError
from scoring.core.runs import Run
from scoring.core.shares import Subject
from scoring.services import rules, sharing

_CACHED_BYTES = 64 << 20
# The report of a run that is going is made again this often.
_LIVE_SECONDS = 15
_PREPARED_LINKS = 10
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex, nofollow",
    "Content-Security-Policy": "sandbox allow-modals; default-src 'none'; style-src 'unsafe-inline'; img-src data:",
}


def prepare() -> None:
    """Render the newest links' reports before their readers come."""
    for link in [link for link in sharing.links() if not link.expired][:_PREPARED_LINKS]:
        with suppress(InputError):
            _packed_report(link.subject, sharing.runs_in(link.subject))


def _shared_report(request: Request) -> Response:
    try:
        subject = sharing.subject_of(request.path_params["token"].rstrip("/"))
        if subject is None:
            raise InputError("Unknown, expired or revoked.")
        packed = _packed_report(subject, sharing.runs_in(subject))
    except InputError:
        # One answer for every cause, so that a link that never existed cannot be told from one that did.
        return _message(404, "This link does not work", "It may have expired or been withdrawn. Ask for a new one.")
    except ServiceError:
        return _message(503, "The report is not available just now", "Try again in a minute.")
    if "gzip" in request.headers.get("accept-encoding", ""):
        return HTMLResponse(packed, headers=_HEADERS | {"Content-Encoding": "gzip"})
    return HTMLResponse(gzip.decompress(packed), headers=_HEADERS)


def _edition(subject: Subject, included: Sequence[Run]) -> Hashable:
    tick = time.time() // _LIVE_SECONDS
    states = (
        (run.id, run.spec.experiment, run.status, run.pinned, tick if run.active else run.edition)
        for run in sharing.drawn_on(subject, included)
    )
    return subject, rules.rules_file(rules.rules_of(included[0].spec.experiment)), *states


# The condition makes viewers who arrive together wait for one rendering.
@cached(LRUCache(_CACHED_BYTES, len), key=_edition, condition=threading.Condition())
def _packed_report(subject: Subject, included: Sequence[Run]) -> bytes:
    return gzip.compress(report.render(subject, included).encode(), compresslevel=5)


def _message(status: int, title: str, words: str) -> Response:
    return HTMLResponse(block("documents.message", title, words).lstrip(), status, _HEADERS)


route = Route(link_path("{token:path}"), _shared_report)
