"""Terms that a stemmer leaves apart but people do not: `config` and `configur`, «кафк» and `kafka`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

# What a like term counts for, against 1 for the term itself.
_SHARED_BEGINNING = 0.6
_SAME_SOUND = 1.0
_SHORTEST_SOUND = 4

_LATIN = str.maketrans(
    dict(zip("абвгдезийклмнопрстуфыэжхцюя", "abvgdeziiklmnoprstufiejhsua", strict=True))
    | {"ч": "ch", "ш": "sh", "щ": "sh", "ь": "", "ъ": ""}
)
# Spellings of one sound become one letter, and all vowels become alike.
_SOUNDS = [
    (re.compile(spelling), sound)
    for spelling, sound in (
        ("ph", "f"),
        ("th", "t"),
        ("x", "ks"),
        ("[cs]h", "S"),
        ("c(?=[eiy])|z", "s"),
        ("[cq]", "k"),
        ("w", "v"),
        ("d?j", "g"),
        ("h", ""),
        ("[aeiouy]+", "a"),
        (r"(.)\1+", r"\1"),
        ("a$", ""),
    )
]


def like_terms(wanted: Iterable[str], vocabulary: Iterable[str]) -> dict[str, dict[str, float]]:
    """For each wanted term, the vocabulary's terms that may stand for it, with what each counts for."""
    like: dict[str, dict[str, float]] = {term: {term: 1.0} for term in wanted}
    by_beginning, by_sound = defaultdict(list), defaultdict(list)
    for term in filter(str.isalpha, like):
        by_beginning[term[:3]].append(term)
        if not term.isascii() and len(_sound(term)) >= _SHORTEST_SOUND:
            # The English stemmer drops "-ing", and the Russian one keeps «-инг».
            by_sound[_sound(term.removesuffix("инг"))].append(term)
    for other in vocabulary:
        if other in like or not other.isalpha():
            continue
        for term in by_beginning.get(other[:3], ()):
            if _share_a_beginning(term, other):
                like[term][other] = _SHARED_BEGINNING
        if by_sound and other.isascii():
            for term in by_sound.get(_sound(other), ()):
                like[term][other] = _SAME_SOUND
    return like


def _share_a_beginning(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return len(short) > 3 and long.startswith(short[:-1] if len(short) > 5 else short)


@lru_cache(maxsize=50_000)
def _sound(term: str) -> str:
    sound = term.translate(_LATIN)
    for spelling, replacement in _SOUNDS:
        sound = spelling.sub(replacement, sound)
    return sound
