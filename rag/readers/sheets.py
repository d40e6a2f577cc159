"""Spreadsheets, cited by sheet and row."""

from collections.abc import Iterator
from io import StringIO

import xlrd

from istok.config.errors import ReadError
from istok.rag.chunking.packing import pack
from istok.rag.readers.archives import Archive, Element, attribute, local_name, parse_xml, whole_number
from istok.rag.readers.cell_formats import BUILT_IN_FORMATS, shown_number
from istok.rag.readers.grids import Grid
from istok.rag.readers.libreoffice import read_converted
from istok.rag.readers.odt import inline_text
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import ENCRYPTED, reads
from istok.rag.readers.tables import table_sections
from istok.rag.readers.xlsx import xlsx_grids
from istok.rag.uris import locator
from istok.rag.values import Chunk

# An ODS file can say "this cell, a billion times" in a few bytes.
_MAX_REPEATED_CELLS = 1_000_000
_CYRILLIC_FONT = 204


@reads("xlsx", "xlsb", "xls", "ods", "xml-sheet")
def read(kind: str, data: bytes) -> Reading:
    if kind == "xlsb":
        return read_converted(data, "xlsb", "xlsx")
    grids = {"xlsx": xlsx_grids, "xls": _xls_grids, "ods": _ods_grids, "xml-sheet": _xml_grids}[kind]
    chunks: list[Chunk] = []
    notes = []
    for grid in grids(data):
        rows = ((cells, locator(sheet=grid.name, row=number)) for cells, number in grid.rows())
        chunks += pack(table_sections(rows, grid.name))
        if grid.uncomputed:
            notes.append(
                f"sheet {grid.name} has formulas with no saved result ({grid.uncomputed}): "
                "open the file in a spreadsheet program and save it"
            )
    return Reading(tuple(chunks), tuple(notes))


def _xls_grids(data: bytes) -> Iterator[Grid]:
    book = _open_xls(data)
    # Old 1C exports name their code page only in their fonts.
    is_unmarked = book.biff_version < 80 and book.codepage in (None, 1252)
    if is_unmarked and any(font.character_set == _CYRILLIC_FONT for font in book.font_list):
        book = _open_xls(data, "cp1251")
    codes = {key: entry.format_str or "" for key, entry in book.format_map.items()}
    codes |= BUILT_IN_FORMATS if book.biff_version >= 50 else {}
    formats = {index: codes.get(style.format_key, "") for index, style in enumerate(book.xf_list)}
    for sheet in book.sheets():
        grid = Grid(
            sheet.name, merges=[(top + 1, bottom, left) for top, bottom, left, _ in sheet.merged_cells]
        )
        for row in range(sheet.nrows):
            for column, cell in enumerate(sheet.row(row)):
                if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                    code = formats.get(cell.xf_index, "")
                    text = shown_number(float(cell.value), code, from_1904=bool(book.datemode))
                elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
                    text = "TRUE" if cell.value else "FALSE"
                elif cell.ctype == xlrd.XL_CELL_ERROR:
                    text = xlrd.error_text_from_code.get(cell.value, "")
                else:
                    text = str(cell.value)
                grid.put(row + 1, column, text)
        yield grid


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


def _ods_grids(data: bytes) -> Iterator[Grid]:
    """OpenDocument stores each cell's text as it is shown."""
    grid, number, repeated = Grid(), 1, 0
    for element in Archive(data).stream("content.xml", "table-row", "table"):
        if local_name(element) == "table":
            grid.name = attribute(element, "name")
            yield grid
            grid, number = Grid(), 1
            continue
        rows, column = whole_number(attribute(element, "number-rows-repeated"), 1), 0
        for cell in element:
            columns = whole_number(attribute(cell, "number-columns-repeated"), 1)
            if text := _ods_text(cell):
                repeated += rows * columns - 1
                if repeated > _MAX_REPEATED_CELLS:
                    raise ReadError(f"it repeats cells more than {_MAX_REPEATED_CELLS:,} times")
                for offset in range(rows * columns):
                    grid.put(number + offset // columns, column + offset % columns, text)
                if down := whole_number(attribute(cell, "number-rows-spanned"), 0):
                    grid.merges.append((number, number + down - 1, column))
            column += columns
        number += rows


def _ods_text(cell: Element) -> str:
    shown = " ".join(inline_text(paragraph, []) for paragraph in cell.iterfind("{*}p")).strip()
    # A column that is too narrow shows ###, and a generator may write the value alone.
    if shown.strip("#"):
        return shown
    return (
        attribute(cell, "value") or attribute(cell, "date-value") or attribute(cell, "string-value") or shown
    )


def _xml_grids(data: bytes) -> Iterator[Grid]:
    """Excel 2003 XML, which web applications still export under the name .xls."""
    for sheet in parse_xml(data.lstrip()).iter("{*}Worksheet"):
        grid, number = Grid(attribute(sheet, "Name")), 0
        for row in sheet.iter("{*}Row"):
            number, column = whole_number(attribute(row, "Index"), number + 1), 0
            for cell in row.iterfind("{*}Cell"):
                column = whole_number(attribute(cell, "Index"), column + 1)
                for value in cell.iterfind("{*}Data"):
                    grid.put(number, column, "".join(value.itertext()).removesuffix("T00:00:00.000"))
                grid.merges.append((number, number + whole_number(attribute(cell, "MergeDown"), 0), column))
                column += whole_number(attribute(cell, "MergeAcross"), 0)
        yield grid
