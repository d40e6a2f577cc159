"""Which code page a text that is not Unicode was saved in.

General detectors need a few lines to go on, and even then confuse the Cyrillic pages. Here each likely page
is scored by how much its words look like Russian or a Western language, which works from one word up.
"""

import math
import re
from collections import Counter
from itertools import pairwise

_CODE_PAGES = ("cp1251", "cp1252", "koi8-r", "cp866")
_WORD = re.compile(rb"[A-Za-z]{0,2}[\x80-\xff][A-Za-z\x80-\xff]{0,40}")
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
_HIGH_PAIR = re.compile(rb"[\x80-\xff]{2}")
_BETWEEN_WESTERN_WORDS = re.compile(rb"[a-z0-9] [\x80-\xff] [A-Za-z0-9]")
_SAMPLE_BYTES = 20000
# A text's score for each byte above ASCII is about -3 in its own code page.
_FOREIGN_SCORE = -4.3

# Rough shares of the letters in Russian text, per thousand.
_SHARES = {
    100: "о",
    80: "еаи",
    60: "нтс",
    45: "рвл",
    30: "кмдпу",
    18: "яыьгзб",
    10: "чйхж",
    5: "шюцщ",
    3: "эфі",
}
_RUSSIAN = dict.fromkeys("ёъїєў", 1) | {
    letter: share for share, letters in _SHARES.items() for letter in letters
}
_VOWELS = "аеёиоуыэюяіїє"
_WESTERN = "éèàçêüöäßñáíóúãõâôîûùëïåøæœìò"
_PUNCTUATION = "\xa0«»„“”‘’–—…№•·°©®™§±€£¿¡×½¼²³µ"
_BOX_DRAWING = re.compile("[\u2500-\u259f]")
_ODD = -9.0


def guess_code_page(data: bytes) -> str:
    first = _HIGH_BYTE.search(data)
    start = max(0, first.start() - 2) if first else 0
    words = Counter(_WORD.findall(data, start, start + 50 * _SAMPLE_BYTES)[:1000])
    scores = {
        page: sum(count * _score(word.decode(page, "replace")) for word, count in words.items())
        for page in _CODE_PAGES
    }
    # A lone accented letter in a Western sentence, such as à, is also a Russian word.
    if not _HIGH_PAIR.search(data) and _BETWEEN_WESTERN_WORDS.search(data):
        scores["cp1252"] += 3 * words.total()
    best = max(_CODE_PAGES, key=scores.__getitem__)
    evidence = sum(count * len(_HIGH_BYTE.findall(word)) for word, count in words.items())
    if evidence >= 30 and scores[best] / evidence < _FOREIGN_SCORE:
        return _detected(data[start : start + _SAMPLE_BYTES].rpartition(b"\n")[0] or data) or best
    return best


def _detected(sample: bytes) -> str | None:
    """For text that is neither Russian nor Western."""
    from charset_normalizer import from_bytes

    match = from_bytes(sample).best()
    return match.encoding if match and not match.encoding.startswith("utf") else None


def _score(word: str) -> float:
    """Roughly the logarithm of the chance of meeting this word."""
    lowered = word.lower()
    score = sum(_character_score(character) for character in lowered)
    score += sum(_pair_score(left, right) for left, right in pairwise(word))
    if lowered[0] in "ьъы" or (len(word) == 1 and lowered in _RUSSIAN and lowered not in "авикосуяг"):
        score -= 4
    if len(word) > 2 and lowered[0] in _RUSSIAN and not any(letter in _VOWELS for letter in lowered):
        score -= 2
    if all(letter in _WESTERN for letter in lowered):
        score -= 1
    # KOI8-R and cp1251 read each other's small letters as capitals.
    return score - (0.6 * len(word) + 1 if word.isupper() else 0)


def _character_score(character: str) -> float:
    if character.isascii():
        return 0
    if character in _RUSSIAN:
        return math.log(_RUSSIAN[character] / 1000)
    if character in _WESTERN or character in _PUNCTUATION:
        return -3.5
    return -7 if _BOX_DRAWING.match(character) else _ODD


def _pair_score(left: str, right: str) -> float:
    if _BOX_DRAWING.match(left) and _BOX_DRAWING.match(right):
        return 7 if left == right and left in "─═" else 1
    if not (left.isalpha() and right.isalpha()):
        return 0 if left.isalpha() or right.isalpha() or left == right else -1.5
    score = -4.0 if left.islower() and right.isupper() and not (left + right).isascii() else 0.0
    left, right = left.lower(), right.lower()
    if (left in _RUSSIAN) != (right in _RUSSIAN):
        return score - 5
    if left not in _RUSSIAN:
        # Western words have an accent here and there, seldom two in a row.
        return score - (0 if left.isascii() or right.isascii() else 2.5)
    if (right in "ьъы" and left in _VOWELS + "ьъй") or (right == "й" and left not in _VOWELS):
        return score - 5
    return score + (0.4 if (left in _VOWELS) != (right in _VOWELS) else -0.5)
