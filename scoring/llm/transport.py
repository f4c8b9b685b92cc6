"""One HTTP exchange with a judge. Nothing here retries."""

import os
import ssl
from functools import cache
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import certifi

from scoring.llm.endpoints import Endpoint
from scoring.llm.failures import JudgeStopped, Unavailable, Unreachable
from scoring.llm.google_login import GoogleLogin
from scoring.llm.protocols import Answer, key_headers, read_answer, refusal

CONNECT_TIMEOUT = 3.0
REPLY_TIMEOUT = 120.0
# A reply of 128,000 tokens, which few models can write, is about 1 MB at most.
MEGABYTES_IN_A_REPLY = 4


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._login = GoogleLogin() if endpoint.uses_google_login else None
        url = urlsplit(endpoint.url)
        self._http = aiohttp.ClientSession(
            # The limiter bounds the connections.
            connector=aiohttp.TCPConnector(limit=0, ssl=tls_for(endpoint)),
            timeout=aiohttp.ClientTimeout(total=REPLY_TIMEOUT, sock_connect=CONNECT_TIMEOUT),
            headers={"Content-Type": "application/json"} | key_headers(endpoint),
            # Looked up once: aiohttp's `trust_env` would do it in a thread for every request.
            proxy=None if proxy_bypass(url.netloc) else getproxies().get(url.scheme),
        )

    async def post(self, request: bytes) -> Answer:
        """Send one request and read its reply. Whatever goes wrong is raised as a `JudgeError`."""
        endpoint = self._endpoint
        headers = await self._login.headers() if self._login else None
        try:
            # A redirect would carry the key to another host.
            async with self._http.post(endpoint.url, data=request, headers=headers, allow_redirects=False) as reply:
                body, whole = await _body_within_limit(reply)
        except (aiohttp.ClientSSLError, aiohttp.InvalidURL) as error:
            raise JudgeStopped(f"Cannot connect to {endpoint!r}. Check the base URL. {error}") from error
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise Unreachable(f"Cannot reach {endpoint!r}. Check the network and the base URL.") from error
        except TimeoutError as error:
            raise Unreachable(f"{endpoint!r} did not reply within {REPLY_TIMEOUT:g} seconds.") from error
        except aiohttp.ClientError as error:
            raise Unavailable(f"The connection to {endpoint!r} broke ({type(error).__name__}).") from error
        if reply.status != 200:
            raise refusal(endpoint, reply.status, reply.headers, body)
        if not whole:
            return Answer("", problem=f"The judge's reply is over the limit of {MEGABYTES_IN_A_REPLY} MB.")
        return read_answer(endpoint, body)

    async def close(self) -> None:
        """Close the connections."""
        await self._http.close()


def tls_for(endpoint: Endpoint) -> ssl.SSLContext | bool:
    """Return aiohttp's `ssl` setting for the endpoint."""
    return _trusted() if urlsplit(endpoint.url).scheme == "https" else True


async def _body_within_limit(reply: aiohttp.ClientResponse) -> tuple[bytes, bool]:
    """The start of the body, and whether that is all of it. The limit counts bytes after decompression."""
    body = bytearray()
    async for chunk in reply.content.iter_any():
        body += chunk
        if len(body) > MEGABYTES_IN_A_REPLY * 1_000_000:
            return bytes(body), False
    return bytes(body), True


@cache
def _trusted() -> ssl.SSLContext:
    """The authorities that google-genai trusts. Some builds of Python have none of their own."""
    cafile = os.environ.get("SSL_CERT_FILE", certifi.where())
    return ssl.create_default_context(cafile=cafile, capath=os.environ.get("SSL_CERT_DIR"))
