"""The chunks that are nearest to a vector, within a scope."""

from typing import Any

import numpy as np
import sqlalchemy as sa

from istok.rag.store.database import Database, batches
from istok.rag.store.index.chroma import Chroma, ChromaError
from istok.rag.store.index.chunk_ids import Reach, among
from istok.rag.store.index.embeddings import Vectors, load_vectors
from istok.rag.store.properties import read_base_id
from istok.rag.store.rows import documents_in
from istok.rag.store.tables import chunks

# A scope this small is compared exactly, which is quicker than Chroma's filter.
_EXACT_SCOPE_CHUNKS = 1000
_DOCUMENTS_A_FILTER = 5000
_MOST_UNFILTERED = 2000


def nearest_chunks(
    database: Database, chroma: Chroma | None, vector: Vectors, reach: Reach, limit: int, total: int
) -> list[int]:
    """`total` counts the base's vectors. With no Chroma they are all compared."""
    with database.reading() as connection:
        base_id, visible = read_base_id(connection), reach.chunk_ids(connection)
        if chroma is None or (visible is not None and len(visible) <= _EXACT_SCOPE_CHUNKS):
            ids = connection.scalars(sa.select(chunks.c.id)).all() if visible is None else visible.tolist()
            vectors = load_vectors(connection, ids)
            return sorted(vectors, key=lambda each: -float(np.dot(vectors[each], vector)))[:limit]
    if visible is None:
        return _in_chroma(chroma, base_id, vector, [None], limit)
    # Chroma's filter reads every chunk that it lets through. A wide scope's nearest are found without it.
    if (wanted := 2 * limit * max(total // len(visible), 1)) <= _MOST_UNFILTERED:
        kept = among(_in_chroma(chroma, base_id, vector, [None], wanted), visible)
        if len(kept) >= limit:
            return kept[:limit]
    with database.reading() as connection:
        inside = batches(documents_in(connection, reach.scope), _DOCUMENTS_A_FILTER)
    return _in_chroma(chroma, base_id, vector, [{"document": {"$in": batch}} for batch in inside], limit)


def _in_chroma(chroma: Chroma, base_id: str, vector: Vectors, filters: list[Any], limit: int) -> list[int]:
    found: list[tuple[float, str]] = []
    with chroma.collection(base_id) as collection:
        for where in filters:
            reply = collection.query(
                query_embeddings=[vector], n_results=limit, where=where, include=["distances"]
            )
            found += zip(reply["distances"][0], reply["ids"][0], strict=True)
        lost = not found and not collection.count()
    if lost:
        raise ChromaError("The vector index is missing.")
    return [int(chunk_id) for _, chunk_id in sorted(found)[:limit]]
