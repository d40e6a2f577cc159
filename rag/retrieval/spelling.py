"""The base's words that a typed word may be: a longer or shorter form, a loanword, or a slip of the hand."""

from collections.abc import Iterator
from typing import NamedTuple

from rapidfuzz.distance import OSA

from istok.rag.store.index.vocabulary import words_beginning, words_sounding, words_sounding_first
from istok.rag.store.rows import Connection
from istok.rag.text.sounds import (
    SURE_LOANWORD,
    consonants,
    loanword_similarity,
    sound_similarity,
    without_endings,
)
from istok.rag.text.terms import stem

# What a word counts for, against 1 for the typed word itself.
_OTHER_FORM = 0.6
_TYPING_ERROR = 0.85
# Short words sound alike by chance, so the trust in a sound grows with its number of consonants.
_TRUST_IN_SOUND = {2: 0.6, 3: 0.85}
_SHORTEST_FORM = 4
_SHORTEST_MISTYPED = 5
_LONG_WORD = 10


class Alternative(NamedTuple):
    word: str
    strength: float
    # Sure enough to replace the typed word in what the encoders read.
    is_sure: bool = False


def spellings_of(connection: Connection, word: str, *, is_right: bool) -> Iterator[Alternative]:
    """`is_right` says that the word is in scope or is a common one, and so is no typing error."""
    may_be_mistyped = not is_right and len(word) >= _SHORTEST_MISTYPED
    for other in _other_forms(connection, word):
        yield Alternative(other, _OTHER_FORM)
    if may_be_mistyped:
        yield from _corrections(connection, word)
    if not word.isascii():
        yield from _loanwords(connection, word)


def _other_forms(connection: Connection, word: str) -> Iterator[str]:
    """Words that a stemmer leaves apart but people do not: `config` and `configuration`."""
    own = stem(word)
    for other in words_beginning(connection, own[:_SHORTEST_FORM]) if len(own) >= _SHORTEST_FORM else ():
        short, long = sorted((own, stem(other)), key=len)
        if len(short) >= _SHORTEST_FORM and long.startswith(short[:-1] if len(short) > 5 else short):
            yield other


def _corrections(connection: Connection, word: str) -> Iterator[Alternative]:
    # A slip is in the first two letters, or leaves them as they are.
    beginnings = {word[:2], word[0] + word[2], word[1::-1], word[1:3]}
    most = 2 if len(word) >= _LONG_WORD else 1
    lengths = range(len(word) - most, len(word) + most + 1)
    nearby = [other for beginning in beginnings for other in words_beginning(connection, beginning, lengths)]
    for other in (*nearby, *words_sounding(connection, [consonants(word)])):
        if OSA.distance(word, other, score_cutoff=most) <= most:
            yield Alternative(other, _TYPING_ERROR, is_sure=True)


def _loanwords(connection: Connection, word: str) -> Iterator[Alternative]:
    """«пеймента» is `payment` with a Russian ending, and «кубер» is the beginning of `kubernetes`."""
    forms = without_endings(word)
    for other in filter(str.isascii, words_sounding(connection, set(map(consonants, forms)))):
        if similarity := loanword_similarity(word, other):
            sounds = len(consonants(other))
            strength = (2 * similarity - 1) * _TRUST_IN_SOUND.get(sounds, 1.0)
            yield Alternative(other, strength, similarity >= SURE_LOANWORD and sounds > 2)
    beginning = max([word[: len(stem(word))], *forms[:1]], key=len)
    if len(consonants(beginning)) < 3 or len(beginning) <= _SHORTEST_FORM:
        return
    for other in filter(str.isascii, words_sounding_first(connection, consonants(beginning))):
        cuts = range(len(beginning) - 1, len(beginning) + 3)
        if max(sound_similarity(beginning, other[:cut]) for cut in cuts) >= 0.9:
            yield Alternative(other, _OTHER_FORM)
