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
_TOO_LONG = re.compile(r"context[ _](length|window|size)|too (long|many tokens)|token count", re.IGNORECASE)


def sleep(seconds: float) -> None:
    time.sleep(seconds)


async def async_sleep(seconds: float) -> None:
    await asyncio.sleep(seconds)


def attempts() -> Retrying:
    """For `for attempt in attempts(): with attempt: ...` around code that raises ModelError."""
    return Retrying(sleep=sleep, **_policy())


def async_attempts() -> AsyncRetrying:
    return AsyncRetrying(sleep=async_sleep, **_policy())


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


class _TemporaryError(ModelError):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message, temporary=True)
        self.retry_after = retry_after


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
    return error.retry_after if isinstance(error, _TemporaryError) else 0


def _named(error: Exception, provider: Provider) -> ModelError:
    status = _status(error)
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    detail = _detail(error, provider)
    said = f" It said: {detail}" if detail else ""
    wait = _retry_after(error)
    later = f"Try again in {wait:.0f} s" if wait else "Try again later"

    if (_TIMEOUT.search(kinds) and "Connect" not in type(error).__name__) or status == 408:
        return _TemporaryError(f"{provider} timed out. Try again, or raise ISTOK_MODEL_TIMEOUT.")
    if status == 429:
        return _TemporaryError(
            f"{provider} is over its rate limit or quota (HTTP 429). "
            f"{later}, or check the quota of {provider.key_setting}.{said}",
            wait,
        )
    if status in (401, 403) or (_BAD_KEY.search(detail) and (status == 400 or "Missing" in detail)):
        code = f" (HTTP {status})" if status else ""
        return ModelError(f"{provider} did not accept the API key{code}. Check {provider.key_setting}.{said}")
    if status in (404, 410) or (status == 400 and _BAD_MODEL.search(detail)):
        settings = provider.model_setting + (f" and {provider.address_setting}" if provider.address else "")
        return ModelError(
            f"The model {provider} is unknown or retired (HTTP {status}). Check {settings}.{said}"
        )
    # LiteLLM gives a lost connection the status 500, and names it only in the text.
    if _CONNECTION.search(kinds) or re.search(r"APIConnectionError|Connection error\.", str(error)):
        return _TemporaryError(
            f"The connection to {provider} failed. Check the network and {provider.address_setting}.{said}"
        )
    if status and status >= 500:
        return _TemporaryError(
            f"{provider} is unavailable (HTTP {status}). {later}, or change {provider.model_setting}.{said}",
            wait,
        )
    if status == 413 or (status and _TOO_LONG.search(detail)):
        return ModelError(
            f"The request is too long for {provider}. Give the model a larger context window, lower "
            f"ISTOK_MAX_OUTPUT_TOKENS or change {provider.model_setting}.{said}"
        )
    if status:
        return ModelError(
            f"{provider} refused the request (HTTP {status}). Check {provider.model_setting}.{said}"
        )
    if type(error).__name__ == "APIError":
        # How the OpenAI SDK reports an error event inside a stream that began well.
        return _TemporaryError(f"{provider} failed in mid-reply. {later}.{said}")
    return ModelError(
        f"The reply of {provider} cannot be read ({type(error).__name__}: {detail}). "
        f"Check {provider.address_setting}."
    )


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
