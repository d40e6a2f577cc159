"""The time that one question may take, over all of its searches, model calls and retries."""

import asyncio
import time
from collections.abc import Awaitable
from typing import TypeVar

from istok.config.errors import ModelError
from istok.config.notices import Code

T = TypeVar("T")


class Deadline:
    def __init__(self, seconds: float, left: float | None = None) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + (seconds if left is None else left)

    @property
    def left(self) -> float:
        return self._end - time.monotonic()

    async def wait_for(self, work: Awaitable[T], waited_for: object) -> T:
        """The result of `work`, or a ModelError that names `waited_for` once the time is up."""
        try:
            async with asyncio.timeout(self.left) as limit:
                result = await work
        except TimeoutError:
            if not limit.expired():
                raise
        # A stream that always has more ready never gives the time-out a chance to fire.
        if limit.expired() or self.left <= 0:
            seconds = f"{self.seconds:g}"
            detail = (
                f"The question timed out after {seconds} s, waiting for {waited_for}. "
                "Ask again, or raise ISTOK_QUESTION_TIMEOUT."
            )
            raise ModelError(Code.QUESTION_TIMEOUT(detail, seconds=seconds), temporary=True)
        return result
