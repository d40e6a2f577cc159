"""Rows of cells into a table's lines, for every format that has tables."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from istok.rag.chunking.outline import MAX_TITLE_CHARS
from istok.rag.chunking.packing import Line, Section, mark_table

_MAX_TITLE_ROWS = 12
_NUMBER = re.compile(r"[-+−(]?[$€₽]?\d[\d\s.,:/-]*[%₽€)]?")
_YEAR = re.compile(r"(?:19|20)\d\d")


def table_sections(rows: Iterable[tuple[Sequence[str], str]], heading: str = "") -> list[Section]:
    """`rows` are the cells and the place of each row. Title rows above the header join the heading."""
    table = [(cells, place) for raw, place in rows if (cells := _clean_cells(raw))]
    if not table:
        return []
    margin = min(next(index for index, cell in enumerate(cells) if cell) for cells, _ in table)
    first = _header_index([cells for cells, _ in table[:200]])
    titles = [Line(" | ".join(filter(None, cells)), place) for cells, place in table[:first]]
    lines = [Line(" | ".join(cells[margin:]), place) for cells, place in table[first:]]
    header_lines = int(_can_be_header(table[first][0]))
    mark_table(lines[:header_lines], lines[header_lines:])
    path = dict.fromkeys(filter(None, [heading, *(title.text[:MAX_TITLE_CHARS] for title in titles[:1])]))
    return [Section([*titles, *lines], " > ".join(path), "table")]


def _clean_cells(raw: Sequence[str]) -> list[str]:
    cells = [" ".join(cell.split()).replace(" | ", " \\| ") for cell in raw]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _header_index(rows: Sequence[Sequence[str]]) -> int:
    """The first row about as wide as the table. Titles and notes above it fill a cell or two."""
    # A merged title cell may come repeated across its columns.
    widths = [len(set(cells) - {""}) for cells in rows]
    counts = Counter(width for width in widths if width > 1)
    if not counts:
        return 0
    usual = max(counts, key=lambda width: (counts[width], width))
    for index, width in enumerate(widths[: _MAX_TITLE_ROWS + 1]):
        spans_table = len(rows[index]) >= usual
        if width > 1 and (width >= 0.7 * usual or (spans_table and 2 * width >= usual)):
            return index if _can_be_header(rows[index]) else 0
    return 0


def _can_be_header(cells: Sequence[str]) -> bool:
    return any(cell and (_YEAR.fullmatch(cell) or not _NUMBER.fullmatch(cell)) for cell in cells)
