"""CSV and TSV, as spreadsheets and people save them. A row is cited by the line on which it begins."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from istok.rag.chunking.packing import pack
from istok.rag.readers.reading import Reading
from istok.rag.readers.tables import table_sections

# On a tie the earlier wins: commas also occur within numbers and sentences.
_DELIMITERS = "\t;|,"
_SAMPLE_LINES = 200
_MAX_RECORD_LINES = 500
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_DECIMAL = re.compile(r"-?[\d \xa0]+,\d+")
# Excel keeps leading zeros in a cell written as ="007".
_FORCED_TEXT = re.compile(r'="([^"]*)"')


def read(name: str, text: str) -> Reading:
    lines = text.split("\n")
    if (hint := _EXCEL_HINT.fullmatch(lines[0].strip(" "))) and hint[1] != '"':
        delimiter, lines[0] = hint[1], ""
    else:
        delimiter = _delimiter([line for line in lines[: 10 * _SAMPLE_LINES] if line.strip()][:_SAMPLE_LINES])
    rows = (([_plain(cell) for cell in cells], f"L{number}") for cells, number in _records(lines, delimiter))
    return Reading(pack(table_sections(rows)))


def _delimiter(sample: Sequence[str]) -> str:
    """The one that splits the most rows, and into the same number of cells."""
    is_column_of_decimals = sample and "," not in sample[0] and all(map(_DECIMAL.fullmatch, sample[1:]))
    return max(
        _DELIMITERS[:-1] if is_column_of_decimals else _DELIMITERS, key=lambda each: _fit(sample, each)
    )


def _fit(sample: Sequence[str], delimiter: str) -> float:
    widths = Counter(len(cells) for cells, _ in _records(sample, delimiter))
    rows = widths.total()
    del widths[1]
    return (max(widths.values(), default=0) + widths.total() / 2) / max(rows, 1)


def _records(lines: Sequence[str], delimiter: str) -> Iterator[tuple[list[str], int]]:
    index = 0
    while index < len(lines):
        cells, taken = _record(lines, index, delimiter)
        yield cells, index + 1
        index += taken


def _record(lines: Sequence[str], index: int, delimiter: str) -> tuple[list[str], int]:
    """The cells of the record that begins at lines[index], and how many lines it takes."""
    if '"' not in lines[index]:
        return lines[index].split(delimiter), 1
    following = (lines[each] + "\n" for each in range(index, min(len(lines), index + _MAX_RECORD_LINES)))
    reader = csv.reader(following, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        # A stray quote must not swallow the rows below it.
        return _loose_cells(lines[index], delimiter), 1


def _loose_cells(line: str, delimiter: str) -> list[str]:
    """Quotes count only where they enclose a whole cell, so that `"Ромашка" ООО` keeps its own."""
    mark = re.escape(delimiter)
    cell = re.compile(rf'(?: *"((?:[^"\\]|""|\\"|\\)*+)" *|([^{mark}]*)){mark}')
    return [bare or re.sub(r'["\\]"', '"', quoted) for quoted, bare in cell.findall(line + delimiter)]


def _plain(cell: str) -> str:
    forced = _FORCED_TEXT.fullmatch(cell)
    return forced[1] if forced else cell
