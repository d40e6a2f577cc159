from datetime import UTC, datetime, timedelta

import pytest

from istok.config.environment import parse_duration
from istok.config.errors import UsageError


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("15m", 900), ("12h", 43200), (" 30d ", 2592000), ("1w", 604800)]
)
def test_a_duration_is_a_number_and_a_unit(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "15", "m", "0d", "-1d", "1.5h", "1M", "15 м", "100000d"])
def test_anything_else_is_refused_with_an_example(text):
    with pytest.raises(UsageError, match="such as 15m"):
        parse_duration(text)


def test_the_longest_duration_stays_within_the_calendar():
    now, longest = datetime(2026, 1, 1, tzinfo=UTC), parse_duration("99999w")
    assert ((now - longest).year, (now + longest).year) == (109, 3942)
