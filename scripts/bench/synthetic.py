"""A base whose stored vectors are made from hashed words, since real ones would take a benchmark hours."""

import zlib
from collections.abc import Sequence

import numpy as np

from istok.config import Settings
from istok.rag.base import KnowledgeBase
from istok.rag.encoders.loading import Embedder, Encoders
from istok.rag.encoders.local import Vectors
from istok.rag.store.vectors import VectorIndex


class HashedWords:
    name, is_local = "hashed words", True

    def __init__(self, real: Embedder | None) -> None:
        self._real = real
        self._table = np.random.default_rng(0).standard_normal((20_000, 384), dtype=np.float32)

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        rows = (
            [zlib.crc32(word.encode()) % 20_000 for word in {"", *text.lower().split()}] for text in texts
        )
        vectors: Vectors = np.stack([self._table[row].sum(axis=0) for row in rows])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        if self._real:
            # Run for its time alone.
            self._real.embed_queries(texts)
        return self.embed_passages(texts)


class SyntheticEncoders(Encoders):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._hashed = HashedWords(super().embedder)

    @property
    def embedder(self) -> Embedder:
        return self._hashed


def synthetic_base(settings: Settings) -> KnowledgeBase:
    base = KnowledgeBase(settings)
    base.encoders = SyntheticEncoders(settings)
    base.vectors = VectorIndex(base.database, base.chroma, base.encoders)
    return base
