"""What every route shares: the limits of a request, its failures, and slow replies.

A failure is a status and a body: `detail` for a developer, and a chat user's wording beside it. A slow reply
comes as server-sent events, and its work stops when the client leaves.
"""

import asyncio
import logging
import math
import time
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Coroutine, Iterator
from contextlib import aclosing, contextmanager
from typing import Annotated, Any, TypeVar

import fastapi
from fastapi import Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event
from openai.types import ErrorObject
from pydantic import AfterValidator, BaseModel, Field, StringConstraints
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from istok.config.environment import current_settings
from istok.config.errors import Code, IstokError, ModelError, Notice, StoreError, UsageError, Wording
from istok.config.logs import redact
from istok.rag.limits import UNSTORABLE
from istok.rag.sources.listing import size_limit
from istok.rag.store.access.callers import Caller
from istok.rag.store.chats.sessions import NotFoundError

T = TypeVar("T")
logger = logging.getLogger(__name__)

# Room for the longest question and a full list of sources, with every character escaped.
MAX_BODY_BYTES = 256 * 1024
# A chat front end sends the whole conversation with every question.
MAX_CONVERSATION_BYTES = 8 * 1024 * 1024
# A push event lists every file of up to 20 commits.
_MAX_EVENT_BYTES = 25 * 2**20
# Room for the parts' headers, beside one file of the largest size.
_FRAMING_BYTES = 2**20
MAX_SOURCES = 100
MAX_SOURCE_CHARS = 2000
MAX_PAGE_SIZE = 1000
OPENAI_PATHS = "/v1/"
UPLOADS_PATH = "/api/v1/uploads"
WEBHOOK_PATH = "/api/v1/hooks/gitlab"

_LONGEST_DETAIL = 1000
_NOT_JSON = "The body is not valid JSON in UTF-8."
_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}

# Well below the minute of silence after which proxies give up.
KEEP_ALIVE_SECONDS = 10.0

_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]
# JSON lets these stand unescaped, but clients that read with `splitlines` would break an event at them.
_LINE_SEPARATORS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def _storable(text: str) -> str:
    if UNSTORABLE.search(text):
        raise ValueError("Text must not hold NUL or half of a surrogate pair")
    return text


Storable = AfterValidator(_storable)
NOT_BLANK = StringConstraints(strip_whitespace=True, min_length=1)
Sources = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=MAX_SOURCE_CHARS), Storable]] | None,
    Field(max_length=MAX_SOURCES, description="Uri prefixes to stay within."),
]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)]
Offset = Annotated[int, Query(ge=0, le=10**9)]


def body_limit(path: str) -> int:
    if path == UPLOADS_PATH:
        return size_limit(current_settings()) + _FRAMING_BYTES
    if path == WEBHOOK_PATH:
        return _MAX_EVENT_BYTES
    return MAX_CONVERSATION_BYTES if path.startswith(OPENAI_PATHS) else MAX_BODY_BYTES


class Workload:
    """Counts the messages in work, and each user's in the last minute. Used from the event loop alone."""

    def __init__(self, limit: int, a_minute: int | None = None) -> None:
        self._limit = limit
        self._a_minute = a_minute
        self._messages = 0
        self._asked: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=a_minute))

    @contextmanager
    def admit(self, caller: Caller) -> Iterator[None]:
        if self._messages >= self._limit:
            detail = Code.BUSY(f"The service is at its limit of {self._limit} messages. Try again shortly.")
            raise fastapi.HTTPException(429, detail)
        if self._a_minute:
            asked, now = self._asked[caller.user], time.monotonic()
            if len(asked) == self._a_minute and (seconds := math.ceil(asked[0] + 60 - now)) > 0:
                detail = Code.RATE_LIMITED(limit=self._a_minute, seconds=seconds)
                raise fastapi.HTTPException(429, detail, {"Retry-After": str(seconds)})
            asked.append(now)
        self._messages += 1
        try:
            yield
        finally:
            self._messages -= 1


class Problem(Wording):
    detail: str


class OpenAIFailure(BaseModel):
    error: ErrorObject


def failures(body: type[BaseModel] = Problem) -> dict[int | str, dict[str, Any]]:
    """For the OpenAPI description. docs/service.md explains each status."""
    return {status: {"model": body} for status in ("4XX", "5XX")}


def problem_of(error: Exception, path: str = "") -> tuple[int, Problem]:
    status, detail = _classify(error, path)
    usual = Code.NOT_FOUND if status == 404 else Code.BAD_REQUEST if status < 500 else Code.FAILED
    worded = error if isinstance(error, IstokError) else detail if isinstance(detail, Notice) else usual()
    # A message may repeat a client's input, which need not be valid Unicode.
    detail = redact(str(detail))[:_LONGEST_DETAIL].encode(errors="replace").decode()
    return status, Problem(detail=detail, **dict(worded.wording))


def explain(error: Exception, path: str = "") -> tuple[int, Problem]:
    """The status and the body for a client. What only the operator should read is logged instead."""
    status, problem = problem_of(error, path)
    if status >= 500:
        logger.error("%s", error, exc_info=None if isinstance(error, IstokError | HTTPException) else error)
    return status, problem


def for_openai(status: int, problem: Problem) -> OpenAIFailure:
    """A front end shows `message` to its user, so that has both languages."""
    kind = _OPENAI_TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    message = f"{problem.ru} {problem.detail}"
    return OpenAIFailure(error=ErrorObject(message=message, type=kind, code=problem.code))


async def problem_response(request: Request, error: Exception) -> JSONResponse:
    path = request.scope["path"]
    status, problem = explain(error, path)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if status in (429, 503):
        headers.setdefault("Retry-After", "2")
    if not path.startswith(OPENAI_PATHS):
        return JSONResponse(problem.model_dump(), status, headers)
    return JSONResponse(for_openai(status, problem).model_dump(), 400 if status == 422 else status, headers)


def _classify(error: Exception, path: str) -> tuple[int, str | Notice]:
    match error:
        case HTTPException(status_code=413) if path == UPLOADS_PATH:
            return 413, Code.UPLOAD_TOO_LARGE(limit=current_settings().ISTOK_MAX_FILE_MB)
        case HTTPException(status_code=413):
            return 413, Code.REQUEST_TOO_LARGE(limit=body_limit(path) // 1024)
        case HTTPException(status_code=400) if not isinstance(error.detail, Notice):
            # FastAPI's status for a body that is not UTF-8 or is nested too deeply.
            return 422, _NOT_JSON
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            return 422, _first_fault(error)
        case NotFoundError():
            return 404, str(error)
        case UsageError():
            return 422, str(error)
        case ModelError():
            return 503 if error.temporary else 502, str(error)
        case StoreError():
            return 503, "The database is unavailable. Try again shortly; the service's log has the cause."
        case IstokError():
            return 503, str(error)
    return 500, "The service failed; its log has the cause."


def _first_fault(error: RequestValidationError) -> str | Notice:
    fault = error.errors()[0]
    if fault["type"] == "json_invalid":
        return _NOT_JSON
    if tuple(fault["loc"]) == ("body",):
        return "The body must be a JSON object, sent with Content-Type: application/json."
    field = ".".join(map(str, fault["loc"][1:]))
    detail = f"{field}: {fault['msg'].removeprefix('Value error, ')}."
    # A person can get this wrong on the page. The rest is a program's fault.
    is_too_many = (field, fault["type"]) == ("sources", "too_long")
    return Code.TOO_MANY_SOURCES(detail, limit=MAX_SOURCES) if is_too_many else detail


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
