"""The one retry policy for model providers, and the plain words for their failures."""

import asyncio
import json
import logging
import re
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
)

from istok.config.errors import IstokError, ModelError
from istok.config.logs import redact
from istok.config.notices import Code, Notice
from istok.rag.providers.deadline import Deadline
from istok.rag.providers.models import Provider
from istok.rag.providers.retry_after import asked_pause

logger = logging.getLogger(__name__)

ATTEMPTS = 3
# A provider that asks for a longer pause gets no more attempts: nobody waits that long for an answer.
LONGEST_WAIT = 60

_backoff = wait_exponential(multiplier=2, min=2, max=10)
_LONGEST_DETAIL = 240
# A proxy's HTML tags, and the class names that LiteLLM stacks before a message.
_NOISE = re.compile(r"<[^<>]{0,200}>|^(?:(?:litellm\.)?\w+Error: )+(?:\w+Exception - )?")
# The SDKs share no exception classes, and importing one to compare against would cost seconds.
_TIMEOUT = re.compile("Timeout")
_CONNECTION = re.compile("Connect|TransportError|ProtocolError|PayloadError|SSLError")
_BAD_KEY = re.compile(r"api[ _-]?key", re.IGNORECASE)
_BAD_MODEL = re.compile(
    r"model.{0,120}(not found|not exist|no longer|deprecated|decommissioned|retired|not supported)"
    r"|(invalid|unknown|unsupported) model|provider not provided",
    re.IGNORECASE,
)
OUTPUT_LIMIT = re.compile(r"max_(completion_)?tokens")
_NO_QUOTA = re.compile("insufficient_quota")
_REGION = re.compile(r"location is not supported|unsupported_country", re.IGNORECASE)
_TOO_LONG = re.compile(r"context[ _](length|window|size)|too (long|many tokens)|token count", re.IGNORECASE)


class ProviderError(ModelError):
    """A failure with what the server said of it, from which Istok tells what to leave out of a request."""

    def __init__(
        self,
        message: str | Notice,
        *,
        temporary: bool = False,
        retry_after: float = 0,
        said: str = "",
        is_unexplained: bool = False,
        is_too_long: bool = False,
    ) -> None:
        super().__init__(message, temporary=temporary)
        self.retry_after = retry_after
        self.said = said
        # The cause is none of those that Istok can name.
        self.is_unexplained = is_unexplained
        self.is_too_long = is_too_long
        self.status: int | None = None

    @property
    def is_rejection(self) -> bool:
        """Whether the form of the request may be the cause. llama.cpp rejects tools with a 500."""
        return self.status in (400, 404, 422, 500, 501) or not (self.status or self.temporary)


def sleep(seconds: float) -> None:
    time.sleep(seconds)


async def async_sleep(seconds: float) -> None:
    await asyncio.sleep(seconds)


def attempts() -> Retrying:
    """For `for attempt in attempts(): with attempt: ...` around code that raises ModelError."""
    return Retrying(sleep=sleep, **_policy())


def async_attempts(deadline: Deadline) -> AsyncRetrying:
    """Like `attempts`, but with no pause that would end past the deadline."""
    policy = _policy()
    policy["stop"] |= lambda state: state.upcoming_sleep >= deadline.left
    return AsyncRetrying(sleep=async_sleep, **policy)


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
        named = _named(error, provider)
        named.status, named.said = _status(error), redact(f"{error} {getattr(error, 'body', '')}")
        raise named from None


def _policy() -> dict[str, Any]:
    def worth_retrying(error: BaseException) -> bool:
        return isinstance(error, ModelError) and error.temporary and _asked_wait(error) <= LONGEST_WAIT

    def wait(state: RetryCallState) -> float:
        return max(_backoff(state), _asked_wait(state.outcome and state.outcome.exception()))

    def announce(state: RetryCallState) -> None:
        cause = str(state.outcome and state.outcome.exception()).partition(". ")[0]
        logger.warning(
            "%s. Attempt %d of %d in %.0f s.", cause, state.attempt_number + 1, ATTEMPTS, wait(state)
        )

    return {
        "stop": stop_after_attempt(ATTEMPTS),
        "retry": retry_if_exception(worth_retrying),
        "wait": wait,
        "before_sleep": announce,
        "reraise": True,
    }


def _asked_wait(error: object) -> float:
    return error.retry_after if isinstance(error, ProviderError) else 0


def _named(error: Exception, provider: Provider) -> ProviderError:
    status = _status(error)
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    # LiteLLM keeps only the message of the error that it wraps, and drops its code.
    everything = f"{error} {getattr(error, 'body', '')} {error.__context__}"
    detail = _detail(error, provider)
    said = f" It said: {detail}" if detail else ""
    wait = _retry_after(error)
    later = f"Try again in {wait:.0f} s" if wait else "Try again later"

    def temporary(message: str | Notice) -> ProviderError:
        return ProviderError(message, temporary=True, retry_after=wait)

    if (_TIMEOUT.search(kinds) and "Connect" not in type(error).__name__) or status == 408:
        return temporary(
            Code.MODEL_TIMEOUT(f"{provider} timed out. Try again, or raise ISTOK_MODEL_TIMEOUT.")
        )
    if status == 402 or (status and _NO_QUOTA.search(everything)):
        return ProviderError(
            Code.MODEL_NO_QUOTA(
                f"{provider} has no quota left (HTTP {status}), and waiting will not help. "
                f"Check the plan and billing of {provider.key_setting}.{said}"
            )
        )
    if status == 429:
        return temporary(
            Code.MODEL_BUSY(
                f"{provider} is over its rate limit or quota (HTTP 429). "
                f"{later}, or check the quota of {provider.key_setting}.{said}"
            )
        )
    if status and _REGION.search(everything):
        return ProviderError(
            Code.MODEL_REGION(
                f"{provider} does not serve this region (HTTP {status}). Set {provider.address_setting} to "
                f"a gateway that it serves, or choose another provider with ISTOK_MODEL.{said}"
            )
        )
    if status in (401, 403) or (_BAD_KEY.search(detail) and (status == 400 or "Missing" in detail)):
        code = f" (HTTP {status})" if status else ""
        return ProviderError(
            Code.MODEL_KEY(
                f"{provider} did not accept the API key{code}. Check {provider.key_setting}.{said}"
            )
        )
    if status == 413 or (status and status < 500 and _TOO_LONG.search(detail)):
        return ProviderError(
            f"The request is too long for {provider}. Give the model a larger context window, lower "
            f"ISTOK_MAX_OUTPUT_TOKENS or change {provider.model_setting}.{said}",
            is_too_long=True,
        )
    if status in (400, 422) and OUTPUT_LIMIT.search(everything):
        return ProviderError(
            f"{provider} rejected the output limit (HTTP {status}). Unset ISTOK_MAX_OUTPUT_TOKENS.{said}",
            is_unexplained=True,
        )
    if status in (404, 410) or (status == 400 and _BAD_MODEL.search(detail)):
        settings = provider.model_setting + (f" and {provider.address_setting}" if provider.address else "")
        return ProviderError(
            f"The model {provider} is unknown or retired (HTTP {status}). Check {settings}.{said}"
        )
    unreadable = ProviderError(
        f"The reply of {provider} cannot be read ({type(error).__name__}: {detail}): it may be a web page "
        f"or another protocol. Check {provider.address_setting}."
    )
    # LiteLLM gives a 200 that is no JSON the status 500.
    if "invalid response from LLM endpoint" in detail:
        return unreadable
    # LiteLLM gives a lost connection the status 500, and names it only in the text.
    if _CONNECTION.search(kinds) or re.search(r"APIConnectionError|Connection error\.", str(error)):
        return temporary(
            f"The connection to {provider} failed. Check the network and {provider.address_setting}.{said}"
        )
    if status and status >= 500:
        return temporary(
            f"{provider} is unavailable (HTTP {status}). {later}, or change {provider.model_setting}.{said}"
        )
    if status:
        return ProviderError(
            f"{provider} refused the request (HTTP {status}). Check {provider.model_setting}.{said}",
            is_unexplained=True,
        )
    if type(error).__name__ == "APIError":
        # How the OpenAI SDK reports an error event inside a stream that began well.
        return temporary(f"{provider} failed in mid-reply. {later}.{said}")
    return unreadable


def _status(error: Exception) -> int | None:
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return status if isinstance(status, int) and status >= 400 else None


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
    headers = getattr(error, "litellm_response_headers", None) or getattr(
        getattr(error, "response", None), "headers", {}
    )
    if (pause := asked_pause(str(headers.get("retry-after", "")))) is not None:
        return pause
    delay = re.search(
        r'"retryDelay": "(\d{1,9}(?:\.\d+)?)s"', json.dumps(getattr(error, "details", None), default=str)
    )
    return float(delay[1]) if delay else 0
