"""A PDF's pages into sections. No chunk spans two pages, so each is cited at the page it is on."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from istok.rag.chunking.packing import Section
from istok.rag.readers.blocks import Block, Heading, Paragraph, Table, block_sections, one_line
from istok.rag.readers.pdf.margins import RunningHeads
from istok.rag.readers.pdf.paragraphs import Hyphens, Passage
from istok.rag.readers.tables import has_values, header_span
from istok.rag.uris import locator

_HEADING_SIZE = 1.18
_MAX_HEADING_CHARS = 140
_MAX_CAPTIONS = 2
_TITLE = re.compile(r"[\W\d]*([^\W\d])[^…]*[^\W\d]{2}[^…]*(?<![,;:])")

Pages = Mapping[int, Sequence[Passage | Table]]


def pdf_sections(pages: Pages, bookmarks: Mapping[str, int], heads: RunningHeads) -> Iterator[Section]:
    """`bookmarks` gives the level of each title in the document's outline."""
    hyphens = Hyphens(text for parts in pages.values() for part in parts for text in _texts(part))
    headings = _Headings(pages, bookmarks)
    path: list[Heading] = []
    # The last table so far, and what has come after it apart from notes and running heads.
    above: Table | None = None
    between: list[Passage] = []
    for number in sorted(pages):
        parts = list(pages[number])
        start = next((index for index, part in enumerate(parts) if isinstance(part, Table)), 0)
        header: Sequence[Sequence[str]] = ()
        for index, part in enumerate(parts):
            if isinstance(part, Table):
                if above and index == start and (header := _carried_header(above, part, between, headings)):
                    parts[index] = part = Table([*header, *part.rows])
                above, between = part, []
            elif not heads.is_running(part.text) and not headings.is_small(part):
                between.append(part)
        # The table opens a section, so that its first chunk repeats the header too.
        runs = [(parts[:start], 0), (parts[start:], len(header))] if header else [(parts, 0)]
        for run, carried in runs:
            blocks = _blocks(run, hyphens, headings)
            yield from _under(path, blocks, block_sections(blocks, locator(page=number)), carried)
            for heading in (block for block in blocks if isinstance(block, Heading)):
                path = [*(outer for outer in path if outer.level < heading.level), heading]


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

    def is_small(self, passage: Passage) -> bool:
        return passage.size < 0.95 * self._body_size

    def level(self, text: str, passage: Passage) -> int | None:
        if len(text) > _MAX_HEADING_CHARS or self.is_small(passage):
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


def _carried_header(
    above: Table, below: Table, between: Sequence[Passage], headings: _Headings
) -> Sequence[Sequence[str]]:
    """The header of a table that runs on from the page before without repeating it."""
    start, end = header_span(above.rows)
    header = above.rows[start:end]
    first = next((row for row in below.rows if len(set(row) - {""}) > 1), below.rows[0])
    if not header or len(header[0]) != len(first) or first in header:
        return ()
    # Under a caption, only figures in the first row tell the rest of a table from a new one.
    is_caption = len(between) <= _MAX_CAPTIONS and all(headings.level(p.text, p) is None for p in between)
    if between and not (is_caption and has_values(first)):
        return ()
    # A row of words under a table with figures is the header of another.
    return header if has_values(first) or _shape(first) == _shape(above.rows[-1]) else ()


def _shape(row: Sequence[str]) -> list[bool]:
    return [cell[:1].isdigit() for cell in row]


def _under(
    path: Sequence[Heading], blocks: Sequence[Block], sections: Sequence[Section], carried: int
) -> Iterator[Section]:
    """The page's sections, under the headings that are still in force from earlier pages."""
    levels = {one_line(block.text): block.level for block in blocks if isinstance(block, Heading)}
    for section in sections:
        top = levels.get(section.heading.partition(" > ")[0])
        above = [heading.text for heading in path if top is None or heading.level < top]
        lines = section.lines
        # Its rows keep the carried header, so each chunk gets it as a repeat, not as a line of this page.
        if section is sections[0] and len(lines) > carried and lines[carried].header:
            lines = lines[carried:]
        yield replace(section, lines=lines, heading=" > ".join(filter(None, [*above, section.heading])))
