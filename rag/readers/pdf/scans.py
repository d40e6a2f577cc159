"""The pages of a PDF whose text is missing or garbled: finding them, and filling them in by OCR."""

import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import pypdfium2 as pdfium

from istok.config.errors import ReadError
from istok.rag.limits import WORKERS
from istok.rag.progress import progress_bar
from istok.rag.readers.pdf import ocr
from istok.rag.readers.pdf.garbled import garbled_words, misrecognised_words, repair_code_page
from istok.rag.readers.pdf.pages import Page
from istok.rag.readers.pdf.pictures import Picture
from istok.rag.readers.pdf.words import Word
from istok.rag.readers.programs import OCR_LANGUAGES, ocr_languages

_SCANNED = "scanned, with no text layer"
_GARBLED = "the text layer is garbled"
_INSTALL = "install Tesseract with Russian and English (apt install tesseract-ocr tesseract-ocr-rus)"

_DPI = 250
_MAX_PIXELS = 25_000_000
# Text over a picture of the page that is no more than a scanner's or a signature's stamp.
_STAMP_CHARS = 100
# Letters turned into outlines are drawn as this many shapes at least.
_OUTLINED_TEXT_PATHS = 50


@dataclass(frozen=True, slots=True)
class Unread:
    number: int
    page: Page
    fault: str


def check_text_layer(page: Page) -> str | None:
    """Why the page needs OCR, if it does. Garbled words are taken out of it."""
    words = [*page.words, *page.turned]
    repair_code_page(words)
    # Text over or under a picture of the page is somebody's OCR.
    misread = set(map(id, misrecognised_words(words) if page.has_hidden_text or page.pictured > 0.6 else ()))
    garbled = misread.union(map(id, garbled_words(words)))
    lost = sum(len(word.text) for word in words if id(word) in garbled)
    total = sum(len(word.text) for word in words)
    doubted = (word for word in page.words if id(word) in garbled or 2 * lost >= total)
    page.doubted = [word for word in doubted if id(word) not in misread]
    for group in (page.words, page.turned):
        group[:] = [word for word in group if id(word) not in garbled and 2 * lost < total]
    if lost and (misread or 2 * lost >= total or lost >= max(20, total // 50)):
        return _GARBLED
    if not total:
        return _SCANNED if page.pictured > 0.01 or page.paths > _OUTLINED_TEXT_PATHS else None
    body = sum(len(word.text) for word in page.words if 0.15 < word.middle / page.height < 0.8)
    is_picture = page.pictured > 0.6 if body else page.pictured > 0.3
    return _SCANNED if is_picture and body < _STAMP_CHARS and not page.has_hidden_text else None


def recognise_pages(
    document: pdfium.PdfDocument, unread: Sequence[Unread], deadline: float, seconds_a_page: float
) -> dict[int, str]:
    """Adds the recognised words to the pages. Gives the cause for each page that stays unread."""
    languages = ocr_languages() if unread else []
    if not languages:
        return {entry.number: f"{entry.fault}: {_INSTALL}" for entry in unread}
    rendering = threading.Lock()

    def obstacle(entry: Unread) -> str | None:
        if time.monotonic() > deadline:
            return "OCR ran out of time, raise ISTOK_FILE_TIMEOUT"
        try:
            with rendering:
                picture = _picture(document, entry.number)
            if picture.is_blank():
                return None
            words, rules = ocr.recognise(picture, languages, seconds_a_page)
        except (ReadError, pdfium.PdfiumError) as error:
            return str(error)
        if words:
            _fill_in(entry.page, words)
            entry.page.rules = entry.page.rules or rules
            return None
        if len(languages) < len(OCR_LANGUAGES):
            return _INSTALL
        # A title over a photograph is all that such a page says.
        return None if entry.page.words and entry.fault == _SCANNED else "OCR found no legible text"

    problems = {}
    with ThreadPoolExecutor(WORKERS) as pool, progress_bar("OCR", len(unread), "pages") as bar:
        for entry, cause in zip(unread, pool.map(obstacle, unread), strict=True):
            bar.update()
            if cause:
                problems[entry.number] = f"{entry.fault}: {cause}"
    return problems


def _picture(document: pdfium.PdfDocument, number: int) -> Picture:
    with closing(document[number - 1]) as page:
        width, height = page.get_size()
        scale = min(_DPI / 72, math.sqrt(_MAX_PIXELS / max(width * height, 1)))
        with closing(page.render(scale=scale, grayscale=True)) as bitmap:
            return Picture(bitmap.to_numpy().copy(), 72 * scale)


def _fill_in(page: Page, recognised: Sequence[Word]) -> None:
    """Stored text is exact, so it stays wherever OCR has read the same place."""
    seen = {word.text.lower() for word in recognised}
    lettered = [word.text.lower() for word in page.doubted if len(word.text) > 3 and not word.text.isdigit()]
    # A page of identifiers or abbreviations looks garbled, but OCR then reads the same words in its picture.
    if 2 * sum(text in seen for text in lettered) > len(lettered):
        page.words += page.doubted
    page.words += [word for word in recognised if not any(_overlap(word, known) for known in page.words)]


def _overlap(first: Word, second: Word) -> bool:
    return (
        first.left < second.right and second.left < first.right and second.top < first.middle < second.bottom
    )
