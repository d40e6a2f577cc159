"""OpenDocument texts, cited by section, and presentations, cited by slide."""

import re
from collections import defaultdict
from collections.abc import Iterator

from istok.config.environment import Settings
from istok.rag.readers import blocks as doc
from istok.rag.readers.blocks import Block, Cell, Heading, Paragraph, Piece, plain_text
from istok.rag.readers.equations import equation_text
from istok.rag.readers.inline import checkbox, comment
from istok.rag.readers.markup import Element, Part, attribute, whole_number
from istok.rag.readers.office.embedded import Inserted
from istok.rag.readers.reading import Reading
from istok.rag.readers.styles import CODE_STYLE, Level, ListCounter, Styles, bullet, level_of_style

ROWS = "table-row | */table-row | table-row-group//table-row"

_UNSEEN = ("tracked-changes", "table-of-content", "number", "forms")
_FURNITURE = ("page-number", "date-time", "header", "footer")
# Only these and their children have text to show. Elsewhere it is an author's name or a shape's description.
_RUNNING_TEXT = ("p", "h", "span", "a", "meta", "meta-field", "ruby", "ruby-base")
# A picture beside an object, a table or another picture only stands in for that.
_STANDS_IN = "../object | ../object-ole | ../table | following-sibling::image"
_MAX_REPEATS = 100


def read(kind: str, data: bytes, settings: Settings) -> Reading:
    walker = Walker(Part.root(data), Inserted(settings))
    if kind == "odp":
        reading = doc.read_slides(map(walker.blocks, walker.body.iterfind("page")))
    else:
        heads = doc.running_heads(map(walker.blocks, walker.all("master-styles/master-page/*")))
        reading = doc.read_blocks([*heads, *walker.blocks(walker.body)])
    return walker.inserted.after(reading, data)


class Walker:
    def __init__(self, package: Part, inserted: Inserted) -> None:
        self._package, self.inserted = package, inserted
        self._roots = [part.xml for name in ("styles.xml", "content.xml") for part in package.at(name)]
        self.body = self.all("body/*")[0]
        looks = {s.get("name", "?"): {"basedOn": s.get("parent-style-name", "")} for s in self.all("*/style")}
        for style in self.all("*/style[text-properties]"):
            looks[style.get("name", "?")].update(style.findall("text-properties")[0].attrib)
        self._styles = Styles(looks)
        self._levels = {style.get("name"): _levels(style) for style in self.all("*/list-style")}
        self._outline = next(map(_levels, self.all("*/outline-style")), {})
        self._counters: defaultdict[str | None, ListCounter] = defaultdict(ListCounter)
        self._checkboxes = {box.get("id"): _checkbox(box) for box in self.body.iter("checkbox", "radio")}

    def all(self, path: str) -> list[Element]:
        return [element for root in self._roots for element in root.iterfind(path)]

    def is_struck(self, style: str, around: bool = False) -> bool:
        """A style that does not say has it as the text around it. Calc may give only the line's type."""
        lines = [self._styles[style].get(f"text-line-through-{name}") for name in ("style", "type")]
        return "none" not in lines if any(lines) else around

    def blocks(self, element: Element) -> list[Block]:
        return doc.as_blocks(self.content(element), joins_code=True)

    def content(self, element: Element, is_struck: bool = False) -> list[Piece]:
        if element.tag not in _RUNNING_TEXT and next(element.iterancestors()).tag not in _RUNNING_TEXT:
            return [piece for child in element for piece in self.pieces(child, is_struck)]
        look = self._styles[style := element.get("style-name", "")]
        if look.get("display") == "none":
            return []
        is_struck = self.is_struck(style, is_struck)
        pieces: list[Piece] = ["" if is_struck else _spaced(element.text)]
        for child in element:
            pieces += [*self.pieces(child, is_struck), "" if is_struck else _spaced(child.tail)]
        shift = look.get("text-position", "").partition(" ")[0].strip("0%")
        return doc.with_script(pieces, "_" if shift.startswith(("sub", "-")) else "^" if shift else "")

    def pieces(self, element: Element, is_struck: bool = False) -> list[Piece]:
        match element.tag:
            case tag if tag in _UNSEEN or element.get("class") in _FURNITURE:
                return []
            case "s":
                return [" " * min(whole_number(element.get("c")), _MAX_REPEATS)]
            case "tab" | "line-break":
                return ["\t" if element.tag == "tab" else "\n"]
            case "p" | "h":
                return self._paragraph(element)
            case "list":
                return list(self._list(element, "", 0))
            case "table":
                return [*doc.table_blocks([list(self._cells(row)) for row in element.xpath(ROWS)])]
            case "note":
                mark = f"[^{element.findtext('note-citation')}]"
                return [mark, Paragraph(f"{mark}: {plain_text(self.blocks(element))}")]
            case "annotation":
                return [Paragraph(comment(plain_text(self.blocks(element))))]
            case "control":
                return [] if is_struck else [self._checkboxes.get(element.get("control"), "")]
            case "object":
                files = self._package.at(f"{element.get('href')}/content.xml")
                root = files[0].xml if files else element
                equations = [equation_text(math) for math in root.iter("math") if not is_struck]
                return [*equations, *(b for chart in root.iterfind("body/chart") for b in self.blocks(chart))]
            case "image" if not element.xpath(_STANDS_IN):
                files = self._package.at(element.get("href", ""))
                read = [block for part in files for block in self.inserted.pictures.read(part.read())]
                return [*self.content(element), *read]
            case _ if element.get("class") == "title":
                return [Heading(plain_text(self.blocks(element)), 1)]
        link = element.get("href") if element.tag == "a" else attribute(element, "event-listeners/*", "href")
        return doc.with_link(self.content(element, is_struck), link)

    def _paragraph(self, element: Element, label: str = "", depth: int | None = None) -> list[Piece]:
        """`depth` is that of the list that it is in."""
        pieces, style = self.content(element), element.get("style-name", "")
        names = [name.replace("_20_", " ") for name in (style, self._styles[style].get("basedOn", ""))]
        level = next((level for level in map(level_of_style, names) if level is not None), None)
        if element.tag == "h" and doc.text_of(pieces).strip():
            level = whole_number(element.get("outline-level"))
            if depth is None and level - 1 in self._outline and element.get("is-list-header") != "true":
                label = self._counters[None].next_label(self._outline, level - 1)
        return doc.as_paragraph(pieces, level, label, depth or 0, is_code=any(map(CODE_STYLE.search, names)))

    def _list(self, element: Element, style: str, depth: int) -> Iterator[Piece]:
        style = element.get("style-name") or style
        if not depth and element.get("continue-numbering") != "true" and not element.get("continue-list"):
            self._counters[style] = ListCounter()
        counter, levels = self._counters[style], self._levels.get(style, {})
        for item in element:
            if start := whole_number(item.get("start-value"), 0):
                counter.counts[depth] = start - 1
            for index, child in enumerate(item.iterchildren("p", "h", "list")):
                if child.tag == "list":
                    yield from self._list(child, style, depth + 1)
                else:
                    # A blank label keeps an item's further paragraphs in the list.
                    label = counter.next_label(levels, depth) if not index and item.tag == "list-item" else ""
                    yield from self._paragraph(child, label or " ", depth)

    def _cells(self, row: Element) -> Iterator[Cell]:
        for cell in row.iterfind("table-cell"):
            own = Cell(self.blocks(cell), count(cell, "columns-spanned"), count(cell, "rows-spanned"))
            yield from [own] * min(count(cell, "columns-repeated"), _MAX_REPEATS)


def count(element: Element, name: str) -> int:
    return whole_number(element.get(f"number-{name}"))


def _checkbox(box: Element) -> str:
    is_ticked = box.get("current-state") == "checked" or box.get("current-selected") == "true"
    return f"{checkbox(is_ticked)} {box.get('label', '')}"


def _levels(style: Element) -> dict[int, Level]:
    levels = {}
    for rule in style:
        number, written = whole_number(rule.get("level")), rule.get("num-format", "")[:1]
        shown = range(max(1, number + 1 - whole_number(rule.get("display-levels"))), min(number, 9) + 1)
        numbers = ".".join(f"%{level}" for level in shown) if written else ""
        pattern = rule.get("num-prefix", "") + numbers + rule.get("num-suffix", "")
        if rule.tag in ("list-level-style-bullet", "list-level-style-image"):
            pattern = bullet(rule.get("bullet-char", ""))
        levels[number - 1] = Level(pattern, written, whole_number(rule.get("start-value")))
    return levels


def _spaced(text: str | None) -> str:
    return re.sub(r"[ \t\r\n]+", " ", text or "")
