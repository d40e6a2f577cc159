"""Telling a text layer that reads as language from one that is missing, or only looks right when drawn."""

import re
from collections import defaultdict
from collections.abc import Sequence

from istok.rag.readers.pdf.words import Page, Word, rows_of, words_of

SCANNED = "scanned, with no text layer"

_UNREADABLE = re.compile("[\x00-\x1f\x80-\x9f\ue000-\uf8ff\ufffd]")
_LETTER = re.compile("[A-Za-zА-яЁё]")
_VOWEL = re.compile("(?i)[aeiouyаеёиоуыэюяіїє]")
_ACCENTED_RUN = re.compile("[\xc0-\xff]{4}")
# Case that flips within a word, or signs in the place of letters.
_JUMBLED = re.compile(r"[a-zа-я][A-ZА-Я]|[A-Z]{2}[a-z]|[a-z][\d\\^\[\]`|~@#$%&*+<>;!?][a-z]")
# What no Russian word has: a capital after a small letter, a sign or a digit for a letter, a sign in front.
_NO_RUSSIAN = re.compile(r"[а-я][А-Я]|[а-я][\d!|$%{}\[\]#&<>\\]+[а-я]|[а-я][|${}#&]|^[\d|${}#&\\ъыь][а-я]{3}")
_COMMON_WORDS = """
    the of and to in is for on with that by be are as at or not this from it an if you
    в и на не с по для к из о от за что как или при это до а
"""
_COMMON = frozenset(_COMMON_WORDS.split())
_MAX_CODE_LENGTHS = 3
_LEAST_PROSE_WORDS = 40
_LEAST_LETTERS = 40
_LONGEST_WORD = 25
# Text over a picture of the page that is no more than a scanner's or a signature's stamp.
_STAMP_CHARS = 100
# Letters turned into outlines are drawn as this many shapes at least.
_OUTLINED_TEXT_PATHS = 50


def check_text_layer(page: Page) -> str | None:
    """Why the page needs OCR, if it does. Garbled words are taken out of it."""
    _repair_code_page(words := [*page.words, *page.turned])
    # Text over or under a picture of the page is somebody's OCR.
    misread = set(_misrecognised_words(words) if page.has_hidden_text or page.pictured > 0.6 else ())
    garbled = misread.union(_garbled_words(words))
    lost, total = (sum(len(word.text) for word in group) for group in (garbled, words))
    garbled.update(words if 2 * lost >= total else ())
    page.doubted = [word for word in page.words if word in garbled and word not in misread]
    page.remove(garbled)
    if lost and (misread or 2 * lost >= total or lost >= max(20, total // 50)):
        return "the text layer is garbled"
    if not total:
        return SCANNED if page.pictured > 0.01 or page.paths > _OUTLINED_TEXT_PATHS else None
    body = sum(len(word.text) for word in page.words if 0.15 < word.middle / page.height < 0.8)
    is_picture = page.pictured > 0.6 if body else page.pictured > 0.3
    return SCANNED if is_picture and body < _STAMP_CHARS and not page.has_hidden_text else None


def _repair_code_page(words: Sequence[Word]) -> None:
    """Old Russian fonts put their letters where Western ones have accents: Ïðèâåò for Привет."""
    if sum(bool(_ACCENTED_RUN.search(word.text)) for word in words) >= max(2, len(words) // 20):
        for word in words:
            if not word.text.isascii() and not re.search("[A-Za-z\u0100-\U0010ffff]", word.text):
                word.text = word.text.encode("latin-1").decode("cp1251", "replace")
                word.is_mapped = True


def _garbled_words(words: Sequence[Word]) -> list[Word]:
    if _is_gibberish(words):
        return list(words)
    # Many fonts that name no letters follow ASCII all the same, so their words are judged together.
    unmapped = [word for word in words if not word.is_mapped]
    letters = "".join(word.text for word in unmapped if len(word.text) > 2)
    distrusted = len(letters) >= _LEAST_LETTERS // 2 and (
        _is_gibberish(unmapped) or len(_LETTER.findall(letters)) < 0.4 * len(letters)
    )
    unreadable = (w for w in words if 1 < len(w.text) <= 3 * len(_UNREADABLE.findall(w.text)))
    return [*unreadable, *(unmapped if distrusted else ())]


def _misrecognised_words(words: Sequence[Word]) -> list[Word]:
    """Latin letters as a Russian-only recogniser leaves them: «сарНа!|» for "capital"."""

    def is_misread(some: Sequence[Word], least: int, share: float) -> bool:
        texts = [word.text for word in some if len(word.text) > 3 and _LETTER.search(word.text)]
        return sum(bool(_NO_RUSSIAN.search(text)) for text in texts) >= max(least, share * len(texts))

    if is_misread(words, 3, 0.15):
        return list(words)
    # A Russian page may have some lines in English.
    return words_of([row for row in rows_of(words) if is_misread(row.words, 2, 0.25)])


def _is_gibberish(words: Sequence[Word]) -> bool:
    texts = [word.text for word in words]
    whole = "".join(texts)
    if len(whole) >= _LEAST_LETTERS // 2 and len(_UNREADABLE.findall(whole)) > 0.12 * len(whole):
        return True
    if sum(text.lower() in _COMMON for text in texts) > 0.08 * len(texts):
        return False
    # Hashes, codes and abbreviations are no language, and are no fault of the file either.
    wordlike = [t for t in texts if 3 < len(t) <= _LONGEST_WORD and not re.search(r"\d.*\d", t)]
    letters = "".join(_LETTER.findall("".join(wordlike)))
    if len(letters) < _LEAST_LETTERS or len(set(wordlike)) < 8 or 2 * len("".join(wordlike)) < len(whole):
        return False
    vowels = len(_VOWEL.findall(letters)) / len(letters)
    jumbled = sum(bool(_JUMBLED.search(text)) for text in wordlike) / len(wordlike)
    # Random codes flip case too, but are all about as long as each other.
    is_jumbled = jumbled > 0.25 and len(set(map(len, texts))) > _MAX_CODE_LENGTHS
    # Commands and abbreviations lack vowels too, but do not run on like the words of a page of sentences.
    plain = sum(text.rstrip(".,").isalpha() and text.islower() for text in texts)
    is_prose = plain >= max(_LEAST_PROSE_WORDS, 0.75 * len(texts)) or not any(w.is_mapped for w in words)
    # Russian as an English-only recogniser leaves it, "TexHuueckoe 3aAaHue", lacks much of the alphabet.
    is_lookalike = jumbled > 0.5 and len(re.findall("[dfgilstv]", letters)) < 0.12 * len("".join(wordlike))
    return (
        (vowels < 0.2 and is_prose and sum(len(text) <= 3 for text in texts) > 0.1 * len(texts))
        or (vowels < 0.3 and (is_jumbled or _is_shifted(texts)))
        or (is_jumbled and is_lookalike)
    )


def _is_shifted(texts: Sequence[str]) -> bool:
    """Glyph numbers in place of letters: one shift of all the codes brings out the commonest words."""
    found = defaultdict(list)
    for text in texts:
        for word in (word for word in _COMMON if len(word) == len(text)):
            shifts = {ord(true) - ord(shown) for true, shown in zip(word, text, strict=True)}
            # Without the shifts that only change the case.
            if len(shifts) == 1 and text.lower() != word:
                found[shifts.pop()].append(word)
    return any(
        len(words) > 0.08 * len(texts) and len({word for word in words if len(word) > 1}) > 1
        for words in found.values()
    )
