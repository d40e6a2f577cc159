"""Word documents, cited by section.

The XML is walked directly: python-docx shows no footnotes, text boxes, content controls, tracked insertions
or list numbers.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from istok.config.errors import ReadError
from istok.rag.readers.archives import Archive, Element, attribute, local_name, parse_xml, whole_number
from istok.rag.readers.blocks import (
    Block,
    Cell,
    Code,
    Heading,
    Paragraph,
    plain_text,
    read_blocks,
    table_blocks,
)
from istok.rag.readers.drawings import drawing_blocks
from istok.rag.readers.formats import read_file
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import reads
from istok.rag.readers.word_styles import WordStyles, setting

# Fallback repeats a text box for old programs; del and moveFrom are tracked deletions.
_UNSEEN = frozenset({"Fallback", "del", "moveFrom", "pPr", "rPr", "sdtPr", "sectPr", "instrText", "rt"})
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTE_MARKS = {"footnote": "^", "endnote": "^e", "comment": "^c"}
_MAX_BOLD_HEADING_CHARS = 120
_PAGE_NUMBER = re.compile(r"(?i)(?:page|of|страница|стр|лист|из|[\W\d])*")


@reads("docx", "xml-word")
def read(kind: str, data: bytes) -> Reading:
    if kind == "xml-word":
        root = parse_xml(data)
        document = _Document(root, WordStyles([root], ()), None)
    else:
        archive = Archive(data)
        main = archive.main_part()
        styles = WordStyles(archive.linked_xml(main, "styles"), archive.linked_xml(main, "numbering"))
        document = _Document(archive.xml(main), styles, archive)
    blocks = document.blocks()
    if not plain_text(blocks) and document.has_pictures():
        raise ReadError("it holds only pictures: save it as PDF to have their text recognised")
    return read_blocks(blocks, document.problems)


class _Document:
    def __init__(self, root: Element, styles: WordStyles, archive: Archive | None) -> None:
        self.problems: list[str] = []
        self._root, self._styles, self._archive = root, styles, archive
        self._links = {link.id: link for link in archive.links(archive.main_part())} if archive else {}
        self._notes = {
            (kind, attribute(note, "id")): note
            for kind in _NOTE_MARKS
            for part in self._parts(f"{kind}s")
            for note in part
        }
        self._note_counts = dict.fromkeys(_NOTE_MARKS, 0)
        # Many documents have no heading styles at all, only lines in bold.
        self._bold_is_heading = not any(styles.role(p).heading_level for p in root.iter("{*}p"))

    def blocks(self) -> list[Block]:
        body = [block for part in self._root.iterfind("{*}body") for block in self._blocks(part)]
        # Running heads carry a document's code, version or owner; a bare page number is of no use.
        margins = (
            plain_text(self._blocks(part)) for part in (*self._parts("header"), *self._parts("footer"))
        )
        return [*(Paragraph(t) for t in dict.fromkeys(margins) if not _PAGE_NUMBER.fullmatch(t)), *body]

    def has_pictures(self) -> bool:
        return any(link.kind == "image" for link in self._links.values())

    def _parts(self, kind: str) -> list[Element]:
        return self._archive.linked_xml(self._archive.main_part(), kind) if self._archive else []

    def _blocks(self, container: Element) -> list[Block]:
        blocks: list[Block] = []
        for child in _found(container, "p", "tbl", "altChunk"):
            for block in self._blocks_of(child):
                if isinstance(block, Code) and blocks and isinstance(last := blocks[-1], Code):
                    blocks[-1] = Code(f"{last.text}\n{block.text}")
                else:
                    blocks.append(block)
        return blocks

    def _blocks_of(self, element: Element) -> list[Block]:
        match local_name(element):
            case "p":
                return self._paragraph(element)
            case "tbl":
                return self._table(element)
            case _:
                return self._inserted_file(attribute(element, "id"))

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
        pieces = []
        for child in element:
            name = local_name(child)
            if name in _UNSEEN or (name == "r" and _is_on(child, "vanish")):
                continue
            if name == "t":
                pieces.append(child.text or "")
            elif name in _CHARACTERS:
                pieces.append(_CHARACTERS[name])
            elif name.endswith("Reference"):
                pieces.append(self._note(name.removesuffix("Reference"), attribute(child, "id"), attached))
            elif name == "txbxContent":
                attached += self._blocks(child)
            elif name in ("chart", "relIds"):
                link = self._links.get(attribute(child, "id") or attribute(child, "dm"))
                if link and link.kind in ("chart", "diagramData") and self._archive:
                    attached += drawing_blocks(self._archive.xml(link.part))
            elif name == "den":
                pieces.append("/" + self._text(child, attached))
            else:
                pieces.append(self._text(child, attached))
        return "".join(pieces)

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
        # For each column: where in `rows` the cell is that a vertical merge would extend.
        above: dict[int, tuple[int, int]] = {}
        for row in _found(table, "tr"):
            if row.find("{*}trPr/{*}del") is not None:
                continue
            column = whole_number(setting(row, "trPr", "gridBefore"), 0)
            cells = [Cell((), column)] if column else []
            for cell in _found(row, "tc"):
                across = whole_number(setting(cell, "tcPr", "gridSpan"), 1)
                merge = cell.find("{*}tcPr/{*}vMerge")
                if merge is not None and attribute(merge, "val") != "restart" and column in above:
                    top, index = above[column]
                    rows[top][index] = replace(rows[top][index], down=len(rows) - top + 1)
                else:
                    above[column] = (len(rows), len(cells))
                    cells.append(Cell(self._blocks(cell), across))
                column += max(across, 1)
            rows.append(cells)
        return table_blocks(rows)

    def _inserted_file(self, link_id: str) -> list[Block]:
        """Web exporters often write a document that is only a wrapper around HTML."""
        link = self._links.get(link_id)
        if not link or not self._archive:
            return []
        try:
            reading = read_file("inserted.doc", self._archive.content(link.part))
        except ReadError as error:
            self.problems.append(f"an inserted file was not read: {error}")
            return []
        self.problems += reading.notes
        return [Paragraph(chunk.text) for chunk in reading.chunks]


def _found(container: Element, *names: str) -> Iterator[Element]:
    """The nearest elements of these names, through content controls and tracked insertions."""
    for child in container:
        if local_name(child) in names:
            yield child
        elif local_name(child) not in _UNSEEN:
            yield from _found(child, *names)


def _is_on(run: Element, name: str) -> bool:
    switch = run.find(f"{{*}}rPr/{{*}}{name}")
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")


def _is_bold_line(paragraph: Element, text: str) -> bool:
    if len(text) > _MAX_BOLD_HEADING_CHARS or text.endswith((":", ",", ";", "!")) or "\n" in text:
        return False
    runs = [run for run in paragraph.iter("{*}r") if (run.findtext("{*}t") or "").strip()]
    in_table = next(paragraph.iterancestors("{*}tc"), None) is not None
    return bool(runs) and not in_table and all(_is_on(run, "b") for run in runs)
