"""What formatted documents are made of (headings, paragraphs, code, tables), and its way into chunks."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from istok.rag.chunking import outline
from istok.rag.chunking.packing import Line, Section, keep_whole, pack
from istok.rag.readers.inline import Script, linked, resolved, scripted, without_embedded_files
from istok.rag.readers.reading import Reading
from istok.rag.readers.tables import Merges, merged_rows, table_sections
from istok.rag.uris import locator

# A longer "heading" is body text that somebody gave a heading's style.
_MAX_HEADING_CHARS = 250
_MAX_LOCATOR_CHARS = 100
_MAX_COLUMN_SPAN = 100
_LAYOUT_CELL_CHARS = 1000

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
# What an element of any markup holds: loose text, and the blocks that stand within it.
Piece = str | Block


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
    def text(block: Block) -> str:
        rows = block.rows if isinstance(block, Table) else [[block.text]]
        return "; ".join(", ".join(filter(None, row)) for row in rows)

    return one_line(" ".join(map(text, blocks)))


def running_heads(margins: Iterable[Iterable[Block]]) -> list[Block]:
    """Each once. They carry a document's code, version or owner."""
    texts = dict.fromkeys(map(plain_text, margins))
    return [Paragraph(text) for text in texts if not _PAGE_NUMBER.fullmatch(text)]


def text_of(pieces: Iterable[Piece]) -> str:
    return "".join(piece for piece in pieces if isinstance(piece, str))


def _joined(pieces: Iterable[Piece]) -> list[Piece]:
    runs = groupby(pieces, lambda piece: isinstance(piece, str))
    return [piece for is_text, run in runs for piece in ([text_of(run)] if is_text else run)]


def with_script(pieces: list[Piece], script: Script) -> list[Piece]:
    return [scripted(p, script) if isinstance(p, str) else p for p in pieces] if script else pieces


def with_link(pieces: list[Piece], address: str | None) -> list[Piece]:
    """The address follows the link's words, or the last paragraph of a shape that is a link as a whole."""
    if address and text_of(pieces).strip():
        return [linked(piece, address) if isinstance(piece, str) else piece for piece in _joined(pieces)]
    if address and (blocks := as_blocks(pieces)) and isinstance(last := blocks[-1], Paragraph | Heading):
        return [*blocks[:-1], replace(last, text=linked(last.text, address))]
    return pieces


def as_blocks(pieces: Iterable[Piece], *, joins_code: bool = False) -> list[Block]:
    """Blank lines cut loose text into paragraphs. A word processor has one for each line of a listing."""
    blocks: list[Block] = []
    for piece in _joined(pieces):
        if isinstance(piece, str):
            blocks += [Paragraph(part) for part in re.split(r"\n\s*\n", piece) if part.strip()]
        elif joins_code and isinstance(piece, Code) and blocks and isinstance(last := blocks[-1], Code):
            blocks[-1] = Code(f"{last.text}\n{piece.text}")
        else:
            blocks.append(piece)
    return blocks


def as_paragraph(
    pieces: list[Piece], level: int | None = None, label: str = "", depth: int = 0, *, is_code: bool = False
) -> list[Piece]:
    """The text as one block, followed by the notes and shapes that are anchored in it."""
    text, attached = text_of(pieces), [piece for piece in pieces if not isinstance(piece, str)]
    if is_code or not text.strip():
        return [Code(text), *attached] if is_code else [*attached]
    text = f"{label} {text}"
    return [Paragraph(text, bool(label), depth) if level is None else Heading(text, level), *attached]


def table_blocks(rows: Sequence[Sequence[Cell]]) -> list[Block]:
    """A table, or its cells' own blocks if it only lays out the page."""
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


def _grid(rows: Sequence[Sequence[Cell]], texts: Sequence[Sequence[str]]) -> list[list[str]]:
    placed: defaultdict[int, dict[int, str]] = defaultdict(dict)
    merges: Merges = {}
    # For each column: the first and the last row of its latest cell.
    spans: dict[int, tuple[int, int]] = {}
    for number, (row, row_texts) in enumerate(zip(rows, texts, strict=True)):
        column = 0
        for cell, text in zip(row, row_texts, strict=True):
            while column in spans and spans[column][1] >= number:
                column += 1
            top = spans[column][0] if cell.continues_above and column in spans else number
            if text and top == number:
                placed[number][column] = text
            bottom, end = number + cell.down - 1, column + max(1, min(cell.across, _MAX_COLUMN_SPAN))
            merges[top, column] = (bottom, end - 1)
            spans |= dict.fromkeys(range(column, end), (top, bottom))
            column = end
    return [cells for cells, _ in merged_rows(placed, merges)]


def read_blocks(blocks: Iterable[Block]) -> Reading:
    """A document without pages: it is cited by section."""
    return Reading(pack(block_sections(blocks)))


def read_slides(slides: Iterable[Iterable[Block]]) -> Reading:
    titled = (sorted(blocks, key=lambda block: not isinstance(block, Heading)) for blocks in slides)
    sections = (block_sections(blocks, locator(slide=number)) for number, blocks in enumerate(titled, 1))
    return Reading(pack(section for slide in sections for section in slide))


def block_sections(
    blocks: Iterable[Block], place: str = "", path: list[outline.Heading] | None = None
) -> list[Section]:
    """Their lines are all at `place`, or else each at the heading above it. `path` is `outline_sections`'."""
    lines: list[Line] = []
    headings: list[outline.Heading] = []
    here, body_end, in_list = place, 0, False
    for block in blocks:
        if not (added := _lines(block, here)):
            continue
        is_item = isinstance(block, Paragraph) and block.is_item
        if lines and not (is_item and in_list):
            lines.append(Line("", here))
        in_list = is_item
        lines += added
        if isinstance(block, Heading) and len(title := _LINK.sub("", added[0].text)) <= _MAX_HEADING_CHARS:
            headings.append(outline.Heading(len(lines) - 1, len(lines), block.level, title))
            if not place:
                # Headings that stand one above another open the same chunk, which is cited at the last.
                here = locator(section=title[:_MAX_LOCATOR_CHARS].rstrip())
                for line in lines[body_end:]:
                    line.place = here
        else:
            body_end = len(lines)
    return outline.outline_sections(lines, headings, path) if lines else []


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
