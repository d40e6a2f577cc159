"""Lengths of time as people type them in a command: 15m, 12h, 90d."""

import re
from datetime import timedelta

from istok.config.errors import UsageError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
# Five digits of weeks still fit the calendar, forwards and back.
_DURATION = re.compile(rf"([1-9][0-9]{{0,4}})([{''.join(_UNITS)}])")


def parse_duration(text: str) -> timedelta:
    parts = _DURATION.fullmatch(text.strip())
    if parts is None:
        raise UsageError(
            f"{text!r} is not a length of time. Give a whole number from 1 to 99999 and one of s, m, h, d "
            "or w, such as 15m or 90d."
        )
    return timedelta(**{_UNITS[parts[2]]: int(parts[1])})
