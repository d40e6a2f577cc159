"""Rich Text Format, cited by section. striprtf's own reading drops notes, boxes and all formatting."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from typing import NamedTuple

import olefile
from chardet.registry import lookup_encoding
from lxml import etree
from striprtf.striprtf import charset_map, destinations, specialchars

from istok.config.environment import Settings
from istok.rag.readers import blocks as doc
from istok.rag.readers.blocks import Block, Cell, Paragraph, Piece, plain_text
from istok.rag.readers.equations import equation_text
from istok.rag.readers.inline import Script, checkbox, comment, field_address, scripted
from istok.rag.readers.markup import Element
from istok.rag.readers.office.embedded import Inserted
from istok.rag.readers.reading import Reading, decode_text
from istok.rag.readers.styles import level_of_style

# A control word and its number, or text, or any one sign.
_TOKEN = re.compile(r"(?s)\\([a-zA-Z]+)(-?\d{1,10})? ?|((?:[^\\{}]++|\\'[0-9a-fA-F]{2})++)|\\?.")
_BYTE = re.compile(r"\\'([0-9a-fA-F]{2})|[\r\n]")
_FONT = re.compile(r"\\f(\d+)[^;{}]{0,100}?\\fcharset(\d+)")
_STRUCTURE = ("par", "sect", "cell", "nestcell", "row")
_HIDING = frozenset(("deleted", "v", "strike", "striked"))
_SCRIPTS: dict[str, Script] = {"super": "^", "up": "^", "sub": "_", "dn": "_"}
_SHOWN = ("fldrslt", "object", "result", "shp", "shpgrp", "shpinst", "shppict", "do")
# In place of a checkbox's state, this says that it has its default one.
_UNSET = 25

# A cell's right edge, and whether it is merged with the one above ("clvmrg") or on its left ("clmrg").
_Shape = tuple[int, set[str]]


class Control(NamedTuple):
    word: str
    number: int | None = None


@dataclass(slots=True)
class Group:
    items: list["Group | Control | str"] = field(default_factory=list)
    # Marked with \*: a reader that does not know it must pass over it.
    is_optional: bool = False

    @property
    def name(self) -> str:
        return self.items[0].word if self.items and isinstance(self.items[0], Control) else ""

    def groups(self) -> list["Group"]:
        return [item for item in self.items if isinstance(item, Group)]

    def text(self) -> str:
        parts = (item for item in self.items if not isinstance(item, Control))
        return "".join(p if isinstance(p, str) else "" if p.is_optional else p.text() for p in parts)

    def data(self) -> bytes:
        """Of a picture or an object, which are written in hexadecimal."""
        digits = re.sub("[^0-9a-fA-F]+", "", "".join(item for item in self.items if isinstance(item, str)))
        return bytes.fromhex(digits[: len(digits) // 2 * 2])

    def controls(self) -> dict[str, int | None]:
        """Those of the groups within it too."""
        inner = {word: number for group in self.groups() for word, number in group.controls().items()}
        return inner | dict(item for item in self.items if isinstance(item, Control))


def read(_kind: str, data: bytes, settings: Settings) -> Reading:
    document, is_whole = _parse(data)
    styles = (style for sheet in document.groups() if sheet.name == "stylesheet" for style in sheet.groups())
    levels = {style.controls().get("s"): level_of_style(style.text().strip(" ;")) for style in styles}
    inserted = Inserted(settings)
    inserted.notes += [] if is_whole else ["the file is cut short: its end is missing"]
    return inserted.after(doc.read_blocks(_Flow(levels, inserted, count(1), count(1)).read(document)))


@dataclass
class _Flow:
    """The paragraphs and tables of the document, or of a note or a text box in it."""

    levels: dict[int | None, int | None]
    inserted: Inserted
    note_numbers: Iterator[int]
    object_numbers: Iterator[int]
    blocks: list[Block] = field(default_factory=list)
    # Each of these is open, and gathers the next.
    rows: list[list[tuple[Cell, _Shape]]] = field(default_factory=list)
    row: list[Cell] = field(default_factory=list)
    cell: list[Piece] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    # The last shape is that of the cell which is still being described.
    shapes: list[_Shape] = field(default_factory=lambda: [(0, set())])
    level: int | None = None
    in_table: bool = False
    label: str = ""

    def read(self, group: Group) -> list[Block]:
        self._add(group, frozenset())
        self._end_paragraph()
        self._end_table()
        return self.blocks

    def _inner(self, group: Group) -> list[Block]:
        return _Flow(self.levels, self.inserted, self.note_numbers, self.object_numbers).read(group)

    def _add(self, group: Group, switches: frozenset[str]) -> None:
        for item in group.items:
            if isinstance(item, Group):
                self._add_group(item, switches)
            elif isinstance(item, Control):
                switches = _switched(switches, item)
                self._obey(*item)
            elif not switches & _HIDING:
                self.pieces.append(scripted(item, next(filter(None, map(_SCRIPTS.get, switches)), "")))

    def _add_group(self, group: Group, switches: frozenset[str]) -> None:
        match name := group.name:
            case "footnote":
                mark = f"[^{next(self.note_numbers)}]"
                self.pieces += [mark, Paragraph(f"{mark}: {plain_text(self._inner(group))}")]
            case "annotation":
                self.pieces.append(Paragraph(comment(plain_text(self._inner(group)))))
            case "shptxt" | "dptxbxtext":
                self.pieces += self._inner(group)
            case "listtext" | "pntext":
                self.label = re.sub(r"^\s*[•·§\uf000-\uf0ff]\s", "-", group.text())
            case "sp" if len(setting := group.groups()) == 2:
                # WordArt, which is also how LibreOffice writes the text of a shape; or a shape's picture.
                if setting[0].text() == "gtextUNICODE":
                    self.pieces.append(Paragraph(setting[1].text()))
                self._add(Group([*setting[1].groups()] if setting[0].text() == "pib" else []), switches)
            case "mmath":
                self.pieces.append(equation_text(_equation(group)))
            case "objdata":
                if (start := (data := group.data()).find(olefile.MAGIC)) >= 0:
                    self.inserted.file(f"object{next(self.object_numbers)}.bin", data[start:])
            # An object's picture only shows the object.
            case "pict" if not switches & {"object", *_HIDING}:
                self.pieces += self.inserted.pictures.read(group.data())
            case "field":
                self._add_field(group, switches)
            case _ if name in _SHOWN or not (
                group.is_optional or name in destinations or name == "nonshppict"
            ):
                self._add(group, switches | {"object"} if name == "object" else switches)

    def _add_field(self, group: Group, switches: frozenset[str]) -> None:
        instruction = "".join(part.text() for part in group.groups() if part.name == "fldinst")
        if "FORMCHECKBOX" in instruction:
            form = group.controls()
            state = form.get("ffres", _UNSET)
            self.pieces.append(checkbox(bool(form.get("ffdefres") if state == _UNSET else state)))
        pieces, first = self.pieces, len(self.pieces)
        self._add(group, switches)
        first = first if self.pieces is pieces else 0
        self.pieces[first:] = doc.with_link(self.pieces[first:], field_address(instruction))

    def _obey(self, word: str, number: int | None) -> None:
        match word:
            case "pard":
                self.level, self.in_table = None, False
            case "s":
                self.level = self.levels.get(number)
            case "outlinelevel" if number is not None and number < 9:
                self.level = number + 1
            case "intbl":
                self.in_table = True
            case "trowd":
                self.shapes = [(0, set())]
            case "clvmrg" | "clmrg":
                self.shapes[-1][1].add(word)
            case "cellx":
                self.shapes[-1:] = [(number or 0, self.shapes[-1][1]), (0, set())]
            case "nestcell":
                self.pieces.append(", ")
            case "cell":
                self._end_paragraph()
                self.row.append(Cell(doc.as_blocks(self.cell)))
                self.cell = []
            case "row":
                self._end_row()
            case "par" | "sect":
                self._end_paragraph()
                if not self.in_table and not self.row:
                    self._end_table()

    def _end_paragraph(self) -> None:
        # A character beyond the first plane comes as two surrogates.
        text = doc.text_of(self.pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = re.sub(r"^\s*[•·§\uf000-\uf0ff]\s", "- ", text)
        attached = (piece for piece in self.pieces if not isinstance(piece, str))
        self.cell += doc.as_paragraph([text, *attached], self.level, self.label)
        self.pieces, self.label = [], ""

    def _end_row(self) -> None:
        shapes = self.shapes[:-1] if len(self.shapes) == len(self.row) + 1 else [(0, set())] * len(self.row)
        self.rows.append(list(zip(self.row, shapes, strict=True)))
        self.row = []

    def _end_table(self) -> None:
        self._end_row()
        # A cell merged across is mostly just a wider one, so the row with most cells gives the columns.
        edges = [edge for _, (edge, _) in max(self.rows, key=len)]
        self.blocks += doc.table_blocks([_spanned(row, edges) for row in self.rows if row])
        self.blocks += doc.as_blocks(self.cell)
        self.rows, self.cell = [], []


def _switched(switches: frozenset[str], control: Control) -> frozenset[str]:
    # Either \up0 or \dn0 brings the text back to its line.
    if control.word == "nosupersub" or control in (("up", 0), ("dn", 0)):
        return switches - ({"super", "sub"} if control.number is None else {"up", "dn"})
    if control.word in _HIDING or control.word in _SCRIPTS:
        return switches - {control.word} if control.number == 0 else switches | {control.word}
    return switches & {"object"} if control.word == "plain" else switches


def _spanned(row: Sequence[tuple[Cell, _Shape]], edges: Sequence[int]) -> list[Cell]:
    middles = [(left + right) / 2 for left, right in pairwise([0, *edges])] if len(row) < len(edges) else []
    cells: list[Cell] = []
    left = 0
    for cell, (right, merges) in row:
        across = max(1, sum(left < middle <= right for middle in middles))
        if "clmrg" in merges and cells and not cell.blocks:
            cells[-1] = replace(cells[-1], across=cells[-1].across + across)
        else:
            cells.append(Cell(cell.blocks, across, continues_above="clvmrg" in merges and not cell.blocks))
        left = right
    return cells


def _equation(group: Group) -> Element:
    """RTF has Office's markup for equations, with an "m" before each name."""
    name = group.name.removeprefix("m") or "group"
    element = etree.Element("t" if name == "r" else name, val=doc.clean(group.text()))
    element.text = element.get("val")
    element.extend(_equation(part) for part in group.groups() if part.name != "mmathPict")
    return element


def _parse(data: bytes) -> tuple[Group, bool]:
    """The document, and whether its end was reached."""
    source = data.decode("latin-1")
    # A program that fills in a template writes UTF-8 into it as it is.
    with suppress(UnicodeDecodeError):
        source = re.sub(r"[^\x00-\x7f]", lambda letter: f"{{\\uc0\\u{ord(letter[0])}}}", data.decode())
    fonts = {int(font): charset_map.get(int(charset)) for font, charset in _FONT.findall(source)}
    default = _code_page(source)
    root = group = Group()
    # The code page in force, how many stand-ins follow a Unicode character, and how many are still due.
    page, stand_ins, due = default, 1, 0
    outer: list[tuple[Group, str, int]] = []
    position = source.index("{") + 1
    while token := _TOKEN.match(source, position):
        position, word = token.end(), token[1] or token[0].removeprefix("\\")
        number = int(token[2]) if token[2] else None
        if token[3]:
            raw = _bytes(token[0])
            if raw[due:]:
                group.items.append(raw[due:].decode(page, "replace"))
            due = max(0, due - len(raw))
            continue
        due = 0
        if token[0] == "{":
            outer.append((group, page, stand_ins))
            group.items.append(group := Group())
        elif token[0] == "}" and outer:
            group, page, stand_ins = outer.pop()
        elif token[0] == "}":
            return root, True
        elif word == "u" and number is not None:
            group.items.append(chr(number % (0x10000 if number < 0 else 0x110000)))
            due = stand_ins
        elif word == "uc":
            stand_ins = max(0, number or 0)
        elif word == "bin":
            position += max(0, number or 0)
        elif word == "*":
            group.is_optional = True
        elif word in ("\n", "\r"):
            group.items.append(Control("par"))
        elif word in specialchars and word not in _STRUCTURE:
            group.items.append(specialchars[word])
        else:
            if word == "f":
                page = lookup_encoding(fonts.get(number or 0) or "") or default
            group.items.append(Control(word, number))
    return root, False


def _bytes(text: str) -> bytes:
    return _BYTE.sub(lambda byte: chr(int(byte[1], 16)) if byte[1] else "", text).encode("latin-1")


def _code_page(source: str) -> str:
    if (named := re.search(r"\\ansicpg(\d+)", source[:1000])) and (page := lookup_encoding(f"cp{named[1]}")):
        return page
    words = b" ".join(re.findall(rb"[\xc0-\xff]{4,}", _bytes(source[:100_000])))
    return "cp1251" if words and re.search("(?i)[а-я]", decode_text(words) or "") else "cp1252"
