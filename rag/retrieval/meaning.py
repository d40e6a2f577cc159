"""A query as a vector, and how near a chunk is to it."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from istok.config.errors import ModelError
from istok.config.notices import Code
from istok.rag.base import KnowledgeBase
from istok.rag.encoders.loading import Embedder
from istok.rag.encoders.local import LocalEmbedder, Vectors
from istok.rag.store.vectors import embedder_conflict

_BACKGROUND_SHARE = 0.35
# Some embedders give any two texts a cosine of 0.7. These show what "unrelated" looks like to each.
_UNRELATED = (
    "The violin needs new strings.",
    "Налог платят раз в год.",
    "git rebase main",
    "Лось переплыл реку.",
)
_floors: dict[str, float] = {}


@dataclass(frozen=True, slots=True)
class Meaning:
    own: Vectors
    # Leans towards what the chat has been about.
    in_chat: Vectors
    floor: float

    def nearness(self, vector: Vectors, *, in_chat: bool = False) -> float:
        """A cosine, rescaled so that about 0 means unrelated."""
        return (float(np.dot(vector, self.in_chat if in_chat else self.own)) - self.floor) / (1 - self.floor)


def usable_embedder(base: KnowledgeBase, warnings: list[str]) -> Embedder | None:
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


def meaning_of(base: KnowledgeBase, text: str, background: str, warnings: list[str]) -> Meaning | None:
    embedder = usable_embedder(base, warnings)
    if embedder is None:
        return None
    texts = [text, background] if background else [text]
    try:
        vectors = embedder.embed_queries(texts if embedder.name in _floors else [*texts, *_UNRELATED])
    except ModelError as error:
        warnings.append(Code.KEYWORDS_ONLY(f"Search runs on keywords alone. {error}"))
        return None
    if cosines := [float(np.dot(one, other)) for one, other in combinations(vectors[len(texts) :], 2)]:
        _floors[embedder.name] = min(max(sum(cosines) / len(cosines), 0.0), 0.9)
    in_chat = vectors[0] + _BACKGROUND_SHARE * vectors[1 : len(texts)].sum(axis=0)
    return Meaning(vectors[0], in_chat / np.linalg.norm(in_chat), _floors[embedder.name])
