"""Logging to stderr, with secrets masked."""

import logging
import os
import sys
import traceback
from collections.abc import Iterable
from contextlib import suppress

from istok.config.environment import current_settings
from istok.config.errors import IstokError, Notice, SettingsError

# Shorter values are placeholders such as "none" for a local server; masking them would garble ordinary words.
_SHORTEST_SECRET = 6


def redact(text: str) -> str:
    """`text` without any configured key, token or password, LiteLLM providers' keys included."""
    secrets = [value for name, value in os.environ.items() if name.endswith("_API_KEY")]
    with suppress(SettingsError):
        secrets += current_settings()._secrets()
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return text


def log_details(notices: Iterable[Notice]) -> None:
    """A chat user reads only a notice's wording, so whatever more its text says must reach the log."""
    for notice in notices:
        if notice.detail != notice.wording.en:
            logging.getLogger(__name__).warning("%s", redact(notice.detail))


def explained(error: Exception) -> IstokError:
    """Any failure of a search as one line."""
    if isinstance(error, IstokError):
        return error
    trace = "".join(traceback.format_exception(error))
    logging.getLogger(__name__).debug("The search failed: %s", redact(trace))
    cause = f"{type(error).__name__}: {error}"
    return IstokError(f"The search failed ({cause}). ISTOK_LOG_LEVEL=DEBUG shows where.")


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def configure_logging() -> None:
    """Set up logging for a program of Istok's own. As a library, Istok leaves logging to its host."""
    level = current_settings().ISTOK_LOG_LEVEL
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_RedactingFormatter("%(levelname)s %(name)s: %(message)s"))
    # Libraries log tracebacks of failures that Istok reports in one line, so they speak only when debugging.
    library_level = logging.INFO if level == "DEBUG" else logging.CRITICAL
    logging.basicConfig(handlers=[handler], level=library_level, force=True)
    logging.captureWarnings(True)
    logging.getLogger("istok").setLevel(level)
