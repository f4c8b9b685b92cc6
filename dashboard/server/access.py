"""The gate in front of everything: only share links and the health check pass without the access key."""

import hashlib
import hmac
import re
import time
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from cachetools import TTLCache
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dashboard.views.blocks import block

HEALTH_PATH = "/_stcore/health"
_OPEN_PATH = re.compile(rf"/s/[^/]*/?|{HEALTH_PATH}")
_SESSION_SECONDS = 14 * 24 * 3600
_LONGEST_FORM = 4096
WRONG_KEYS_A_MINUTE = 20
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    # Even text that slipped through as Markdown could then load no image from elsewhere.
    "Content-Security-Policy": "frame-ancestors 'none'; img-src 'self' data: blob:; form-action 'self'",
}


class AccessGate:
    def __init__(self, app: ASGIApp, key: str, public_url: str | None) -> None:
        self._app = app
        self._key = key.encode()
        self._public_url = public_url
        # Slow to derive, so that a stolen cookie does not help to guess a weak key.
        self._signing_key = hashlib.pbkdf2_hmac("sha256", self._key, b"scoredeck session", 100_000)
        # Browsers share cookies between ports, so two dashboards on one machine need two names.
        self._cookie = f"scoredeck_{self._sign('name')[:8]}"
        self._wrong_keys: TTLCache[str, int] = TTLCache(10_000, ttl=60)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            connection = HTTPConnection(scope)
            if self._signed_in(connection) and self._from_our_pages(connection):
                await self._app(scope, receive, send)
            else:
                await send({"type": "websocket.close", "code": 1008})
        else:
            respond = await self._intercept(Request(scope, receive)) or self._app
            await respond(scope, receive, _with_headers(send))

    async def _intercept(self, request: Request) -> Response | None:
        reading = request.method in ("GET", "HEAD")
        if reading and _OPEN_PATH.fullmatch(request.scope["path"]):
            return None
        if not self._from_our_pages(request):
            return PlainTextResponse("Other sites may not use this dashboard.", 403)
        if reading and "key" in request.query_params:
            return self._try_key(request, request.query_params["key"])
        if request.method == "POST" and request.headers.get("content-type") == "application/x-www-form-urlencoded":
            return self._try_key(request, await _posted_key(request))
        return None if self._signed_in(request) else _sign_in_page(401)

    def _from_our_pages(self, connection: HTTPConnection) -> bool:
        """SameSite cookies do not keep out another port or subdomain, so the origin is checked too."""
        origin = connection.headers.get("origin")
        return origin in (None, self._public_url) or urlsplit(origin or "").netloc == connection.headers.get("host")

    def _signed_in(self, connection: HTTPConnection) -> bool:
        expires, _, signature = connection.cookies.get(self._cookie, "").partition(".")
        return hmac.compare_digest(signature.encode(), self._sign(expires).encode()) and int(expires) > time.time()

    def _try_key(self, request: Request, offered: str) -> Response:
        client = request.client.host if request.client else ""
        if self._wrong_keys.get(client, 0) >= WRONG_KEYS_A_MINUTE:
            return _sign_in_page(429, "Too many wrong keys. Wait a minute and try again.")
        if not hmac.compare_digest(offered.strip().encode(), self._key):
            self._wrong_keys[client] = self._wrong_keys.get(client, 0) + 1
            return _sign_in_page(401, "That is not the access key.")
        # One leading slash, or a browser would take the path for another site.
        path = "/" + quote(request.scope["path"].lstrip("/\\"))
        query = urlencode([(name, value) for name, value in request.query_params.multi_items() if name != "key"])
        response = RedirectResponse(f"{path}?{query}" if query else path, 303, {"Cache-Control": "no-store"})
        expires = str(int(time.time()) + _SESSION_SECONDS)
        session = f"{expires}.{self._sign(expires)}"
        response.set_cookie(self._cookie, session, _SESSION_SECONDS, httponly=True, secure=self._is_https(request))
        return response

    def _is_https(self, request: Request) -> bool:
        public = f"https://{request.headers.get('host')}" == self._public_url
        return public or "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto"))

    def _sign(self, text: str) -> str:
        return hmac.new(self._signing_key, text.encode(), "sha256").hexdigest()


async def _posted_key(request: Request) -> str:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LONGEST_FORM:
            return ""
    return dict(parse_qsl(body.decode(errors="replace"))).get("key", "")


def _sign_in_page(status: int, problem: str = "") -> Response:
    return HTMLResponse(block("documents.sign_in", problem).lstrip(), status, {"Cache-Control": "no-store"})


def _with_headers(send: Send) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            for name, value in _HEADERS.items():
                headers.setdefault(name, value)
        await send(message)

    return sending
