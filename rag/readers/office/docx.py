"""Word documents, cited by section.

python-docx opens the package and reads runs and cells. The tree is walked here because its `paragraphs` leave
out footnotes, text boxes, content controls and tracked insertions.
"""

from collections.abc import Iterator

from docx.opc.part import Part, XmlPart
from docx.oxml.parser import parse_xml
from docx.oxml.table import CT_Row, CT_Tc
from docx.package import Package

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.readers.blocks import (
    Block,
    Cell,
    Code,
    Heading,
    Paragraph,
    plain_text,
    read_blocks,
    running_heads,
    table_blocks,
    with_code_joined,
    with_link,
)
from istok.rag.readers.equations import equation_text
from istok.rag.readers.inline import checkbox, linked, scripted
from istok.rag.readers.office.controls import control_text
from istok.rag.readers.office.drawings import ONLY_PICTURES, drawing_blocks
from istok.rag.readers.office.embedded import EmbeddedFiles
from istok.rag.readers.office.word_styles import WordStyles, field_address, is_on
from istok.rag.readers.ooxml import Element, attribute, local_name, opened
from istok.rag.readers.reading import Reading, read_inner
from istok.rag.readers.signatures import reads

# Fallback repeats a text box for old programs; del and moveFrom are tracked deletions.
_UNSEEN = frozenset({"Fallback", "del", "moveFrom", "pPr", "rPr", "sdtPr", "sectPr", "instrText", "rt"})
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_BOXES = {
    "Wingdings": {**dict.fromkeys(("FE", "FD", "78"), "☑"), **dict.fromkeys(("A8", "6F", "71"), "☐")},
    "Wingdings 2": {**dict.fromkeys(("51", "52", "53", "54"), "☑"), "A3": "☐"},
}
_NOTE_MARKS = {"footnote": "^", "endnote": "^e", "comment": "^c"}
_MAX_BOLD_HEADING_CHARS = 120


@reads("docx")
def read(_kind: str, data: bytes, settings: Settings) -> Reading:
    # Not docx.Document(), which refuses templates and documents with macros.
    document = _Document(opened(data, lambda file: Package.open(file).main_document_part), settings)
    blocks = document.blocks()
    if not plain_text(blocks) and document.linked("image"):
        raise ReadError(ONLY_PICTURES)
    return document.embedded.after(read_blocks(blocks, document.problems))


class _Document:
    def __init__(self, main: Part, settings: Settings) -> None:
        self._settings = settings
        self.problems: list[str] = []
        self.embedded = EmbeddedFiles(settings)
        self._parts: dict[Element, Part] = {}
        self._main, self._root = main, self._xml(main)
        self._styles = WordStyles(
            map(self._xml, self.linked("styles")), map(self._xml, self.linked("numbering"))
        )
        self._notes = {
            (kind, attribute(note, "id")): note
            for kind in _NOTE_MARKS
            for part in self.linked(f"{kind}s")
            for note in self._xml(part)
        }
        self._note_counts = dict.fromkeys(_NOTE_MARKS, 0)
        # Many documents have no heading styles at all, only lines in bold.
        self._bold_is_heading = not any(self._styles.role(p).heading_level for p in self._root.iter("{*}p"))

    def blocks(self) -> list[Block]:
        margins = (self._blocks(self._xml(part)) for part in self.linked("header", "footer"))
        return [*running_heads(margins), *self._blocks(self._root)]

    def linked(self, *kinds: str, link_id: str | None = None) -> list[Part]:
        return [
            link.target_part
            for link in self._main.rels.values()
            if not link.is_external
            and link.reltype.rpartition("/")[2] in kinds
            and link_id in (None, link.rId)
        ]

    def _blocks(self, container: Element) -> list[Block]:
        readers = {"p": self._paragraph, "tbl": self._table, "altChunk": self._inserted_file}
        children = _found(container, *readers)
        return with_code_joined(block for child in children for block in readers[local_name(child)](child))

    def _paragraph(self, paragraph: Element) -> list[Block]:
        role = self._styles.role(paragraph)
        attached: list[Block] = []
        text = self._text(paragraph, attached)
        if role.is_contents or (not text and paragraph.find("{*}pPr/{*}rPr/{*}del") is not None):
            return []
        if role.is_code:
            return [Code(text), *attached]
        label = self._styles.next_label(role)
        if not text.strip():
            return attached
        text = f"{label} {text}"
        if role.heading_level is not None:
            return [Heading(text, role.heading_level), *attached]
        if self._bold_is_heading and _is_bold_line(paragraph, text.strip()):
            return [Heading(text, 1), *attached]
        return [Paragraph(text, is_item=bool(label), depth=(role.depth or 0) if label else 0), *attached]

    def _text(self, element: Element, attached: list[Block]) -> str:
        """The element's own text. Its notes, text boxes and charts go to `attached`."""
        pieces: list[str] = []
        # For each open field: where its text begins, and its instruction, which may hold a link's address.
        fields: list[tuple[int, str]] = []
        for child in element:
            name = local_name(child)
            if name in _UNSEEN:
                continue
            if name == "t":
                pieces.append(child.text or "")
            elif name == "r":
                _follow_field(child, fields, pieces)
                is_shown, script = self._styles.run_format(child)
                pieces.append(scripted(self._text(child, attached), script) if is_shown else "")
            elif name in ("hyperlink", "fldSimple"):
                pieces.append(linked(self._text(child, attached), self._address(child)))
            elif name in ("oMath", "oMathPara"):
                pieces.append(equation_text(child))
            elif name == "checkBox":
                state = (*child.iterfind("{*}checked"), *child.iterfind("{*}default"))
                pieces.append(checkbox(bool(state) and is_on(state[0])))
            elif name == "control":
                pieces.append(self._control(attribute(child, "id")))
            elif name in ("OLEObject", "objectEmbed"):
                pieces.append(self._object(child))
            elif name in ("inline", "anchor"):
                inside: list[Block] = []
                pieces.append(self._text(child, inside))
                link = child.find("{*}docPr/{*}hlinkClick")
                attached += with_link(inside, None if link is None else self._address(link))
            elif name == "sym":
                boxes = _BOXES.get(attribute(child, "font"), {})
                pieces.append(boxes.get(attribute(child, "char").upper()[-2:], ""))
            elif name in _CHARACTERS:
                pieces.append(_CHARACTERS[name])
            elif name.endswith("Reference"):
                pieces.append(self._note(name.removesuffix("Reference"), attribute(child, "id"), attached))
            elif name == "txbxContent":
                attached += self._blocks(child)
            elif name in ("chart", "relIds"):
                link_id = attribute(child, "id") or attribute(child, "dm")
                for part in self.linked("chart", "diagramData", link_id=link_id):
                    attached += drawing_blocks(part.blob)
            else:
                pieces.append(self._text(child, attached))
        return "".join(pieces)

    def _address(self, link: Element) -> str:
        part = self._parts.get(link.getroottree().getroot(), self._main)
        target = part.rels.get(attribute(link, "id"))
        if target is None:
            return field_address(attribute(link, "instr"))
        return "#".join(filter(None, (target.target_ref, attribute(link, "anchor"))))

    def _object(self, element: Element) -> str:
        program = attribute(element, "ProgID") or attribute(element, "progId")
        part = self._parts.get(element.getroottree().getroot(), self._main)
        link = part.rels.get(attribute(element, "id"))
        if program.startswith("Equation"):
            # Those of Word 2003 and MathType are in a binary form of their own.
            return "[equation]"
        if link is None or link.is_external:
            return ""
        return self.embedded.add(link.target_part.partname, link.target_part.blob, program)

    def _control(self, link_id: str) -> str:
        for part in self.linked("control", link_id=link_id):
            states = (link.target_part.blob for link in part.rels.values() if not link.is_external)
            return control_text(attribute(parse_xml(part.blob), "classid"), next(states, b""))
        return ""

    def _xml(self, part: Part) -> Element:
        root = part.element if isinstance(part, XmlPart) else parse_xml(part.blob)
        self._parts[root] = part
        return root

    def _note(self, kind: str, note_id: str, attached: list[Block]) -> str:
        """A note follows the paragraph that refers to it, so that the two are found together."""
        note = self._notes.pop((kind, note_id), None)
        if note is None:
            return ""
        self._note_counts[kind] += 1
        mark = f"[{_NOTE_MARKS[kind]}{self._note_counts[kind]}]"
        attached.append(Paragraph(f"{mark}: {plain_text(self._blocks(note))}"))
        # A comment may sit in the middle of a phrase.
        return "" if kind == "comment" else mark

    def _table(self, table: Element) -> list[Block]:
        rows: list[list[Cell]] = []
        for row in _found(table, "tr"):
            if not isinstance(row, CT_Row) or row.find("{*}trPr/{*}del") is not None:
                continue
            cells = [
                Cell(self._blocks(cell), cell.grid_span, continues_above=cell.vMerge == "continue")
                for cell in _found(row, "tc")
                if isinstance(cell, CT_Tc)
            ]
            rows.append([Cell((), row.grid_before), *cells] if row.grid_before else cells)
        return table_blocks(rows)

    def _inserted_file(self, element: Element) -> list[Block]:
        """Web exporters often write a document that is only a wrapper around HTML."""
        blocks: list[Block] = []
        for part in self.linked("aFChunk", link_id=attribute(element, "id")):
            try:
                reading = read_inner("inserted.doc", part.blob, self._settings)
                blocks += [Paragraph(chunk.text) for chunk in reading.chunks]
            except ReadError as error:
                self.problems.append(f"an inserted file was not read: {error}")
        return blocks


def _follow_field(run: Element, fields: list[tuple[int, str]], pieces: list[str]) -> None:
    for mark in run.iterchildren("{*}fldChar", "{*}instrText"):
        stage = attribute(mark, "fldCharType")
        if stage == "begin":
            fields.append((len(pieces), ""))
        elif fields and stage == "end":
            start, instruction = fields.pop()
            pieces[start:] = [linked("".join(pieces[start:]), field_address(instruction))]
        elif fields:
            fields[-1] = (fields[-1][0], fields[-1][1] + (mark.text or ""))


def _found(container: Element, *names: str) -> Iterator[Element]:
    """The nearest elements of these names, through content controls and tracked insertions."""
    for child in container:
        if local_name(child) in names:
            yield child
        elif local_name(child) not in _UNSEEN:
            yield from _found(child, *names)


def _is_bold_line(paragraph: Element, text: str) -> bool:
    if len(text) > _MAX_BOLD_HEADING_CHARS or text.endswith((":", ",", ";", "!")) or "\n" in text:
        return False
    runs = [run for run in paragraph.iter("{*}r") if (run.findtext("{*}t") or "").strip()]
    in_table = next(paragraph.iterancestors("{*}tc"), None) is not None
    return bool(runs) and not in_table and all(is_on(run.find("{*}rPr/{*}b")) for run in runs)
