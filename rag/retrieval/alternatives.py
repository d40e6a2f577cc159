"""The base's words that a typed word may be: another form, a slip of the hand, a loanword, a translation."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from random import Random
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import OSA

from istok.rag.encoders.loading import Embedder
from istok.rag.encoders.local import Vectors
from istok.rag.store.index.vocabulary import (
    WordVectors,
    words_beginning,
    words_sounding,
    words_sounding_first,
)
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
_LEAST_NEARNESS = 0.2
# At this nearness a word counts as much as the typed one.
_FULL_NEARNESS = 0.6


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


def translations_of(embedder: Embedder, words: Sequence[str], known: WordVectors) -> list[list[Alternative]]:
    # The embedder puts all the words that it does not know in one spot, where they seem to be synonyms.
    # So two words are near only as far as they are nearer to each other than either is to that spot.
    spot = _nonsense_vector(embedder)
    typed = embedder.embed_queries(words)
    # einsum keeps BLAS from waking threads of its own, which would spin on the encoder's cores.
    cosines = np.einsum("td,kd->tk", typed, known.vectors)
    chance = np.maximum.outer(np.einsum("td,d->t", typed, spot), np.einsum("kd,d->k", known.vectors, spot))
    nearness = (cosines - chance) / (1.1 - chance)
    return [
        [
            Alternative(known.words[at], min(float(row[at]) / _FULL_NEARNESS, 1.0))
            for at in np.flatnonzero(row >= _LEAST_NEARNESS)
        ]
        for row in nearness
    ]


@lru_cache(maxsize=4)
def _nonsense_vector(embedder: Embedder) -> Vectors:
    random = Random(0)
    made_up = [
        "".join(random.choice(consonants) + random.choice(vowels) for _ in range(random.randint(2, 4)))
        for consonants, vowels in (("bdfgklmnprstv", "aeiou"), ("бвгдзклмнпрст", "аеиоу"))
        for _ in range(12)
    ]
    mean: Vectors = embedder.embed_examples(made_up).mean(axis=0)
    return mean / np.linalg.norm(mean)
