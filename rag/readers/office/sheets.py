"""Spreadsheets, cited by sheet and row."""

from collections.abc import Iterator
from dataclasses import replace

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.chunking.packing import pack
from istok.rag.readers.blocks import Paragraph, block_sections, plain_text, whole_number
from istok.rag.readers.office.excel import calamine_grids, xls_grids, xlsx_grids
from istok.rag.readers.office.grids import Grid
from istok.rag.readers.office.ooxml import attribute, parse_xml
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import reads
from istok.rag.readers.tables import table_sections
from istok.rag.uris import locator
from istok.rag.values import Chunk

# An ODS file can say "this cell, a billion times" in a few bytes.
_MAX_REPEATED_CELLS = 1_000_000


@reads("xlsx", "xlsb", "xls", "ods", "xml-sheet")
def read(kind: str, data: bytes, _settings: Settings) -> Reading:
    grids = {"xlsx": xlsx_grids, "xlsb": calamine_grids, "xls": xls_grids, "ods": _ods_grids}
    chunks: list[Chunk] = []
    notes = []
    for grid in grids.get(kind, _xml_grids)(data):
        rows = ((cells, locator(sheet=grid.name, row=number)) for cells, number in grid.rows())
        chunks += pack(table_sections(rows, grid.name))
        for number, text in grid.boxes:
            sections = block_sections([Paragraph(text)], locator(sheet=grid.name, row=number))
            chunks += pack(replace(section, heading=grid.name) for section in sections)
        if grid.uncomputed:
            notes.append(
                f"sheet {grid.name} has formulas with no saved result ({grid.uncomputed}): "
                "open the file in a spreadsheet program and save it"
            )
    return Reading(tuple(chunks), tuple(notes))


def _ods_grids(data: bytes) -> Iterator[Grid]:
    """OpenDocument stores each cell's text as it is shown. Empty rows are counted, never unfolded."""
    from istok.rag.readers.office.odt import ROWS, Flow, count, open_document

    document = open_document(data)
    flow, repeated = Flow(document), 0
    for table in document.body.get_elements("table:table"):
        grid, number = Grid(table.get_attribute_string("table:name") or ""), 1
        grid.boxes += [(1, plain_text(flow.blocks(shapes))) for shapes in table.get_elements("table:shapes")]
        for row in table.get_elements(ROWS):
            rows, column = count(row, "table:number-rows-repeated"), 0
            for cell in row.children:
                columns = count(cell, "table:number-columns-repeated")
                children = cell.children
                text = " ".join(flow.text(child, []) for child in children if child.tag == "text:p")
                # A column that is too narrow shows ###, and a generator may write the value alone.
                if not text.strip("#"):
                    values = (cell.get_attribute_string(f"office:{v}value") for v in ("", "date-", "string-"))
                    text = next(filter(None, values), text)
                if text and not flow.is_struck(cell.get_attribute_string("table:style-name") or ""):
                    repeated += rows * columns - 1
                    if repeated > _MAX_REPEATED_CELLS:
                        raise ReadError(f"it repeats cells more than {_MAX_REPEATED_CELLS:,} times")
                    for offset in range(rows * columns):
                        grid.put(number + offset // columns, column + offset % columns, text)
                    down, across = (count(cell, f"table:number-{way}-spanned") for way in ("rows", "columns"))
                    if down * across > 1:
                        grid.merges.append((number, number + down - 1, column, column + across - 1))
                for child in children:
                    if child.tag == "office:annotation":
                        grid.comment(number, column, plain_text(flow.blocks(child)))
                    elif child.tag.startswith("draw:"):
                        grid.boxes.append((number, plain_text(flow.blocks(child))))
                column += columns
            number += rows
        yield grid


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
                grid.link(number, column, attribute(cell, "HRef"))
                for comment in cell.iterfind("{*}Comment"):
                    grid.comment(number, column, "".join(comment.itertext()))
                down, across = (whole_number(attribute(cell, f"Merge{way}"), 0) for way in ("Down", "Across"))
                grid.merges.append((number, number + down, column, column + across))
                column += across
        yield grid
