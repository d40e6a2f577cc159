"""Reading a picture of a page with Tesseract."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from statistics import mean, median

import numpy as np
from numpy.typing import NDArray

from istok.config.errors import ReadError
from istok.rag.readers.pdf.words import Rule, Word
from istok.rag.readers.programs import OCR_LANGUAGES, run_program

# Tesseract's confidence, out of 100. Signatures, stamps and photographs give lines below the first.
_LEGIBLE_LINE = 55
_LEGIBLE_WORD = 15
_UPRIGHT_PAGE = 65
_LEGIBLE_PAGE = 45
# With one language installed, a page in the other comes out as fairly confident nonsense.
_LEGIBLE_PAGE_IN_ONE_LANGUAGE = 85
_INK = 185
# In points.
_SHORTEST_RULE = 20
# More are a photograph.
_MAX_RULES = 5000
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
class Picture:
    # Grey levels, row by row.
    pixels: NDArray[np.uint8]
    dpi: float

    def is_blank(self) -> bool:
        return bool(np.count_nonzero(self.pixels < _INK) < self.pixels.size / 10_000)


@dataclass(frozen=True, slots=True)
class _Guess:
    text: str
    confidence: float
    left: int
    top: int
    width: int
    height: int


def recognise(picture: Picture, languages: list[str], seconds: float) -> tuple[list[Word], list[Rule]]:
    """The legible words and the ruled lines. A page scanned sideways or upside down is turned first."""
    lines = _lines(picture, languages, seconds)
    if (_confidence(lines) < _UPRIGHT_PAGE or _run_downwards(lines)) and (turns := _turns(picture, seconds)):
        upright = Picture(np.rot90(picture.pixels, -turns), picture.dpi)
        turned = _lines(upright, languages, seconds)
        if _run_downwards(lines) or _confidence(turned) > _confidence(lines):
            lines, picture = turned, upright
    has_both = len(languages) == len(OCR_LANGUAGES)
    if _confidence(lines) < (_LEGIBLE_PAGE if has_both else _LEGIBLE_PAGE_IN_ONE_LANGUAGE):
        return [], []
    legible = [line for line in lines if _confidence([line]) >= _LEGIBLE_LINE]
    return _words(legible, 72 / picture.dpi) if legible else [], _rules(picture)


def _rules(picture: Picture) -> list[Rule]:
    """Runs of ink longer than any letter's stroke. On a crooked page a line comes as several."""
    scale, rules = 72 / picture.dpi, []
    ink = picture.pixels < _INK
    for is_horizontal, rows in ((True, ink), (False, ink.T)):
        lines, ends = np.nonzero(np.diff(rows, prepend=False, append=False))
        is_long = scale * (ends[1::2] - ends[::2]) > (_SHORTEST_RULE * 2 if is_horizontal else _SHORTEST_RULE)
        runs = zip(
            *((scale * part[is_long]).tolist() for part in (lines[::2], ends[::2], ends[1::2])), strict=True
        )
        rules += [Rule(is_horizontal, *run) for run in runs]
    return rules if len(rules) < _MAX_RULES else []


def _tesseract(picture: Picture, seconds: float, *options: str) -> str:
    height, width = picture.pixels.shape
    image = b"P5 %d %d 255\n" % (width, height) + picture.pixels.tobytes()
    command = ["tesseract", "stdin", "stdout", "--dpi", str(max(70, round(picture.dpi))), *options]
    return run_program(command, seconds, image).decode(errors="replace")


def _lines(picture: Picture, languages: list[str], seconds: float) -> list[list[_Guess]]:
    lines = defaultdict(list)
    table = _tesseract(picture, seconds, "-l", "+".join(languages), "-c", "tessedit_create_tsv=1")
    for record in table.split("\n"):
        fields = record.split("\t")
        if len(fields) == 12 and fields[0] == "5" and fields[11].strip(" |_\r"):
            left, top, width, height = map(int, fields[6:10])
            text = fields[11].strip(" |\r")
            lines[tuple(fields[2:5])].append(_Guess(text, float(fields[10]), left, top, width, height))
    return list(lines.values())


def _confidence(lines: list[list[_Guess]]) -> float:
    letters = sum(len(guess.text) for line in lines for guess in line)
    return sum(guess.confidence * len(guess.text) for line in lines for guess in line) / max(letters, 1)


def _run_downwards(lines: list[list[_Guess]]) -> bool:
    long_words = [guess for line in lines for guess in line if len(guess.text) > 3]
    return 2 * sum(guess.height > guess.width for guess in long_words) > len(long_words)


def _turns(picture: Picture, seconds: float) -> int:
    # It fails on a page with little text, or without the optional orientation data.
    with suppress(ReadError):
        report = _tesseract(picture, seconds, "--psm", "0", "-c", "min_characters_to_try=20")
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
