"""A page's tables: those that are drawn with lines, and those whose gaps line up from row to row.

pdfplumber finds closed cells alone, so it loses the outer columns of a table with open sides; it also parses
the page a second time, and cannot work from OCR.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise

from istok.rag.readers.blocks import Table
from istok.rag.readers.pdf.words import LEADER, LIST_MARK, Box, Page, Row, Rule, Word, joined, rows_of
from istok.rag.readers.tables import MAX_REPEATED_CELL_CHARS

# Lines this many points apart still meet.
_SNAP = 3
_NARROWEST_EMPTY_COLUMN = 20
_MAX_CELLS = 20_000
# In font heights. A space is a quarter of one, or half in a typewriter font.
_CELL_GAP = 0.7
_TIGHT_CELL_GAP = 0.3

Spot = tuple[int, int]
Span = tuple[float, float]


def place_ruled_tables(page: Page) -> None:
    """Replaces the words within each grid of lines by one that stands for the table."""
    for grid in grids(page.rules):
        cells = grid.cells([*page.words, *page.turned], page.height)
        table = Table(list(grid.rows(cells, set(page.turned))))
        if any(sum(map(bool, row)) > 1 for row in table.rows):
            page.remove(inside := [word for cell in cells.values() for word in cell])
            first, order = min(inside, key=lambda word: word.top), min(word.order for word in inside)
            left, right = min(word.left for word in inside), max(word.right for word in inside)
            page.words.append(Word("", left, first.top, right, first.bottom, order, first.size, table=table))


def grids(rules: Iterable[Rule]) -> Iterator["Grid"]:
    """One for each set of lines that meet. Lines are often drawn cell by cell, and twice."""
    bands: list[list[Rule]] = []
    for rule in sorted(rules):
        if bands and rule.is_horizontal == bands[-1][0].is_horizontal and rule.at - bands[-1][0].at <= _SNAP:
            bands[-1].append(rule)
        else:
            bands.append([rule])
    left: dict[bool, list[Rule]] = {True: [], False: []}
    for band in bands:
        way, at, *_ = band[0]
        left[way] += [Rule(way, at, *span) for span in _united(((r.start, r.end) for r in band), _SNAP)]
    while left[False]:
        group = [left[False].pop()]
        for rule in group:
            across = left[not rule.is_horizontal]
            met = {other for other in across if _covers(rule, other.at) and _covers(other, rule.at)}
            across[:] = [other for other in across if other not in met] if met else across
            group += met
        if len(group) > 2:
            yield Grid(group)


def _united(spans: Iterable[Span], slack: float = 0) -> list[Span]:
    joint: list[Span] = []
    for start, end in sorted(spans):
        if joint and start <= joint[-1][1] + slack:
            joint[-1] = (joint[-1][0], max(joint[-1][1], end))
        else:
            joint.append((start, end))
    return joint


def _covers(rule: Rule, position: float, slack: float = _SNAP) -> bool:
    return rule.start - slack <= position <= rule.end + slack


class Grid:
    def __init__(self, rules: Sequence[Rule]) -> None:
        lines = defaultdict(list)
        for rule in rules:
            lines[rule.is_horizontal, rule.at].append(rule)
        self._xs, self._ys = _bounds(rules, horizontal=False), _bounds(rules, horizontal=True)
        # For each spot of the grid, the top left spot of the merged cell that it is in.
        self._owners: dict[Spot, Spot] = {}
        if len(self._xs) * len(self._ys) > _MAX_CELLS:
            return
        for row, (top, bottom) in enumerate(pairwise(self._ys)):
            for column, (left, right) in enumerate(pairwise(self._xs)):
                owner = (row, column)
                if column and not any(_covers(rule, (top + bottom) / 2, 0) for rule in lines[False, left]):
                    owner = self._owners[row, column - 1]
                elif row and not any(_covers(rule, (left + right) / 2, 0) for rule in lines[True, top]):
                    owner = self._owners[row - 1, column]
                self._owners[row, column] = owner

    def boxes(self) -> dict[Spot, Box]:
        xs, ys = self._xs, self._ys
        return {
            (top, left): (xs[left], ys[top], xs[right + 1], ys[bottom + 1])
            for (bottom, right), (top, left) in self._owners.items()
        }

    def cells(self, words: Iterable[Word], page_height: float) -> dict[Spot, list[Word]]:
        cells = defaultdict(list)
        for word in words:
            spot = _index(self._ys, word.middle), _index(self._xs, (word.left + word.right) / 2)
            if spot in self._owners and not word.table:
                cells[self._owners[spot]].append(word)
        for owner in list(cells):
            cells |= self._unmerged(owner, cells.pop(owner))
        # A frame around the page's text, as on a technical drawing, is no cell.
        tall = [spot for spot, cell in cells.items() if cell[-1].bottom - cell[0].top > 0.3 * page_height]
        if len(tall) == 1 and len(cells[tall[0]]) > 0.6 * sum(map(len, cells.values())):
            spanned = {column for (_, column), owner in self._owners.items() if owner == tall[0]}
            if self._xs[max(spanned) + 1] - self._xs[min(spanned)] > 0.85 * (self._xs[-1] - self._xs[0]):
                del cells[tall[0]]
        return cells

    def _unmerged(self, owner: Spot, words: list[Word]) -> dict[Spot, list[Word]]:
        """A row with no lines between its cells is not one cell if its phrases keep to the columns."""
        parts: defaultdict[Spot, list[Word]] = defaultdict(list)
        is_wide = self._owners.get((owner[0], owner[1] + 1)) == owner
        for phrase in (phrase for line in rows_of(words if is_wide else ()) for phrase in split_cells(line)):
            spot = owner[0], _index(self._xs, phrase.left + 1)
            if spot[1] != _index(self._xs, phrase.right - 1) or self._owners.get(spot) != owner:
                return {owner: words}
            parts[spot] += phrase.words
        if len(parts) < 2:
            return {owner: words}
        self._owners |= {spot: (owner[0], spot[1]) for spot, held in self._owners.items() if held == owner}
        return parts

    def rows(self, cells: dict[Spot, list[Word]], turned: set[Word]) -> Iterator[list[str]]:
        lines = {spot: rows_of(word for word in cell if word not in turned) for spot, cell in cells.items()}
        sideways = {spot: [word.text for word in cell if word in turned] for spot, cell in cells.items()}
        texts = {spot: joined([line.text for line in lines[spot]] + sideways[spot]) for spot in cells}
        # A column that is empty on this page may be filled on the next.
        own = Counter(x for y, _ in cells for x in range(len(self._xs) - 1) if self._owners[y, x] == (y, x))
        wide = (x for x in own if self._xs[x + 1] - self._xs[x] > _NARROWEST_EMPTY_COLUMN)
        columns = sorted({column for _, column in cells}.union(x for x in wide if 2 * own[x] > len(cells)))
        for row in (bands := sorted({row for row, _ in cells})):
            owners = {(row, column): self._owners[row, column] for column in columns}
            # A cell that is alone in its row is a title, and no value of every column.
            is_alone = len(texts.keys() & owners.values()) < 2
            shown = [texts.get(owner, "") for owner in owners.values()]
            for index, (spot, owner) in enumerate(owners.items()):
                is_single = len(shown[index]) > MAX_REPEATED_CELL_CHARS or (is_alone and spot[1] != owner[1])
                shown[index] = "" if is_single and spot != owner else shown[index]
            # At most a header, a body and a total.
            yield from _stacked_rows([lines.get(spot, []) for spot in owners if len(bands) <= 3]) or [shown]


def _index(starts: Sequence[float], position: float) -> int:
    return bisect_right(starts, position) - 1


def _bounds(rules: Sequence[Rule], *, horizontal: bool) -> list[float]:
    """Where the lines of one direction lie; a table with no outer border ends where the other lines do."""
    bounds = sorted({rule.at for rule in rules if rule.is_horizontal == horizontal})
    others = [rule for rule in rules if rule.is_horizontal != horizontal]
    start, end = min(rule.start for rule in others), max(rule.end for rule in others)
    return [*[start] * (start < bounds[0] - _SNAP), *bounds, *[end] * (end > bounds[-1] + _SNAP)]


def _stacked_rows(cells: Sequence[Sequence[Row]]) -> list[list[str]]:
    """The rows of a table that has lines between its columns only."""
    filled = [cell for cell in cells if len(cell) > 2]
    # Wrapped text has lines that begin in lower case; columns of values have as many lines as each other.
    values = [cell for cell in filled if not any(line.text[0].islower() for line in cell)]
    lead = next((cell for cell in values if sum(len(other) == len(cell) for other in filled) > 1), None)
    if not lead:
        return []
    starts = [line.middle - line.size / 2 for line in lead]
    rows = [[""] * len(cells) for _ in starts]
    for column, cell in enumerate(cells):
        for line in cell:
            row = rows[max(0, _index(starts, line.middle))]
            row[column] = joined([row[column], line.text])
    return rows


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


def _columns(split: Iterable[Sequence[Row]], known: Iterable[Span] = ()) -> list[Span]:
    return _united([*known, *((cell.left, cell.right) for cells in split for cell in cells)])


def _end_of_table(rows: Sequence[Row], split: Sequence[Sequence[Row]], start: int) -> int:
    columns, end = _columns([split[start]]), start + 1
    if len(columns) < 2:
        return end
    for index in range(start + 1, len(rows)):
        cells, row = split[index], rows[index]
        widened = _columns([cells], columns)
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
            column = _index(starts, cell.left)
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
