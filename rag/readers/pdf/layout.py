"""The reading order of a page: column by column, with what spans the columns in its place between them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import mean, median

from istok.rag.readers.blocks import Table
from istok.rag.readers.pdf.tables import aligned_tables, split_cells
from istok.rag.readers.pdf.words import Page, Part, Row, Word, continued, passages, rows_of, words_of

# These three in font heights.
_LEAP = 6
_GUTTER = 0.6
_NARROWEST_COLUMN = 7
_MAX_EDGES = 12
_MAX_SPLITS = 12
_MARGIN = 0.12
_MAX_HEAD_LINES = 4
# A page of fewer lines is a slide or a form, and each of its lines counts.
_FULL_PAGE_LINES = 8
_PAGE_NUMBER = re.compile(r"(?i)\W*(?:(?:page|стр|страница|лист)\W*)?(\d{1,4})(?: ?(?:of|из|/) ?\d+)?\W*")


def page_parts(rows: Sequence[Row]) -> list[Part]:
    parts: list[Part] = []
    for column in (column for flow in _flows(rows) for column in _columns(flow, 0)):
        found = list(_column_parts(column))
        if parts and (whole := continued(parts[-1], found[0])):
            found[0] = whole
            parts.pop()
        parts += found
    return parts


def _flows(rows: Sequence[Row]) -> list[Sequence[Row]]:
    """The page cut where running text was carried up to the head of a next column.

    This holds where gutters do not: around figures, formulas and tables that overrun their column.
    """
    drawn = sorted(words_of(rows), key=lambda word: word.order)
    leaps = [
        index
        for index, (before, word) in enumerate(pairwise(drawn), 1)
        if before.middle - word.middle > _LEAP * word.size and word.left > before.left + word.size
    ]
    flows: list[list[Word]] = []
    for start, end in pairwise([0, *leaps, len(drawn)]):
        if flows and not (_is_wrapped(rows_of(drawn[start:end])) and _is_wrapped(rows_of(flows[-1]))):
            flows[-1] += drawn[start:end]
        else:
            flows.append(drawn[start:end])
    for flow in flows[1:]:
        # Browsers draw the page's head last, where it would pass for the top of the last column.
        top = flow[0].middle - 2 * flow[0].size
        flows[0] += [word for word in flow if word.middle < top]
        flow[:] = [word for word in flow if word.middle >= top]
    return [rows] if len(flows) == 1 else [rows_of(flow) for flow in flows]


def _is_wrapped(rows: Sequence[Row]) -> bool:
    """Whether many of the lines carry on a sentence, as no column of a table or a form does."""
    carried = sum(row.words[0].text[:1].islower() and len(row.words) > 1 for row in rows)
    return carried >= max(3, len(rows) / 5)


def _column_parts(rows: Sequence[Row]) -> Iterator[Part]:
    # A table or a long address may stick out beyond the edge of justified text.
    edge, count = Counter(round(row.right / 2) * 2 for row in rows).most_common(1)[0]
    right = edge + 1 if count >= max(4, len(rows) / 4) and _is_wrapped(rows) else max(r.right for r in rows)
    for has_table, run in groupby(rows, lambda row: row.has_table):
        items: list[Row | Table]
        if has_table:
            words = words_of(run)
            items = [*rows_of(word for word in words if not word.table), *(w.table for w in words if w.table)]
        else:
            items = list(aligned_tables(list(run), right))
        for _, (*group,) in groupby(items, type):
            yield from passages([item for item in group if isinstance(item, Row)], right)
            yield from (item for item in group if isinstance(item, Table))


def _columns(rows: Sequence[Row], splits: int) -> Iterator[Sequence[Row]]:
    best = None
    if splits < _MAX_SPLITS:
        found = (run for edge in _column_edges(rows) for run in _runs_beside(rows, edge))
        best = max(found, key=lambda run: (run[1] - run[0], -run[2]), default=None)
    if best is None:
        yield from [rows] if rows else ()
        return
    start, end, edge = best
    left, right = _sides(rows[start:end], edge)
    for part in (rows[:start], rows_of(left), rows_of(right), rows[end:]):
        yield from _columns(part, splits + 1)


def _column_edges(rows: Sequence[Row]) -> list[float]:
    """Where several lines begin, well to the right of the margin."""
    if len(rows) < 2:
        return []
    size = median(row.size for row in rows)
    margin = min(row.left for row in rows) + _NARROWEST_COLUMN * size
    starts = Counter(round(row.left) for row in rows)
    for row in rows:
        starts.update(round(b.left) for a, b in pairwise(row.words) if b.left - a.right > _GUTTER * size)
    common = [start for start, count in starts.most_common() if start > margin and count > 1]
    return [start - 0.3 * size for start in common[:_MAX_EDGES]]


def _runs_beside(rows: Sequence[Row], edge: float) -> Iterator[tuple[int, int, float]]:
    """The runs of rows that leave a gutter at `edge` and read as two columns."""
    clear = [not any(w.left < edge < w.right + 0.3 * w.size for w in row.words) for row in rows]
    end = 0
    for is_clear, run in groupby(clear):
        start, end = end, end + len(list(run))
        first, last = start, end
        if not is_clear or last - first < 2:
            continue
        # A running head or a page number is part of neither column, and nor is the end of a wide paragraph.
        row = rows[first]
        is_tail = first > 0 and row.right < edge and row.middle - rows[first - 1].middle < 1.4 * row.size
        first += is_tail or _is_apart(row, rows[first + 1])
        last -= _is_apart(rows[last - 2], rows[last - 1]) and not rows[last - 2].has_table
        if last - first >= 2 and _are_columns(*_sides(rows[first:last], edge)):
            yield first, last, edge


def _is_apart(above: Row, below: Row) -> bool:
    return below.middle - above.middle > 2.6 * max(above.size, below.size) and not above.has_table


def _sides(rows: Sequence[Row], edge: float) -> tuple[list[Word], list[Word]]:
    words = words_of(rows)
    return [word for word in words if word.left < edge], [word for word in words if word.left >= edge]


def _are_columns(left: list[Word], right: list[Word]) -> bool:
    """Columns of text, rather than columns of a table, which must be read across."""
    if not left or not right:
        return False
    sides = rows_of(left), rows_of(right)
    if max(side[0].middle for side in sides) > min(side[-1].middle for side in sides) + sides[0][0].size:
        return False
    words_a_line = min(mean(max(len(c.words) for c in split_cells(row)) for row in side) for side in sides)
    on_right = set(right)
    drawn = sorted([*left, *right], key=lambda word: word.order)
    crossings = sum((a in on_right) != (b in on_right) for a, b in pairwise(drawn))
    if crossings <= 1 + min(map(len, sides)) // 6:
        return any(map(_is_wrapped, sides)) or words_a_line >= 2.5
    # Drawn line by line across the page, as a table is: only the look of the text can tell.
    widths = [[split_cells(row)[0].right - row.left for row in side] for side in sides]
    are_full = all(len(side) >= 3 and median(side) >= 0.65 * max(side) for side in widths)
    are_alike = min(map(max, widths)) >= 0.65 * max(map(max, widths))
    return are_full and are_alike and words_a_line >= 3.5


class RunningHeads:
    """A line in the margin is kept only where it first appears. Left in, it would match every page."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, int | None, int]] = set()
        self._stamps: set[str] = set()
        self._dropped: set[str] = set()

    def new_stamp(self, stamp: str) -> str:
        """A watermark or a stamp may be anywhere on the page. Gives "" for one that has been seen."""
        new = "" if stamp in self._stamps else stamp
        self._stamps.add(stamp)
        return new

    def body(self, rows: list[Row], page: Page) -> list[Row]:
        is_full = len(rows) >= _FULL_PAGE_LINES
        in_head = sum(row.middle < _MARGIN * page.height for row in rows)
        in_foot = sum(row.middle > (1 - 1.5 * _MARGIN) * page.height for row in rows)
        top = self._repeated_lines(rows[: in_head + 1], page.number, is_full)
        end = len(rows) - self._repeated_lines(rows[::-1][: in_foot + 1], page.number, is_full)
        self._dropped.update(re.sub(r"[\d\s]+", "", row.text) for row in rows[:top] + rows[end:])
        return rows[top:end]

    def is_running(self, text: str) -> bool:
        """Once all pages are taken: whether a line that was kept has been dropped from a later page."""
        return re.sub(r"[\d\s]+", "", text) in self._dropped

    def _repeated_lines(self, rows: list[Row], number: int, is_full_page: bool) -> int:
        """How many of the first rows to drop. They must stand apart, or they may be a table's header."""
        dropped, is_repeated = 0, True
        for count, (row, inner) in enumerate(pairwise(rows[: _MAX_HEAD_LINES + 1]), 1):
            if row.has_table:
                break
            text, level, printed = row.text, round(row.middle / 6), _PAGE_NUMBER.fullmatch(row.text)
            # The same words around a number that goes up with the pages.
            numbers = re.finditer(r"(?<!\d)\d{1,4}(?!\d)", text if is_full_page or printed else "")
            counted = ((text[: n.start()] + text[n.end() :], int(n[0]) - number, level) for n in numbers)
            keys = {(text, None, level), *counted}
            is_repeated &= bool(keys & self._seen or (printed and int(printed[1]) <= number))
            self._seen |= keys
            is_apart = abs(inner.middle - row.middle) > 1.9 * row.size or row.size < 0.8 * inner.size
            # A ruled table has its own header, and stands on the page as its first row alone.
            if is_repeated and (is_apart or inner.words[0].table):
                dropped = count
        return dropped
