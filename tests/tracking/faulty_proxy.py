"""Stands in front of a test's MLflow server and fails when told to."""

import http.client
import itertools
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@contextmanager
def faulty_proxy(server_url):
    """Set `fault` to a function of the method and path that gives None, "lose reply", "hang" or a reply's bytes."""
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fault = proxy.fault(self.command, self.path)
            if fault == "hang":
                closing.wait()
                return
            server = http.client.HTTPConnection(urlsplit(server_url).netloc)
            server.request(self.command, self.path, body, dict(self.headers))
            reply = server.getresponse()
            # A status that MLflow's client does not retry by itself.
            status, content = (403, b"Lost") if fault else (reply.status, reply.read())
            server.close()
            if isinstance(fault, bytes):
                status, content = 200, fault
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

        def log_message(self, *_):
            pass

    proxy = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    proxy.fault = lambda method, path: None
    proxy.url = f"http://127.0.0.1:{proxy.server_port}"
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    try:
        yield proxy
    finally:
        closing.set()
        proxy.shutdown()
        proxy.server_close()


def breaking_write(number):
    """The server carries the write out, which also leaves it as it would be had the next one failed."""
    writes = itertools.count()

    def fault(method, path):
        return "lose reply" if method != "GET" and "search" not in path and next(writes) == number else None

    return fault
