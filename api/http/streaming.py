"""Slow replies: server-sent events, and work that stops when its client leaves."""

import asyncio
from collections.abc import AsyncGenerator, Coroutine
from contextlib import aclosing
from typing import Any, ClassVar, TypeVar

from fastapi import Response
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event
from pydantic import BaseModel
from starlette.types import Receive, Scope, Send

from istok.api.http.errors import Problem, explain, problem_response
from istok.api.http.schemas import Delta, Progress, Reply, StreamFailure

T = TypeVar("T")

# Well below the minute of silence after which proxies give up.
KEEP_ALIVE_SECONDS = 10.0

_EVENT_NAMES: dict[type, str] = {Progress: "stage", Delta: "delta", Reply: "answer", StreamFailure: "error"}
_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]
# JSON lets these stand unescaped, but clients that read with `splitlines` would break an event at them.
_LINE_SEPARATORS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


class EventStream(Response):
    """The status line waits for the first event, so early failures keep their status."""

    # Whether a keep-alive may come before the first event, and so send the status line.
    opens_when_slow: ClassVar[bool] = False
    ending: ClassVar[bytes] = b""

    def __init__(self, events: AsyncGenerator[BaseModel, None]) -> None:
        super().__init__()
        self._events = events
        self._started = False
        self._writing = asyncio.Lock()

    def failure(self, status: int, problem: Problem) -> BaseModel:
        """The last event of a stream that fails after its status line."""
        return StreamFailure(status=status, **dict(problem))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await while_client_waits(self._respond(scope, receive, send), receive)

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        last = self.ending
        try:
            await self._send_events(send)
        except Exception as error:
            if not self._started:
                await problem_response(error, scope["path"])(scope, receive, send)
                return
            last = _encoded(self.failure(*explain(error)))
        await send({"type": "http.response.body", "body": last})

    async def _send_events(self, send: Send) -> None:
        keeping_alive = asyncio.create_task(self._keep_alive(send))
        try:
            async with aclosing(self._events) as events:
                async for event in events:
                    await self._write(send, _encoded(event))
        finally:
            keeping_alive.cancel()

    async def _keep_alive(self, send: Send) -> None:
        while True:
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            if self._started or self.opens_when_slow:
                await self._write(send, KEEPALIVE_COMMENT)

    async def _write(self, send: Send, body: bytes) -> None:
        async with self._writing:
            if not self._started:
                await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
                self._started = True
            await send({"type": "http.response.body", "body": body, "more_body": True})


async def while_client_waits(work: Coroutine[Any, Any, T], receive: Receive) -> T | None:
    """The work's result, or None if the client has left and the work has been stopped."""
    # Plain asyncio cancellation comes once, which lets the agent's own clean-up await what it must.
    working = asyncio.create_task(work)
    watching = asyncio.create_task(_client_leaves(receive))
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        watching.cancel()
        await asyncio.wait([working, watching])
    return None if working.cancelled() else working.result()


async def _client_leaves(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _encoded(event: BaseModel) -> bytes:
    data = event.model_dump_json().translate(_LINE_SEPARATORS)
    return format_sse_event(event=_EVENT_NAMES.get(type(event)), data_str=data)
