"""The pause that a server asks for in its `Retry-After` header."""

import re
import time
from email.utils import parsedate_to_datetime


def asked_pause(header: str) -> float | None:
    """In seconds, from a number or a date; None if the header is neither."""
    if re.fullmatch(r"\d{1,9}(\.\d+)?", header.strip()):
        return float(header)
    try:
        return max(0, parsedate_to_datetime(header.strip()).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
