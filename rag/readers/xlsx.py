"""The cells of an Excel workbook.

The XML is streamed here: calamine gives no number formats and holds a sheet as a full rectangle, and openpyxl
refuses files over faults in their styling.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from istok.config.errors import ReadError
from istok.rag.readers.archives import Archive, Element, attribute, local_name, whole_number
from istok.rag.readers.cell_formats import BUILT_IN_FORMATS, shown_number
from istok.rag.readers.grids import Grid

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_RANGE = re.compile(r"([A-Z]+)(\d+):[A-Z]+(\d+)")


@dataclass(frozen=True, slots=True)
class _Workbook:
    strings: Sequence[str]
    # The number format of each cell style.
    formats: Sequence[str]
    from_1904: bool


def xlsx_grids(data: bytes) -> Iterator[Grid]:
    archive = Archive(data)
    main = archive.main_part()
    root, links = archive.xml(main), archive.links(main)
    tables = [link.part for link in links if link.kind == "sharedStrings"]
    workbook = _Workbook(
        [_rich_text(item) for part in tables for item in archive.stream(part, "si")],
        [code for styles in archive.linked_xml(main, "styles") for code in _formats(styles)],
        attribute(root.find("{*}workbookPr"), "date1904") in ("1", "true"),
    )
    parts = {link.id: link.part for link in links}
    for sheet in root.iterfind("{*}sheets/{*}sheet"):
        grid = Grid(sheet.get("name", ""))
        if part := parts.get(attribute(sheet, "id")):
            _fill(grid, archive, part, workbook)
            yield grid
        elif attribute(sheet, "id"):
            raise ReadError(f"the file is damaged: its sheet {grid.name} is missing")


def _fill(grid: Grid, archive: Archive, part: str, workbook: _Workbook) -> None:
    number = 0
    for element in archive.stream(part, "row", "mergeCell"):
        if local_name(element) == "mergeCell":
            if merged := _RANGE.fullmatch(element.get("ref", "")):
                grid.merges.append((int(merged[2]), int(merged[3]), _column(merged[1])))
            continue
        number, column = whole_number(element.get("r"), number + 1), -1
        for cell in element:
            address = cell.get("r")
            column = _column(address.rstrip("0123456789")) if address else column + 1
            if len(cell):
                grid.put(number, column, _cell_text(cell, grid, workbook))


def _cell_text(cell: Element, grid: Grid, workbook: _Workbook) -> str:
    value, formula, kind = "", None, cell.get("t", "n")
    for child in cell:
        match local_name(child):
            case "v":
                value = child.text or ""
            case "f":
                formula = child.text or ""
            case "is":
                return _rich_text(child)
    if not value:
        grid.uncomputed += formula is not None and kind != "str"
        return ""
    if kind == "s":
        return workbook.strings[int(value)]
    if kind == "b":
        return "TRUE" if value in ("1", "true") else "FALSE"
    if kind == "d":
        return value.removesuffix("Z").removesuffix("T00:00:00").replace("T", " ")
    if kind != "n":
        return _unescaped(value)
    style = int(cell.get("s") or 0)
    code = workbook.formats[style] if style < len(workbook.formats) else ""
    try:
        # An exporter may write a long identifier as a number, with more digits than a float keeps.
        is_identifier = len(value) > 15 and value.isdecimal()
        return value if is_identifier else shown_number(float(value), code, from_1904=workbook.from_1904)
    except ValueError:
        return value


def _formats(styles: Element) -> list[str]:
    codes = BUILT_IN_FORMATS | {
        whole_number(entry.get("numFmtId"), -1): entry.get("formatCode", "")
        for entry in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    return [codes.get(whole_number(xf.get("numFmtId"), 0), "") for xf in styles.iterfind("{*}cellXfs/{*}xf")]


def _rich_text(item: Element) -> str:
    # rPh is a reading aid above Japanese text.
    runs = (text for child in item if local_name(child) != "rPh" for text in child.iter("{*}t"))
    return _unescaped("".join(run.text or "" for run in runs))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)


@lru_cache(maxsize=16384)
def _column(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1
