"""PDF, cited by page. Scans, garbled text layers and pictures go through OCR."""

import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import groupby
from time import monotonic

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.chunking.packing import pack
from istok.rag.limits import WORKERS
from istok.rag.progress import progress_bar
from istok.rag.readers.blocks import Table
from istok.rag.readers.pdf.garbled import SCANNED, check_text_layer
from istok.rag.readers.pdf.layout import RunningHeads, page_parts
from istok.rag.readers.pdf.marks import join_fractions
from istok.rag.readers.pdf.ocr import INSTALL, OUT_OF_TIME, Tesseract, is_blank
from istok.rag.readers.pdf.pages import open_page
from istok.rag.readers.pdf.paragraphs import Part, Passage
from istok.rag.readers.pdf.pictures import Pictures
from istok.rag.readers.pdf.sections import pdf_sections
from istok.rag.readers.pdf.tables import place_ruled_tables
from istok.rag.readers.pdf.words import Page, Word, rows_of
from istok.rag.readers.programs import OCR_LANGUAGES, ocr_languages
from istok.rag.readers.reading import Reading, elapsed
from istok.rag.readers.signatures import ENCRYPTED, reads

# OCR starts no page after this share of the time limit, so that a long scan is read in part, not lost.
_OCR_TIME_SHARE = 0.85
_DPI = 250
_MAX_PIXELS = 25_000_000

# PDFium is not thread-safe.
_PDFIUM = threading.Lock()


@reads("pdf")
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
    chunks = pack(pdf_sections(parts, bookmarks, heads))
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
    deadline, rendering = monotonic() - elapsed() + _OCR_TIME_SHARE * seconds, threading.Lock()

    def obstacle(page: Page, fault: str) -> str:
        if not languages or monotonic() > deadline:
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

    causes = []
    with ThreadPoolExecutor(WORKERS) as pool, progress_bar("OCR", len(unread), "pages") as bar:
        for cause in pool.map(lambda entry: obstacle(*entry), unread):
            causes.append(cause)
            bar.update()
    return causes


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
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    listed = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
    return f"pages {listed}" if len(numbers) > 1 else f"page {listed}"
