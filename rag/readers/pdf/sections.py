"""A PDF's pages into sections. No chunk spans two pages, so each is cited at the page it is on."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import dropwhile

from istok.rag.chunking.packing import Section
from istok.rag.readers.blocks import Block, Heading, Paragraph, Table, block_sections, one_line
from istok.rag.readers.pdf.paragraphs import Hyphens, Passage
from istok.rag.uris import locator

_HEADING_SIZE = 1.18
_MAX_HEADING_CHARS = 140
_TITLE = re.compile(r"[\W\d]*([^\W\d])[^…]*[^\W\d]{2}[^…]*(?<![,;:])")

Pages = Mapping[int, Sequence[Passage | Table]]


def pdf_sections(pages: Pages, bookmarks: Mapping[str, int]) -> Iterator[Section]:
    """`bookmarks` gives the level of each title in the document's outline."""
    hyphens = Hyphens(text for parts in pages.values() for part in parts for text in _texts(part))
    headings = _Headings(pages, bookmarks)
    path: list[Heading] = []
    previous: list[Block] = []
    for number in sorted(pages):
        blocks = _blocks(pages[number], hyphens, headings)
        header = _carried_header(previous, blocks)
        if header and isinstance(table := blocks[0], Table):
            blocks[0] = Table([header, *table.rows])
        sections = block_sections(blocks, locator(page=number))
        yield from _under(path, blocks, sections, carries_header=bool(header))
        for heading in (block for block in blocks if isinstance(block, Heading)):
            path = [*(above for above in path if above.level < heading.level), heading]
        previous = blocks


def _texts(part: Passage | Table) -> list[str]:
    return [cell for row in part.rows for cell in row] if isinstance(part, Table) else [part.text]


class _Headings:
    """Knows a heading by the outline or, in a document with none, by its larger or bold type."""

    def __init__(self, pages: Pages, bookmarks: Mapping[str, int]) -> None:
        self._bookmarks = {_bare(title): level for title, level in bookmarks.items() if _bare(title)}
        sizes: Counter[float] = Counter()
        bold = 0
        for part in (part for parts in pages.values() for part in parts if isinstance(part, Passage)):
            sizes[round(part.size, 1)] += len(part.text)
            bold += len(part.text) * part.is_bold
        self._body_size = max(sizes, key=sizes.__getitem__, default=0)
        self._is_body_bold = 2 * bold > sizes.total()

    def level(self, text: str, passage: Passage) -> int | None:
        if len(text) > _MAX_HEADING_CHARS or passage.size < 0.95 * self._body_size:
            return None
        if len(self._bookmarks) > 2:
            return None if "…" in text else self._bookmarks.get(_bare(text))
        is_large = passage.size >= _HEADING_SIZE * self._body_size
        stands_out = is_large or (passage.is_bold and not self._is_body_bold)
        title = _TITLE.fullmatch(text)
        is_title = stands_out and title and not title[1].islower()
        # The larger the type, the higher the heading.
        return -round(passage.size) if is_title else None


def _bare(title: str) -> str:
    """Outlines often leave out a heading's number."""
    return re.sub(r"^[\d.\s]+", "", one_line(title).lower())


def _blocks(parts: Sequence[Passage | Table], hyphens: Hyphens, headings: _Headings) -> list[Block]:
    blocks: list[Block] = []
    for part in parts:
        if isinstance(part, Table):
            blocks.append(Table([[hyphens.mended(cell) for cell in row] for row in part.rows]))
            continue
        text = hyphens.mended(part.text)
        if (level := headings.level(text, part)) is not None:
            blocks.append(Heading(text, level))
        elif part.follows_closely and blocks and isinstance(above := blocks[-1], Paragraph):
            blocks[-1] = Paragraph(f"{above.text}\n{text}")
        else:
            blocks.append(Paragraph(text))
    return blocks


def _carried_header(previous: Sequence[Block], blocks: Sequence[Block]) -> Sequence[str] | None:
    """The header of a table that runs on from the page before without repeating it."""
    if (
        previous
        and blocks
        and isinstance(above := previous[-1], Table)
        and isinstance(below := blocks[0], Table)
    ):
        header, first = _below_titles(above)[0], _below_titles(below)[0]
        if len(header) == len(first) and header != first and _shape(first) == _shape(above.rows[-1]):
            return header
    return None


def _below_titles(table: Table) -> Sequence[Sequence[str]]:
    return list(dropwhile(lambda row: len(set(row) - {""}) < 2, table.rows)) or table.rows


def _shape(row: Sequence[str]) -> list[bool]:
    return [cell[:1].isdigit() for cell in row]


def _under(
    path: Sequence[Heading], blocks: Sequence[Block], sections: Sequence[Section], *, carries_header: bool
) -> Iterator[Section]:
    """The page's sections, under the headings that are still in force from earlier pages."""
    levels = {one_line(block.text): block.level for block in blocks if isinstance(block, Heading)}
    for section in sections:
        top = levels.get(section.heading.partition(" > ")[0])
        above = [heading.text for heading in path if top is None or heading.level < top]
        lines = section.lines
        # Its rows keep the carried header, so each chunk gets it as a repeat, not as a line of this page.
        if carries_header and section is sections[0] and len(lines) > 1 and lines[1].header:
            lines = lines[1:]
        yield replace(section, lines=lines, heading=" > ".join(filter(None, [*above, section.heading])))
