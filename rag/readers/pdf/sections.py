"""A PDF's pages into sections. No chunk spans two pages, so each is cited at the page it is on."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from istok.rag.chunking import outline
from istok.rag.chunking.packing import Section
from istok.rag.readers.blocks import Block, Heading, Paragraph, Table, block_sections, one_line
from istok.rag.readers.pdf.layout import RunningHeads
from istok.rag.readers.pdf.paragraphs import Hyphens, Part, Passage
from istok.rag.readers.tables import has_values, header_span
from istok.rag.uris import locator

_HEADING_SIZE = 1.18
_MAX_HEADING_CHARS = 140
_MAX_CAPTIONS = 2
_TITLE = re.compile(r"[\W\d]*([^\W\d])[^…]*[^\W\d]{2}[^…]*(?<![,;:])")


def pdf_sections(
    pages: Mapping[int, Sequence[Part]], bookmarks: Mapping[str, int], heads: RunningHeads
) -> Iterator[Section]:
    """`bookmarks` gives the level of each title in the document's outline."""
    whole = [part for parts in pages.values() for part in parts]
    hyphens, headings = Hyphens(whole), _Headings(whole, bookmarks)
    path: list[outline.Heading] = []
    # The last table so far, and what has come after it apart from notes and running heads.
    above, between = Table(()), list[Block]()
    for number in sorted(pages):
        blocks: list[Block] = []
        place, header, is_first_table = locator(page=number), list[Sequence[str]](), True
        for part in map(hyphens.mended, pages[number]):
            if isinstance(part, Table):
                if is_first_table and above.rows and (header := _carried_header(above, part, between)):
                    # The table opens a section, so that its first chunk repeats the header too.
                    yield from block_sections(blocks, place, path)
                    blocks, part = [], Table([*header, *part.rows])
                above, between, is_first_table = part, [], False
                blocks.append(part)
                continue
            block = headings.block(part)
            between += [] if heads.is_running(part.text) or headings.is_small(part) else [block]
            last = blocks[-1] if blocks and part.follows_closely else None
            if isinstance(last, Paragraph) and isinstance(block, Paragraph):
                blocks[-1] = Paragraph(f"{last.text}\n{part.text}")
            else:
                blocks.append(block)
        for index, section in enumerate(block_sections(blocks, place, path)):
            # Its rows keep the carried header, so each chunk gets it as a repeat, not as a line of this page.
            rows = section.lines[len(header) :]
            yield replace(section, lines=rows) if not index and rows and rows[0].header else section


class _Headings:
    """Knows a heading by the outline or, in a document with none, by its larger or bold type."""

    def __init__(self, parts: Sequence[Part], bookmarks: Mapping[str, int]) -> None:
        self._bookmarks = {_bare(title): level for title, level in bookmarks.items() if _bare(title)}
        passages = [part for part in parts if isinstance(part, Passage) and part.size]
        sizes: Counter[float] = Counter()
        for passage in passages:
            sizes[round(passage.size, 1)] += len(passage.text)
        self._body_size = max(sizes, key=sizes.__getitem__, default=0)
        self._is_body_bold = 2 * sum(len(each.text) for each in passages if each.is_bold) > sizes.total()

    def is_small(self, passage: Passage) -> bool:
        return passage.size <= 0.95 * self._body_size

    def block(self, passage: Passage) -> Block:
        if len(text := passage.text) > _MAX_HEADING_CHARS or self.is_small(passage):
            return Paragraph(text)
        if len(self._bookmarks) > 2:
            level = None if "…" in text else self._bookmarks.get(_bare(text))
            return Heading(text, level) if level else Paragraph(text)
        is_large = passage.size >= _HEADING_SIZE * self._body_size
        stands_out = is_large or (passage.is_bold and not self._is_body_bold)
        is_title = stands_out and (title := _TITLE.fullmatch(text)) and not title[1].islower()
        # The larger the type, the higher the heading.
        return Heading(text, -round(passage.size)) if is_title else Paragraph(text)


def _bare(title: str) -> str:
    """Outlines often leave out a heading's number."""
    return re.sub(r"^[\d.\s]+", "", one_line(title).lower())


def _carried_header(above: Table, below: Table, between: Sequence[Block]) -> list[Sequence[str]]:
    """The header of a table that runs on from the page before without repeating it."""
    header = list(above.rows[slice(*header_span(above.rows))])
    first = next((row for row in below.rows if len(set(row) - {""}) > 1), below.rows[0])
    if not header or len(header[0]) != len(first) or first in header:
        return []
    # Under a caption, only figures in the first row tell the rest of a table from a new one.
    if has_values(first):
        is_caption = len(between) <= _MAX_CAPTIONS and not any(isinstance(b, Heading) for b in between)
        return header if is_caption else []
    # A row of words under a table with figures is the header of another.
    shapes = {tuple(cell[:1].isdigit() for cell in row) for row in (first, above.rows[-1])}
    return header if len(shapes) == 1 and not between else []
