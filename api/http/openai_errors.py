"""A failure in the shape that OpenAI's clients read."""

from typing import Any

from pydantic import BaseModel

from istok.config.notices import Wording

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class OpenAIError(BaseModel):
    message: str
    type: str
    param: str | None = None
    code: str


class OpenAIFailure(BaseModel):
    error: OpenAIError


def openai_error(status: int, wording: Wording, detail: str) -> tuple[int, dict[str, Any]]:
    """The status and the body. A front end shows `message` to its user, so that has both languages."""
    error = OpenAIError(
        message=f"{wording.ru} {detail}",
        type=_TYPES.get(status, "invalid_request_error" if status < 500 else "server_error"),
        code=wording.code,
    )
    return 400 if status == 422 else status, OpenAIFailure(error=error).model_dump()
