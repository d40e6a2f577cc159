"""CSV and TSV, as spreadsheets and people save them. A row is cited by the line on which it begins."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, tee

from istok.rag.chunking.packing import numbered, pack
from istok.rag.readers.decoding import Text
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


def read(text: Text) -> Reading:
    rest = text.lines()
    head = list(islice(rest, 10 * _SAMPLE_LINES))
    if (hint := _EXCEL_HINT.fullmatch(head[0].strip(" "))) and hint[1] != '"':
        delimiter, head[0] = hint[1], ""
    else:
        delimiter = _delimiter([line for line in head if line.strip()][:_SAMPLE_LINES])
    return Reading(pack(table_sections(_records(chain(head, rest), delimiter))))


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


def _records(source: Iterable[str], delimiter: str) -> Iterator[tuple[list[str], str]]:
    lines = tee((line.place, line.text) for line in numbered(source))[0]
    for place, line in lines:
        if '"' not in line:
            yield line.split(delimiter), place
            continue
        ahead = chain([line], (below for _, below in islice(tee(lines)[1], _MAX_RECORD_LINES - 1)))
        reader = csv.reader(
            (each + "\n" for each in ahead),
            delimiter=delimiter,
            skipinitialspace=delimiter != " ",
            strict=True,
        )
        try:
            cells = next(reader)
            list(islice(lines, reader.line_num - 1))
        except csv.Error:
            # A stray quote must not swallow the rows below it.
            cells = _loose_cells(line, delimiter)
        # An iterator that has looked ahead holds on to every line read after it.
        del ahead, reader
        yield [forced[1] if (forced := _FORCED_TEXT.fullmatch(cell)) else cell for cell in cells], place


def _loose_cells(line: str, delimiter: str) -> list[str]:
    """Quotes count only where they enclose a whole cell, so that `"Ромашка" ООО` keeps its own."""
    mark = re.escape(delimiter)
    cell = re.compile(rf'(?: *"((?:[^"\\]|""|\\"|\\)*+)" *|([^{mark}]*)){mark}')
    return [bare or re.sub(r'["\\]"', '"', quoted) for quoted, bare in cell.findall(line + delimiter)]
