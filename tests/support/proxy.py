"""An HTTP proxy on loopback. Whatever host is asked for, it connects to the same port of 127.0.0.1."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class _Tunnel(BaseRequestHandler):
    def handle(self):
        head = self.request.recv(65536)
        method, target, _ = head.decode("latin-1").split(" ", 2)
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        self.server.hosts.append(url.hostname)
        with suppress(OSError), socket.create_connection(("127.0.0.1", url.port)) as far:
            if method == "CONNECT":
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                far.sendall(head.replace(f"http://{url.netloc}".encode(), b"", 1))
            other = {far: self.request, self.request: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@contextmanager
def running_proxy():
    """Gives a server with its `url`, and the `hosts` that it was asked for."""
    with ThreadingTCPServer(("127.0.0.1", 0), _Tunnel) as server:
        server.daemon_threads, server.hosts = True, []
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
