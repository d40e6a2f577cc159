"""Calls to a model's provider that fail: the cause in plain words, and how and for how long to try again.

A temporary failure is tried again after a pause. A rejected request is sent again without the cause.
"""

import asyncio
import json
import logging
import math
import re
import time
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, Self, TypeVar

from tenacity import AsyncRetrying, Retrying, retry_if_exception

from istok.config.errors import Code, IstokError, ModelError, Notice
from istok.config.logs import redact
from istok.rag.providers.models import Provider

T = TypeVar("T")
logger = logging.getLogger(__name__)
ATTEMPTS = 3
# A provider that asks for a longer pause gets no more attempts: nobody waits that long for an answer.
LONGEST_WAIT = 60
_LONGEST_DETAIL = 240
# A proxy's HTML tags, and the class names that LiteLLM stacks before a message.
_NOISE = re.compile(r"<[^<>]{0,200}>|^(?:(?:litellm\.)?\w+Error: )+(?:\w+Exception - )?")
# The SDKs share no exception classes, and importing one to compare against would cost seconds.
_CONNECTION = re.compile("Connect|TransportError|ProtocolError|PayloadError|SSLError")
_BAD_KEY = re.compile(r"api[ _-]?key", re.IGNORECASE)
_BAD_MODEL = re.compile(
    r"model.{0,120}(not found|not exist|no longer|deprecated|decommissioned|retired|not supported)"
    r"|(invalid|unknown|unsupported) model|provider not provided",
    re.IGNORECASE,
)
_OUTPUT_LIMIT = re.compile(r"max_(completion_)?tokens")
_REGION = re.compile(r"location is not supported|unsupported_country", re.IGNORECASE)
_TOO_LONG = re.compile(r"context[ _](length|window|size)|too (long|many tokens)|token count", re.IGNORECASE)
_TOOLS = re.compile(r"tool|function", re.IGNORECASE)
_STREAM = re.compile(r"\bstream", re.IGNORECASE)


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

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
            cause = f"The question timed out after {seconds} s, waiting for {waited_for}."
            detail = f"{cause} Ask again, or raise ISTOK_QUESTION_TIMEOUT."
            raise ModelError(Code.QUESTION_TIMEOUT(detail, seconds=seconds), temporary=True)
        return result


@dataclass(eq=False)
class ProviderError(ModelError):
    """A failure with what the server said of it, from which Istok tells what to leave out of a request."""

    message: str | Notice
    temporary: bool = False
    retry_after: float = 0
    said: str = ""
    # The cause is none of those that Istok can name.
    is_unexplained: bool = False
    is_too_long: bool = False
    status: int | None = None

    def __post_init__(self) -> None:
        super().__init__(self.message, temporary=self.temporary)


# Tests put their own in place of these.
sleep, async_sleep = time.sleep, asyncio.sleep


def attempts() -> Retrying:
    """For `for attempt in attempts(): with attempt: ...` around code that raises ModelError."""
    return Retrying(sleep=sleep, **_policy(lambda: math.inf))


def async_attempts(deadline: Deadline) -> AsyncRetrying:
    """Like `attempts`, but with no pause that would end past the deadline."""
    return AsyncRetrying(sleep=async_sleep, **_policy(lambda: deadline.left))


@contextmanager
def naming_failures(provider: Provider) -> Iterator[None]:
    """Turns whatever an SDK raises into a ModelError that names the cause and the setting."""
    try:
        yield
    except IstokError:
        raise
    except Exception as error:
        logger.debug("%s failed: %s", provider, redact(traceback.format_exc()))
        # The SDK's own exception may quote the key, so it is not chained.
        raise _named(error, provider) from None


def _policy(time_left: Callable[[], float]) -> dict[str, Any]:
    def pause(state: Any) -> float:
        error = state.outcome.exception()
        return max(2.0**state.attempt_number, error.retry_after if isinstance(error, ProviderError) else 0)

    def announce(state: Any) -> None:
        cause, number = str(state.outcome.exception()).split(". ")[0], state.attempt_number + 1
        logger.warning("%s. Attempt %d of %d in %.0f s.", cause, number, ATTEMPTS, state.upcoming_sleep)

    return {
        "retry": retry_if_exception(lambda error: isinstance(error, ModelError) and error.temporary),
        "stop": lambda at: at.attempt_number >= ATTEMPTS or pause(at) > min(LONGEST_WAIT, time_left()),
        "wait": pause,
        "before_sleep": announce,
        "reraise": True,
    }


def _named(error: Exception, provider: Provider) -> ProviderError:
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    status = status if isinstance(status, int) and status >= 400 else None
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    told = f"{error} {getattr(error, 'body', '')}"
    detail, wait = _detail(error, provider), _retry_after(error)
    # LiteLLM keeps only the message of the error that it wraps, and drops its code.
    everything = f"{told} {error.__context__}"
    http = f" (HTTP {status})" if status else ""
    later = f"Try again in {wait:.0f} s" if wait else "Try again later"
    model, key, address = provider.model_setting, provider.key_setting, provider.address_setting

    def failure(text: str, code: Code | None = None, quoted: str = detail, **kind: bool) -> ProviderError:
        text += f" It said: {quoted}" if quoted else ""
        return ProviderError(
            code(text) if code else text, retry_after=wait, said=redact(told), status=status, **kind
        )

    if ("Timeout" in kinds and "Connect" not in type(error).__name__) or status == 408:
        text = f"{provider} timed out. Try again, or raise ISTOK_MODEL_TIMEOUT."
        return failure(text, Code.MODEL_TIMEOUT, quoted="", temporary=True)
    if status == 402 or (status and "insufficient_quota" in everything):
        text = f"{provider} has no quota left{http}, and waiting will not help."
        return failure(f"{text} Check the plan and billing of {key}.", Code.MODEL_NO_QUOTA)
    if status == 429:
        text = f"{provider} is over its rate limit or quota{http}. {later}, or check the quota of {key}."
        return failure(text, Code.MODEL_BUSY, temporary=True)
    if status and _REGION.search(everything):
        advice = f"Set {address} to a gateway that it serves, or choose another provider with ISTOK_MODEL."
        return failure(f"{provider} does not serve this region{http}. {advice}", Code.MODEL_REGION)
    if status in (401, 403) or (_BAD_KEY.search(detail) and (status == 400 or "Missing" in detail)):
        return failure(f"{provider} did not accept the API key{http}. Check {key}.", Code.MODEL_KEY)
    if status == 413 or (status and status < 500 and _TOO_LONG.search(detail)):
        advice = f"Give the model a larger context window, lower ISTOK_MAX_OUTPUT_TOKENS or change {model}."
        return failure(f"The request is too long for {provider}. {advice}", is_too_long=True)
    if status in (400, 422) and _OUTPUT_LIMIT.search(everything):
        text = f"{provider} rejected the output limit{http}. Unset ISTOK_MAX_OUTPUT_TOKENS."
        return failure(text, is_unexplained=True)
    if status in (404, 410) or (status == 400 and _BAD_MODEL.search(detail)):
        settings = f"{model} and {address}" if provider.address else model
        return failure(f"The model {provider} is unknown or retired{http}. Check {settings}.")
    # LiteLLM gives the status 500 to a 200 that is no JSON and to a lost connection. Only its text tells.
    if "invalid response from LLM endpoint" not in detail:
        if _CONNECTION.search(kinds) or re.search(r"APIConnectionError|Connection error\.", str(error)):
            text = f"The connection to {provider} failed. Check the network and {address}."
            return failure(text, temporary=True)
        if status and status >= 500:
            return failure(f"{provider} is unavailable{http}. {later}, or change {model}.", temporary=True)
        if status:
            return failure(f"{provider} refused the request{http}. Check {model}.", is_unexplained=True)
        if type(error).__name__ == "APIError":
            # How the OpenAI SDK reports an error event inside a stream that began well.
            return failure(f"{provider} failed in mid-reply. {later}.", temporary=True)
    text = f"The reply of {provider} cannot be read ({type(error).__name__}: {detail})"
    return failure(f"{text}: it may be a web page or another protocol. Check {address}.", quoted="")


def _detail(error: Exception, provider: Provider) -> str:
    """The provider's own words, on one line."""
    body = getattr(error, "body", None)
    message = (body.get("message") if isinstance(body, dict) else None) or getattr(error, "message", None)
    text = redact(str(message or error))
    if provider.key and len(provider.key) > 3:
        text = text.replace(provider.key, "***")
    text = " ".join(_NOISE.sub(" ", text).split())
    return text if len(text) <= _LONGEST_DETAIL else text[:_LONGEST_DETAIL] + "…"


def _retry_after(error: Exception) -> float:
    """The pause that the provider asks for: a header in seconds or as a date, or Gemini's RetryInfo."""
    response = getattr(error, "response", None)
    headers = getattr(error, "litellm_response_headers", None) or getattr(response, "headers", {})
    if (pause := asked_pause(str(headers.get("retry-after", "")))) is not None:
        return pause
    details = json.dumps(getattr(error, "details", None), default=str)
    delay = re.search(r'"retryDelay": "(\d{1,9}(?:\.\d+)?)s"', details)
    return float(delay[1]) if delay else 0


def asked_pause(header: str) -> float | None:
    """The seconds that a `Retry-After` header asks for, as a number or a date; None if it is neither."""
    if re.fullmatch(r"\d{1,9}(\.\d+)?", header.strip()):
        return float(header)
    try:
        return max(0, parsedate_to_datetime(header.strip()).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


@dataclass(slots=True)
class Abilities:
    calls_tools: bool = True
    streams: bool = True
    # It knows the output limit only as `max_completion_tokens` where ADK sends `max_tokens`, or the reverse.
    renames_limit: bool = False
    # Its replies open with thinking that only a closing tag marks.
    thinks_untagged: bool = False

    def after(self, error: ProviderError, provider: Provider) -> Self | None:
        """What to try after this rejection of a request that used these abilities; None to give up."""
        # Otherwise the form of the request cannot be the cause. llama.cpp rejects tools with a 500.
        if error.status not in (400, 404, 422, 500, 501) and (error.status or error.temporary):
            return None
        may_rename = provider.kind == "openai" and provider.max_output_tokens and not self.renames_limit
        if may_rename and error.is_unexplained and _OUTPUT_LIMIT.search(error.said):
            return replace(self, renames_limit=True)
        if self.calls_tools and _TOOLS.search(error.said):
            return replace(self, calls_tools=False)
        if self.streams and _STREAM.search(error.said):
            return replace(self, streams=False)
        return replace(self, calls_tools=False) if self.calls_tools and error.is_unexplained else None


@cache
def abilities_of(provider: Provider) -> Abilities:
    """What is learnt is set here, so that only a process's first question pays for a rejected request."""
    # On Ollama's `generate` route LiteLLM imitates tools by forcing every reply into JSON.
    return Abilities(calls_tools=not provider.model.startswith("ollama/"))
