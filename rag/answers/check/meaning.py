"""Whether a passage is about what a claim says, when their words alone cannot tell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from istok.rag.answers.passages import Passage, Statement
from istok.rag.encoders.loading import Embedder, Encoders
from istok.rag.encoders.local import Vectors

# Sentences with nothing in common. Embedders differ in the cosine they give to such, so it is taken as zero.
_UNRELATED = (
    "The train leaves the station at dawn.",
    "Суп варят на медленном огне.",
    "Interest is paid on the deposit every quarter.",
    "Вратарь отбил мяч в угол поля.",
)
_MOST_STATEMENTS = 40


@dataclass(frozen=True, slots=True)
class Likeness:
    # 0 for unrelated text, 1 for the same.
    score: float
    statements: tuple[Statement, ...]


class Meaning:
    """The local encoders, which remember what they read for one answer. A provider's is never called."""

    def __init__(self, encoders: Encoders) -> None:
        self._encoders = encoders
        self._vectors: dict[str, Vectors] = {}

    @property
    def _embedder(self) -> Embedder | None:
        embedder = self._encoders.embedder
        return embedder if embedder and embedder.is_local else None

    @property
    def is_available(self) -> bool:
        return self._embedder is not None or self._encoders.reranker is not None

    def likeness(self, text: str, passages: Sequence[Passage]) -> Likeness | None:
        """How near the text is to the nearest statement of the passages, or to the nearest two together."""
        embedder = self._embedder
        statements = [each for passage in passages for each in _worth_reading(passage)]
        if embedder is None or not statements:
            return None
        zero = self._zero(embedder)
        vectors = self._embed(embedder, [in_words(statement) for statement in statements])
        claimed = self._embed(embedder, [text])[0]
        cosines = vectors @ claimed
        best = int(cosines.argmax())
        pairs = vectors + vectors[best]
        together = pairs @ claimed / np.linalg.norm(pairs, axis=1)
        second = int(together.argmax())
        nearest = (best, second) if together[second] > cosines[best] + 0.04 else (best,)
        return Likeness(
            (float(together[second]) - zero) / (1 - zero), tuple(statements[index] for index in nearest)
        )

    def scores(self, text: str, others: Sequence[str]) -> list[float]:
        """How near the text is to each of the others; empty with no local embedder."""
        embedder = self._embedder
        if embedder is None:
            return []
        zero = self._zero(embedder)
        cosines = self._embed(embedder, others) @ self._embed(embedder, [text])[0]
        return [(float(cosine) - zero) / (1 - zero) for cosine in cosines]

    def relevance(self, text: str, passages: Sequence[Passage]) -> float | None:
        """The reranker's logit for the passage that fits the text best."""
        reranker = self._encoders.reranker
        if reranker is None:
            return None
        readings = [" ".join([p.hit.chunk.heading, *map(in_words, p.statements)]) for p in passages]
        return max(reranker.score(text, readings, 384))

    def _zero(self, embedder: Embedder) -> float:
        unrelated = self._embed(embedder, _UNRELATED)
        return max(0.0, float((unrelated @ unrelated.T)[np.triu_indices(len(_UNRELATED), 1)].mean()))

    def _embed(self, embedder: Embedder, texts: Sequence[str]) -> Vectors:
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, embedder.embed_queries(new), strict=True))
        return np.stack([self._vectors[text] for text in texts])


def _worth_reading(passage: Passage) -> list[Statement]:
    return [statement for statement in passage.statements if statement.roots][:_MOST_STATEMENTS]


def in_words(statement: Statement) -> str:
    """`def create_invoice(customerId):` reads better to an encoder as "create invoice customer Id"."""
    if statement.form != "code":
        return re.sub(r"\]\([^()]*\)|[*`\\]", "", statement.reading)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", statement.reading).split()
    return " ".join(
        word for word in words if word not in ("def", "async", "self", "func", "str", "int", "router")
    )
