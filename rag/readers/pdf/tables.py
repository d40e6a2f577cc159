"""Tables that are drawn with lines.

pdfplumber finds closed cells alone, so it loses the outer columns of a table with open sides; it also parses
the page a second time, and cannot work from OCR.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from istok.rag.readers.blocks import MAX_REPEATED_CELL_CHARS, Table
from istok.rag.readers.pdf.aligned import split_cells, united
from istok.rag.readers.pdf.pages import Page
from istok.rag.readers.pdf.paragraphs import joined
from istok.rag.readers.pdf.words import Row, Rule, Word, rows_of

# Lines this many points apart still meet.
_SNAP = 3
_NARROWEST_EMPTY_COLUMN = 20
_MAX_CELLS = 20_000

Spot = tuple[int, int]


@dataclass(slots=True, kw_only=True)
class PlacedTable(Word):
    """A ruled table, which stands among the page's words as one more box."""

    table: Table


def place_ruled_tables(page: Page) -> None:
    """Replaces the words within each grid of lines by a PlacedTable."""
    words, turned = page.words, page.turned
    for lines in _connected(_merged(page.rules)):
        grid = _Grid(lines)
        cells = grid.cells([*words, *turned], page.height)
        rows = grid.rows(cells, {id(word) for word in turned})
        if not rows or max(sum(map(bool, row)) for row in rows) < 2:
            continue
        inside = [word for cell in cells.values() for word in cell]
        taken = set(map(id, inside))
        for group in (words, turned):
            group[:] = [word for word in group if id(word) not in taken]
        first = min(inside, key=lambda word: word.top)
        left, right = min(word.left for word in inside), max(word.right for word in inside)
        order = min(word.order for word in inside)
        words.append(
            PlacedTable("", left, first.top, right, first.bottom, order, first.size, table=Table(rows))
        )


def cell_boxes(rules: Iterable[Rule]) -> Iterator[tuple[float, float, float, float]]:
    """The left, top, right and bottom of each cell that the lines enclose."""
    for lines in _connected(_merged(rules)):
        yield from _Grid(lines).boxes()


def _merged(rules: Iterable[Rule]) -> list[Rule]:
    """Lines are often drawn cell by cell, and twice."""
    bands: list[list[Rule]] = []
    for rule in sorted(rules, key=lambda rule: (rule.is_horizontal, rule.at)):
        if bands and rule.is_horizontal == bands[-1][0].is_horizontal and rule.at - bands[-1][0].at <= _SNAP:
            bands[-1].append(rule)
        else:
            bands.append([rule])
    merged = []
    for band in bands:
        spans = united(((rule.start, rule.end) for rule in band), _SNAP)
        merged += [Rule(band[0].is_horizontal, band[0].at, start, end) for start, end in spans]
    return merged


def _covers(rule: Rule, position: float) -> bool:
    return rule.start - _SNAP <= position <= rule.end + _SNAP


def _connected(rules: Sequence[Rule]) -> Iterator[list[Rule]]:
    left = {way: [rule for rule in rules if rule.is_horizontal == way] for way in (True, False)}
    while left[False]:
        group = [left[False].pop()]
        for rule in group:
            across = left[not rule.is_horizontal]
            met = {other for other in across if _covers(rule, other.at) and _covers(other, rule.at)}
            across[:] = [other for other in across if other not in met] if met else across
            group += met
        if len(group) > 2:
            yield group


class _Grid:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules: defaultdict[tuple[bool, float], list[Rule]] = defaultdict(list)
        for rule in rules:
            self._rules[rule.is_horizontal, rule.at].append(rule)
        self._xs, self._ys = _bounds(rules, horizontal=False), _bounds(rules, horizontal=True)
        # For each spot of the grid, the top left spot of the merged cell that it is in.
        self._owners: dict[Spot, Spot] = {}
        if len(self._xs) * len(self._ys) > _MAX_CELLS:
            return
        for row, (top, bottom) in enumerate(pairwise(self._ys)):
            for column, (left, right) in enumerate(pairwise(self._xs)):
                owner = (row, column)
                if column and not self._is_ruled(False, left, (top + bottom) / 2):
                    owner = self._owners[row, column - 1]
                elif row and not self._is_ruled(True, top, (left + right) / 2):
                    owner = self._owners[row - 1, column]
                self._owners[row, column] = owner

    def boxes(self) -> Iterator[tuple[float, float, float, float]]:
        last = {owner: spot for spot, owner in self._owners.items()}
        for (row, column), (last_row, last_column) in last.items():
            yield self._xs[column], self._ys[row], self._xs[last_column + 1], self._ys[last_row + 1]

    def _is_ruled(self, is_horizontal: bool, at: float, position: float) -> bool:
        return any(rule.start <= position <= rule.end for rule in self._rules[is_horizontal, at])

    def cells(self, words: Iterable[Word], page_height: float) -> dict[Spot, list[Word]]:
        cells = defaultdict(list)
        for word in words:
            row = bisect_right(self._ys, word.middle) - 1
            column = self._column_at((word.left + word.right) / 2)
            if (owner := self._owners.get((row, column))) and not isinstance(word, PlacedTable):
                cells[owner].append(word)
        for owner in list(cells):
            cells |= self._unmerged(owner, cells.pop(owner))
        # A frame around the page's text, as on a technical drawing, is no cell.
        tall = [spot for spot, cell in cells.items() if cell[-1].bottom - cell[0].top > 0.3 * page_height]
        if len(tall) == 1 and len(cells[tall[0]]) > 0.6 * sum(map(len, cells.values())):
            spanned = {column for (_, column), owner in self._owners.items() if owner == tall[0]}
            if self._xs[max(spanned) + 1] - self._xs[min(spanned)] > 0.85 * (self._xs[-1] - self._xs[0]):
                del cells[tall[0]]
        return cells

    def _column_at(self, x: float) -> int:
        return bisect_right(self._xs, x) - 1

    def _unmerged(self, owner: Spot, words: list[Word]) -> dict[Spot, list[Word]]:
        """A row with no lines between its cells is not one cell if its phrases keep to the columns."""
        if self._owners.get((owner[0], owner[1] + 1)) != owner:
            return {owner: words}
        parts: defaultdict[Spot, list[Word]] = defaultdict(list)
        for phrase in (phrase for line in rows_of(words) for phrase in split_cells(line)):
            column = self._column_at(phrase.left + 1)
            if column != self._column_at(phrase.right - 1) or self._owners.get((owner[0], column)) != owner:
                return {owner: words}
            parts[owner[0], column] += phrase.words
        if len(parts) < 2:
            return {owner: words}
        self._owners |= {spot: (owner[0], spot[1]) for spot, held in self._owners.items() if held == owner}
        return parts

    def rows(self, cells: dict[Spot, list[Word]], turned: set[int]) -> list[list[str]]:
        lines = {
            spot: rows_of(word for word in cell if id(word) not in turned) for spot, cell in cells.items()
        }
        texts = {
            spot: joined([*(line.text for line in lines[spot]), *(w.text for w in cell if id(w) in turned)])
            for spot, cell in cells.items()
        }
        # A column that is empty on this page may be filled on the next.
        empty = {
            column
            for column, (left, right) in enumerate(pairwise(self._xs))
            if right - left > _NARROWEST_EMPTY_COLUMN and cells
            if 2 * sum(self._owners[row, column] == (row, column) for row, _ in cells) > len(cells)
        }
        columns = sorted({column for _, column in cells} | empty)
        rows = []
        bands = sorted({row for row, _ in cells})
        for row in bands:
            # At most a header, a body and a total.
            if len(bands) <= 3 and (stacked := _stacked_rows([lines.get((row, c), []) for c in columns])):
                rows += stacked
                continue
            owners = [self._owners[row, column] for column in columns]
            # A cell that is alone in its row is a title, and no value of every column.
            is_alone = len({owner for owner in owners if owner in texts}) < 2
            rows.append(
                [
                    text
                    if owner == (row, column)
                    or (len(text) <= MAX_REPEATED_CELL_CHARS and (owner[1] == column or not is_alone))
                    else ""
                    for owner, column in zip(owners, columns, strict=True)
                    for text in [texts.get(owner, "")]
                ]
            )
        return rows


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
            row = rows[max(0, bisect_right(starts, line.middle) - 1)]
            row[column] = joined([row[column], line.text])
    return rows
