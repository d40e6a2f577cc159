"""Calendar dates in Russian and English text."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

_MONTHS = [
    re.compile(names, re.IGNORECASE)
    for names in (
        "января|jan(?:uary)?",
        "февраля|feb(?:ruary)?",
        "марта|mar(?:ch)?",
        "апреля|apr(?:il)?",
        "мая|may",
        "июня|june?",
        "июля|july?",
        "августа|aug(?:ust)?",
        "сентября|sep(?:tember|t)?",
        "октября|oct(?:ober)?",
        "ноября|nov(?:ember)?",
        "декабря|dec(?:ember)?",
    )
]
_MONTH = "|".join(month.pattern for month in _MONTHS)
_YEAR = r"(?:\.?,? (?P<year>\d{4})\b)?"
_FORMS = [
    re.compile(rf"(?<![\d.]){form}(?!\.?\d)", re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d)\.(?P<year>\d{4})",
        rf"(?P<day>\d\d?)(?:-?го|st|nd|rd|th)? (?:of )?(?P<month>{_MONTH})\b{_YEAR}",
        rf"\b(?P<month>{_MONTH})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?\b{_YEAR}",
    )
]
# A leap year, so that 29 February is a day.
_ANY_YEAR = 2000


@dataclass(frozen=True, slots=True)
class Day:
    """People often leave the year out."""

    year: int | None
    month: int
    day: int

    def in_year(self, year: int) -> date | None:
        """Its own year, if it has one, comes first."""
        with suppress(ValueError):
            return date(self.year or year, self.month, self.day)
        return None

    def is_covered_by(self, line: str) -> bool:
        """Whether the line names this day, or its first two dates are a period that holds it."""
        days = days_in(line)
        if any(self.in_year(each.year or _ANY_YEAR) == each.in_year(self.year or _ANY_YEAR) for each in days):
            return True
        start, end, *_ = [*dates_in(line), None, None]
        if start is None or end is None:
            return False
        return any(own and start <= own <= end for own in map(self.in_year, (start.year, end.year)))


def covers(text: str, days: Iterable[Day]) -> bool:
    return any(day.is_covered_by(line) for day in days for line in text.split("\n"))


def days_in(text: str) -> list[Day]:
    """In the order of the text."""
    found = sorted(_matches(text), key=lambda pair: pair[0])
    return [day for _, day in found if day.in_year(_ANY_YEAR)]


def dates_in(text: str) -> list[date]:
    """The days that have a year."""
    return [full for day in days_in(text) if day.year and (full := day.in_year(day.year))]


def _matches(text: str) -> Iterator[tuple[int, Day]]:
    for form in _FORMS if re.search(r"\d", text) else ():
        for match in form.finditer(text):
            named = (number for number, names in enumerate(_MONTHS, 1) if names.fullmatch(match["month"]))
            month = int(match["month"]) if match["month"].isdigit() else next(named)
            yield match.start(), Day(int(match["year"] or 0) or None, month, int(match["day"]))
