"""The nearest chunks by meaning. When the vector index fails, search goes on without it and says so."""

from functools import partial
from typing import Any

import numpy as np
import sqlalchemy as sa

from istok.config.notices import Code
from istok.rag.base import KnowledgeBase
from istok.rag.store.chroma import ChromaError
from istok.rag.store.chunk_ids import ChunkIds, Reach, among
from istok.rag.store.database import batches
from istok.rag.store.embeddings import Vectors, load_vectors
from istok.rag.store.properties import read_base_id
from istok.rag.store.tables import chunks, documents

# A scope this small is compared exactly, which is quicker than Chroma's filter.
_EXACT_SCOPE_CHUNKS = 1000
# For a single question, comparing this many exactly is quicker than importing Chroma.
_EXACT_ONCE_CHUNKS = 20_000
# A lost index of this size is refilled within a search, in a few seconds. A larger one waits for a sync.
_MEND_IN_SEARCH_CHUNKS = 10_000
_DOCUMENTS_A_FILTER = 5000
_MOST_UNFILTERED = 2000


def nearest(base: KnowledgeBase, vector: Vectors, reach: Reach, limit: int, warnings: list[str]) -> list[int]:
    status = base.vectors.status()
    if status.pending:
        detail = (
            "Some documents have no vectors yet and are found by keyword only; `istok sync` finishes them."
        )
        warnings.append(Code.PARTLY_INDEXED(detail))
    with base.database.reading() as connection:
        base_id, visible = read_base_id(connection), reach.chunk_ids(connection)
        is_small = visible is not None and len(visible) <= _EXACT_SCOPE_CHUNKS
        if is_small or (base.is_short_lived and status.ready <= _EXACT_ONCE_CHUNKS):
            return _nearest_exactly(connection, vector, visible, limit)
    if not status.ready:
        return []
    query = partial(_nearest_in_chroma, base, base_id, vector)
    limit = min(limit, status.ready)

    def search() -> list[int]:
        if reach.scope is None or visible is None:
            return query(None, limit)
        # Chroma's filter reads every chunk that it lets through. A wide scope's nearest are found without it.
        if (wanted := 2 * limit * max(status.ready // len(visible), 1)) <= _MOST_UNFILTERED:
            kept = among(query(None, wanted), visible)
            if len(kept) >= limit:
                return kept[:limit]
        with base.database.reading() as connection:
            document_ids = list(connection.scalars(sa.select(documents.c.id).where(reach.scope)))
        return query(document_ids, limit)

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


def _nearest_exactly(
    connection: sa.Connection, vector: Vectors, visible: ChunkIds | None, limit: int
) -> list[int]:
    chunk_ids = connection.scalars(sa.select(chunks.c.id)).all() if visible is None else visible.tolist()
    vectors = load_vectors(connection, chunk_ids)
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
