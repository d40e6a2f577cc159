"""Running the service: the socket, the check that it may be exposed, and uvicorn."""

import ipaddress
import logging
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from importlib import import_module

from istok.config.errors import IstokError, UsageError
from istok.rag.base import KnowledgeBase, open_base
from istok.rag.retrieval.evidence import find_passages
from istok.rag.store.access.callers import Tokens

_SHUTDOWN_SECONDS = 30
# Longer than proxies keep idle connections, so that they never reuse one that is being closed.
_KEEP_ALIVE_SECONDS = 75


def serve(host: str, port: int, sync_every: timedelta | None = None) -> None:
    if sync_every is not None and sync_every < timedelta(minutes=1):
        raise UsageError("--sync-every must be a minute at the least, as in --sync-every 15m.")
    base = open_base()
    with _bound_socket(host, port) as listener:
        address, port = listener.getsockname()[:2]
        is_guarded = base.settings.has_sign_in or Tokens(base.database).ever_made()
        if not (is_guarded or ipaddress.ip_address(address).is_loopback):
            raise UsageError(
                f"Without tokens the service listens only on loopback, not on {host}. "
                "Set up sign-in, or make one first: istok token create USER"
            )
        # After the checks above, which should fail at once: these imports take seconds.
        import uvicorn

        from istok.api.app import create_app

        app = create_app(sync_every)
        _warm_up(base)
        # An encoder that has finished should not wait 5 ms for the interpreter, with its core idle.
        sys.setswitchinterval(0.0005)
        config = uvicorn.Config(
            app,
            log_config=None,
            ws="none",
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        # At INFO, the level of Istok's own log brings uvicorn's line for each request too.
        logging.getLogger("uvicorn.access").setLevel(logging.getLogger("istok").level)
        # This fails if another service that started at the same time has the port.
        listener.listen(config.backlog)
        name = f"[{address}]" if ":" in address else address
        print(f"Istok is serving on http://{name}:{port} (Ctrl+C stops it)", file=sys.stderr, flush=True)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _warm_up(base: KnowledgeBase) -> None:
    """Load now what the first question would: imports hold the interpreter, and would stall every request."""
    import_module("istok.agents.running")
    base.warm_up()
    warnings = [*map(str, base.encoders.warnings)]
    try:
        # A provider's embedder is not called for a question that nobody asked.
        if base.encoders.embedder is None or base.encoders.embedder.is_local:
            warnings += map(str, find_passages(base, "Istok").warnings)
    except IstokError as error:
        warnings.append(str(error))
    for warning in dict.fromkeys(warnings):
        logging.getLogger(__name__).warning("%s", warning)


@contextmanager
def _bound_socket(host: str, port: int) -> Iterator[socket.socket]:
    """Bound but not listening: until the service is ready, connections are refused instead of hanging."""
    try:
        choices = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UsageError(f"{host!r} is not an address or a known host name.") from None
    family, kind, protocol, _, address = min(choices, key=lambda choice: choice[0] != socket.AF_INET)
    with socket.socket(family, kind, protocol) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        try:
            listener.bind(address)
            yield listener
        except OSError as error:
            advice = "Choose another --host or --port."
            raise IstokError(f"Cannot listen on {host}:{port}: {error.strerror}. {advice}") from None
