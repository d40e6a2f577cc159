"""The reading order of a page: column by column, with what spans the columns in its place between them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import mean, median

from istok.rag.readers.blocks import Table
from istok.rag.readers.pdf.aligned import aligned_tables, split_cells
from istok.rag.readers.pdf.paragraphs import Passage, continued, passages
from istok.rag.readers.pdf.tables import PlacedTable
from istok.rag.readers.pdf.words import Row, Word, rows_of, words_of

# These three in font heights.
_LEAP = 6
_GUTTER = 0.6
_NARROWEST_COLUMN = 7
_MAX_EDGES = 12
_MAX_SPLITS = 12


def page_parts(rows: Sequence[Row]) -> list[Passage | Table]:
    parts: list[Passage | Table] = []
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


def _right_edge(rows: Sequence[Row]) -> float:
    """That of justified text, if there is any: a table or a long address may stick out beyond it."""
    edge, count = Counter(round(row.right / 2) * 2 for row in rows).most_common(1)[0]
    widest = max(row.right for row in rows)
    return edge + 1 if count >= max(4, len(rows) / 4) and _is_wrapped(rows) else widest


def _column_parts(rows: Sequence[Row]) -> Iterator[Passage | Table]:
    right = _right_edge(rows)
    for has_table, run in groupby(rows, lambda row: any(isinstance(w, PlacedTable) for w in row.words)):
        lines = list(run)
        if has_table:
            words = words_of(lines)
            yield from passages(rows_of(word for word in words if not isinstance(word, PlacedTable)), right)
            yield from (word.table for word in words if isinstance(word, PlacedTable))
            continue
        for _, group in groupby(aligned_tables(lines, right), type):
            items = list(group)
            yield from passages([item for item in items if isinstance(item, Row)], right)
            yield from (item for item in items if isinstance(item, Table))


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
        first += _is_apart(rows[first], rows[first + 1]) or _ends_paragraph_above(rows, first, edge)
        last -= _is_apart(rows[last - 2], rows[last - 1]) and not _holds_table(rows[last - 2])
        if last - first >= 2 and _are_columns(*_sides(rows[first:last], edge)):
            yield first, last, edge


def _holds_table(row: Row) -> bool:
    return any(isinstance(word, PlacedTable) for word in row.words)


def _is_apart(above: Row, below: Row) -> bool:
    return below.middle - above.middle > 2.6 * max(above.size, below.size) and not _holds_table(above)


def _ends_paragraph_above(rows: Sequence[Row], index: int, edge: float) -> bool:
    row = rows[index]
    return index > 0 and row.right < edge and row.middle - rows[index - 1].middle < 1.4 * row.size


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
    on_right = set(map(id, right))
    drawn = sorted([*left, *right], key=lambda word: word.order)
    crossings = sum((id(a) in on_right) != (id(b) in on_right) for a, b in pairwise(drawn))
    if crossings <= 1 + min(map(len, sides)) // 6:
        return any(map(_is_wrapped, sides)) or all(_words_a_line(side) >= 2.5 for side in sides)
    # Drawn line by line across the page, as a table is: only the look of the text can tell.
    return min(map(len, sides)) >= 3 and all(map(_is_running_text, sides)) and _are_alike(*sides)


def _words_a_line(rows: Sequence[Row]) -> float:
    return mean(max(len(cell.words) for cell in split_cells(row)) for row in rows)


def _is_running_text(rows: Sequence[Row]) -> bool:
    widths = [_first_cell_width(row) for row in rows]
    return _words_a_line(rows) >= 3.5 and median(widths) >= 0.65 * max(widths)


def _are_alike(left: Sequence[Row], right: Sequence[Row]) -> bool:
    widths = [max(map(_first_cell_width, side)) for side in (left, right)]
    return min(widths) >= 0.65 * max(widths)


def _first_cell_width(row: Row) -> float:
    return split_cells(row)[0].right - row.left
