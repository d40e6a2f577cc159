"""A failure in the shape that OpenAI's clients read."""

from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

if TYPE_CHECKING:
    from istok.api.errors import Problem

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class OpenAIError(BaseModel):
    message: str
    type: str
    param: str | None = None
    code: str


class OpenAIFailure(BaseModel):
    error: OpenAIError


def openai_error(status: int, problem: "Problem") -> tuple[int, dict[str, Any]]:
    """The status and the body. A front end shows `message` to its user, so that has both languages."""
    error = OpenAIError(
        message=f"{problem.ru} {problem.detail}",
        type=_TYPES.get(status, "invalid_request_error" if status < 500 else "server_error"),
        code=problem.code,
    )
    return 400 if status == 422 else status, OpenAIFailure(error=error).model_dump()
