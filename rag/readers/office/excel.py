"""The cells of Excel workbooks, as they are shown."""

import html
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from io import BytesIO, StringIO
from itertools import pairwise
from typing import Any
from zipfile import ZipFile

import openpyxl
import xlrd
from lxml import etree
from openpyxl.cell.rich_text import CellRichText
from openpyxl.formula.translate import Translator
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.styles.numbers import is_timedelta_format
from openpyxl.utils import coordinate_to_tuple
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.utils.escape import unescape
from python_calamine import CalamineWorkbook

from istok.config.errors import ReadError
from istok.rag.readers.blocks import one_line, whole_number
from istok.rag.readers.inline import SCRIPTS, Script, checkbox, linked, scripted
from istok.rag.readers.office.cell_formats import shown_value
from istok.rag.readers.office.drawings import paragraph_text
from istok.rag.readers.office.grids import Grid
from istok.rag.readers.ooxml import Element, attribute, parse_xml
from istok.rag.readers.signatures import ENCRYPTED

# openpyxl's streaming mode tells none of these.
_MERGE = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_LINK = re.compile(rb"<hyperlink [^>]*/>")
_CONTROL = re.compile(rb'<control [^>]*?:id="([^"]*)"')
_FORMULA = re.compile(rb'<c r="([A-Z]+\d+)"[^>]*><f(?:[^>]*? si="(\d+)")?[^>]*>([^<]*)')
_INLINE_RUNS = re.compile(rb'<c r="([A-Z]+\d+)"[^>]*>(<is><r>.*?</is>)', re.DOTALL)
_FORMULA_WITHOUT_RESULT = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_XLS_SCRIPTS: dict[int, Script] = {1: "^", 2: "_"}
_CYRILLIC_FONT = 204
_TICKED_CONTROLS, _TICKED_SHAPES = ("CheckBox", "Radio"), ("Checkbox", "Radio")
_ROW_PIXELS = 20


def xlsx_grids(data: bytes) -> list[Grid]:
    try:
        book = openpyxl.load_workbook(BytesIO(data), read_only=True, data_only=True, rich_text=True)
        with closing(book):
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
    has_struck_cells = any(font.strike for font in sheet.parent._fonts)
    for row in sheet.iter_rows():
        for cell in (cell for cell in row if cell.value is not None):
            value = cell.value
            if isinstance(value, CellRichText):
                grid.put(cell.row, cell.column - 1, _rich_text(value, is_struck=cell.font.strike))
            elif not (has_struck_cells and cell.font.strike):
                text = unescape(value) if isinstance(value, str) else shown_value(value, cell.number_format)
                grid.put(cell.row, cell.column - 1, text)
    with sheet._get_source() as source:
        xml = source.read()
    for place, runs in _INLINE_RUNS.findall(xml) if b"<is><r>" in xml else ():
        row, column = _spot(place.decode())
        grid.cells.get(row, {}).pop(column, None)
        grid.put(row, column, _rich_text(CellRichText.from_tree(parse_xml(runs)), is_struck=False))
    grid.cells = {number: row for number, row in grid.cells.items() if row}
    for area in _MERGE.findall(xml):
        (top, left), (bottom, right) = map(_spot, area.decode().split(":"))
        grid.merges.append((top, bottom, left, right))
    _add_attached(grid, xml, sheet.parent._archive, sheet._worksheet_path)
    grid.uncomputed = len(_FORMULA_WITHOUT_RESULT.findall(xml)) if b"</f>" in xml else 0
    return grid


def _spot(reference: str) -> tuple[int, int]:
    row, column = coordinate_to_tuple(reference.partition(":")[0])
    return row, column - 1


def _rich_text(runs: Any, *, is_struck: bool) -> str:
    """A run with no font of its own has the cell's."""
    pieces = []
    for run in runs:
        if isinstance(run, str):
            pieces.append("" if is_struck else run)
        elif not run.font.strike:
            pieces.append(scripted(run.text, SCRIPTS.get(run.font.vertAlign, "")))
    return str(unescape("".join(pieces)))


def _formulas(xml: bytes) -> Iterator[tuple[int, int, str]]:
    """Excel writes a formula that was filled down only once, for its first cell."""
    shared: dict[str, Translator] = {}
    for found in _FORMULA.findall(xml):
        place, group, formula = (html.unescape(part.decode()) for part in found)
        if group and "HYPERLINK" in formula:
            shared[group] = Translator(f"={formula}", place)
        yield *_spot(place), shared[group].translate_formula(place) if group in shared else formula


def _add_attached(grid: Grid, xml: bytes, archive: ZipFile, path: str) -> None:
    """A sheet's links, comments, checkboxes and text boxes, which are kept apart from its cells."""
    grid.link_by_formulas(_formulas(xml) if b"HYPERLINK" in xml else ())
    names = archive.namelist()
    if get_rels_path(path) not in names:
        return
    related = list(get_dependents(archive, get_rels_path(path)))
    addresses = {link.Id: link.Target for link in related}
    for tag in _LINK.findall(xml):
        fields = dict(re.findall(r'(\w+)="([^"]*)"', tag.decode()))
        if address := addresses.get(fields.get("id")):
            place = html.unescape(fields.get("location", ""))
            grid.link(*_spot(fields["ref"]), f"{address}#{place}" if place else address)
    parts = {link.Type.rpartition("/")[2]: link.Target for link in related if link.Target in names}
    # Excel repeats a thread among the old comments, below a notice for its earlier versions.
    threaded = set()
    for kind in (kind for kind in ("threadedComment", "comments") if kind in parts):
        for comment in parse_xml(archive.read(parts[kind])).iter("{*}threadedComment", "{*}comment"):
            place = comment.get("ref", "A1")
            if kind == "threadedComment":
                threaded.add(place)
            elif place in threaded:
                continue
            grid.comment(*_spot(place), "".join(t.text or "" for t in comment.iter("{*}text", "{*}t")))
    controls = (addresses.get(key.decode()) for key in _CONTROL.findall(xml))
    states = [parse_xml(archive.read(control)) for control in controls if control in names]
    shapes = (archive.read(link.Target) for link in related if link.Target in names and "vml" in link.Type)
    labels = {label for vml in shapes for label in _add_checkboxes(grid, vml, states)}
    if drawing := parts.get("drawing"):
        links = get_dependents(archive, get_rels_path(drawing)) if get_rels_path(drawing) in names else ()
        targets, root = {link.Id: link.Target for link in links}, parse_xml(archive.read(drawing))
        etree.strip_elements(root, "{*}Fallback")
        for anchor in root:
            text = "\n".join(paragraph_text(p, targets) for p in anchor.iterfind(".//{*}txBody/{*}p"))
            if one_line(text) not in labels:
                text = linked(text, targets.get(attribute(anchor.find(".//{*}cNvPr/{*}hlinkClick"), "id")))
                grid.boxes.append((whole_number(anchor.findtext(".//{*}from/{*}row"), 0) + 1, text))


def _add_checkboxes(grid: Grid, vml: bytes, controls: list[Element]) -> Iterator[str]:
    """Puts each in the cell that it lies over, and gives its label."""
    states = (control.get("checked") for control in controls if control.get("objectType") in _TICKED_CONTROLS)
    # Excel leaves this tag open, which XML does not allow.
    for box in parse_xml(vml.replace(b"<br>", b" "), recover=True).iterfind(".//{*}ClientData"):
        if box.get("ObjectType") in _TICKED_SHAPES:
            # Excel says it in the shape, and LibreOffice only in the control.
            is_ticked = next(states, None) == "Checked" or (box.findtext("{*}Checked") or "").strip() == "1"
            label = one_line(" ".join("".join(t.itertext()) for t in box.iterfind("../{*}textbox")))
            column, _, top, below_top, _, _, bottom, below_bottom = (
                whole_number(part, 0) for part in (box.findtext("{*}Anchor") or "," * 7).split(",")
            )
            # Its edges often lie in the rows above and below, so many pixels down.
            overhang = sum(min(pixels / _ROW_PIXELS, 0.95) for pixels in (below_top, below_bottom))
            row = int((top + bottom + overhang) / 2) + 1
            grid.put(row, column, f"{grid.text(row, column)} {checkbox(is_ticked)} {label}")
            yield label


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
                (first[0] + 1, last[0] + 1, first[1], last[1])
                for first, last in sheet.merged_cell_ranges or ()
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
            sheet.name,
            merges=[(top + 1, bottom, left, end - 1) for top, bottom, left, end in sheet.merged_cells],
        )
        for row in range(sheet.nrows):
            for column, cell in enumerate(sheet.row(row)):
                text = _xls_text(cell, formats.get(cell.xf_index) or "General", book.datemode)
                font = book.xf_list[cell.xf_index].font_index if cell.xf_index in formats else 0
                runs = [(0, font), *sheet.rich_text_runlist_map.get((row, column), ())]
                grid.put(row + 1, column, _xls_runs(text, runs, book.font_list))
        for (row, column), link in sheet.hyperlink_map.items():
            if link.type in ("url", "unc"):
                grid.link(row + 1, column, "#".join(filter(None, (link.url_or_path, link.textmark))))
        for (row, column), note in sheet.cell_note_map.items():
            grid.comment(row + 1, column, note.text)
        yield grid


def _xls_runs(text: str, runs: list[tuple[int, int]], fonts: list[Any]) -> str:
    pieces = []
    for (start, index), (end, _) in pairwise([*runs, (len(text), 0)]):
        if index >= len(fonts):
            pieces.append(text[start:end])
        elif not fonts[index].struck_out:
            pieces.append(scripted(text[start:end], _XLS_SCRIPTS.get(fonts[index].escapement, "")))
    return "".join(pieces)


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
