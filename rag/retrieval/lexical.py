"""BM25 over a chunk's text, heading and path."""

import math
from collections import Counter
from dataclasses import dataclass

import sqlalchemy as sa

from istok.rag.retrieval.query import Query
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
class KeywordSearch:
    query: Query
    # How many chunks in scope hold each term, and what a match of it is worth.
    frequency: dict[str, int]
    weight: dict[str, float]

    def candidates(self, connection: sa.Connection, scope: Condition | None, wanted: int) -> list[int]:
        # The rarest terms pick the candidates, so that the time does not grow with the base.
        picking: dict[str, float] = {}
        postings = 0
        for term in sorted(self.frequency, key=self.frequency.__getitem__):
            if postings > _CANDIDATES and postings + self.frequency[term] > COMMON_TERM_CHUNKS:
                break
            if self.frequency[term]:
                picking[term] = self.weight[term]
                postings += self.frequency[term]
        found = best_matches(connection, picking, scope, max(_CANDIDATES, wanted))
        exact = {name: self.weight[name] for name in self.query.identifiers if self.frequency[name]}
        return found + best_matches(connection, exact, scope, wanted)

    def score(self, chunk: ChunkTerms) -> float:
        body, heading, path = Counter(chunk.body), set(chunk.heading), set(chunk.path)
        length = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(chunk.body) / _TYPICAL_TERMS
        total = 0.0
        for term, weight in self.weight.items():
            count = body[term] / length + _HEADING_WEIGHT * (term in heading) + _PATH_WEIGHT * (term in path)
            total += weight * count * (_SATURATION + 1) / (count + _SATURATION)
        return total

    def coverage(self, held: frozenset[str]) -> float:
        """The share of the query's weight that a chunk with these terms matches."""
        total = sum(self.weight.values())
        return sum(weight for term, weight in self.weight.items() if term in held) / total if total else 0.0


def keyword_search(connection: sa.Connection, query: Query, scope: Condition | None) -> KeywordSearch:
    total = count_chunks(connection) if scope is None else count_chunks(connection, scope)
    frequency = {term: chunks_with(connection, term, scope) for term in query.terms}
    # The added chunks keep a term's weight sane in a base of one or two notes.
    weight = {
        term: query.terms[term] * math.log(1 + (total + 20 - min(count, total)) / (count + 1))
        for term, count in frequency.items()
    }
    return KeywordSearch(query, frequency, weight)
