"""Reading a picture of a page with Tesseract."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from io import BytesIO
from statistics import mean, median

import numpy as np
from PIL import Image

from istok.config.errors import ReadError
from istok.rag.readers.pdf.pictures import Cell, Picture, Pixels
from istok.rag.readers.pdf.tables import cell_boxes
from istok.rag.readers.pdf.words import Rule, Word
from istok.rag.readers.programs import OCR_LANGUAGES, run_program

# Tesseract's confidence, out of 100. Signatures, stamps and photographs give lines below the first.
_LEGIBLE_LINE = 55
_LEGIBLE_WORD = 15
_UPRIGHT_PAGE = 65
_LEGIBLE_PAGE = 45
# With one language installed, a page in the other comes out as fairly confident nonsense.
_LEGIBLE_PAGE_IN_ONE_LANGUAGE = 85
# A cell is read again by itself unless words this sure cover its ink.
_SURE_WORD = 75
# With both languages on, short words come out in the other alphabet's letters that look the same.
_LOOKALIKES = str.maketrans("ABCEHKMOPTXaceopxy3", "АВСЕНКМОРТХасеорхуз")
_SHORT_RUSSIAN = re.compile("(?i)[вскоау]|н[аео]|от|то|со|ее|за|как|так|все|ооо|о?ао")
_SHORT_ENGLISH = {
    "а": "a",
    "оп": "on",
    "ог": "or",
    "аз": "as",
    "ап": "an",
    "Бе": "be",
    "Бу": "by",
    "ир": "up",
}


@dataclass(frozen=True, slots=True)
class _Guess:
    text: str
    confidence: float
    left: int
    top: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height


def recognise(picture: Picture, languages: list[str], seconds: float) -> tuple[list[Word], list[Rule]]:
    """The legible words and the ruled lines. A page scanned sideways or upside down is turned first."""
    picture = picture.straightened()
    lines = _lines(picture, languages, seconds)
    if (_confidence(lines) < _UPRIGHT_PAGE or _run_downwards(lines)) and (turns := _turns(picture, seconds)):
        upright = Picture(np.rot90(picture.pixels, -turns), picture.dpi).straightened()
        turned = _lines(upright, languages, seconds)
        if _run_downwards(lines) or _confidence(turned) > _confidence(lines):
            lines, picture = turned, upright
    rules = picture.rules()
    lines = _with_cells(lines, picture, rules, languages, seconds)
    has_both = len(languages) == len(OCR_LANGUAGES)
    if _confidence(lines) < (_LEGIBLE_PAGE if has_both else _LEGIBLE_PAGE_IN_ONE_LANGUAGE):
        return [], []
    legible = [line for line in lines if _confidence([line]) >= _LEGIBLE_LINE]
    return _words(legible, 72 / picture.dpi) if legible else [], rules


def _with_cells(
    lines: list[list[_Guess]], picture: Picture, rules: list[Rule], languages: list[str], seconds: float
) -> list[list[_Guess]]:
    """On a whole page, Tesseract takes a shaded cell for a picture and a lone digit for a speck."""
    guesses = [guess for line in lines for guess in line]
    unread = np.ones(picture.pixels.shape, bool)
    for guess in (guess for guess in guesses if guess.confidence >= _SURE_WORD):
        unread[max(guess.top - 2, 0) : guess.bottom + 2, max(guess.left - 2, 0) : guess.right + 2] = False
    doubtful: list[tuple[Cell, list[_Guess]]] = []
    replaced: set[_Guess] = set()
    for cell in picture.cells(cell_boxes(rules)):
        own = [g for g in guesses if cell.holds((g.left + g.right) / 2, (g.top + g.bottom) / 2)]
        unsure = [guess for guess in own if guess.confidence < _SURE_WORD]
        if not cell.has_ink():
            replaced.update(unsure)
        elif unsure or cell.has_ink(unread):
            doubtful.append((cell.trimmed(), own))
    added = []
    for (cell, own), read in zip(
        doubtful, _read_cells([c for c, _ in doubtful], languages, seconds), strict=True
    ):
        if _confidence(read) >= _LEGIBLE_LINE:
            replaced.update(own)
            added += [
                [replace(g, left=g.left + cell.left, top=g.top + cell.top) for g in line] for line in read
            ]
    return [*filter(None, ([guess for guess in line if guess not in replaced] for line in lines)), *added]


def _read_cells(cells: list[Cell], languages: list[str], seconds: float) -> list[list[list[_Guess]]]:
    dpi = 72 * cells[0].scale if cells else 0
    read = _read([cell.pixels for cell in cells], dpi, seconds, "-l", "+".join(languages), "--psm", "6")
    # With no word around it, a digit is as likely to come out as a letter or a bar.
    lone = [at for at, cell in enumerate(cells) if cell.is_narrow() and _confidence(read[at]) < _SURE_WORD]
    options = ["-l", languages[-1], "--psm", "10", "-c", "tessedit_char_whitelist=0123456789"]
    for at, digit in zip(lone, _read([cells[at].pixels for at in lone], dpi, seconds, *options), strict=True):
        read[at] = max(read[at], digit, key=_confidence)
    return read


def _tesseract(pages: list[Pixels], dpi: float, seconds: float, *options: str) -> str:
    first, *rest = map(Image.fromarray, pages)
    first.save(image := BytesIO(), "TIFF", save_all=True, append_images=rest)
    command = ["tesseract", "stdin", "stdout", "--dpi", str(max(70, round(dpi))), *options]
    return run_program(command, seconds, image.getvalue()).decode(errors="replace")


def _lines(picture: Picture, languages: list[str], seconds: float) -> list[list[_Guess]]:
    return _read([picture.pixels], picture.dpi, seconds, "-l", "+".join(languages))[0]


def _read(pages: list[Pixels], dpi: float, seconds: float, *options: str) -> list[list[list[_Guess]]]:
    """The lines of each picture."""
    lines: list[dict[tuple[str, ...], list[_Guess]]] = [defaultdict(list) for _ in pages]
    table = _tesseract(pages, dpi, seconds, *options, "-c", "tessedit_create_tsv=1") if pages else ""
    for record in table.split("\n"):
        fields = record.split("\t")
        if len(fields) == 12 and fields[0] == "5" and fields[11].strip(" |_\r"):
            left, top, width, height = map(int, fields[6:10])
            text = fields[11].strip(" |\r")
            guess = _Guess(text, float(fields[10]), left, top, width, height)
            lines[int(fields[1]) - 1][tuple(fields[2:5])].append(guess)
    return [list(page.values()) for page in lines]


def _confidence(lines: list[list[_Guess]]) -> float:
    letters = sum(len(guess.text) for line in lines for guess in line)
    return sum(guess.confidence * len(guess.text) for line in lines for guess in line) / max(letters, 1)


def _run_downwards(lines: list[list[_Guess]]) -> bool:
    long_words = [guess for line in lines for guess in line if len(guess.text) > 3]
    return 2 * sum(guess.height > guess.width for guess in long_words) > len(long_words)


def _turns(picture: Picture, seconds: float) -> int:
    # It fails on a page with little text, or without the optional orientation data.
    with suppress(ReadError):
        report = _tesseract(
            [picture.pixels], picture.dpi, seconds, "--psm", "0", "-c", "min_characters_to_try=20"
        )
        if found := re.search(r"Rotate: (\d+)", report):
            return int(found[1]) // 90
    return 0


def _words(lines: list[list[_Guess]], scale: float) -> list[Word]:
    # Boxes hug the ink, so they tell little about a font; one size and one level a line keep lines whole.
    size = 1.15 * scale * median(max(guess.height for guess in line) for line in lines)
    words: list[Word] = []
    for line in lines:
        middle = scale * mean(guess.top + guess.height / 2 for guess in line)
        text = "".join(guess.text for guess in line)
        russian_share = len(re.findall("[А-я]", text)) / max(len(text), 1)
        for guess in line:
            if guess.confidence < _LEGIBLE_WORD and not any(map(str.isalnum, guess.text)):
                continue
            left, right = scale * guess.left, scale * (guess.left + guess.width)
            text = _in_alphabet(guess.text, russian_share)
            words.append(Word(text, left, middle - size / 2, right, middle + size / 2, len(words), size))
    return words


def _in_alphabet(word: str, russian_share: float) -> str:
    if russian_share < 0.15:
        return _SHORT_ENGLISH.get(word, word)
    russian = word.translate(_LOOKALIKES)
    return russian if russian_share > 0.5 and _SHORT_RUSSIAN.fullmatch(russian) else word
