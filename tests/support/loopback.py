"""A WSGI application on a loopback port, with a log of its requests and faults on demand."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter


@dataclass
class Request:
    method: str
    # Decoded, with the query.
    target: str
    credentials: str | None


@dataclass
class Fault:
    fragment: str
    status: int
    times: int
    headers: dict = field(default_factory=dict)
    body: bytes = b"Retry later\n"


def reply(start_response, status, body=b"", headers=None):
    all_headers = {"Content-Length": str(len(body)), **(headers or {})}
    start_response(f"{status} {HTTPStatus(status).phrase}", list(all_headers.items()))
    return [body]


class LoopbackServer:
    """Subclasses answer in `respond`."""

    def __init__(self):
        self.requests = []
        self.faults = []
        self.origin = None

    def fail(self, fragment, status, *, times=1000, **details):
        """Answer with `status` the requests whose "METHOD /path?query" holds `fragment`."""
        self.faults.append(Fault(fragment, status, times, **details))

    def respond(self, environ, start_response):
        return reply(start_response, 404)

    def __call__(self, environ, start_response):
        path = environ["PATH_INFO"].encode("latin-1").decode(errors="replace")
        request = Request(
            environ["REQUEST_METHOD"],
            f"{path}?{environ['QUERY_STRING']}".removesuffix("?"),
            environ.get("HTTP_PRIVATE_TOKEN") or environ.get("HTTP_AUTHORIZATION"),
        )
        self.requests.append(request)
        for fault in self.faults:
            if fault.times and fault.fragment in f"{request.method} {request.target}":
                fault.times -= 1
                return reply(start_response, fault.status, fault.body, fault.headers)
        return self.respond(environ, start_response)

    @contextmanager
    def running(self, tls=None):
        """`tls` is a PEM file with the server's key and certificate."""
        server = wsgi.Server(("127.0.0.1", 0), self, numthreads=5, shutdown_timeout=0.1)
        server.expiration_interval = 0.02
        if tls:
            server.ssl_adapter = BuiltinSSLAdapter(str(tls), str(tls))
        server.prepare()
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{server.bind_addr[1]}"
        thread = threading.Thread(target=server.serve, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            server.stop()
            thread.join()
