"""Search by meaning. When the embedder or the vector index fails, search goes on without it and says so."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import combinations

import numpy as np

from istok.config.errors import Code, ModelError, Notice
from istok.rag.base import KnowledgeBase
from istok.rag.encoders.loading import Embedder
from istok.rag.encoders.local import LocalEmbedder, Vectors
from istok.rag.processes import short_lived
from istok.rag.store.index.embeddings import embedder_conflict
from istok.rag.store.index.vectors import ChromaError, nearest_chunks
from istok.rag.store.rows import Reach

# Some embedders give any two texts a cosine of 0.7. These show what "unrelated" looks like to each.
_UNRELATED = (
    "The violin needs new strings.",
    "Налог платят раз в год.",
    "git rebase main",
    "Лось переплыл реку.",
)
# For a single question, comparing this many exactly is quicker than importing Chroma.
_EXACT_ONCE_CHUNKS = 20_000
# A lost index of this size is refilled within a search, in a few seconds. A larger one waits for a sync.
_MEND_IN_SEARCH_CHUNKS = 10_000


@dataclass(frozen=True, slots=True)
class Meaning:
    vector: Vectors
    floor: float

    def nearness(self, vector: Vectors) -> float:
        """A cosine, rescaled so that about 0 means unrelated."""
        return (float(np.dot(vector, self.vector)) - self.floor) / (1 - self.floor)


def usable_embedder(base: KnowledgeBase, warnings: list[Notice]) -> Embedder | None:
    """The embedder, unless another one made the base's vectors."""
    embedder = base.encoders.embedder
    if embedder is None:
        return None
    with base.database.reading() as connection:
        if conflict := embedder_conflict(connection, embedder):
            warnings.append(Code.KEYWORDS_ONLY(conflict))
            return None
    return embedder


def token_counter(base: KnowledgeBase) -> Callable[[str], int] | None:
    """A common word is one or two of the embedder's tokens, and gibberish is many."""
    embedder = base.encoders.embedder
    return embedder.count_tokens if isinstance(embedder, LocalEmbedder) else None


def meaning_of(embedder: Embedder | None, text: str, warnings: list[Notice]) -> Meaning | None:
    try:
        return Meaning(embedder.embed_queries([text])[0], _floor(embedder)) if embedder else None
    except ModelError as error:
        warnings.append(Code.KEYWORDS_ONLY(f"Search runs on keywords alone. {error}"))
        return None


def nearest(
    base: KnowledgeBase, vector: Vectors, reach: Reach, limit: int, warnings: list[Notice]
) -> list[int]:
    status = base.vectors.status()
    if status.pending:
        detail = (
            "Some documents have no vectors yet and are found by keyword only; `istok sync` finishes them."
        )
        warnings.append(Code.PARTLY_INDEXED(detail))
    if not status.ready:
        return []
    chroma = None if short_lived.is_set() and status.ready <= _EXACT_ONCE_CHUNKS else base.chroma
    search = partial(
        nearest_chunks, base.database, chroma, vector, reach, min(limit, status.ready), status.ready
    )
    try:
        try:
            return search()
        except ChromaError:
            with base.database.ingest_lock() as held:
                if not held or status.ready > _MEND_IN_SEARCH_CHUNKS:
                    raise
                base.vectors.mend()
            return search()
    except ChromaError as error:
        warnings.append(
            Code.KEYWORDS_ONLY(f"Search runs on keywords alone. {error} If this lasts, run `istok sync`.")
        )
        return []


@lru_cache(maxsize=4)
def _floor(embedder: Embedder) -> float:
    cosines = [float(np.dot(*pair)) for pair in combinations(embedder.embed_examples(_UNRELATED), 2)]
    return min(max(sum(cosines) / len(cosines), 0.0), 0.9)
