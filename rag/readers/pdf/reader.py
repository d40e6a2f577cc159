"""PDF, cited by page. Scans, garbled text layers and pictures go through OCR."""

import math
import re
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from more_itertools import consecutive_groups, side_effect

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.chunking import outline
from istok.rag.chunking.packing import Section, pack
from istok.rag.limits import WORKERS
from istok.rag.progress import progress_bar
from istok.rag.readers.blocks import Block, Heading, Paragraph, Table, block_sections, one_line
from istok.rag.readers.pdf.garbled import SCANNED, check_text_layer
from istok.rag.readers.pdf.layout import RunningHeads, page_parts
from istok.rag.readers.pdf.ocr import INSTALL, OUT_OF_TIME, Pictures, Tesseract, is_blank
from istok.rag.readers.pdf.pages import join_fractions, open_page
from istok.rag.readers.pdf.tables import place_ruled_tables
from istok.rag.readers.pdf.words import Hyphens, Page, Part, Passage, Word, rows_of
from istok.rag.readers.programs import OCR_LANGUAGES, ocr_languages
from istok.rag.readers.reading import OUTERMOST, Reading
from istok.rag.readers.signatures import ENCRYPTED
from istok.rag.readers.tables import has_values, header_span
from istok.rag.uris import locator

# OCR starts no page after this share of the time limit, so that a long scan is read in part, not lost.
_OCR_TIME_SHARE = 0.85
_DPI = 250
_MAX_PIXELS = 25_000_000

# PDFium is not thread-safe.
_PDFIUM = threading.Lock()

_HEADING_SIZE = 1.18
_MAX_HEADING_CHARS = 140
_MAX_CAPTIONS = 2
_TITLE = re.compile(r"[\W\d]*([^\W\d])[^…]*[^\W\d]{2}[^…]*(?<![,;:])")


def read(_kind: str, data: bytes, settings: Settings) -> Reading:
    parts: dict[int, list[Part]] = {}
    problems: defaultdict[str, list[int]] = defaultdict(list)
    unread: list[tuple[Page, str]] = []
    heads, pictures = RunningHeads(), Pictures(settings)
    with _PDFIUM, closing(_opened(data)) as document:
        for number in range(1, len(document) + 1):
            try:
                with open_page(document, number) as (page, images):
                    if fault := check_text_layer(page):
                        unread.append((page, fault))
                        continue
                    parts[number] = _laid_out(page, heads)
                    for image in (image for image in images if pictures.is_new(bytes(image.get_data()))):
                        found = pictures.recognise(image.get_bitmap(render=True).to_pil())
                        parts[number] += [b if isinstance(b, Table) else Passage(b.text, 0) for b in found]
            except pdfium.PdfiumError:
                problems["damaged"].append(number)
        for (page, fault), cause in zip(unread, _recognise(document, unread, settings), strict=True):
            parts[page.number] = _laid_out(page, heads)
            if cause:
                problems[f"{fault}: {cause}"].append(page.number)
        bookmarks = {mark.get_title(): mark.level + 1 for mark in document.get_toc()}
    chunks = pack(_sections(parts, bookmarks, heads))
    notes = (*(f"{_named(numbers)}: {cause}" for cause, numbers in problems.items()), *pictures.notes())
    if notes and not chunks:
        raise ReadError("; ".join(notes))
    return Reading(chunks, notes)


def _opened(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise ReadError(ENCRYPTED if is_locked else "the PDF is damaged or cut short") from None


def _laid_out(page: Page, heads: RunningHeads) -> list[Part]:
    join_fractions(page)
    place_ruled_tables(page)
    apart = [*page.comments, heads.new_stamp(" ".join(word.text for word in page.turned))]
    parts = page_parts(heads.body(rows_of(page.words), page))
    return parts + [Passage(text, size=0) for text in apart if text]


def _recognise(
    document: pdfium.PdfDocument, unread: Sequence[tuple[Page, str]], settings: Settings
) -> list[str]:
    """Adds the recognised words to the pages. Gives for each the cause, if it stays unread."""
    languages, seconds = ocr_languages() if unread else [], settings.ISTOK_FILE_TIMEOUT
    started, rendering = OUTERMOST.get().started, threading.Lock()

    def obstacle(page: Page, fault: str) -> str:
        if not languages or time.monotonic() - started > _OCR_TIME_SHARE * seconds:
            return OUT_OF_TIME if languages else INSTALL
        try:
            with rendering, closing(document[page.number - 1]) as own:
                scale = min(_DPI / 72, math.sqrt(_MAX_PIXELS / max(math.prod(own.get_size()), 1)))
                with closing(own.render(scale=scale, grayscale=True)) as bitmap:
                    pixels = bitmap.to_numpy().copy()
            if is_blank(pixels):
                return ""
            words, rules = Tesseract(languages, seconds, 72 * scale).recognise(pixels)
        except (ReadError, pdfium.PdfiumError) as error:
            return str(error)
        if words:
            _fill_in(page, words)
            page.rules = page.rules or rules
            return ""
        if len(languages) < len(OCR_LANGUAGES):
            return INSTALL
        # A title over a photograph is all that such a page says.
        return "" if page.words and fault == SCANNED else "OCR found no legible text"

    with ThreadPoolExecutor(WORKERS) as pool, progress_bar("OCR", len(unread), "pages") as bar:
        return list(side_effect(lambda _: bar.update(), pool.map(lambda entry: obstacle(*entry), unread)))


def _fill_in(page: Page, recognised: Sequence[Word]) -> None:
    """Stored text is exact, so it stays wherever OCR has read the same place."""
    seen = {word.text.lower() for word in recognised}
    lettered = [word.text.lower() for word in page.doubted if len(word.text) > 3 and not word.text.isdigit()]
    # A page of identifiers or abbreviations looks garbled, but OCR then reads the same words in its picture.
    known = page.words + (page.doubted if 2 * sum(text in seen for text in lettered) > len(lettered) else [])

    def is_known(new: Word) -> bool:
        return any(new.left < w.right and w.left < new.right and w.top < new.middle < w.bottom for w in known)

    page.words = known + [word for word in recognised if not is_known(word)]


def _named(numbers: list[int]) -> str:
    """As in "pages 1, 2, 5-9"."""
    runs = map(list, consecutive_groups(numbers))
    listed = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
    return f"pages {listed}" if len(numbers) > 1 else f"page {listed}"


def _sections(
    pages: Mapping[int, Sequence[Part]], bookmarks: Mapping[str, int], heads: RunningHeads
) -> Iterator[Section]:
    """No chunk spans two pages. `bookmarks` gives the level of each title in the document's outline."""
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
