"""Tables with no lines between their columns, known by gaps that line up from row to row."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise

from istok.rag.readers.blocks import Table
from istok.rag.readers.pdf.paragraphs import LIST_MARK, joined
from istok.rag.readers.pdf.words import LEADER, Row

# In font heights. A space is a quarter of one, or half in a typewriter font.
_CELL_GAP = 0.7
_TIGHT_CELL_GAP = 0.3


def united(spans: Iterable[tuple[float, float]], slack: float = 0) -> list[tuple[float, float]]:
    joint: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if joint and start <= joint[-1][1] + slack:
            joint[-1] = (joint[-1][0], max(joint[-1][1], end))
        else:
            joint.append((start, end))
    return joint


def split_cells(row: Row, edges: Collection[int] = ()) -> list[Row]:
    """The row's words in groups that wide gaps set apart, or narrow ones at a known column's edge."""
    cells = [[row.words[0]]]
    space = min((b.left - a.right for a, b in pairwise(row.words)), default=0) / row.size
    tight = min(_CELL_GAP, max(_TIGHT_CELL_GAP, 1.3 * space if len(row.words) > 3 else 0))
    for before, word in pairwise(row.words):
        gap = (word.left - before.right) / row.size
        follows_mark = before is row.words[0] and gap < 3 and LIST_MARK.fullmatch(before.text)
        if gap > (tight if round(word.left) in edges else _CELL_GAP) and not follows_mark:
            cells.append([])
        cells[-1].append(word)
    return [row] if len(cells) == 1 else [Row(cell) for cell in cells]


def aligned_tables(rows: Sequence[Row], right: float) -> Iterator[Row | Table]:
    """One column's rows, with each run whose gaps line up turned into a table."""
    plain = {row for row in rows if LEADER in row.text or _is_justified(row, right)}
    starts = Counter(round(cell.left) for row in rows if row not in plain for cell in split_cells(row)[1:])
    edges = {start for start, count in starts.items() if count > 1}
    split = [[row] if row in plain else split_cells(row, edges) for row in rows]
    start = 0
    while start < len(rows):
        end = _end_of_table(rows, split, start)
        full = [cells for cells in split[start:end] if len(cells) > 1]
        if len(full) > 2 or (len(full) == 2 and min(map(len, full)) > 2):
            yield _aligned_table(split[start:end])
            start = end
        else:
            yield rows[start]
            start += 1


def _is_justified(row: Row, right: float) -> bool:
    if len(row.words) < 2 or abs(right - row.right) > 0.5 * row.size:
        return False
    # The spaces after a list's mark and after punctuation are not stretched like the others.
    pairs = [(a, b) for a, b in pairwise(row.words) if a.text[-1] not in ".,:;?!)" and a.text != "-"]
    gaps = [after.left - before.right for before, after in pairs] or [0]
    is_even = max(gaps) - min(gaps) < 0.3 * row.size
    return is_even and (len(gaps) > 7 or any(re.match(r"\W?[a-zа-яё]", word.text) for word in row.words))


def _columns(split: Iterable[Sequence[Row]]) -> list[tuple[float, float]]:
    return united((cell.left, cell.right) for cells in split for cell in cells)


def _end_of_table(rows: Sequence[Row], split: Sequence[Sequence[Row]], start: int) -> int:
    columns, end = _columns([split[start]]), start + 1
    if len(columns) < 2:
        return end
    for index in range(start + 1, len(rows)):
        cells, row = split[index], rows[index]
        widened = united([*columns, *((cell.left, cell.right) for cell in cells)])
        distance = (row.middle - rows[index - 1].middle) / row.size
        if distance > 3.5 or len(widened) < max(len(columns), len(cells)) or index - end > 5:
            break
        columns = widened
        # A lone cell ends the table only if it is the wrapped end of one beyond the first column.
        if len(cells) > 1 or (index == end and distance < 1.4 and row.left > columns[0][1]):
            end = index + 1
    return end


def _aligned_table(split: Sequence[Sequence[Row]]) -> Table:
    starts = [start for start, _ in _columns(split)]
    table: list[list[str]] = []
    for cells in split:
        row = [""] * len(starts)
        for cell in cells:
            column = bisect_right(starts, cell.left) - 1
            row[column] = joined([row[column], cell.text])
        if table and _continues(table, row):
            table[-1] = [joined(pair) for pair in zip(table[-1], row, strict=True)]
        else:
            table.append(row)
    return Table(table)


def _continues(table: Sequence[Sequence[str]], row: Sequence[str]) -> bool:
    """Whether the line holds the wrapped ends of the cells above it."""
    filled = [cell for cell in row if cell]
    if not row[0]:
        return len(filled) == 1 or all(cell[0].islower() for cell in filled)
    names = [above[0] for above in table[-2:]]
    return row[0][0].islower() and " " in names[-1] and len(table) > 1 and all(n[:1].isupper() for n in names)
