"""The text in the pictures that stand among a document's own text: screenshots and scanned pieces."""

import math
import re
from collections import Counter
from functools import cached_property
from hashlib import sha256
from io import BytesIO

import numpy as np
from PIL import Image, ImageOps

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.readers.blocks import Block, Paragraph, Table
from istok.rag.readers.pdf.layout import page_parts
from istok.rag.readers.pdf.ocr import INSTALL, OUT_OF_TIME, Tesseract
from istok.rag.readers.pdf.paragraphs import Hyphens
from istok.rag.readers.pdf.tables import place_ruled_tables
from istok.rag.readers.pdf.words import Page, rows_of
from istok.rag.readers.programs import ocr_languages
from istok.rag.readers.reading import elapsed

# In pixels. A picture that falls short of either is an icon or a rule.
_LEAST_LENGTH, _LEAST_BREADTH = 200, 20
# A screen's letters are too small for Tesseract until they are doubled. Larger pictures are scaled down.
_ZOOM, _DPI, _MAX_PIXELS = 2, 200, 6_000_000
# The rest of the time limit is for the document's own text, and its scanned pages.
_TIME_SHARE = 0.5
_UNSUPPORTED = "they are damaged, or are drawings such as EMF, which are read once saved as PDF"


class Pictures:
    """Those of one document. A picture that comes again, as a logo does, is read only the first time."""

    def __init__(self, settings: Settings) -> None:
        self._seconds = _TIME_SHARE * settings.ISTOK_FILE_TIMEOUT
        self._seen: set[bytes] = set()
        self._unread: Counter[str] = Counter()

    @cached_property
    def _languages(self) -> list[str]:
        return ocr_languages()

    def is_new(self, data: bytes) -> bool:
        count = len(self._seen)
        self._seen.add(sha256(data).digest())
        return len(self._seen) > count

    def read(self, data: bytes) -> list[Block]:
        try:
            return self.recognise(Image.open(BytesIO(data))) if self.is_new(data) else []
        except (OSError, ValueError, SyntaxError, ArithmeticError, Image.DecompressionBombError):
            self._unread[_UNSUPPORTED] += 1
            return []

    def recognise(self, image: Image.Image) -> list[Block]:
        if max(image.size) < _LEAST_LENGTH or min(image.size) < _LEAST_BREADTH:
            return []
        try:
            if not self._languages or elapsed() > self._seconds:
                raise ReadError(OUT_OF_TIME if self._languages else INSTALL)
            zoom = min(_ZOOM, math.sqrt(_MAX_PIXELS / math.prod(image.size)))
            flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            pixels = np.asarray(ImageOps.scale(flat.convert("L"), zoom))
            tesseract = Tesseract(self._languages, self._seconds, _DPI)
            words, rules = tesseract.recognise(pixels, may_be_turned=False)
        except ReadError as error:
            self._unread[str(error)] += 1
            return []
        # A photograph's specks pass for short words.
        if not any(re.search(r"\w{4}", word.text) for word in words):
            return []
        place_ruled_tables(page := Page(1, len(pixels) * 72 / _DPI, words, rules=rules))
        parts = page_parts(rows_of(page.words))
        mended = map(Hyphens(parts).mended, parts)
        legible = (part for part in mended if isinstance(part, Table) or re.search(r"\w{3}|\d", part.text))
        return [part if isinstance(part, Table) else Paragraph(part.text, is_item=True) for part in legible]

    def notes(self) -> list[str]:
        return [f"pictures were not read ({count}): {cause}" for cause, count in self._unread.items()]
