"""The first stage: chunks found by keyword or by meaning, each measured both ways."""

from dataclasses import dataclass

import numpy as np

from istok.config.errors import ModelError
from istok.rag.base import KnowledgeBase
from istok.rag.retrieval.lexical import KeywordSearch, keyword_search
from istok.rag.retrieval.query import Query
from istok.rag.retrieval.semantic import nearest
from istok.rag.store.embeddings import Vectors, load_vectors
from istok.rag.store.keywords import ChunkTerms, load_terms
from istok.rag.store.rows import Condition, load_hits
from istok.rag.store.vectors import embedder_conflict
from istok.rag.values import Hit

_BY_MEANING = 50
_CONTEXT_SHARE = 0.6


@dataclass(frozen=True, slots=True)
class Candidate:
    hit: Hit
    terms: ChunkTerms
    bm25: float
    # The share of the question's term weight that the chunk holds.
    coverage: float
    # None until the chunk has a vector.
    cosine: float | None


@dataclass(frozen=True, slots=True)
class Candidates:
    found: list[Candidate]
    keywords: KeywordSearch
    warnings: tuple[str, ...]


def find_candidates(base: KnowledgeBase, query: Query, scope: Condition | None, wanted: int) -> Candidates:
    warnings: list[str] = []
    vector = _query_vector(base, query, warnings)
    by_meaning = [] if vector is None else nearest(base, vector, scope, max(_BY_MEANING, wanted), warnings)
    with base.database.reading() as connection:
        keywords = keyword_search(connection, query, scope)
        chunk_ids = dict.fromkeys([*keywords.candidates(connection, scope, wanted), *by_meaning])
        hits = load_hits(connection, chunk_ids, scope)
        terms = load_terms(connection, hits)
        vectors = {} if vector is None else load_vectors(connection, hits)
    found = [
        Candidate(
            hits[chunk_id],
            held,
            keywords.score(held),
            keywords.coverage(held.all),
            float(np.dot(vectors[chunk_id], vector)) if vector is not None and chunk_id in vectors else None,
        )
        for chunk_id, held in terms.items()
    ]
    return Candidates(found, keywords, tuple(warnings))


def _query_vector(base: KnowledgeBase, query: Query, warnings: list[str]) -> Vectors | None:
    embedder = base.encoders.embedder
    if embedder is None:
        return None
    with base.database.reading() as connection:
        if conflict := embedder_conflict(connection, embedder):
            warnings.append(conflict)
            return None
    try:
        vectors = embedder.embed_queries([query.text, query.context] if query.context else [query.text])
    except ModelError as error:
        warnings.append(f"Search runs on keywords alone. {error}")
        return None
    vector: Vectors = vectors[0] + _CONTEXT_SHARE * vectors[1:].sum(axis=0)
    vector /= np.linalg.norm(vector)
    return vector
