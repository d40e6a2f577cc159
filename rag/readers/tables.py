"""Rows of cells into a table's lines, for every format that has tables, and the plainest of those: CSV."""

import csv
import re
from bisect import bisect_left, bisect_right
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice, pairwise, tee
from typing import NamedTuple

from istok.rag.chunking.outline import MAX_TITLE_CHARS
from istok.rag.chunking.packing import Line, Section, mark_table, numbered, pack
from istok.rag.chunking.spool import spooled
from istok.rag.readers.reading import Reading, Text

# A merged cell is repeated in each of its rows and columns, so that each value stands under its header.
MAX_REPEATED_CELL_CHARS = 200
_MAX_TITLE_ROWS = 12
_SAMPLE_ROWS = 200
_NUMBER = re.compile(r"[-+−(]?[$€₽]?\d[\d\s.,:/-]*[%₽€)]?")
_YEAR = re.compile(r"(?:19|20)\d\d")
_NO_VALUE = frozenset(("", "-", "–", "—", "?", "n/a", "na", "nan", "null", "none", "tbd", "нет", "н/д"))

# From the first row and column of each merged cell to its last.
Merges = dict[tuple[int, int], tuple[int, int]]

# On a tie the earlier wins: commas also occur within numbers and sentences.
_DELIMITERS = "\t;|,"
_SAMPLE_LINES = 200
_MAX_RECORD_LINES = 500
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_DECIMAL = re.compile(r"-?[\d \xa0]+,\d+")
# Excel keeps leading zeros in a cell written as ="007".
_FORCED_TEXT = re.compile(r'="([^"]*)"')


class _Row(NamedTuple):
    cells: list[str]
    place: str

    @property
    def width(self) -> int:
        # A merged cell may come repeated across its columns.
        return len(set(self.cells) - {""})

    @property
    def margin(self) -> int:
        return next(index for index, cell in enumerate(self.cells) if cell)

    def columns_of_numbers(self) -> set[int]:
        return {index for index, cell in enumerate(self.cells) if _NUMBER.fullmatch(cell)}

    def columns_of_words(self) -> set[int]:
        filled = {index for index, cell in enumerate(self.cells) if cell.lower() not in _NO_VALUE}
        return filled - self.columns_of_numbers()


def merged_rows(cells: dict[int, dict[int, str]], merges: Merges) -> Iterator[tuple[list[str], int]]:
    """Each row's cells and number, without unused columns. One empty row stands for a run of them."""
    numbers = sorted(cells)
    used = sorted({column for row in cells.values() for column in row})
    for (top, left), (bottom, right) in sorted(merges.items()):
        text = cells.get(top, {}).get(left)
        if text and len(text) <= MAX_REPEATED_CELL_CHARS and (top, left) != (bottom, right):
            # A cell that is alone in its row is a title, and no value of every column.
            end = bisect_right(used, right if len(cells[top]) > 1 else left)
            for number in numbers[bisect_left(numbers, top) : bisect_right(numbers, bottom)]:
                cells[number] = dict.fromkeys(used[bisect_left(used, left) : end], text) | cells[number]
    for number in numbers:
        row = cells[number]
        if number != numbers[0] and number - 1 not in cells:
            yield [], number - 1
        yield [row.get(column, "") for column in used[: bisect_right(used, max(row))]], number


def table_sections(rows: Iterable[tuple[Sequence[str], str]], heading: str = "") -> Iterator[Section]:
    """`rows` are the cells and the place of each row. Title rows above the header join the heading.

    Empty rows are dropped. Where a new header follows one, a new section begins.
    The rows are read as the sections are, so the sections must go straight into `pack`.
    """
    numbered = _in_tables(_Row(_clean(cells), place) for cells, place in rows)
    for _, table in groupby(numbered, key=lambda pair: pair[0]):
        yield _section((row for _, row in table), heading)


def header_span(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """Where the header of a table with no empty rows begins and ends."""
    return _header_rows([_Row(_clean(cells), "") for cells in rows[:_SAMPLE_ROWS]])


def has_values(cells: Sequence[str]) -> bool:
    """Whether a row holds numbers other than years, which often head columns."""
    return any(_NUMBER.fullmatch(cell) and not _YEAR.fullmatch(cell) for cell in cells)


def _clean(raw: Sequence[str]) -> list[str]:
    cells = [" ".join(cell.split()).replace(" | ", " \\| ") for cell in raw]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _in_tables(rows: Iterable[_Row]) -> Iterator[tuple[int, _Row]]:
    """Each filled row with its table's number."""
    number, above = 0, deque[_Row](maxlen=5)
    titles: list[_Row] = []
    for run in (run for is_filled, run in groupby(rows, key=lambda row: bool(row.cells)) if is_filled):
        block = list(islice(run, _SAMPLE_ROWS))
        if len(titles) + len(block) < _SAMPLE_ROWS and all(row.width == 1 for row in block):
            # Whose lines these are shows only in what follows.
            titles += block
            continue
        if _starts_table(block, above):
            number += 1
            above.clear()
        for row in chain(titles, block, run):
            above.append(row)
            yield number, row
        titles = []
    yield from ((number, row) for row in titles)


def _starts_table(block: Sequence[_Row], above: Iterable[_Row]) -> bool:
    above = [row for row in above if row.width > 1]
    header, *body = [row for row in block if row.width > 1] or block[:1]
    if len(above) < 2 or not body or has_values(header.cells):
        return False
    numbers = above[-1].columns_of_numbers() | body[0].columns_of_numbers()
    if header.columns_of_words() & numbers:
        return True
    # With no numbers to go by, only another shape tells tables apart.
    lengths = {len(row.cells) for row in (header, *body)}
    return len(body) > 1 and len(lengths) == 1 and lengths.isdisjoint(len(row.cells) for row in above)


def _section(rest: Iterable[_Row], heading: str) -> Section:
    table = list(islice(rest, _SAMPLE_ROWS))
    first, body = _header_rows(table)
    if margin := min(row.margin for row in table[first:]):
        # A row far down may yet fill the columns on the left.
        rest = spooled(rest, unit="rows")
        margin = min(row.margin for row in chain(table[first:], rest))
    titles = [Line(" | ".join(dict.fromkeys(filter(None, row.cells))), row.place) for row in table[:first]]
    lines = [Line(" | ".join(row.cells[margin:]), row.place) for row in table[first:]]
    mark_table(lines[: body - first], lines[body - first :])
    path = dict.fromkeys(filter(None, [heading, *(title.text[:MAX_TITLE_CHARS] for title in titles[:1])]))
    held, header = lines[-1].cost_within, lines[-1].header
    more = (Line(" | ".join(row.cells[margin:]), row.place, 0, held, header) for row in rest)
    return Section([*titles, *lines], " > ".join(path), "table", more=more)


def _header_rows(rows: Sequence[_Row]) -> tuple[int, int]:
    """Where the header begins and ends."""
    index = _first_full_row(rows)
    header = rows[index]
    above = rows[index - 1] if index else _Row([], "")
    if has_values(header.cells) and above.width > 1 and not has_values(above.cells):
        # The row above names only some of the columns.
        return index - 1, index
    if has_values(header.cells) and not header.columns_of_words():
        return index, index
    if _groups_columns(above):
        return index - 1, index + 1
    below = rows[index + 1 : index + 3]
    if len(below) < 2 or not _groups_columns(header) or has_values(below[0].cells):
        return index, index + 1
    # The rows share a cell merged down, and the lower names the columns of one merged across.
    columns = list(zip(header.cells, below[0].cells, strict=False))
    is_shared = any(top == bottom != "" for top, bottom in columns)
    is_split = any(left[0] == right[0] != "" and left[1] != right[1] for left, right in pairwise(columns))
    return index, index + (2 if has_values(below[1].cells) or (is_shared and is_split) else 1)


def _first_full_row(rows: Sequence[_Row]) -> int:
    """The first row about as wide as the table. Titles and notes above it fill a cell or two."""
    lengths = Counter(sum(map(bool, row.cells)) for row in rows if row.width > 1)
    usual = max(lengths, key=lambda length: (lengths[length], length), default=0)
    for index, row in enumerate(rows[: _MAX_TITLE_ROWS + 1]):
        share = 0.5 if len(row.cells) >= usual else 0.7
        if row.width > 1 and sum(map(bool, row.cells)) >= share * usual:
            return index
    return 0


def _groups_columns(row: _Row) -> bool:
    """Whether its cells span several columns each, as in the upper row of a two-row header."""
    filled = [index for index, cell in enumerate(row.cells) if cell]
    return row.width > 1 and not has_values(row.cells) and row.width <= filled[-1] - filled[0]


def read_delimited(text: Text) -> Reading:
    """CSV or TSV, as spreadsheets and people save them. A row is cited by the line on which it begins."""
    rest = text.lines()
    head = list(islice(rest, 10 * _SAMPLE_LINES))
    if (hint := _EXCEL_HINT.fullmatch(head[0].strip(" "))) and hint[1] != '"':
        delimiter, head[0] = hint[1], ""
    else:
        delimiter = _delimiter([line for line in head if line.strip()][:_SAMPLE_LINES])
    return Reading(pack(table_sections(_records(chain(head, rest), delimiter))))


def _delimiter(sample: Sequence[str]) -> str:
    """The one that splits the most rows, and into the same number of cells."""

    def fit(delimiter: str) -> float:
        widths = Counter(len(cells) for cells, _ in _records(sample, delimiter))
        rows = widths.total()
        del widths[1]
        return (max(widths.values(), default=0) + widths.total() / 2) / max(rows, 1)

    is_column_of_decimals = sample and "," not in sample[0] and all(map(_DECIMAL.fullmatch, sample[1:]))
    return max(_DELIMITERS[:-1] if is_column_of_decimals else _DELIMITERS, key=fit)


def _records(source: Iterable[str], delimiter: str) -> Iterator[tuple[list[str], str]]:
    lines = tee((line.place, line.text) for line in numbered(source))[0]
    for place, line in lines:
        if '"' not in line:
            yield line.split(delimiter), place
            continue
        ahead = chain([line], (below for _, below in islice(tee(lines)[1], _MAX_RECORD_LINES - 1)))
        ended = (each + "\n" for each in ahead)
        reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True)
        try:
            cells = next(reader)
            list(islice(lines, reader.line_num - 1))
        except csv.Error:
            # A stray quote must not swallow the rows below it.
            cells = _loose_cells(line, delimiter)
        # An iterator that has looked ahead holds on to every line read after it.
        del ahead, ended, reader
        yield [forced[1] if (forced := _FORCED_TEXT.fullmatch(cell)) else cell for cell in cells], place


def _loose_cells(line: str, delimiter: str) -> list[str]:
    """Quotes count only where they enclose a whole cell, so that `"Ромашка" ООО` keeps its own."""
    mark = re.escape(delimiter)
    cell = re.compile(rf'(?: *"((?:[^"\\]|""|\\"|\\)*+)" *|([^{mark}]*)){mark}')
    return [bare or re.sub(r'["\\]"', '"', quoted) for quoted, bare in cell.findall(line + delimiter)]
