"""What formatted documents are made of (headings, paragraphs, code, tables), and its way into chunks."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from istok.rag.chunking import outline
from istok.rag.chunking.packing import Line, Section, keep_whole, pack
from istok.rag.readers.inline import linked, resolved, without_embedded_files
from istok.rag.readers.reading import Reading
from istok.rag.readers.tables import table_sections
from istok.rag.uris import locator

# A longer "heading" is body text that somebody gave a heading's style.
_MAX_HEADING_CHARS = 250
_MAX_LOCATOR_CHARS = 100
_MAX_COLUMN_SPAN = 100
_LAYOUT_CELL_CHARS = 1000
# A merged cell is repeated in each of its rows and columns, so that each value stands under its header.
MAX_REPEATED_CELL_CHARS = 200

# Private-use characters are symbol-font glyphs and icons; they mean nothing without their font.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\xad\u200b\u200e\u200f\u2060\ufeff\ue000-\uf8ff]")
# An address stays in a heading's line, but is no part of the section's name.
_LINK = re.compile(r" \(\w+://\S+\)")
_PAGE_NUMBER = re.compile(r"(?i)(?:page|of|страница|стр|лист|из|[\W\d])*")
_PLAIN_FORMS = str.maketrans(
    {"\xa0": " ", "\u2010": "-", "\u2011": "-", "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
)


@dataclass(frozen=True, slots=True)
class Heading:
    text: str
    level: int


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: str
    # Items of a list follow one another without a blank line.
    is_item: bool = False
    depth: int = 0


@dataclass(frozen=True, slots=True)
class Code:
    text: str


@dataclass(frozen=True, slots=True)
class Table:
    rows: Sequence[Sequence[str]]


Block = Heading | Paragraph | Code | Table


@dataclass(frozen=True, slots=True)
class Cell:
    """A cell as HTML has it: those that it covers are left out of their rows."""

    blocks: Sequence[Block]
    across: int = 1
    down: int = 1
    # Word and RTF write a cell merged down in each of its rows instead.
    continues_above: bool = False


def clean(text: str) -> str:
    """The text as a person would type it: no soft hyphens, ligatures, or й in two parts."""
    text = without_embedded_files(_INVISIBLE.sub("", text))
    return text if text.isascii() else unicodedata.normalize("NFC", resolved(text)).translate(_PLAIN_FORMS)


def one_line(text: str) -> str:
    return " ".join(clean(text).split())


def plain_text(blocks: Iterable[Block]) -> str:
    parts = (
        "; ".join(", ".join(filter(None, row)) for row in block.rows)
        if isinstance(block, Table)
        else block.text
        for block in blocks
    )
    return one_line(" ".join(parts))


def running_heads(margins: Iterable[Iterable[Block]]) -> list[Block]:
    """Each once. They carry a document's code, version or owner."""
    texts = dict.fromkeys(map(plain_text, margins))
    return [Paragraph(text) for text in texts if not _PAGE_NUMBER.fullmatch(text)]


def with_link(blocks: Sequence[Block], address: str | None) -> list[Block]:
    """Of a shape that is a link as a whole, as a button is."""
    if address and blocks and isinstance(last := blocks[-1], Paragraph | Heading):
        return [*blocks[:-1], replace(last, text=linked(last.text, address))]
    return list(blocks)


def whole_number(text: str | None, default: int) -> int:
    """A count that markup gives as text, such as a cell's span."""
    return int(text) if text and text.strip().isdecimal() and len(text) < 12 else default


def with_code_joined(blocks: Iterable[Block]) -> list[Block]:
    """In a word processor, each line of a listing is a paragraph of its own."""
    joined: list[Block] = []
    for block in blocks:
        if isinstance(block, Code) and joined and isinstance(last := joined[-1], Code):
            joined[-1] = Code(f"{last.text}\n{block.text}")
        else:
            joined.append(block)
    return joined


def table_blocks(rows: Sequence[Sequence[Cell]]) -> list[Block]:
    """A table, or its cells' own blocks if it only lays out the page."""
    rows = _merged_down(rows)
    texts = [[plain_text(cell.blocks) for cell in row] for row in rows]
    cells = [cell for row in rows for cell in row]
    sizes = [len(text) for row in texts for text in row]
    if not any(sizes):
        return []
    largest = cells[sizes.index(max(sizes))].blocks
    holds_a_page = 2 * max(sizes) > sum(sizes) and (
        any(isinstance(block, Table) for block in largest)
        or (len(largest) > 1 and any(isinstance(block, Heading) for block in largest))
        or (len(largest) > 1 and max(sizes) > _LAYOUT_CELL_CHARS)
        or (len(rows) == 1 and isinstance(largest[0], Code))
    )
    if holds_a_page or all(sum(map(bool, row)) < 2 for row in texts):
        return [block for cell in cells for block in cell.blocks]
    return [Table(_grid(rows, texts))]


def _merged_down(rows: Sequence[Sequence[Cell]]) -> list[list[Cell]]:
    merged: list[list[Cell]] = []
    # For each column: where in `merged` the cell is that the one below would continue.
    above: dict[int, tuple[int, int]] = {}
    for number, row in enumerate(rows):
        merged.append([])
        column = 0
        for cell in row:
            if cell.continues_above and column in above:
                top, index = above[column]
                merged[top][index] = replace(merged[top][index], down=number - top + 1)
            else:
                above[column] = (number, len(merged[number]))
                merged[number].append(cell)
            column += cell.across
    return merged


def _grid(rows: Sequence[Sequence[Cell]], texts: Sequence[Sequence[str]]) -> list[list[str]]:
    grid: list[list[str]] = []
    # For each column: the text of a cell merged down, and the last row that it covers.
    covered: dict[int, tuple[str, int]] = {}
    for number, (row, row_texts) in enumerate(zip(rows, texts, strict=True)):
        placed = {column: text for column, (text, last) in covered.items() if last >= number}
        column, is_alone = 0, sum(map(bool, (*row_texts, *placed.values()))) < 2
        for cell, text in zip(row, row_texts, strict=True):
            while column in placed:
                column += 1
            # A cell that is alone in its row is a title, and no value of every column.
            repeated = text if len(text) <= MAX_REPEATED_CELL_CHARS and not is_alone else ""
            for part in [text, *[repeated] * (min(cell.across, _MAX_COLUMN_SPAN) - 1)]:
                placed[column] = part
                covered[column] = (
                    part if len(part) <= MAX_REPEATED_CELL_CHARS else "",
                    number + cell.down - 1,
                )
                column += 1
        grid.append([placed.get(column, "") for column in range(max(placed, default=-1) + 1)])
    return grid


def read_blocks(blocks: Iterable[Block], notes: Sequence[str] = ()) -> Reading:
    """A document without pages: it is cited by section."""
    return Reading(pack(block_sections(blocks)), tuple(notes))


def block_sections(blocks: Iterable[Block], place: str | None = None) -> list[Section]:
    """Sections whose lines are all at `place`, or else each at the heading above it."""
    lines: list[Line] = []
    headings: list[outline.Heading] = []
    here, body_end, in_list = place or "", 0, False
    for block in blocks:
        added = _lines(block, here)
        if not added:
            continue
        is_item = isinstance(block, Paragraph) and block.is_item
        if lines and not (is_item and in_list):
            lines.append(Line("", here))
        in_list = is_item
        lines += added
        if isinstance(block, Heading) and len(title := _LINK.sub("", added[0].text)) <= _MAX_HEADING_CHARS:
            headings.append(outline.Heading(len(lines) - 1, len(lines), block.level, title))
            if place is None:
                # Headings that stand one above another open the same chunk, which is cited at the last.
                here = locator(section=title[:_MAX_LOCATOR_CHARS].rstrip())
                for line in lines[body_end:]:
                    line.place = here
        else:
            body_end = len(lines)
    return outline.outline_sections(lines, headings) if lines else []


def _lines(block: Block, place: str) -> list[Line]:
    match block:
        case Table(rows):
            sections = table_sections(([clean(cell) for cell in row], place) for row in rows)
            return [line for section in sections for line in section.lines]
        case Code(text):
            lines = [Line(line.rstrip(), place) for line in clean(text).strip("\n").rstrip().split("\n")]
            keep_whole(lines)
            return lines if lines[-1].text else []
        case Heading(text):
            return [Line(title, place)] if (title := one_line(text)) else []
        case Paragraph(text, depth=depth):
            indent = "  " * min(depth, 8)
            filled = filter(None, map(str.split, clean(text).split("\n")))
            return [Line(indent + " ".join(words), place) for words in filled]
