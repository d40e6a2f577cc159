"""Reading scans and screenshots with Tesseract: setting them straight, then finding words and lines."""

import math
import re
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from io import BytesIO
from statistics import mean, median
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image, ImageOps

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.readers.blocks import Block, Paragraph, Table
from istok.rag.readers.pdf.layout import page_parts
from istok.rag.readers.pdf.tables import grids, place_ruled_tables
from istok.rag.readers.pdf.words import Hyphens, Page, Rule, Word, rows_of
from istok.rag.readers.programs import OCR_LANGUAGES, ocr_languages, run_program
from istok.rag.readers.reading import OUTERMOST, UNREAD_PICTURES

INSTALL = "install Tesseract with Russian and English (apt install tesseract-ocr tesseract-ocr-rus)"
OUT_OF_TIME = "OCR ran out of time, raise ISTOK_FILE_TIMEOUT"

# Tesseract's confidence, out of 100. Signatures, stamps and photographs give lines below the first.
_LEGIBLE_LINE = 55
_LEGIBLE_WORD = 15
_UPRIGHT_PAGE = 65
_LEGIBLE_PAGE = 45
# With one language installed, a page in the other comes out as fairly confident nonsense.
_LEGIBLE_PAGE_IN_ONE_LANGUAGE = 85
# A cell is read again by itself unless words this sure cover its ink.
_SURE_WORD = 75
_INK = 185
# Of 255: how much a stroke differs from the paper or the shading around it.
_CONTRAST = 45
_GRAIN = 15
# More are a photograph.
_MAX_RULES = 5000
_SLANTS = sorted(np.arange(-30, 31) / 10, key=abs)
_SAMPLED_DOTS = 100_000
# In points.
_SHORTEST_RULE = 20
_THICKEST_RULE = 2
_CELL_INSET = 2.5
_TALLEST_CELL = 200
_MARGIN = 3
_LEAST_INK_AREA = 2.5
# With both languages on, short words come out in the other alphabet's letters that look the same.
_LOOKALIKES = str.maketrans("ABCEHKMOPTXaceopxy3", "АВСЕНКМОРТХасеорхуз")
_SHORT_RUSSIAN = re.compile("(?i)[вскоау]|н[аео]|от|то|со|ее|за|как|так|все|ооо|о?ао")
_SHORT_ENGLISH = re.compile("а|оп|ог|аз|ап|Бе|Бу|ир")
_ENGLISH_LETTERS = str.maketrans("аопгзБеуир", "aonrsbeyup")

# Grey levels, row by row.
Pixels = NDArray[np.uint8]

# In pixels. A picture that falls short of either is an icon or a rule.
_LEAST_LENGTH, _LEAST_BREADTH = 200, 20
# A screen's letters are too small for Tesseract until they are doubled. Larger pictures are scaled down.
_ZOOM, _DPI, _MAX_PIXELS = 2, 200, 6_000_000
# The rest of the time limit is for the document's own text, and its scanned pages.
_TIME_SHARE = 0.5
_UNSUPPORTED = "they are damaged, or are drawings such as EMF, which are read once saved as PDF"


class _Guess(NamedTuple):
    text: str
    confidence: float
    left: int
    top: int
    right: int
    bottom: int


class _Cutting(NamedTuple):
    """A part of a picture, and where in that it lies."""

    pixels: Pixels
    left: int = 0
    top: int = 0


_Lines = list[list[_Guess]]


@dataclass(frozen=True, slots=True)
class Tesseract:
    languages: list[str]
    seconds: float
    dpi: float

    def recognise(self, pixels: Pixels, *, may_be_turned: bool = True) -> tuple[list[Word], list[Rule]]:
        """The legible words and the ruled lines. A page scanned sideways or upside down is turned first."""
        (lines,) = self._read([_Cutting(pixels := _straightened(pixels))])
        long_words = [guess for line in lines for guess in line if len(guess.text) > 3]
        is_sideways = 2 * sum(g.bottom - g.top > g.right - g.left for g in long_words) > len(long_words)
        is_doubtful = may_be_turned and _confidence(lines) < _UPRIGHT_PAGE
        if (is_doubtful or is_sideways) and (turns := self._turns(pixels)):
            (turned,) = self._read([_Cutting(upright := _straightened(np.rot90(pixels, -turns)))])
            if is_sideways or _confidence(turned) > _confidence(lines):
                lines, pixels = turned, upright
        rules = _ruled_lines(pixels, self.dpi)
        lines = self._with_cells(lines, pixels, rules)
        has_both = len(self.languages) == len(OCR_LANGUAGES)
        if _confidence(lines) < (_LEGIBLE_PAGE if has_both else _LEGIBLE_PAGE_IN_ONE_LANGUAGE):
            return [], []
        legible = [line for line in lines if _confidence([line]) >= _LEGIBLE_LINE]
        return _words(legible, 72 / self.dpi) if legible else [], rules

    def _with_cells(self, lines: _Lines, pixels: Pixels, rules: list[Rule]) -> _Lines:
        """On a whole page, Tesseract takes a shaded cell for a picture and a lone digit for a speck."""
        guesses, scale = [guess for line in lines for guess in line], self.dpi / 72
        unread = np.ones(pixels.shape, bool)
        for sure in (guess for guess in guesses if guess.confidence >= _SURE_WORD):
            unread[max(sure.top - 2, 0) : sure.bottom + 2, max(sure.left - 2, 0) : sure.right + 2] = False
        doubtful: list[tuple[_Cutting, list[_Guess]]] = []
        replaced: set[_Guess] = set()
        for box in (np.array(box) * scale for grid in grids(rules) for box in grid.boxes().values()):
            left, top, right, bottom = map(round, box + np.array([1, 1, -1, -1]) * _CELL_INSET * scale)
            # A frame around the page's text is left out.
            if left >= right or not 0 < bottom - top < _TALLEST_CELL * scale:
                continue
            beside = (guess for guess in guesses if box[1] <= (guess.top + guess.bottom) / 2 < box[3])
            own = [guess for guess in beside if box[0] <= (guess.left + guess.right) / 2 < box[2]]
            unsure = [guess for guess in own if guess.confidence < _SURE_WORD]
            cell = _on_white(pixels[top:bottom, left:right])
            ys, xs = np.nonzero(cell < 128)
            if len(ys) <= _LEAST_INK_AREA * scale**2:
                replaced.update(unsure)
            elif unsure or unread[ys + top, xs + left].sum() > _LEAST_INK_AREA * scale**2:
                margin, y, x = round(_MARGIN * scale), int(ys.min()), int(xs.min())
                padded = np.pad(cell, margin, constant_values=255)
                trimmed = padded[y : ys.max() + 2 * margin, x : xs.max() + 2 * margin]
                doubtful.append((_Cutting(trimmed, left + x - margin, top + y - margin), own))
        for (_, own), read in zip(doubtful, self._read_cells([cell for cell, _ in doubtful]), strict=True):
            if _confidence(read) >= _LEGIBLE_LINE:
                replaced.update(set(own).difference(*read))
                lines = lines + [[guess for guess in line if guess not in own] for line in read]
        return list(filter(None, ([guess for guess in line if guess not in replaced] for line in lines)))

    def _read_cells(self, cells: list[_Cutting]) -> list[_Lines]:
        read = self._read(cells, "--psm", "6")
        # With no word around it, a digit is as likely to come out as a letter or a bar.
        narrow = (at for at, cell in enumerate(cells) if cell.pixels.shape[1] < cell.pixels.shape[0])
        lone = [at for at in narrow if _confidence(read[at]) < _SURE_WORD]
        options = ["-l", self.languages[-1], "--psm", "10", "-c", "tessedit_char_whitelist=0123456789"]
        for at, digit in zip(lone, self._read([cells[at] for at in lone], *options), strict=True):
            read[at] = max(read[at], digit, key=_confidence)
        return read

    def _read(self, cuttings: list[_Cutting], *options: str) -> list[_Lines]:
        lines: list[dict[tuple[str, ...], list[_Guess]]] = [defaultdict(list) for _ in cuttings]
        # A language among the options overrides these.
        options = ("-l", "+".join(self.languages), *options, "-c", "tessedit_create_tsv=1")
        table = self._run([cutting.pixels for cutting in cuttings], *options) if cuttings else ""
        for fields in (record.split("\t") for record in table.split("\n")):
            if len(fields) == 12 and fields[0] == "5" and fields[11].strip(" |_\r"):
                index, (left, top, width, height) = int(fields[1]) - 1, map(int, fields[6:10])
                left, top = left + cuttings[index].left, top + cuttings[index].top
                text, confidence = fields[11].strip(" |\r"), float(fields[10])
                guess = _Guess(text, confidence, left, top, left + width, top + height)
                lines[index][tuple(fields[2:5])].append(guess)
        return [list(page.values()) for page in lines]

    def _turns(self, pixels: Pixels) -> int:
        # It fails on a page with little text, or without the optional orientation data.
        with suppress(ReadError):
            report = self._run([pixels], "--psm", "0", "-c", "min_characters_to_try=20")
            if found := re.search(r"Rotate: (\d+)", report):
                return int(found[1]) // 90
        return 0

    def _run(self, pages: list[Pixels], *options: str) -> str:
        first, *rest = map(Image.fromarray, pages)
        first.save(image := BytesIO(), "TIFF", save_all=True, append_images=rest)
        command = ["tesseract", "stdin", "stdout", "--dpi", str(max(70, round(self.dpi))), *options]
        return run_program(command, self.seconds, image.getvalue()).decode(errors="replace")


def _confidence(lines: _Lines) -> float:
    letters = sum(len(guess.text) for line in lines for guess in line)
    return sum(guess.confidence * len(guess.text) for line in lines for guess in line) / max(letters, 1)


def _words(lines: _Lines, scale: float) -> list[Word]:
    # Boxes hug the ink, so they tell little about a font; one size and one level a line keep lines whole.
    size = 1.15 * scale * median(max(guess.bottom - guess.top for guess in line) for line in lines)
    words: list[Word] = []
    for line in lines:
        top = scale * mean(guess.top + guess.bottom for guess in line) / 2 - size / 2
        letters = "".join(guess.text for guess in line)
        russian_share = len(re.findall("[А-я]", letters)) / max(len(letters), 1)
        for guess in (g for g in line if g.confidence >= _LEGIBLE_WORD or any(map(str.isalnum, g.text))):
            text, left = _in_alphabet(guess.text, russian_share), scale * guess.left
            words.append(Word(text, left, top, scale * guess.right, top + size, len(words), size))
    return words


def _in_alphabet(word: str, russian_share: float) -> str:
    if russian_share < 0.15:
        return word.translate(_ENGLISH_LETTERS) if _SHORT_ENGLISH.fullmatch(word) else word
    russian = word.translate(_LOOKALIKES)
    return russian if russian_share > 0.5 and _SHORT_RUSSIAN.fullmatch(russian) else word


def is_blank(pixels: Pixels) -> bool:
    return bool(np.count_nonzero(pixels < _INK) < pixels.size / 10_000)


def _straightened(pixels: Pixels) -> Pixels:
    """Turned by the angle at which its ink falls into the sharpest rows."""
    ys, xs = (each[:: len(each) // _SAMPLED_DOTS + 1] for each in np.nonzero(np.diff(pixels < _INK, axis=0)))

    def sharpness(degrees: float) -> int:
        rows = np.rint(ys - xs * math.tan(math.radians(degrees))).astype(int)
        return int(np.square(np.bincount(rows - rows.min(initial=0))).sum())

    slant, paper = float(max(_SLANTS, key=sharpness)), int(np.median(pixels[::8, ::8]))
    return np.asarray(Image.fromarray(pixels).rotate(slant, Image.Resampling.BICUBIC, fillcolor=paper))


def _ruled_lines(pixels: Pixels, dpi: float) -> list[Rule]:
    """Runs of ink longer than any letter's stroke. Of a shaded area, only the rim counts as ink."""
    scale, rules = 72 / dpi, []
    reach = math.ceil(_THICKEST_RULE / 2 / scale)
    lightest = np.pad(pixels, reach, mode="edge")
    for axis in (0, 1):
        lightest = np.maximum.reduce(np.moveaxis(sliding_window_view(lightest, 2 * reach + 1, axis), 2, 0))
    ink = lightest - pixels > _CONTRAST
    for is_horizontal, rows in ((True, ink), (False, ink.T)):
        lines, ends = np.nonzero(np.diff(rows, prepend=False, append=False))
        is_long = scale * (ends[1::2] - ends[::2]) > _SHORTEST_RULE * (2 if is_horizontal else 1)
        parts = ((scale * part[is_long]).tolist() for part in (lines[::2], ends[::2], ends[1::2]))
        rules += [Rule(is_horizontal, *run) for run in zip(*parts, strict=True)]
    return rules if len(rules) < _MAX_RULES else []


def _on_white(cell: Pixels) -> Pixels:
    """As black writing on white, whatever its colours on the page."""
    shades = cell - float(np.median(cell))
    is_light = np.count_nonzero(shades > _CONTRAST) > np.count_nonzero(shades < -_CONTRAST)
    ink = np.clip((shades if is_light else -shades) - _GRAIN, 0, None)
    return np.asarray(255 - ink * 255 / max(ink.max(), 2 * _CONTRAST), np.uint8)


class Pictures:
    """Those among a document's own text. One that comes again, as a logo does, is read only once."""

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
            if not self._languages or time.monotonic() - OUTERMOST.get().started > self._seconds:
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
        return [f"{UNREAD_PICTURES} ({count}): {cause}" for cause, count in self._unread.items()]
