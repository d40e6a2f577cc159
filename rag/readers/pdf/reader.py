"""PDF, cited by page. Scans and garbled text layers go through OCR."""

import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from itertools import groupby

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.chunking.packing import pack
from istok.rag.readers.blocks import Table
from istok.rag.readers.pdf.annotations import take_annotations
from istok.rag.readers.pdf.fractions import join_fractions
from istok.rag.readers.pdf.layout import page_parts
from istok.rag.readers.pdf.margins import RunningHeads
from istok.rag.readers.pdf.pages import Page, read_page
from istok.rag.readers.pdf.paragraphs import Passage
from istok.rag.readers.pdf.scans import Unread, check_text_layer, recognise_pages
from istok.rag.readers.pdf.sections import pdf_sections
from istok.rag.readers.pdf.tables import place_ruled_tables
from istok.rag.readers.pdf.words import rows_of
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import ENCRYPTED, reads

# OCR starts no page after this share of the time limit, so that a long scan is read in part, not lost.
_OCR_TIME_SHARE = 0.85

# PDFium is not thread-safe.
_PDFIUM = threading.Lock()


@reads("pdf")
def read(_kind: str, data: bytes, settings: Settings) -> Reading:
    deadline = time.monotonic() + _OCR_TIME_SHARE * settings.ISTOK_FILE_TIMEOUT
    parts: dict[int, list[Passage | Table]] = {}
    problems: dict[int, str] = {}
    unread: list[Unread] = []
    heads = RunningHeads()
    with _PDFIUM, closing(_opened(data)) as document:
        for number in range(1, len(document) + 1):
            try:
                page = _page(document, number)
            except pdfium.PdfiumError:
                problems[number] = "damaged"
                continue
            if fault := check_text_layer(page):
                unread.append(Unread(number, page, fault))
            else:
                parts[number] = _laid_out(page, number, heads)
        problems |= recognise_pages(document, unread, deadline, settings.ISTOK_FILE_TIMEOUT)
        bookmarks = {mark.get_title(): mark.level + 1 for mark in document.get_toc()}
    parts |= {entry.number: _laid_out(entry.page, entry.number, heads) for entry in unread}
    chunks, notes = pack(pdf_sections(parts, bookmarks, heads)), _notes(problems)
    if notes and not chunks:
        raise ReadError("; ".join(notes))
    return Reading(chunks, notes)


def _opened(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise ReadError(ENCRYPTED if is_locked else "the PDF is damaged or cut short") from None


def _page(document: pdfium.PdfDocument, number: int) -> Page:
    with closing(document[number - 1]) as page:
        annotations = take_annotations(page)
        if document.get_formtype() == raw.FORMTYPE_NONE:
            return read_page(page, annotations)
        # What was typed into a form becomes text only when it is merged into the page.
        raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    with closing(document[number - 1]) as page:
        return read_page(page, annotations)


def _laid_out(page: Page, number: int, heads: RunningHeads) -> list[Passage | Table]:
    join_fractions(page)
    place_ruled_tables(page)
    parts = page_parts(heads.body(rows_of(page.words), number, page.height))
    parts += [Passage(comment, size=0) for comment in page.comments]
    stamp = " ".join(word.text for word in page.turned)
    return [*parts, Passage(stamp, size=0)] if stamp and heads.is_new(stamp) else parts


def _notes(problems: Mapping[int, str]) -> tuple[str, ...]:
    pages = defaultdict(list)
    for number in sorted(problems):
        pages[problems[number]].append(number)
    return tuple(f"{_named(numbers)}: {cause}" for cause, numbers in pages.items())


def _named(numbers: list[int]) -> str:
    """As in "pages 1, 2, 5-9"."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    listed = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
    return f"pages {listed}" if len(numbers) > 1 else f"page {listed}"
