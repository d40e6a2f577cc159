"""The cells of Excel workbooks, as they are shown."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from io import BytesIO, StringIO
from typing import Any

import openpyxl
import xlrd
from openpyxl.styles.numbers import is_timedelta_format
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.utils.escape import unescape
from python_calamine import CalamineWorkbook

from istok.config.errors import ReadError
from istok.rag.readers.office.cell_formats import shown_value
from istok.rag.readers.office.grids import Grid
from istok.rag.readers.signatures import ENCRYPTED

# openpyxl's streaming mode tells neither of these.
_MERGE = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_FORMULA_WITHOUT_RESULT = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_CYRILLIC_FONT = 204


def xlsx_grids(data: bytes) -> list[Grid]:
    try:
        with closing(openpyxl.load_workbook(BytesIO(data), read_only=True, data_only=True)) as book:
            grids = [_xlsx_grid(sheet) for sheet in book.worksheets]
    except MemoryError:
        raise
    except Exception:
        # openpyxl refuses a file over a fault in its styling, or the case of a part's name, as 1C writes it.
        grids = []
    return grids or list(calamine_grids(data))


def _xlsx_grid(sheet: Any) -> Grid:
    grid = Grid(sheet.title)
    # The declared size is often wrong, and pads every row to the farthest cell.
    sheet.reset_dimensions()
    for row in sheet.iter_rows():
        for cell in (cell for cell in row if cell.value is not None):
            value = cell.value
            text = unescape(value) if isinstance(value, str) else shown_value(value, cell.number_format)
            grid.put(cell.row, cell.column - 1, text)
    with sheet._get_source() as source:
        xml = source.read()
    for letters, first, last in _MERGE.findall(xml):
        grid.merges.append((int(first), int(last), column_index_from_string(letters.decode()) - 1))
    grid.uncomputed = len(_FORMULA_WITHOUT_RESULT.findall(xml)) if b"</f>" in xml else 0
    return grid


def calamine_grids(data: bytes) -> Iterator[Grid]:
    """It reads almost anything, but gives no number formats and holds a sheet as a full rectangle."""
    with CalamineWorkbook.from_filelike(BytesIO(data)) as book:
        for name in book.sheet_names:
            sheet, grid = book.get_sheet_by_name(name), Grid(name)
            top, left = sheet.start or (0, 0)
            for number, row in enumerate(sheet.to_python(), top + 1):
                for column, value in enumerate(row, left):
                    grid.put(number, column, shown_value(value))
            grid.merges = [
                (first[0] + 1, last[0] + 1, first[1]) for first, last in sheet.merged_cell_ranges or ()
            ]
            yield grid


def xls_grids(data: bytes) -> Iterator[Grid]:
    book = _open_xls(data)
    # Old 1C exports name their code page only in their fonts.
    is_unmarked = book.biff_version < 80 and book.codepage in (None, 1252)
    if is_unmarked and any(font.character_set == _CYRILLIC_FONT for font in book.font_list):
        book = _open_xls(data, "cp1251")
    codes = {key: entry.format_str for key, entry in book.format_map.items()}
    formats = {index: codes.get(style.format_key) for index, style in enumerate(book.xf_list)}
    for sheet in book.sheets():
        grid = Grid(
            sheet.name, merges=[(top + 1, bottom, left) for top, bottom, left, _ in sheet.merged_cells]
        )
        for row in range(sheet.nrows):
            for column, cell in enumerate(sheet.row(row)):
                grid.put(
                    row + 1, column, _xls_text(cell, formats.get(cell.xf_index) or "General", book.datemode)
                )
        yield grid


def _xls_text(cell: Any, code: str, from_1904: int) -> str:
    if cell.ctype == xlrd.XL_CELL_DATE:
        with suppress(OverflowError, ValueError):
            epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH
            return shown_value(from_excel(cell.value, epoch, is_timedelta_format(code)), code)
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return str(xlrd.error_text_from_code.get(cell.value, ""))
    return shown_value(bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value, code)


def _open_xls(data: bytes, encoding: str | None = None) -> xlrd.Book:
    try:
        return xlrd.open_workbook(
            file_contents=data,
            logfile=StringIO(),
            encoding_override=encoding,
            formatting_info=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise ReadError(ENCRYPTED) from None
        raise
