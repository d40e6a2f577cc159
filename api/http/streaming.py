"""Slow replies: server-sent events, and work that stops when its client leaves."""

import asyncio
from collections.abc import AsyncGenerator, Coroutine
from contextlib import aclosing
from typing import Any, TypeVar

from fastapi import Request, Response
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from istok.api.http.errors import explain, for_openai, problem_response

T = TypeVar("T")

# Well below the minute of silence after which proxies give up.
KEEP_ALIVE_SECONDS = 10.0

_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]
# JSON lets these stand unescaped, but clients that read with `splitlines` would break an event at them.
_LINE_SEPARATORS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def event(data: object, name: str | None = None) -> bytes:
    text = data if isinstance(data, str) else to_json(data).decode()
    return format_sse_event(event=name, data_str=text.translate(_LINE_SEPARATORS))


class EventStream(Response):
    """The status line waits for the first event, so early failures keep their status.

    OpenAI's protocol has no event to open with, so there a keep-alive may send the status line.
    """

    def __init__(self, events: AsyncGenerator[bytes, None], *, is_openai: bool = False) -> None:
        super().__init__()
        self._events, self._is_openai = events, is_openai
        self._started = False
        self._writing = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        await while_client_waits(self._respond(request, send), request)

    async def _respond(self, request: Request, send: Send) -> None:
        last, keeping_alive = b"", asyncio.create_task(self._keep_alive(send))
        try:
            async with aclosing(self._events) as events:
                async for each in events:
                    await self._write(send, each)
        except Exception as error:
            if not self._started:
                await (await problem_response(request, error))(request.scope, request.receive, send)
                return
            status, problem = explain(error)
            late = dict(problem, status=status)
            last = event(for_openai(status, problem)) if self._is_openai else event(late, "error")
        finally:
            keeping_alive.cancel()
        await send({"type": "http.response.body", "body": last})

    async def _keep_alive(self, send: Send) -> None:
        while True:
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            if self._started or self._is_openai:
                await self._write(send, KEEPALIVE_COMMENT)

    async def _write(self, send: Send, body: bytes) -> None:
        async with self._writing:
            if not self._started:
                await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
                self._started = True
            await send({"type": "http.response.body", "body": body, "more_body": True})


async def while_client_waits(work: Coroutine[Any, Any, T], request: Request) -> T | Response:
    """The work's result. If the client leaves, the work is stopped, with the status that proxies log then."""

    async def client_leaves() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    # Plain asyncio cancellation comes once, which lets the agent's own clean-up await what it must.
    working, watching = asyncio.create_task(work), asyncio.create_task(client_leaves())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        watching.cancel()
        await asyncio.wait([working, watching])
    return Response(status_code=499) if working.cancelled() else working.result()
