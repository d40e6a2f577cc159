"""Spreadsheets, cited by sheet and row."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.chunking.packing import pack
from istok.rag.readers.blocks import as_blocks, plain_text, text_of
from istok.rag.readers.markup import Element, parse_xml, whole_number
from istok.rag.readers.office.embedded import Inserted
from istok.rag.readers.office.excel import xls_sheets, xlsb_sheets, xlsx_sheets
from istok.rag.readers.office.grids import Sheet
from istok.rag.readers.office.opendocument import ROWS, Walker, count
from istok.rag.readers.office.package import Part
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import reads

# A file can say "this cell, a billion times" in a few bytes.
_MAX_REPEATED_CELLS = 1_000_000


@reads("xlsx", "xlsb", "xls", "ods", "xml-sheet")
def read(kind: str, data: bytes, settings: Settings) -> Reading:
    readers = {"xlsx": xlsx_sheets, "xlsb": xlsb_sheets, "xls": xls_sheets, "ods": _ods_sheets}
    inserted = Inserted(settings)
    sheets = readers.get(kind, _xml_sheets)(data, inserted)
    return inserted.after(Reading(pack(section for sheet in sheets for section in sheet.sections())), data)


def _ods_sheets(data: bytes, inserted: Inserted) -> Iterator[Sheet]:
    """OpenDocument stores each cell's text as it is shown. Empty rows are counted, never unfolded."""
    walker, repeated = Walker(Part.root(data), inserted), 0
    for table in walker.body.iterfind("table"):
        sheet, number = Sheet(table.get("name", "")), 1
        sheet.boxes += [(1, walker.blocks(shapes)) for shapes in table.iterfind("shapes")]
        # A cell that names no style has its column's.
        defaults = table.xpath(ROWS.replace("row", "column"))
        ends = list(accumulate(count(default, "columns-repeated") for default in defaults))
        styles = [*(default.get("default-cell-style-name", "") for default in defaults), ""]
        for row in table.xpath(ROWS):
            rows, column = count(row, "rows-repeated"), 0
            for cell in row:
                columns = count(cell, "columns-repeated")
                style = cell.get("style-name") or styles[bisect_right(ends, column)]
                if text := _ods_text(cell, walker, style):
                    if (repeated := repeated + rows * columns - 1) > _MAX_REPEATED_CELLS:
                        raise ReadError(f"it repeats cells more than {_MAX_REPEATED_CELLS:,} times")
                    for offset in range(rows * columns):
                        sheet.add(number + offset // columns, column + offset % columns, text)
                    sheet.merge(number, column, count(cell, "rows-spanned"), count(cell, "columns-spanned"))
                    sheet.formula(number, column, cell.get("formula", ""))
                for child in (child for child in cell if child.tag != "p"):
                    pieces = walker.pieces(child)
                    if child.tag == "annotation" or text_of(pieces).strip():
                        sheet.add(number, column, plain_text(as_blocks(pieces)))
                    else:
                        sheet.boxes.append((number, as_blocks(pieces)))
                column += columns
            number += rows
        yield sheet


def _ods_text(cell: Element, walker: Walker, style: str) -> str:
    is_struck = walker.is_struck(style)
    text = " ".join(text_of(walker.content(paragraph, is_struck)) for paragraph in cell.iterfind("p"))
    # A column that is too narrow shows ###, and a generator may write the value alone.
    if not is_struck and not text.strip("#") and (text or cell.find("p/*") is None):
        return cell.get("value") or cell.get("date-value") or cell.get("string-value") or text
    return text


def _xml_sheets(data: bytes, _inserted: Inserted) -> Iterator[Sheet]:
    """Excel 2003 XML, which web applications still export under the name .xls."""
    for table in parse_xml(data.lstrip()).iter("Worksheet"):
        sheet, number = Sheet(table.get("Name", "")), 0
        for row in table.iter("Row"):
            number, column = whole_number(row.get("Index"), number + 1), 0
            for cell in row.iterfind("Cell"):
                column = whole_number(cell.get("Index"), column + 1)
                sheet.add(number, column, cell.xpath("string(Data)").removesuffix("T00:00:00.000"))
                sheet.link(number, column, cell.get("HRef", ""))
                sheet.comment(number, column, cell.xpath("string(Comment)"))
                down, across = (whole_number(cell.get(f"Merge{way}"), 0) for way in ("Down", "Across"))
                sheet.merge(number, column, down + 1, across + 1)
                column += across
        yield sheet
