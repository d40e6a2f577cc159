"""A word in the other alphabet: as a loanword, transliterated, or typed in the other keyboard layout."""

import re
from functools import lru_cache

from rapidfuzz.distance import Indel

from istok.rag.text.terms import stem

_LATIN = str.maketrans(
    dict(zip("абвгдезийклмнопрстуфыэхцю", "abvgdeziiklmnoprstufiehsu", strict=True))
    | {"ж": "j", "ч": "ch", "ш": "sh", "щ": "sh", "я": "a", "ь": "", "ъ": ""}
)
# The spellings of one sound become one letter.
_SOUNDS = [
    (re.compile(spelling), sound)
    for spelling, sound in (
        ("ph", "f"),
        ("th", "t"),
        ("x", "ks"),
        ("t?[cs]h|t(?=ure)", "S"),
        ("[ts]ion", "Sen"),
        ("c(?=[eiy])|z", "s"),
        ("[cq]", "k"),
        ("w", "v"),
        ("igh", "i"),
        ("d?j", "g"),
        ("oo", "u"),
        ("ee|ea|y", "i"),
        (r"(.)\1+", r"\1"),
    )
]
# Russian borrows a word either as it is spelled or as it is spoken, and these are spoken differently.
_LONG_VOWELS = [
    (re.compile(r"a([^aeiou])e(?![rn])"), r"ei\1"),
    (re.compile("a[iy]"), "ei"),
    (re.compile(r"(?<![aeou])i([^aeiou])e(?![rn])"), r"ai\1"),
    (re.compile("ou"), "au"),
]
_SHORT_VOWELS = [
    (re.compile(f"(?<![aeiou]){spelled}(?=[^aeiouy](?:[^aeiouy]|$))"), spoken)
    for spelled, spoken in ("ae", "ua")
]
_LEAST_SIMILARITY, SURE_LOANWORD = 0.78, 0.92
_LONGEST_ENDING = 3
_VOWELS = re.compile("[aeiou]+")
_QWERTY = "`qwertyuiop[]asdfghjkl;'zxcvbnm,." + '~QWERTYUIOP{}ASDFGHJKL:"ZXCVBNM<>'
_JCUKEN = "ёйцукенгшщзхъфывапролджэячсмитьбю" + "ЁЙЦУКЕНГШЩЗХЪФЫВАПРОЛДЖЭЯЧСМИТЬБЮ"
_TO_RUSSIAN = str.maketrans(_QWERTY + "/?&", _JCUKEN + ".,?")
_TO_ENGLISH = str.maketrans(_JCUKEN, _QWERTY)
_SPELLINGS = {
    "shch": "щ", "sch": "щ", "zh": "ж", "kh": "х", "ch": "ч", "sh": "ш", "ts": "ц", "cz": "ц",
    "ya": "я", "ja": "я", "yu": "ю", "ju": "ю", "yo": "е",
    **dict(zip("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопкрстуввхыз", strict=True)),
}  # fmt: skip
_LETTERS = re.compile("|".join(_SPELLINGS))
_SHORT_I = re.compile("(?<=[аеиоуы])ы")
# Prepositions, endings and letter groups that Russian words have and English ones hardly ever do.
_RUSSIAN_SIGNS = re.compile(
    r"\b(?:po|dlya|na|iz|ot|za|kak)\b|(?<=[a-z] )[vk](?= [a-z])|zh|kh|shch|[lrnvsdti]y[au]"
    r"|(?:[ae]ni[ei]|[aeu]em|ov|ogo|[yi][jxy]|oj|k[ai])\b"
)
_FEWEST_SIGNS = 2
_LAST_SEGMENT_OF_URL = re.compile(r"https?://[^\s<>()]*/([\w-]{8,})")


@lru_cache(maxsize=50_000)
def pronounced(word: str) -> str:
    """A lower-case word of either script in one Latin spelling."""
    sound = word.translate(_LATIN)
    for spelling, replacement in _SOUNDS:
        sound = spelling.sub(replacement, sound)
    return sound


def consonants(word: str) -> str:
    """What survives when a word is borrowed. The vocabulary stores it, so a change needs a migration."""
    return _VOWELS.sub("", pronounced(word))


def without_endings(russian: str) -> list[str]:
    """The word, and what is left of it without each ending that it may have."""
    shortest = max(3, len(russian) - _LONGEST_ENDING, min(len(stem(russian)), len(russian) - 1))
    return [russian[:length] for length in range(shortest, len(russian) + 1)]


def loanword_similarity(russian: str, english: str) -> float:
    """How surely a Russian word, with any ending, is the English one: 0, or from 0.78 to 1."""
    sound = consonants(english)
    forms = (form for form in without_endings(russian) if len(sound) > 1 and consonants(form) == sound)
    similarity = max((sound_similarity(form, english) for form in forms), default=0.0)
    return similarity if similarity >= _LEAST_SIMILARITY else 0.0


def sound_similarity(russian: str, english: str) -> float:
    """From 0 to 1. Russian renders English vowels loosely, so their places count as well as their letters."""
    spellings = {english}
    for vowels in (_LONG_VOWELS, _SHORT_VOWELS):
        spoken = english
        for spelling, sound in vowels:
            spoken = spelling.sub(sound, spoken)
        spellings.add(spoken)
    return max(_similarity(russian, each) for each in spellings)


def _similarity(one: str, other: str) -> float:
    first, second = (pronounced(word).removesuffix("e") for word in (one, other))
    loosely = Indel.normalized_similarity(_VOWELS.sub("a", first), _VOWELS.sub("a", second))
    return (Indel.normalized_similarity(first, second) + loosely) / 2


def in_other_layout(typed: str) -> str:
    """What the same keys give in the other of the Russian and the English layout."""
    return typed.translate(_TO_RUSSIAN if typed.isascii() else _TO_ENGLISH)


def name_in_cyrillic(name: str) -> str:
    """«отчет по продажам» for `otchet_po_prodazham`; nothing for a name that does not look Russian."""
    words = " ".join(re.findall("[a-z]+", name.lower()))
    if len(_RUSSIAN_SIGNS.findall(words)) < _FEWEST_SIGNS:
        return ""
    return _SHORT_I.sub("й", _LETTERS.sub(lambda letters: _SPELLINGS[letters[0]], words))


def links_in_cyrillic(text: str) -> str:
    """What the text's links are about, where their addresses say so in transliterated Russian."""
    return ". ".join(filter(None, map(name_in_cyrillic, _LAST_SEGMENT_OF_URL.findall(text))))
