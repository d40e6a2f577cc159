"""The first stage: chunks found by keyword or by meaning, each measured both ways."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from istok.rag.base import KnowledgeBase
from istok.rag.retrieval.lexical import Keywords, measure_keywords
from istok.rag.retrieval.likeness import like_terms
from istok.rag.retrieval.meaning import meaning_of
from istok.rag.retrieval.query import Query
from istok.rag.retrieval.semantic import nearest
from istok.rag.store.embeddings import load_vectors
from istok.rag.store.keywords import ChunkTerms, best_matches, load_terms
from istok.rag.store.rows import Condition, load_hits
from istok.rag.values import Hit

_BY_MEANING = 50
_BY_IDENTIFIER = 20


@dataclass(frozen=True, slots=True)
class Candidate:
    hit: Hit
    terms: ChunkTerms
    bm25: float
    # The query's terms that the chunk holds: 1 for the term itself, up to 1 for one that is like it.
    matched: Mapping[str, float]
    # Nearness to the question, and to the question as part of its chat. None until the chunk has a vector.
    cosine: float | None
    cosine_in_chat: float | None


@dataclass(frozen=True, slots=True)
class Candidates:
    query: Query
    found: list[Candidate]
    keywords: Keywords
    # For each of the query's terms, the candidates' terms that may stand for it.
    like: Mapping[str, Mapping[str, float]]
    warnings: tuple[str, ...]

    def coverage(self, candidate: Candidate, terms: Iterable[str] | None = None) -> float:
        """The share of the query's terms that a chunk holds, the rare ones counting for more."""
        weights = {
            term: 1 + self.keywords.weight[term] for term in (self.query.terms if terms is None else terms)
        }
        held = sum(weight * candidate.matched.get(term, 0) for term, weight in weights.items())
        return held / sum(weights.values()) if weights else 0.0


def find_candidates(base: KnowledgeBase, query: Query, scope: Condition | None, wanted: int) -> Candidates:
    warnings: list[str] = []
    meaning = meaning_of(base, query, warnings)
    chunk_ids = nearest(base, meaning.in_chat, scope, max(_BY_MEANING, wanted), warnings) if meaning else []
    with base.database.reading() as connection:
        keywords = measure_keywords(connection, query.terms, scope)
        chunk_ids += keywords.matches(connection, scope)
        # An identifier is looked up by itself, so that no other word can crowd it out.
        for name in query.identifiers:
            if keywords.frequency[name]:
                chunk_ids += best_matches(
                    connection, {name: 1.0}, scope, _BY_IDENTIFIER // len(query.identifiers) + 1
                )
        hits = load_hits(connection, set(chunk_ids), scope)
        terms = load_terms(connection, hits)
        vectors = load_vectors(connection, hits) if meaning else {}
    like = like_terms(query.terms, frozenset().union(*(each.all for each in terms.values())))

    def measured(chunk_id: int) -> Candidate:
        held, vector = terms[chunk_id], vectors.get(chunk_id)
        matched = {
            term: max(others[other] for other in shared)
            for term, others in like.items()
            if (shared := others.keys() & held.all)
        }
        if meaning is None or vector is None:
            return Candidate(hits[chunk_id], held, keywords.bm25(held), matched, None, None)
        cosines = meaning.nearness(vector), meaning.nearness(vector, in_chat=True)
        return Candidate(hits[chunk_id], held, keywords.bm25(held), matched, *cosines)

    return Candidates(
        query, [measured(chunk_id) for chunk_id in sorted(terms)], keywords, like, tuple(warnings)
    )
