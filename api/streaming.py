"""Server-sent events whose status line waits for the first event, so early failures keep their status."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from fastapi import Response
from fastapi.sse import format_sse_event
from pydantic import BaseModel
from starlette.types import Receive, Scope, Send

from istok.api.errors import explain, problem_response
from istok.api.schemas import Delta, Progress, Reply, StreamFailure

_EVENT_NAMES = {Progress: "stage", Delta: "delta", Reply: "answer"}
_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]
# JSON lets these stand unescaped, but clients that read with `splitlines` would break an event at them.
_LINE_SEPARATORS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


class EventStream(Response):
    def __init__(self, events: AsyncGenerator[Progress | Delta | Reply, None]) -> None:
        super().__init__()
        self._events = events

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Plain asyncio cancellation comes once, which lets the agent's own clean-up await what it must.
        sending = asyncio.create_task(self._send_events(scope, receive, send))
        watching = asyncio.create_task(_client_leaves(receive))
        try:
            await asyncio.wait([sending, watching], return_when=asyncio.FIRST_COMPLETED)
        finally:
            sending.cancel()
            watching.cancel()
            await asyncio.wait([sending, watching])

    async def _send_events(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False
        last = b""
        try:
            async with aclosing(self._events) as events:
                async for event in events:
                    if not started:
                        await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
                        started = True
                    body = _encoded(_EVENT_NAMES[type(event)], event)
                    await send({"type": "http.response.body", "body": body, "more_body": True})
        except Exception as error:
            if not started:
                await problem_response(error)(scope, receive, send)
                return
            status, problem = explain(error)
            last = _encoded("error", StreamFailure(status=status, **dict(problem)))
        await send({"type": "http.response.body", "body": last})


async def _client_leaves(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _encoded(name: str, event: BaseModel) -> bytes:
    return format_sse_event(event=name, data_str=event.model_dump_json().translate(_LINE_SEPARATORS))
