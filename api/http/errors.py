"""Every failure as a status and a body: `detail` for a developer, and a chat user's wording beside it."""

import logging
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from openai.types import ErrorObject
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from istok.api.http.limits import MAX_SOURCES, OPENAI_PATHS, UPLOADS_PATH, body_limit
from istok.config.environment import current_settings
from istok.config.errors import Code, IstokError, ModelError, Notice, StoreError, UsageError, Wording
from istok.config.logs import redact
from istok.rag.store.chats.sessions import NotFoundError

logger = logging.getLogger(__name__)

_LONGEST_DETAIL = 1000
_NOT_JSON = "The body is not valid JSON in UTF-8."
_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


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
