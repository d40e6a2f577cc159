"""The English words of the base's code that mean what a Russian word means, as the embedder judges it."""

from collections.abc import Sequence
from functools import lru_cache
from random import Random

import numpy as np

from istok.rag.encoders.loading import Embedder
from istok.rag.encoders.local import Vectors
from istok.rag.retrieval.spelling import Alternative
from istok.rag.store.index.vocabulary import WordVectors

_LEAST_NEARNESS = 0.2
# At this nearness a word counts as much as the typed one.
_FULL_NEARNESS = 0.6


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
