"""Spreadsheets, cited by sheet and row."""

from collections.abc import Iterator
from dataclasses import replace

from istok.config.environment import Settings
from istok.rag.chunking.packing import Section, pack
from istok.rag.readers.blocks import Paragraph, block_sections, whole_number
from istok.rag.readers.office.embedded import with_objects
from istok.rag.readers.office.excel import calamine_grids, xls_grids, xlsx_grids
from istok.rag.readers.office.grids import Grid
from istok.rag.readers.office.ods import ods_grids
from istok.rag.readers.ooxml import attribute, parse_xml
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import reads
from istok.rag.readers.tables import table_sections
from istok.rag.uris import locator


@reads("xlsx", "xlsb", "xls", "ods", "xml-sheet")
def read(kind: str, data: bytes, settings: Settings) -> Reading:
    grids = {"xlsx": xlsx_grids, "xlsb": calamine_grids, "xls": xls_grids, "ods": ods_grids}
    notes: list[str] = []
    chunks = pack(section for grid in grids.get(kind, _xml_grids)(data) for section in _sections(grid, notes))
    return with_objects(Reading(chunks, tuple(notes)), data, settings)


def _sections(grid: Grid, notes: list[str]) -> Iterator[Section]:
    rows = ((cells, locator(sheet=grid.name, row=number)) for cells, number in grid.rows())
    yield from table_sections(rows, grid.name)
    for number, text in grid.boxes:
        for section in block_sections([Paragraph(text)], locator(sheet=grid.name, row=number)):
            yield replace(section, heading=grid.name)
    if grid.uncomputed:
        notes.append(
            f"sheet {grid.name} has formulas with no saved result ({grid.uncomputed}): "
            "open the file in a spreadsheet program and save it"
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
                grid.link(number, column, attribute(cell, "HRef"))
                for comment in cell.iterfind("{*}Comment"):
                    grid.comment(number, column, "".join(comment.itertext()))
                down, across = (whole_number(attribute(cell, f"Merge{way}"), 0) for way in ("Down", "Across"))
                grid.merges.append((number, number + down, column, column + across))
                column += across
        yield grid
