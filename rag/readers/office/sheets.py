"""Excel and OpenDocument spreadsheets, cited by sheet and row.

openpyxl is not used for .xlsx: its streaming mode tells no merges, links or comments, and it refuses a file
over any fault in its styling.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO, StringIO
from itertools import accumulate, pairwise
from typing import Any

import xlrd
from openpyxl.formula.translate import Translator
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import from_ISO8601
from openpyxl.utils.escape import unescape
from python_calamine import CalamineWorkbook
from xlrd.biffh import XL_BOF, XL_CONTINUE, XL_EOF, XL_MSO_DRAWING, XL_OBJ, XL_TXO

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.chunking.packing import pack
from istok.rag.readers.blocks import Paragraph, Table, as_blocks, one_line, plain_text, text_of
from istok.rag.readers.inline import Script, checkbox, scripted
from istok.rag.readers.markup import Element, Part, attribute, main_part, parse_xml, whole_number
from istok.rag.readers.office import opendocument
from istok.rag.readers.office.embedded import Inserted
from istok.rag.readers.office.grids import Sheet, shown_value
from istok.rag.readers.office.ooxml import Walker, is_on, own_look
from istok.rag.readers.office.opendocument import ROWS, count
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import ENCRYPTED

# A file can say "this cell, a billion times" in a few bytes.
_MAX_REPEATED_CELLS = 1_000_000

# A cell's number format, and whether its text is struck out.
_Style = tuple[str, bool]
_PLAIN = ("General", False)
_PARSERS: dict[str, Callable[[str], object]] = {
    "n": lambda text: int(text) if text.isdecimal() else float(text),
    "b": lambda text: text in ("1", "true"),
    "d": from_ISO8601,
}
_ROW_PIXELS = 20

# The records of .xlsb, each of which begins with its kind and its size, in seven bits a byte.
_RECORD_HEAD = re.compile(rb"([\x80-\xff]?[\0-\x7f])([\x80-\xff]{0,3}[\0-\x7f])")
_ROW, _LAST_CELL, _FONT, _FORMAT, _STYLE, _SHEET, _MERGE = 0, 11, 43, 44, 47, 156, 176
_LINK, _CELL_STYLES, _COMMENT, _COMMENT_TEXT = 494, 617, 635, 637

_XLS_SCRIPTS: dict[int, Script] = {1: "^", 2: "_"}
_CYRILLIC_FONT = 204
# In .xls: a shape's first column and row, a checkbox's state, and the kind of shape that a comment is.
_ANCHOR = re.compile(rb"\0\0\x10\xf0\x12\0\0\0..(..)..(..)", re.DOTALL)
_STATE = re.compile(rb"\x12\0\x08\0([\0-\2])\0")
_NOTE_SHAPE = 25
# The record with a book's pictures.
_PICTURES = 0xEB


def read(kind: str, data: bytes, settings: Settings) -> Reading:
    readers = {"xlsx": _xlsx_sheets, "xlsb": _xlsb_sheets, "xls": _xls_sheets, "ods": _ods_sheets}
    inserted = Inserted(settings)
    sheets = readers.get(kind, _xml_sheets)(data, inserted)
    return inserted.after(Reading(pack(section for sheet in sheets for section in sheet.sections())), data)


def _ods_sheets(data: bytes, inserted: Inserted) -> Iterator[Sheet]:
    """OpenDocument stores each cell's text as it is shown. Empty rows are counted, never unfolded."""
    walker, repeated = opendocument.Walker(Part.root(data), inserted), 0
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


def _ods_text(cell: Element, walker: opendocument.Walker, style: str) -> str:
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


def _xlsx_sheets(data: bytes, inserted: Inserted) -> Iterator[Sheet]:
    book = _Xlsx(main_part(data, "xl/workbook.xml"), inserted)
    for entry in book.part.xml.iterfind("sheets/sheet"):
        yield from (book.sheet(part, entry.get("name", "")) for part in book.part.target(entry.get("id")))


class _Xlsx(Walker):
    def __init__(self, book: Part, inserted: Inserted) -> None:
        super().__init__(book, inserted)
        self._strings = [self._texts(s) for part in book.linked("sharedStrings") for s in part.stream("si")]
        self._from_1904 = attribute(book.xml, "workbookPr", "date1904") in ("1", "true")
        self._styles: dict[int, _Style] = {}
        for styles in (parse_xml(part.read(), recover=True) for part in book.linked("styles")):
            own = {whole_number(f.get("numFmtId")): f.get("formatCode") for f in styles.iterfind("*/numFmt")}
            fonts = enumerate(styles.iterfind("fonts/*"))
            struck = {index for index, font in fonts if is_on(own_look(font, "strike"), "strike")}
            for index, style in enumerate(styles.iterfind("cellXfs/xf")):
                code, font = (whole_number(style.get(name), 0) for name in ("numFmtId", "fontId"))
                self._styles[index] = (own.get(code) or BUILTIN_FORMATS.get(code, "General"), font in struck)

    def sheet(self, part: Part, name: str) -> Sheet:
        sheet, controls, row, uncomputed = Sheet(name), list[Element](), 0, 0
        # Excel writes a formula that was filled down only once, for its first cell.
        shared: dict[str | None, Translator] = {}
        for element in part.stream("row", "mergeCell", "hyperlink", "control"):
            first, _, last = element.get("ref", "").partition(":")
            if element.tag == "mergeCell":
                sheet.merges[_spot(first)] = _spot(last or first)
            elif element.tag == "hyperlink":
                sheet.link(*_spot(first), part.address(element.get("id"), element.get("location")))
            elif element.tag == "control":
                controls += [own.xml for own in part.target(element.get("id"))]
            row, column = whole_number(element.get("r"), row + 1), -1
            for cell in element.iterchildren("c"):
                column = _spot(place)[1] if (place := cell.get("r")) else column + 1
                sheet.add(row, column, self._value(cell) if len(cell) else "")
                for formula in cell.iterchildren("f"):
                    text, group = formula.text or "", formula.get("si")
                    uncomputed += cell.get("t") not in ("str", "inlineStr") and not cell.findtext("v")
                    if group and place and "HYPERLINK" in text:
                        shared[group] = Translator(f"={text}", place)
                    text = shared[group].translate_formula(place) if group in shared else text
                    sheet.formula(row, column, text)
        # Excel repeats a thread among the old comments, below a notice for its earlier versions.
        threads = [note for own in part.linked("threadedComment") for note in own.xml]
        threaded = {note.get("ref") for note in threads}
        old = (note for own in part.linked("comments") for note in own.xml.iter("comment"))
        for note in (*threads, *(note for note in old if note.get("ref") not in threaded)):
            sheet.comment(*_spot(note.get("ref", "")), "".join(t.text or "" for t in note.iter("text", "t")))
        if uncomputed:
            self.inserted.notes.append(
                f"sheet {name} has formulas with no saved result ({uncomputed}): "
                "open the file in a spreadsheet program and save it"
            )
        return _with_shapes(sheet, part, self.inserted, controls)

    def _texts(self, string: Element) -> list[str]:
        """As a cell shows it, and as a struck-out one does: only a run with no font has the cell's."""
        choices = (string.findall("r") or string.findall("t"), string.findall("r[rPr]"))
        return [unescape("".join(text_of(self.pieces(run, {})) for run in runs)) for runs in choices]

    def _value(self, cell: Element) -> str:
        code, is_struck = self._styles.get(whole_number(cell.get("s"), 0), _PLAIN)
        kind, value = cell.get("t", "n"), cell.findtext("v") or ""
        if kind == "s" and value:
            return self._strings[int(value)][is_struck]
        if not value or is_struck:
            return "".join(self._texts(string)[is_struck] for string in cell.iterchildren("is"))
        with suppress(ValueError):
            return shown_value(_PARSERS.get(kind, unescape)(value), code, self._from_1904)
        return value


def _spot(reference: str) -> tuple[int, int]:
    letters = reference.rstrip("0123456789")
    return whole_number(reference[len(letters) :]), column_index_from_string(letters.strip("$") or "A") - 1


def _with_shapes(sheet: Sheet, part: Part, inserted: Inserted, controls: list[Element]) -> Sheet:
    """A checkbox goes into the cell that it lies over. Text boxes and pictures follow the table."""
    states = (each.get("checked") for each in controls if each.get("objectType") in ("CheckBox", "Radio"))
    labels = set()
    for old in part.linked("vmlDrawing"):
        # Excel leaves this tag open, which XML does not allow.
        shapes = parse_xml(old.read().replace(b"<br>", b" "), recover=True)
        for box in shapes.xpath("//ClientData[@ObjectType='Checkbox' or @ObjectType='Radio']"):
            # Excel says it in the shape, and LibreOffice only in the control.
            is_ticked = next(states, None) == "Checked" or box.findtext("Checked", "").strip() == "1"
            labels.add(label := one_line(box.xpath("string(../textbox)")))
            anchor = [whole_number(number, 0) for number in box.findtext("Anchor", "," * 7).split(",")]
            # Its edges often lie in the rows above and below, so many pixels down.
            edges = (row + min(pixels / _ROW_PIXELS, 0.95) for row, pixels in (anchor[2:4], anchor[6:8]))
            sheet.remarks.append((int(sum(edges) / 2) + 1, anchor[0], f"{checkbox(is_ticked)} {label}"))
    for drawing in part.linked("drawing"):
        for shape in drawing.xml:
            # A chart's figures are in the cells already.
            blocks = [b for b in Walker(drawing, inserted).blocks(shape) if not isinstance(b, Table)]
            if plain_text(blocks) not in labels:
                sheet.boxes.append((whole_number(shape.findtext(".//from/row"), 0) + 1, blocks))
    return sheet


def _xlsb_sheets(data: bytes, inserted: Inserted) -> Iterator[Sheet]:
    """calamine gives the values. It tells nothing else, so the rest is taken from the records."""
    book, values = main_part(data, "xl/workbook.bin"), CalamineWorkbook.from_filelike(BytesIO(data))
    styles = _xlsb_styles(book)
    keys = [_string(body, 8) for kind, body in _records([book]) if kind == _SHEET]
    for key, name in zip(keys, values.sheet_names, strict=False):
        for part in book.target(key):
            sheet, row, spot = Sheet(name), 0, (1, 0)
            table = values.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for kind, body in _records([part, *part.linked("comments")]):
                numbers = struct.unpack("<5I", body[:20].ljust(20, b"\0"))
                if kind == _ROW:
                    row = numbers[0]
                elif kind <= _LAST_CELL and row < len(table) and (column := numbers[0]) < len(table[row]):
                    code, is_struck = styles.get(numbers[1] & 0xFFFFFF, _PLAIN)
                    sheet.add(row + 1, column, "" if is_struck else shown_value(table[row][column], code))
                elif kind == _MERGE:
                    sheet.merges[numbers[0] + 1, numbers[2]] = (numbers[1] + 1, numbers[3])
                elif kind == _LINK:
                    sheet.link(numbers[0] + 1, numbers[2], part.address(_string(body, 16)))
                elif kind == _COMMENT:
                    spot = (numbers[1] + 1, numbers[3])
                elif kind == _COMMENT_TEXT:
                    sheet.comment(*spot, _string(body, 1))
            yield _with_shapes(sheet, part, inserted, [])


def _xlsb_styles(book: Part) -> dict[int, _Style]:
    codes, struck, styles = dict(BUILTIN_FORMATS), list[bool](), list[_Style]()
    for kind, body in _records(book.linked("styles")):
        if kind == _FORMAT:
            codes[int.from_bytes(body[:2], "little")] = _string(body, 2)
        elif kind == _FONT:
            struck.append(bool(body[2] & 8))
        elif kind == _CELL_STYLES:
            # Those before it were the named styles.
            styles = []
        elif kind == _STYLE:
            code, font = struct.unpack_from("<2H", body, 2)
            styles.append((codes.get(code, "General"), any(struck[font : font + 1])))
    return dict(enumerate(styles))


def _records(parts: list[Part]) -> Iterator[tuple[int, bytes]]:
    for data in map(Part.read, parts):
        end = 0
        while head := _RECORD_HEAD.match(data, end):
            kind, size = (sum((byte & 127) << 7 * at for at, byte in enumerate(n)) for n in head.groups())
            end = head.end() + size
            yield kind, data[head.end() : end]


def _string(body: bytes, start: int) -> str:
    length = int.from_bytes(body[start : start + 4], "little")
    return body[start + 4 :][: 2 * length].decode("utf-16-le", "replace")


def _xls_sheets(data: bytes, inserted: Inserted) -> Iterator[Sheet]:
    book = _open_xls(data)
    # Old 1C exports name their code page only in their fonts.
    is_unmarked = book.biff_version < 80 and book.codepage in (None, 1252)
    if is_unmarked and any(font.character_set == _CYRILLIC_FONT for font in book.font_list):
        book = _open_xls(data, "cp1251")
    codes = {key: entry.format_str for key, entry in book.format_map.items()}
    styles = {index: (codes.get(xf.format_key), xf.font_index) for index, xf in enumerate(book.xf_list)}
    shared = (body for code, body in _xls_records(book, book.base) if code in (_PICTURES, XL_CONTINUE))
    inserted.old_pictures(b"".join(shared))
    for own in book.sheets():
        sheet = Sheet(own.name)
        for row in range(own.nrows):
            for column, cell in enumerate(own.row(row)):
                code, font = styles.get(cell.xf_index, (None, 0))
                value = bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value
                value = xlrd.error_text_from_code.get(value) if cell.ctype == xlrd.XL_CELL_ERROR else value
                code = code or ("yyyy-mm-dd" if cell.ctype == xlrd.XL_CELL_DATE else "General")
                runs = [(0, font), *own.rich_text_runlist_map.get((row, column), ())]
                sheet.add(row + 1, column, _xls_runs(shown_value(value, code, book.datemode), runs, book))
        for top, bottom, left, end in own.merged_cells:
            sheet.merge(top + 1, left, bottom - top, end - left)
        for (row, column), link in own.hyperlink_map.items():
            if link.type in ("url", "unc"):
                sheet.link(row + 1, column, "#".join(filter(None, (link.url_or_path, link.textmark))))
        for (row, column), note in own.cell_note_map.items():
            sheet.comment(row + 1, column, note.text)
        _add_xls_shapes(sheet, own, book)
        yield sheet


def _xls_records(book: Any, start: int) -> Iterator[tuple[int, bytes]]:
    """Those of a sheet, or of the book's common part. Excel 95 draws its shapes in another way."""
    book._position, depth = start, 0
    while book.biff_version >= 80 and book._position + 4 <= len(book.mem):
        code, _, body = book.get_record_parts()
        # A chart has its own beginning and end within the sheet's.
        if not (depth := depth + (code == XL_BOF) - (code == XL_EOF)):
            return
        yield code, body


def _add_xls_shapes(sheet: Sheet, own: Any, book: Any) -> None:
    """xlrd parses the text of every shape, but keeps only that of comments."""
    row, column, shape = 0, 0, b""
    for code, body in _xls_records(book, book._sh_abs_posn[own.number] if book._sh_abs_posn else 0):
        if code in (XL_MSO_DRAWING, XL_CONTINUE) and (anchor := _ANCHOR.search(body)):
            column, row = (int.from_bytes(number, "little") for number in anchor.groups())
        elif code == XL_OBJ:
            shape = body
        elif code == XL_TXO and shape[4:5] != bytes([_NOTE_SHAPE]):
            box = own.handle_txo(body)
            text = _xls_runs(box.text, box.rich_text_runlist or [(0, 0)], book)
            if state := _STATE.search(shape):
                sheet.remarks.append((row + 1, column, f"{checkbox(state[1][0] == 1)} {text}"))
            else:
                sheet.boxes.append((row + 1, [Paragraph(text)]))


def _xls_runs(text: str, runs: list[tuple[int, int]], book: Any) -> str:
    pieces, fonts = [], book.font_list
    for (start, index), (end, _) in pairwise([*runs, (len(text), 0)]):
        if index >= len(fonts):
            pieces.append(text[start:end])
        elif not fonts[index].struck_out:
            pieces.append(scripted(text[start:end], _XLS_SCRIPTS.get(fonts[index].escapement, "")))
    return "".join(pieces)


def _open_xls(data: bytes, encoding: str | None = None) -> xlrd.Book:
    # On demand, the book keeps its records, from which the shapes are read.
    flags = ("formatting_info", "ragged_rows", "ignore_workbook_corruption", "on_demand")
    options = dict.fromkeys(flags, True) | {"encoding_override": encoding}
    try:
        return xlrd.open_workbook(None, StringIO(), file_contents=data, **options)
    except xlrd.XLRDError as error:
        raise ReadError(ENCRYPTED) if "encrypted" in str(error) else error from None
