"""What one request may ask of the service, and how many may ask at once."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import HTTPException, Query
from pydantic import AfterValidator, Field, StringConstraints

from istok.config.environment import current_settings
from istok.config.errors import Code
from istok.rag.limits import UNSTORABLE
from istok.rag.sources.listing import size_limit
from istok.rag.store.access.callers import Caller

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
            raise HTTPException(429, detail)
        if self._a_minute:
            asked, now = self._asked[caller.user], time.monotonic()
            if len(asked) == self._a_minute and (seconds := math.ceil(asked[0] + 60 - now)) > 0:
                detail = Code.RATE_LIMITED(limit=self._a_minute, seconds=seconds)
                raise HTTPException(429, detail, {"Retry-After": str(seconds)})
            asked.append(now)
        self._messages += 1
        try:
            yield
        finally:
            self._messages -= 1
