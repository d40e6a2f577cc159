"""OpenDocument texts, cited by section, and presentations, cited by slide."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from istok.rag.readers.archives import Archive, Element, attribute, local_name, whole_number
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
from istok.rag.readers.list_numbers import Level, ListCounter
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import reads
from istok.rag.readers.slides import read_slides
from istok.rag.readers.word_styles import is_code_style, level_of_style

_UNSEEN = frozenset(
    {"tracked-changes", "table-of-content", "forms", "binary-data", "desc", "number", "ruby-text"}
)
_SHAPES = frozenset({"frame", "custom-shape", "g", "rect", "ellipse", "annotation"})
_FURNITURE = ("page-number", "date-time", "header", "footer")
_MAX_REPEATS = 100


@reads("odt", "odp")
def read(kind: str, data: bytes) -> Reading:
    archive = Archive(data)
    content = archive.xml("content.xml")
    document = _Document([*([archive.xml("styles.xml")] if "styles.xml" in archive else []), content])
    if kind == "odp":
        return read_slides(document.blocks(page) for page in content.iterfind("{*}body/*/{*}page"))
    return read_blocks(block for body in content.iterfind("{*}body") for block in document.blocks(body))


def inline_text(element: Element, apart: list[Element]) -> str:
    """A paragraph's own text. The notes and shapes anchored in it go to `apart`."""
    pieces = [_spaced(element.text)]
    for child in element:
        name = local_name(child)
        if name == "s":
            pieces.append(" " * min(whole_number(attribute(child, "c"), 1), _MAX_REPEATS))
        elif name in ("tab", "line-break"):
            pieces.append("\t" if name == "tab" else "\n")
        elif name == "note":
            pieces.append(_note_mark(child))
            apart.append(child)
        elif name in _SHAPES:
            apart.append(child)
        elif name not in _UNSEEN:
            pieces.append(inline_text(child, apart))
        pieces.append(_spaced(child.tail))
    return "".join(pieces)


class _Document:
    def __init__(self, parts: Sequence[Element]) -> None:
        self._parents = {
            attribute(style, "name"): attribute(style, "parent-style-name")
            for part in parts
            for style in part.iter("{*}style")
        }
        self._levels = {
            attribute(style, "name", "Outline"): _levels(style)
            for part in parts
            for style in part.iter("{*}list-style", "{*}outline-style")
        }
        self._counters: defaultdict[str, ListCounter] = defaultdict(ListCounter)

    def blocks(self, container: Element) -> list[Block]:
        blocks: list[Block] = []
        for block in (block for child in container for block in self._blocks_of(child)):
            if isinstance(block, Code) and blocks and isinstance(last := blocks[-1], Code):
                blocks[-1] = Code(f"{last.text}\n{block.text}")
            else:
                blocks.append(block)
        return blocks

    def _blocks_of(self, element: Element) -> list[Block]:
        name = local_name(element)
        if name in ("p", "h"):
            return self._paragraph(element)
        if name == "list":
            return list(self._list(element, "", 0))
        if name == "table":
            return table_blocks([self._cells(row) for row in _rows(element)])
        if name == "note":
            return [Paragraph(f"{_note_mark(element)}: {plain_text(self.blocks(element))}")]
        if name == "frame" and attribute(element, "class") == "title":
            return [Heading(plain_text(self.blocks(element)), 1)]
        return [] if name in _UNSEEN or attribute(element, "class") in _FURNITURE else self.blocks(element)

    def _paragraph(self, element: Element, label: str | None = None, depth: int = 0) -> list[Block]:
        apart: list[Element] = []
        text = inline_text(element, apart)
        attached = [block for anchored in apart for block in self._blocks_of(anchored)]
        style = attribute(element, "style-name")
        names = [name.replace("_20_", " ") for name in (style, self._parents.get(style, ""))]
        if any(map(is_code_style, names)):
            return [Code(text), *attached]
        if not text.strip():
            return attached
        level = next((level for level in map(level_of_style, names) if level is not None), None)
        if local_name(element) == "h":
            level = whole_number(attribute(element, "outline-level"), 1)
            if label is None and "Outline" in self._levels and attribute(element, "is-list-header") != "true":
                label = self._counters["Outline"].next_label(self._levels["Outline"], level - 1)
        text = f"{label or ''} {text}"
        return [
            Paragraph(text, label is not None, depth) if level is None else Heading(text, level),
            *attached,
        ]

    def _list(self, element: Element, style: str, depth: int) -> Iterator[Block]:
        style = attribute(element, "style-name") or style
        continues = attribute(element, "continue-numbering") == "true" or attribute(element, "continue-list")
        if not depth and not continues:
            self._counters[style] = ListCounter()
        counter = self._counters[style]
        for item in element:
            if start := attribute(item, "start-value"):
                counter.counts[depth] = whole_number(start, 1) - 1
            for index, child in enumerate(item):
                if local_name(child) == "list":
                    yield from self._list(child, style, depth + 1)
                elif local_name(child) in ("p", "h"):
                    is_first = all(local_name(before) not in ("p", "h", "list") for before in item[:index])
                    is_labelled = is_first and local_name(item) == "list-item"
                    label = counter.next_label(self._levels.get(style, {}), depth) if is_labelled else ""
                    yield from self._paragraph(child, label, depth)

    def _cells(self, row: Element) -> list[Cell]:
        cells = []
        for cell in row.iterfind("{*}table-cell"):
            across, down, repeats = (
                whole_number(attribute(cell, f"number-{name}"), 1)
                for name in ("columns-spanned", "rows-spanned", "columns-repeated")
            )
            cells += [Cell(self.blocks(cell), across, down)] * min(repeats, _MAX_REPEATS)
        return cells


def _rows(table: Element) -> Iterator[Element]:
    for child in table:
        yield from [child] if local_name(child) == "table-row" else _rows(child)


def _levels(style: Element) -> dict[int, Level]:
    levels = {}
    for rule in style:
        number = whole_number(attribute(rule, "level"), 1)
        if local_name(rule) in ("list-level-style-number", "outline-level-style"):
            written = attribute(rule, "num-format")[:1]
            shown = range(max(1, number + 1 - whole_number(attribute(rule, "display-levels"), 1)), number + 1)
            numbers = ".".join(f"%{level}" for level in shown[:9]) if written else ""
            pattern = attribute(rule, "num-prefix") + numbers + attribute(rule, "num-suffix")
            levels[number - 1] = Level(pattern, written, whole_number(attribute(rule, "start-value"), 1))
    return levels


def _note_mark(note: Element) -> str:
    return f"[^{note.findtext('{*}note-citation') or ''}]"


def _spaced(text: str | None) -> str:
    return re.sub(r"[ \t\r\n]+", " ", text or "")
