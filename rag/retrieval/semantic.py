"""The nearest chunks by meaning. When the vector index fails, search goes on without it and says so."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sqlalchemy as sa

from istok.config.notices import Code
from istok.rag.base import KnowledgeBase
from istok.rag.store.chroma import ChromaError
from istok.rag.store.database import batches
from istok.rag.store.embeddings import Vectors, load_vectors
from istok.rag.store.properties import read_base_id
from istok.rag.store.rows import Condition, count_chunks
from istok.rag.store.tables import chunks, documents

# A scope this small is compared exactly, which is quicker than Chroma's filter.
_EXACT_SCOPE_CHUNKS = 1000
# For a single question, comparing this many exactly is quicker than importing Chroma.
_EXACT_ONCE_CHUNKS = 20_000
# A lost index of this size is refilled within a search, in a few seconds. A larger one waits for a sync.
_MEND_IN_SEARCH_CHUNKS = 10_000
_DOCUMENTS_A_FILTER = 5000
_MOST_UNFILTERED = 2000

# Takes the documents to keep to, or None for all, and the number of chunks.
ChromaQuery = Callable[[list[int] | None, int], list[int]]


def nearest(
    base: KnowledgeBase, vector: Vectors, scope: Condition | None, limit: int, warnings: list[str]
) -> list[int]:
    status = base.vectors.status()
    if status.pending:
        detail = (
            "Some documents have no vectors yet and are found by keyword only; `istok sync` finishes them."
        )
        warnings.append(Code.PARTLY_INDEXED(detail))
    with base.database.reading() as connection:
        base_id = read_base_id(connection)
        if base.is_short_lived and status.ready <= _EXACT_ONCE_CHUNKS:
            return _nearest_exactly(connection, vector, sa.true() if scope is None else scope, limit)
        size = status.ready if scope is None else count_chunks(connection, scope)
        if scope is not None and size <= _EXACT_SCOPE_CHUNKS:
            return _nearest_exactly(connection, vector, scope, limit)
    if not status.ready:
        return []
    query = partial(_nearest_in_chroma, base, base_id, vector)
    limit = min(limit, status.ready)

    def search() -> list[int]:
        return (
            query(None, limit) if scope is None else _within(base, query, scope, size / status.ready, limit)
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


def _within(base: KnowledgeBase, query: ChromaQuery, scope: Condition, share: float, limit: int) -> list[int]:
    """Chroma's filter reads every chunk that it lets through. A wide scope's nearest are found without it."""
    if (wanted := math.ceil(2 * limit / min(share, 1))) <= _MOST_UNFILTERED:
        found = query(None, wanted)
        with base.database.reading() as connection:
            inside = sa.select(chunks.c.id).join(documents).where(chunks.c.id.in_(found), scope)
            kept = set(connection.scalars(inside))
        if len(kept) >= limit:
            return [chunk_id for chunk_id in found if chunk_id in kept][:limit]
    with base.database.reading() as connection:
        document_ids = list(connection.scalars(sa.select(documents.c.id).where(scope)))
    return query(document_ids, limit)


def _nearest_exactly(connection: sa.Connection, vector: Vectors, scope: Condition, limit: int) -> list[int]:
    vectors = load_vectors(
        connection, connection.scalars(sa.select(chunks.c.id).join(documents).where(scope)).all()
    )
    return sorted(vectors, key=lambda chunk_id: -float(np.dot(vectors[chunk_id], vector)))[:limit]


def _nearest_in_chroma(
    base: KnowledgeBase, base_id: str, vector: Vectors, document_ids: list[int] | None, limit: int
) -> list[int]:
    filters: list[Any] = [None]
    if document_ids is not None:
        filters = [{"document": {"$in": batch}} for batch in batches(document_ids, _DOCUMENTS_A_FILTER)]
    found: list[tuple[float, str]] = []
    with base.chroma.collection(base_id) as collection:
        for where in filters:
            reply = collection.query(
                query_embeddings=[vector], n_results=limit, where=where, include=["distances"]
            )
            found += zip(reply["distances"][0], reply["ids"][0], strict=True)
        lost = not found and not collection.count()
    if lost:
        raise ChromaError("The vector index is missing.")
    return [int(chunk_id) for _, chunk_id in sorted(found)[:limit]]
