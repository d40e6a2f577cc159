"""Rich Text Format, cited by section. striprtf's own reading drops notes, boxes and all formatting."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, pairwise

from lxml import etree
from striprtf.striprtf import destinations

from istok.config.environment import Settings
from istok.rag.readers.blocks import (
    Block,
    Cell,
    Heading,
    Paragraph,
    clean,
    plain_text,
    read_blocks,
    table_blocks,
)
from istok.rag.readers.equations import equation_text
from istok.rag.readers.inline import Script, checkbox, comment, linked, scripted
from istok.rag.readers.office.embedded import with_objects
from istok.rag.readers.office.rtf_syntax import Control, Group, parse
from istok.rag.readers.office.word_styles import field_address, level_of_style
from istok.rag.readers.ooxml import Element
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import reads

_HIDING = frozenset(("deleted", "v", "strike", "striked"))
_SCRIPTS: dict[str, Script] = {"super": "^", "up": "^", "sub": "_", "dn": "_"}
_SHOWN = ("fldrslt", "object", "result", "listtext", "pntext", "shp", "shpgrp", "shpinst", "do")
_TEXT_BOXES = ("shptxt", "dptxbxtext")
# In place of a checkbox's state, this says that it has its default one.
_UNSET = 25

# A cell's right edge, and whether it is merged with the one above ("clvmrg") or on its left ("clmrg").
_Shape = tuple[int, set[str]]


@reads("rtf")
def read(_kind: str, data: bytes, settings: Settings) -> Reading:
    document, is_whole = parse(data)
    styles = (style for sheet in document.groups() if sheet.name == "stylesheet" for style in sheet.groups())
    levels = {style.controls().get("s"): level_of_style(style.text().strip(" ;")) for style in styles}
    blocks = _Flow(levels, count(1)).read(document)
    notes = [] if is_whole else ["the file is cut short: its end is missing"]
    return with_objects(read_blocks(blocks, notes), data, settings)


class _Flow:
    """The paragraphs and tables of the document, or of a note or a text box in it."""

    def __init__(self, levels: dict[int | None, int | None], note_numbers: Iterator[int]) -> None:
        self._levels, self._note_numbers = levels, note_numbers
        self._blocks: list[Block] = []
        self._rows: list[list[tuple[Cell, _Shape]]] = []
        self._row: list[Cell] = []
        self._shapes: list[_Shape] = []
        self._merges: set[str] = set()
        self._cell: list[Block] = []
        self._attached: list[Block] = []
        self._pieces: list[str] = []
        self._level: int | None = None
        self._in_table, self._label = False, ""

    def read(self, group: Group) -> list[Block]:
        self._add(group, frozenset())
        self._end_paragraph()
        self._end_table()
        return self._blocks

    def _add(self, group: Group, switches: frozenset[str]) -> None:
        for item in group.items:
            if isinstance(item, Group):
                self._add_group(item, switches)
            elif isinstance(item, Control):
                switches = _switched(switches, item)
                self._obey(*item)
            elif not switches & _HIDING:
                self._pieces.append(scripted(item, next(filter(None, map(_SCRIPTS.get, switches)), "")))

    def _add_group(self, group: Group, switches: frozenset[str]) -> None:
        name = group.name
        if name in ("footnote", "annotation", *_TEXT_BOXES):
            blocks = _Flow(self._levels, self._note_numbers).read(group)
            if name == "footnote":
                self._pieces.append(mark := f"[^{next(self._note_numbers)}]")
                blocks = [Paragraph(f"{mark}: {plain_text(blocks)}")]
            self._attached += [Paragraph(comment(plain_text(blocks)))] if name == "annotation" else blocks
        elif name == "sp" and (setting := [part.text() for part in group.groups()])[:1] == ["gtextUNICODE"]:
            # WordArt, which is also how LibreOffice writes the text of a shape.
            self._attached.append(Paragraph(setting[-1]))
        elif name == "field":
            self._add_field(group, switches)
        elif name == "mmath":
            self._pieces.append(equation_text(_equation(group)))
        elif name in _SHOWN or not (group.is_optional or name in destinations):
            settings = self._level, self._in_table
            self._add(group, switches)
            if name in ("listtext", "pntext"):
                # A list's label resets the paragraph's settings for itself alone.
                self._level, self._in_table, self._label = *settings, "".join(self._pieces)

    def _add_field(self, field: Group, switches: frozenset[str]) -> None:
        instruction = "".join(part.text() for part in field.groups() if part.name == "fldinst")
        if "FORMCHECKBOX" in instruction:
            form = field.controls()
            state = form.get("ffres", _UNSET)
            self._pieces.append(checkbox(bool(form.get("ffdefres") if state == _UNSET else state)))
        pieces, first = self._pieces, len(self._pieces)
        self._add(field, switches)
        first = first if self._pieces is pieces else 0
        self._pieces[first:] = [linked("".join(self._pieces[first:]), field_address(instruction))]

    def _obey(self, word: str, number: int | None) -> None:
        match word:
            case "pard":
                self._level, self._in_table = None, False
            case "s":
                self._level = self._levels.get(number)
            case "outlinelevel" if number is not None and number < 9:
                self._level = number + 1
            case "intbl":
                self._in_table = True
            case "trowd":
                self._shapes = []
            case "clvmrg" | "clmrg":
                self._merges.add(word)
            case "cellx":
                self._shapes.append((number or 0, self._merges))
                self._merges = set()
            case "nestcell":
                self._pieces.append(", ")
            case "cell":
                self._end_paragraph()
                self._row.append(Cell(self._cell))
                self._cell = []
            case "row":
                self._end_row()
            case "par" | "sect":
                self._end_paragraph()
                if not self._in_table and not self._row:
                    self._end_table()

    def _end_paragraph(self) -> None:
        # A character beyond the first plane comes as two surrogates.
        text = "".join(self._pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        # An item whose text is struck out leaves only its label.
        if text.removeprefix(self._label).strip():
            text = re.sub(r"^\s*[•·§\uf000-\uf0ff]\s", "- ", text)
            level = self._level
            self._cell.append(Paragraph(text, bool(self._label)) if level is None else Heading(text, level))
        self._cell += self._attached
        self._pieces, self._attached, self._label = [], [], ""

    def _end_row(self) -> None:
        shapes = self._shapes if len(self._shapes) == len(self._row) else [(0, set())] * len(self._row)
        self._rows.append(list(zip(self._row, shapes, strict=True)))
        self._row = []

    def _end_table(self) -> None:
        self._end_row()
        # A cell merged across is mostly just a wider one, so the row with most cells gives the columns.
        edges = [edge for _, (edge, _) in max(self._rows, key=len)]
        self._blocks += [*table_blocks([_spanned(row, edges) for row in self._rows if row]), *self._cell]
        self._rows, self._cell = [], []


def _switched(switches: frozenset[str], control: Control) -> frozenset[str]:
    # Either \up0 or \dn0 brings the text back to its line.
    if control.word == "nosupersub" or control in (("up", 0), ("dn", 0)):
        return switches - ({"super", "sub"} if control.number is None else {"up", "dn"})
    if control.word in _HIDING or control.word in _SCRIPTS:
        return switches - {control.word} if control.number == 0 else switches | {control.word}
    return frozenset() if control.word == "plain" else switches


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
    element = etree.Element("t" if name == "r" else name, val=clean(group.text()))
    element.text = element.get("val")
    element.extend(_equation(part) for part in group.groups() if part.name != "mmathPict")
    return element
