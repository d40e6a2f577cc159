"""Vectors in SQL, from which Chroma can always be filled without embedding again."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from istok.rag.progress import tracked
from istok.rag.store.database import Database, batches
from istok.rag.store.tables import IN_SEARCH, chunks, embeddings
from istok.rag.values import Chunk

Vectors = NDArray[np.float32]

# Half precision moves a cosine by less than 0.001 and halves the table.
_STORED_TYPE = np.dtype("<f2")


def embedding_key(chunk: Chunk) -> str:
    """The path is neither embedded nor part of the key, so a renamed file keeps its vectors."""
    return hashlib.blake2b(f"{chunk.heading}\n{chunk.text}".encode(), digest_size=16).hexdigest()


def packed(vector: Vectors) -> bytes:
    return vector.astype(_STORED_TYPE).tobytes()


def unpacked(stored: bytes) -> Vectors:
    return np.frombuffer(stored, _STORED_TYPE).astype(np.float32)


def save_vectors(connection: sa.Connection, keys: Sequence[str], vectors: Vectors) -> None:
    rows = [{"key": key, "vector": packed(vector)} for key, vector in zip(keys, vectors, strict=True)]
    connection.execute(embeddings.insert(), rows)


def load_vectors(connection: sa.Connection, chunk_ids: Iterable[int]) -> dict[int, Vectors]:
    """The vectors of those chunks that are in search and have been embedded."""
    query = sa.select(chunks.c.id, embeddings.c.vector).join(
        embeddings, embeddings.c.key == chunks.c.embedding_key
    )
    return {
        row.id: unpacked(row.vector)
        for batch in batches(chunk_ids)
        for row in connection.execute(query.where(chunks.c.id.in_(batch), IN_SEARCH))
    }


def drop_unused_vectors(database: Database) -> None:
    """Callers hold the ingest lock."""
    used = sa.select(chunks.c.id).where(chunks.c.embedding_key == embeddings.c.key, chunks.c.current)
    with database.reading() as connection:
        unused = connection.scalars(sa.select(embeddings.c.key).where(~used.exists())).all()
    for batch in batches(tracked(unused, "Deleting vectors", "vectors")):
        with database.turn(), database.writing() as connection:
            connection.execute(embeddings.delete().where(embeddings.c.key.in_(batch)))
