"""BM25 over a chunk's text, heading and path."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from istok.rag.store.keywords import COMMON_TERM_CHUNKS, ChunkTerms, best_matches, chunks_with
from istok.rag.store.rows import Condition, count_chunks

_SATURATION = 1.2
_LENGTH_EFFECT = 0.6
# Chunks are cut to one size, so their mean length hardly differs between bases.
_TYPICAL_TERMS = 70
_HEADING_WEIGHT = 2.0
_PATH_WEIGHT = 1.5
_CANDIDATES = 100


@dataclass(frozen=True, slots=True)
class Keywords:
    """A query's terms, measured against the chunks in scope."""

    chunks: int
    # How many chunks hold each term, and what a match of it is worth.
    frequency: dict[str, int]
    weight: dict[str, float]

    def matches(self, connection: sa.Connection, scope: Condition | None) -> list[int]:
        # The rarest terms pick the candidates, so that the time does not grow with the base.
        picking: dict[str, float] = {}
        postings = 0
        for term in sorted(self.frequency, key=self.frequency.__getitem__):
            if postings > _CANDIDATES and postings + self.frequency[term] > COMMON_TERM_CHUNKS:
                break
            if self.frequency[term]:
                picking[term] = self.weight[term]
                postings += self.frequency[term]
        return best_matches(connection, picking, scope, _CANDIDATES)

    def bm25(self, chunk: ChunkTerms) -> float:
        length = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(chunk.body) / _TYPICAL_TERMS
        total = 0.0
        for term, weight in self.weight.items():
            if term in chunk.all:
                count = chunk.body.count(term) / length
                count += _HEADING_WEIGHT * (term in chunk.heading) + _PATH_WEIGHT * (term in chunk.path)
                total += weight * count * (_SATURATION + 1) / (count + _SATURATION)
        return total


def measure_keywords(connection: sa.Connection, terms: Iterable[str], scope: Condition | None) -> Keywords:
    total = count_chunks(connection) if scope is None else count_chunks(connection, scope)
    frequency = {term: chunks_with(connection, term, scope) for term in terms}
    # The added chunks keep a term's weight sane in a base of one or two notes.
    weight = {
        term: math.log(1 + (max(total - count, 0) + 20) / (count + 1)) for term, count in frequency.items()
    }
    return Keywords(total, frequency, weight)
