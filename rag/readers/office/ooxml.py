"""Word documents, cited by section, and PowerPoint presentations, cited by slide.

Word, slides, charts, SmartArt and a sheet's shapes share their names for paragraphs, runs and tables, so one
walker reads them all. python-docx and python-pptx leave out notes, boxes, controls and tracked insertions.
"""

import re
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from io import BytesIO
from itertools import groupby

import olefile

from istok.config.environment import Settings
from istok.rag.readers import blocks as doc
from istok.rag.readers.blocks import Block, Cell, Heading, Paragraph, Piece, Table, plain_text, text_of
from istok.rag.readers.equations import equation_text
from istok.rag.readers.inline import SCRIPTS, Script, checkbox, comment, field_address
from istok.rag.readers.markup import Element, Look, Part, attribute, main_part, whole_number
from istok.rag.readers.office.embedded import Inserted
from istok.rag.readers.reading import Reading
from istok.rag.readers.styles import CODE_STYLE, Level, ListCounter, Styles, WordLists, bullet, level_of_style

# Fallback repeats a shape for old programs; del and moveFrom are tracked deletions; rt is a word's reading.
_UNSEEN = frozenset({"Fallback", "del", "moveFrom", "pPr", "rPr", "sdtPr", "sectPr", "timing", "rt"})
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_BOXES = {
    "Wingdings": {**dict.fromkeys(("FE", "FD", "78"), "☑"), **dict.fromkeys(("A8", "6F", "71"), "☐")},
    "Wingdings 2": {**dict.fromkeys(("51", "52", "53", "54"), "☑"), "A3": "☐"},
}
_CONTENTS_STYLE = re.compile(r"(?i)(?:toc|contents|оглавление) ?\d")
_NOTE_MARKS = {"footnote": "^", "endnote": "^e", "comment": "^c"}
_SLIDE_NUMBERS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_MAX_BOLD_HEADING_CHARS = 120
_SCRIPT_HALF_POINTS = 4
_MAX_SHIFTED_CHARS = 4

# The class ids of Microsoft Forms' CheckBox and OptionButton begin so.
_TICKED_CLASSES = ("{8BD21D40", "{8BD21D50")
# The type of the field that each bit of the property mask announces, in `struct`'s letters; "-" has none.
_FIELDS = "IIIIBBBB-HIHHHHHBBB-BBIIIIIHHH--I"
_SIZE, _VALUE, _CAPTION = 8, 22, 23
_ONE_BYTE_LETTERS = 1 << 31


def read_document(_kind: str, data: bytes, settings: Settings) -> Reading:
    main = main_part(data, "word/document.xml")
    styles = (style for part in main.linked("styles") for style in part.stream("style"))
    walker = Walker(main, Inserted(settings), Styles({s.get("styleId", "?"): _style(s) for s in styles}))
    walker.lists = WordLists([each for part in main.linked("numbering") for each in part.xml])
    for part in main.linked("footnotes", "endnotes", "comments"):
        walker.notes |= {(str(note.tag), note.get("id")): (part, note) for note in part.xml}
    # Many documents have no heading styles at all, only lines in bold.
    walker.bold_is_heading = not any(whole_number(walker.look(p).get("level"), 0) for p in main.xml.iter("p"))
    heads = doc.running_heads(map(walker.blocks_in, main.linked("header", "footer")))
    return walker.inserted.after(doc.read_blocks([*heads, *walker.blocks(main.xml)]))


def read_presentation(_kind: str, data: bytes, settings: Settings) -> Reading:
    main = main_part(data, "ppt/presentation.xml")
    walker = Walker(main, Inserted(settings))

    def slide(key: str | None) -> Iterator[Block]:
        for own in main.target(key):
            for part in (own, *own.linked("notesSlide")):
                yield from walker.blocks_in(part)
            for note in (note for part in own.linked("comments") for note in part.xml):
                yield Paragraph(comment(" ".join(text.text or "" for text in note.iter("text", "t"))))

    slides = (slide(entry.get("id")) for entry in main.xml.iterfind("sldIdLst/sldId"))
    return walker.inserted.after(doc.read_slides(slides))


@dataclass
class Walker:
    part: Part
    inserted: Inserted
    styles: Styles = field(default_factory=lambda: Styles({}))
    lists: WordLists = field(default_factory=WordLists)
    notes: dict[tuple[str, str | None], tuple[Part, Element]] = field(default_factory=dict)
    note_counts: Counter[str] = field(default_factory=Counter)
    bold_is_heading: bool = False

    def blocks_in(self, part: Part) -> list[Block]:
        return replace(self, part=part).blocks(part.xml)

    def blocks(self, element: Element) -> list[Block]:
        return doc.as_blocks(self.content(element), joins_code=True)

    def look(self, paragraph: Element) -> Look:
        own = _paragraph_look(paragraph)
        return self.styles[own.get("pStyle", "")] | own

    def content(self, element: Element, look: Look | None = None) -> list[Piece]:
        """`look` is what the text has from its paragraph or its cell."""
        pieces: list[Piece] = []
        # For each open field: where its text begins, and its instruction, which may hold a link's address.
        fields: list[tuple[int, list[str]]] = []
        for child in element:
            for mark in child.iterchildren("fldChar", "instrText") if child.tag == "r" else ():
                if mark.get("fldCharType") == "begin":
                    fields.append((len(pieces), []))
                elif fields and mark.get("fldCharType") == "end":
                    start, instruction = fields.pop()
                    pieces[start:] = doc.with_link(pieces[start:], field_address("".join(instruction)))
                elif fields:
                    fields[-1][1].append(mark.text or "")
            pieces += self.pieces(child, look or {}) if child.tag not in _UNSEEN else []
        return pieces

    def pieces(self, element: Element, look: Look) -> list[Piece]:
        key = element.get("id")
        match tag := str(element.tag):
            case "t" if not len(element):
                return [element.text or ""]
            case "r" | "fld":
                return self._run(element, look)
            case "p":
                return self._paragraph(element)
            case "txBody" | "rich" | "t":
                return list(self._shape_text(element))
            case "tbl":
                rows = (row for row in _found(element, "tr") if row.find("trPr/del") is None)
                return [*doc.table_blocks([list(self._cells(row)) for row in rows])]
            case "txbxContent":
                return [*self.blocks(element)]
            case "sp" if attribute(element, "*/nvPr/ph", "type") in ("title", "ctrTitle"):
                return [Heading(plain_text(self.blocks(element)), 1)]
            case "sp" if attribute(element, "*/nvPr/ph", "type") in ("sldNum", "dt", "ftr", "hdr"):
                return []
            case "sp" | "inline" | "anchor":
                key = attribute(element, "*/cNvPr/hlinkClick" if tag == "sp" else "docPr/hlinkClick", "id")
                return doc.with_link(self.content(element), self.part.address(key))
            case "hyperlink":
                address = self.part.address(key, element.get("anchor"))
                return doc.with_link(self.content(element, look), address)
            case "fldSimple":
                return doc.with_link(self.content(element, look), field_address(element.get("instr", "")))
            case "oMath" | "oMathPara":
                return [equation_text(element)]
            case "checkBox":
                state = own_look(element, "*")
                return [checkbox(is_on(state, "checked" if "checked" in state else "default"))]
            case "sym":
                return [_BOXES.get(element.get("font", ""), {}).get(element.get("char", "").upper()[-2:], "")]
            case "control":
                return [_control_text(part) for part in self.part.target(key)]
            case "footnoteReference" | "endnoteReference" | "commentReference":
                return self._note(tag.removesuffix("Reference"), key)
            case "chart" | "relIds" if parts := self.part.target(key or element.get("dm")):
                return [*self.blocks_in(parts[0]), _chart_table(parts[0].xml)]
            case "OLEObject" | "objectEmbed" | "oleObj":
                program = element.get("ProgID") or element.get("progId") or ""
                if program.startswith("Equation"):
                    # Those of Word 2003 and MathType are in a binary form of their own.
                    return ["[equation]"]
                gap = "\n" if tag == "oleObj" else ""
                return [self.inserted.file(p.name, p.read(), program) + gap for p in self.part.target(key)]
            case "altChunk":
                return [block for part in self.part.target(key) for block in self.inserted.body(part.read())]
            # An object's picture only shows the object.
            case "blip" | "imagedata" if not element.xpath("ancestor::object | ../../OLEObject"):
                parts = self.part.target(element.get("embed") or key)
                return [block for part in parts for block in self.inserted.pictures.read(part.read())]
        return [_CHARACTERS[tag]] if tag in _CHARACTERS else self.content(element, look)

    def _run(self, run: Element, look: Look) -> list[Piece]:
        own: Look = {}
        for settings in run.iterchildren("rPr"):
            # A shape's run has its settings as attributes.
            own = own_look(settings, "*") | dict(settings.attrib)
        look = look | self.styles[own.get("rStyle", "")] | own
        if is_on(look, "vanish", "strike", "dstrike"):
            return []
        shift = look.get("baseline", "").strip("0%") or (_shift(run) if "position" in own else "")
        script: Script = "_" if shift.startswith("-") else "^" if shift else ""
        return doc.with_script(self.content(run), SCRIPTS.get(look.get("vertAlign", ""), script))

    def _paragraph(self, paragraph: Element) -> list[Piece]:
        look = self.look(paragraph)
        pieces = self.content(paragraph, look)
        is_deleted = not text_of(pieces) and paragraph.find("pPr/rPr/del") is not None
        if is_deleted or _CONTENTS_STYLE.match(look.get("name", "")):
            return []
        label = "" if "code" in look else self.lists.next_label(look)
        level = int(look["level"]) if look.get("level") else None
        if level is None and self.bold_is_heading and _is_bold_line(paragraph, f"{label} {text_of(pieces)}"):
            level = 1
        depth = whole_number(look.get("ilvl"), 0) if label else 0
        return doc.as_paragraph(pieces, level, label, depth, is_code="code" in look)

    def _shape_text(self, body: Element) -> Iterator[Block]:
        counter = ListCounter()
        for paragraph in body.iterfind("p"):
            text, depth = "", whole_number(attribute(paragraph, "pPr", "lvl"), 0)
            for key, runs in groupby(paragraph, lambda run: attribute(run, "rPr/hlinkClick", "id")):
                pieces = [piece for run in runs for piece in self.pieces(run, {})]
                text += text_of(doc.with_link(pieces, self.part.address(key)))
            if not text.strip():
                continue
            if (rule := paragraph.find("pPr/buAutoNum")) is not None:
                style = _SLIDE_NUMBERS.get(rule.get("type", "")[:7], "1")
                level = Level(f"%{depth + 1}.", style, whole_number(rule.get("startAt")))
                text = f"{counter.next_label({depth: level}, depth)} {text}"
            else:
                counter = ListCounter({above: n for above, n in counter.counts.items() if above < depth})
                sign = attribute(paragraph, "pPr/buChar", "char")
                text = f"{bullet(sign)} {text}" if depth or sign else text
            yield Paragraph(text, is_item=True, depth=depth)

    def _cells(self, row: Element) -> Iterator[Cell]:
        if before := whole_number(attribute(row, "trPr/gridBefore"), 0):
            yield Cell((), before)
        for cell in _found(row, "tc"):
            # A slide has the spans as attributes, and marks the cells that they cover.
            if not is_on(dict(cell.attrib), "hMerge", "vMerge"):
                look = own_look(cell, "tcPr/*") | dict(cell.attrib)
                across, down = whole_number(look.get("gridSpan")), whole_number(look.get("rowSpan"))
                yield Cell(self.blocks(cell), across, down, look.get("vMerge", "restart") != "restart")

    def _note(self, kind: str, key: str | None) -> list[Piece]:
        """A note follows the paragraph that refers to it, so that the two are found together."""
        if (kind, key) not in self.notes:
            return []
        part, note = self.notes.pop((kind, key))
        self.note_counts[kind] += 1
        mark = f"[{_NOTE_MARKS[kind]}{self.note_counts[kind]}]"
        text = plain_text(replace(self, part=part).blocks(note))
        # A comment may sit in the middle of a phrase.
        return ["" if kind == "comment" else mark, Paragraph(f"{mark}: {text}")]


def own_look(element: Element, *paths: str) -> Look:
    """Office writes a setting as an element, which is on unless its value says otherwise."""
    return {str(setting.tag): setting.get("val", "1") for path in paths for setting in element.iterfind(path)}


def is_on(look: Look, *names: str) -> bool:
    return any(look.get(name, "0") not in ("0", "false", "off", "noStrike") for name in names)


def _paragraph_look(element: Element) -> Look:
    look = own_look(element, "pPr/*", "pPr/numPr/*")
    # Levels count from 0 here, and the tenth is body text.
    if "outlineLvl" in look:
        look["level"] = str(number + 1) if (number := whole_number(look["outlineLvl"], 9)) < 9 else ""
    return look


def _style(style: Element) -> Look:
    name = attribute(style, "name") or style.get("styleId", "")
    look = {"name": name} | ({"code": "1"} if CODE_STYLE.search(name) else {})
    if (level := level_of_style(name)) is not None:
        look["level"] = str(level)
    return look | own_look(style, "basedOn", "rPr/*") | _paragraph_look(style)


def _found(container: Element, name: str) -> Iterator[Element]:
    """The nearest elements of this name, through content controls and tracked insertions."""
    for child in container:
        if child.tag not in _UNSEEN:
            yield from [child] if child.tag == name else _found(child, name)


def _shift(run: Element) -> str:
    """Of a few characters moved off the line on which the paragraph begins. Converters move whole lines."""
    first = next(next(run.iterancestors("p"), run).iter("r"))
    with suppress(ValueError):
        rise = float(attribute(run, "rPr/position")) - float(attribute(first, "rPr/position") or 0)
        if abs(rise) >= _SCRIPT_HALF_POINTS and len(run.findtext("t") or "") <= _MAX_SHIFTED_CHARS:
            return str(rise)
    return ""


def _is_bold_line(paragraph: Element, text: str) -> bool:
    if len(text := text.strip()) > _MAX_BOLD_HEADING_CHARS or re.search(r"[:,;!]$|\n", text):
        return False
    runs = [own_look(run, "rPr/b") for run in paragraph.iter("r") if (run.findtext("t") or "").strip()]
    return bool(runs) and not paragraph.xpath("ancestor::tc") and all(is_on(run, "b") for run in runs)


def _chart_table(chart: Element) -> Table:
    def points(series: Element, kind: str) -> dict[str | None, str]:
        return {point.get("idx"): point.findtext("v") or "" for point in series.iterfind(f"{kind}//pt")}

    series = list(chart.iter("ser"))
    names = ["".join(value.text or "" for value in one.iterfind("tx//v")) for one in series]
    categories, columns = points(series[0], "cat") if series else {}, [points(one, "val") for one in series]
    rows = [[name, *(column.get(index, "") for column in columns)] for index, name in categories.items()]
    return Table([["-", *names], *rows] if rows and any(names) else rows)


def _control_text(control: Part) -> str:
    """An ActiveX checkbox or option button, as `[x] Paid`. Its state and label are in a binary part."""
    if not control.xml.get("classid", "").upper().startswith(_TICKED_CLASSES):
        return ""
    try:
        data = control.linked()[0].read()
        is_storage = data.startswith(olefile.MAGIC)
        record = olefile.OleFileIO(BytesIO(data)).openstream("contents").read() if is_storage else data[16:]
        (mask,) = struct.unpack_from("<Q", record, 4)
        # The fields come first, each aligned to its size, and then the strings whose lengths they give.
        bits = [bit for bit, kind in enumerate(_FIELDS) if kind != "-" and mask >> bit & 1]
        layout = struct.Struct("@12x" + "".join(_FIELDS[bit] for bit in bits))
        lengths = dict(zip(bits, layout.unpack_from(record), strict=True))
    except (OSError, IndexError, struct.error):
        return ""
    texts, end = [], layout.size + 8 * (mask >> _SIZE & 1)
    for length in (lengths.get(_VALUE, 0), lengths.get(_CAPTION, 0)):
        start, encoding = end + -end % 4, "latin-1" if length & _ONE_BYTE_LETTERS else "utf-16-le"
        end = start + length % _ONE_BYTE_LETTERS
        texts.append(record[start:end].decode(encoding, "replace"))
    return f" {checkbox(texts[0] == '1')} {texts[1]} "
