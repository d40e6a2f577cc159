"""OpenDocument texts, cited by section, and presentations, cited by slide."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO

from odfdo import Document, Element
from odfdo.security import security

from istok.config.environment import Settings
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
from istok.rag.readers.inline import checkbox, comment, linked, scripted
from istok.rag.readers.list_numbers import Level, ListCounter, bullet
from istok.rag.readers.office.embedded import with_objects
from istok.rag.readers.office.slides import read_slides
from istok.rag.readers.office.word_styles import is_code_style, level_of_style
from istok.rag.readers.ooxml import parse_xml
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import reads

ROWS = "table:table-row | */table:table-row | table:table-row-group//table:table-row"

_UNSEEN = (
    "text:tracked-changes",
    "text:table-of-content",
    "text:number",
    "office:binary-data",
    "office:forms",
)
_FURNITURE = ("page-number", "date-time", "header", "footer")
# Calc writes only the second for a part of a cell.
_STRIKES = ("style:text-line-through-style", "style:text-line-through-type")
_POSITION = "style:text-position"
_DISPLAY = "text:display"
_COMMENTS = ("office:annotation", "officeooo:annotation")
_MAX_REPEATS = 100
_MAX_STYLE_DEPTH = 20


@reads("odt", "odp")
def read(kind: str, data: bytes, settings: Settings) -> Reading:
    return with_objects(_own_text(kind, data), data, settings)


def _own_text(kind: str, data: bytes) -> Reading:
    document = open_document(data)
    flow = Flow(document)
    if kind == "odp":
        return read_slides(map(flow.blocks, document.body.get_elements("draw:page")))
    has_styles = "styles.xml" in document.parts
    margins = document.styles.get_elements("//style:master-page/*") if has_styles else []
    return read_blocks([*running_heads(map(flow.blocks, margins)), *flow.blocks(document.body)])


def open_document(data: bytes) -> Document:
    # ISTOK_MAX_UNPACKED_MB has been checked; odfdo's own limits would refuse a long, regular table.
    security.max_compression_ratio = security.max_uncompressed_size = sys.maxsize
    return Document(BytesIO(data))


def count(element: Element, name: str) -> int:
    """An attribute that is 1 unless given."""
    number = element.get_attribute_integer(name)
    return 1 if number is None else number


class Flow:
    """Reads a document's elements by its styles."""

    def __init__(self, document: Document) -> None:
        parts = [*([document.styles] if "styles.xml" in document.parts else []), document.content]
        self._parents = {
            value_of(style, "style:name"): value_of(style, "style:parent-style-name")
            for part in parts
            for style in part.get_elements("//style:style")
        }
        self._levels = {
            value_of(style, "style:name") or "Outline": _levels(style)
            for part in parts
            for style in part.get_elements("//text:list-style | //text:outline-style")
        }
        self._counters: defaultdict[str, ListCounter] = defaultdict(ListCounter)
        self._document = document
        self._formats = {
            (value_of(style, "style:name"), name): value
            for part in parts
            for style in part.get_elements("//style:style")
            for settings in style.get_elements("style:text-properties")
            for name in (*_STRIKES, _POSITION, _DISPLAY)
            if (value := value_of(settings, name))
        }
        self._checkboxes = {
            value_of(box, "form:id") or value_of(box, "xml:id"): _checkbox(box)
            for box in document.content.get_elements("//form:checkbox | //form:radio")
        }

    def is_struck(self, style: str, around: bool = False) -> bool:
        """A style that does not say has it as the text around it."""
        lines = [self._format(style, name) for name in _STRIKES]
        return "none" not in lines if any(lines) else around

    def _format(self, style: str, name: str) -> str:
        for _ in range(_MAX_STYLE_DEPTH):
            if not style or (style, name) in self._formats:
                break
            style = self._parents.get(style, "")
        return self._formats.get((style, name), "")

    def text(self, element: Element, apart: list[Element], is_struck: bool = False) -> str:
        """A paragraph's own text. The notes and shapes anchored in it go to `apart`."""
        style = value_of(element, "text:style-name") if self._formats else ""
        if self._format(style, _DISPLAY) == "none":
            return ""
        is_struck = self.is_struck(style, is_struck)
        pieces = ["" if is_struck else _spaced(element.text)]
        for child in element.children:
            if child.tag == "text:s":
                pieces.append(" " * min(count(child, "text:c"), _MAX_REPEATS))
            elif child.tag in ("text:tab", "text:line-break"):
                pieces.append("\t" if child.tag == "text:tab" else "\n")
            elif shown := self.inline_object(child):
                pieces.append("" if is_struck else shown)
            elif child.tag.startswith("draw:") or child.tag in ("text:note", *_COMMENTS):
                pieces.append(_note_mark(child))
                apart.append(child)
            elif child.tag == "text:a":
                pieces.append(linked(self.text(child, apart, is_struck), value_of(child, "xlink:href")))
            elif child.tag not in _UNSEEN:
                pieces.append(self.text(child, apart, is_struck))
            pieces.append("" if is_struck else _spaced(child.tail))
        shift = self._format(style, _POSITION).partition(" ")[0].strip("0%")
        return scripted("".join(pieces), "_" if shift.startswith(("sub", "-")) else "^" if shift else "")

    def inline_object(self, element: Element) -> str:
        """A checkbox or an equation as text, and "" for any other element."""
        if element.tag == "draw:control":
            return self._checkboxes.get(value_of(element, "draw:control"), "")
        for embedded in element.get_elements("draw:object") if element.tag == "draw:frame" else ():
            path = f"{value_of(embedded, 'xlink:href').removeprefix('./').rstrip('/')}/content.xml"
            files = self._document.container if path in self._document.parts else None
            xml = files.get_part(path) if files is not None else embedded.serialize(with_ns=True)
            root = parse_xml(xml.encode() if isinstance(xml, str) else xml or b"<none/>")
            return "".join(map(equation_text, root.iter("{*}math")))
        return ""

    def blocks(self, container: Element) -> list[Block]:
        return with_code_joined(block for child in container.children for block in self._blocks_of(child))

    def _blocks_of(self, element: Element) -> list[Block]:
        role = value_of(element, "presentation:class")
        match element.tag:
            case "text:p" | "text:h":
                return self._paragraph(element)
            case "text:list":
                return list(self._list(element, "", 0))
            case "table:table":
                return table_blocks([self._cells(row) for row in element.get_elements(ROWS)])
            case "draw:a":
                return with_link(self.blocks(element), value_of(element, "xlink:href"))
            case "text:note":
                return [Paragraph(f"{_note_mark(element)}: {plain_text(self.blocks(element))}")]
            case tag if tag in _COMMENTS:
                return [Paragraph(comment(plain_text(self.blocks(element))))]
            case _ if shown := self.inline_object(element):
                return [Paragraph(shown)]
            case _ if role == "title":
                return [Heading(plain_text(self.blocks(element)), 1)]
        if element.tag in _UNSEEN or role in _FURNITURE:
            return []
        clicks = element.get_elements("office:event-listeners/*") if element.tag.startswith("draw:") else []
        return with_link(self.blocks(element), value_of(clicks[0], "xlink:href") if clicks else None)

    def _paragraph(self, element: Element, label: str | None = None, depth: int = 0) -> list[Block]:
        apart: list[Element] = []
        text = self.text(element, apart)
        attached = [block for anchored in apart for block in self._blocks_of(anchored)]
        style = value_of(element, "text:style-name")
        names = [name.replace("_20_", " ") for name in (style, self._parents.get(style, ""))]
        if any(map(is_code_style, names)):
            return [Code(text), *attached]
        if not text.strip():
            return attached
        level = next((level for level in map(level_of_style, names) if level is not None), None)
        if element.tag == "text:h":
            level = count(element, "text:outline-level")
            outline = self._levels.get("Outline", {})
            if label is None and level - 1 in outline and value_of(element, "text:is-list-header") != "true":
                label = self._counters["Outline"].next_label(outline, level - 1)
        text = f"{label or ''} {text}"
        return [
            Paragraph(text, label is not None, depth) if level is None else Heading(text, level),
            *attached,
        ]

    def _list(self, element: Element, style: str, depth: int) -> Iterator[Block]:
        style = value_of(element, "text:style-name") or style
        continues = value_of(element, "text:continue-numbering") == "true" or value_of(
            element, "text:continue-list"
        )
        if not depth and not continues:
            self._counters[style] = ListCounter()
        counter = self._counters[style]
        for item in element.children:
            if start := item.get_attribute_integer("text:start-value"):
                counter.counts[depth] = start - 1
            for index, child in enumerate(item.get_elements("text:p | text:h | text:list")):
                if child.tag == "text:list":
                    yield from self._list(child, style, depth + 1)
                else:
                    is_labelled = not index and item.tag == "text:list-item"
                    label = counter.next_label(self._levels.get(style, {}), depth) if is_labelled else ""
                    yield from self._paragraph(child, label, depth)

    def _cells(self, row: Element) -> list[Cell]:
        cells = []
        for cell in row.get_elements("table:table-cell"):
            across, down, repeats = (
                count(cell, f"table:number-{name}")
                for name in ("columns-spanned", "rows-spanned", "columns-repeated")
            )
            cells += [Cell(self.blocks(cell), across, down)] * min(repeats, _MAX_REPEATS)
        return cells


def value_of(element: Element, name: str) -> str:
    return element.get_attribute_string(name) or ""


def _checkbox(box: Element) -> str:
    is_ticked = (
        value_of(box, "form:current-state") == "checked" or value_of(box, "form:current-selected") == "true"
    )
    return f"{checkbox(is_ticked)} {value_of(box, 'form:label')}"


def _levels(style: Element) -> dict[int, Level]:
    levels = {
        count(rule, "text:level") - 1: Level(bullet(value_of(rule, "text:bullet-char")))
        for rule in style.get_elements("text:list-level-style-bullet")
    }
    for rule in style.get_elements("text:list-level-style-number | text:outline-level-style"):
        number, written = count(rule, "text:level"), value_of(rule, "style:num-format")[:1]
        shown = range(max(1, number + 1 - count(rule, "text:display-levels")), min(number, 9) + 1)
        numbers = ".".join(f"%{level}" for level in shown) if written else ""
        pattern = value_of(rule, "style:num-prefix") + numbers + value_of(rule, "style:num-suffix")
        levels[number - 1] = Level(pattern, written, count(rule, "text:start-value"))
    return levels


def _note_mark(element: Element) -> str:
    return "".join(f"[^{citation.text}]" for citation in element.get_elements("text:note-citation"))


def _spaced(text: str | None) -> str:
    return re.sub(r"[ \t\r\n]+", " ", text or "")
