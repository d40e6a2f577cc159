"""Running heads and page numbers. Left in, they would match every page and break up the text."""

import re
from itertools import pairwise

from istok.rag.readers.pdf.tables import PlacedTable
from istok.rag.readers.pdf.words import Row

_MARGIN = 0.12
_MAX_LINES = 4
# A page of fewer lines is a slide or a form, and each of its lines counts.
_FULL_PAGE_LINES = 8
_PAGE_NUMBER = re.compile(r"(?i)\W*(?:(?:page|стр|страница|лист)\W*)?(\d{1,4})(?: ?(?:of|из|/) ?\d+)?\W*")


def _wording(text: str) -> str:
    return re.sub(r"[\d\s]+", "", text)


class RunningHeads:
    """Takes the pages in turn. A line in the margin is kept only where it first appears."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, int | None, int]] = set()
        self._dropped: set[str] = set()

    def is_new(self, stamp: str) -> bool:
        """For a watermark or a stamp, which may be anywhere on the page."""
        is_new = (stamp, None, -1) not in self._seen
        self._seen.add((stamp, None, -1))
        return is_new

    def body(self, rows: list[Row], number: int, height: float) -> list[Row]:
        is_full = len(rows) >= _FULL_PAGE_LINES
        in_head = sum(row.middle < _MARGIN * height for row in rows)
        in_foot = sum(row.middle > (1 - 1.5 * _MARGIN) * height for row in rows)
        top = self._repeated_lines(rows[: in_head + 1], number, is_full)
        bottom = self._repeated_lines(rows[::-1][: in_foot + 1], number, is_full)
        self._dropped.update(_wording(row.text) for row in (*rows[:top], *rows[len(rows) - bottom :]))
        return rows[top : len(rows) - bottom]

    def is_running(self, text: str) -> bool:
        """Once all pages are taken: whether a line that was kept has been dropped from a later page."""
        return _wording(text) in self._dropped

    def _repeated_lines(self, rows: list[Row], number: int, is_full_page: bool) -> int:
        """How many of the first rows to drop. They must stand apart, or they may be a table's header."""
        dropped, is_repeated = 0, True
        for index, (row, inner) in enumerate(pairwise(rows[: _MAX_LINES + 1])):
            if any(isinstance(word, PlacedTable) for word in row.words):
                break
            is_repeated &= self._is_repeated(row, number, is_full_page)
            is_apart = abs(inner.middle - row.middle) > 1.9 * row.size or row.size < 0.8 * inner.size
            # A ruled table has its own header, and stands on the page as its first row alone.
            if is_repeated and (is_apart or isinstance(inner.words[0], PlacedTable)):
                dropped = index + 1
        return dropped

    def _is_repeated(self, row: Row, number: int, is_full_page: bool) -> bool:
        text, level = row.text, round(row.middle / 6)
        keys: set[tuple[str, int | None, int]] = {(text, None, level)}
        printed = _PAGE_NUMBER.fullmatch(text)
        if is_full_page or printed:
            # The same words around a number that goes up with the pages.
            for digits in re.finditer(r"(?<!\d)\d{1,4}(?!\d)", text):
                keys.add((text[: digits.start()] + text[digits.end() :], int(digits[0]) - number, level))
        is_repeated = bool(keys & self._seen) or bool(printed and int(printed[1]) <= number)
        self._seen |= keys
        return is_repeated
