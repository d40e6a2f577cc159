"""Vectors in SQL, from which Chroma can always be filled without embedding again."""

import hashlib
import time
from collections.abc import Iterable
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from istok.config.errors import ModelError
from istok.rag.encoders.loading import Embedder
from istok.rag.store.database import Database, read_fact, write_fact
from istok.rag.store.tables import IN_SEARCH, chunks, embeddings, facts, one_of
from istok.rag.values import Chunk

Vectors = NDArray[np.float32]

# Half precision moves a cosine by less than 0.001 and halves the table.
_STORED_TYPE = np.dtype("<f2")
# An embedder's fingerprint is its vector for this very text. It shows that the weights have changed under
# the same name, and unlike a hash of files it serves for a provider's embedder too.
_TEXT = "The billing service retries a failed payment 3 times. Резервные копии хранятся тридцать дней."
_FINGERPRINT = "embedder_fingerprint"
# The same weights give slightly different vectors on another processor.
_SAME_COSINE = 0.99
_FRESH_SECONDS = 300
_HAS_VECTORS = embeddings.select().exists()
_MAKER = sa.select(facts).where(facts.c.name.in_(["embedder", _FINGERPRINT]), _HAS_VECTORS)

_fingerprints: WeakKeyDictionary[Embedder, tuple[float, Vectors | None]] = WeakKeyDictionary()


def embedding_key(chunk: Chunk) -> str:
    """The path is neither embedded nor part of the key, so a renamed file keeps its vectors."""
    if chunk.kind == "commit":
        return ""
    return hashlib.blake2b(f"{chunk.heading}\n{chunk.text}".encode(), digest_size=16).hexdigest()


def packed(vector: Vectors) -> bytes:
    return vector.astype(_STORED_TYPE).tobytes()


def unpacked(stored: bytes) -> Vectors:
    return np.frombuffer(stored, _STORED_TYPE).astype(np.float32)


def load_vectors(connection: sa.Connection, chunk_ids: Iterable[int]) -> dict[int, Vectors]:
    """The vectors of those chunks that are in search and have been embedded."""
    query = sa.select(chunks.c.id, embeddings.c.vector).where(embeddings.c.key == chunks.c.embedding_key)
    rows = connection.execute(query.where(one_of(chunks.c.id, chunk_ids), IN_SEARCH)).all()
    return {chunk_id: unpacked(vector) for chunk_id, vector in rows}


def drop_unused_vectors(database: Database) -> None:
    """Callers hold the ingest lock."""

    def drop(connection: sa.Connection, keys: list[str]) -> None:
        connection.execute(embeddings.delete().where(one_of(embeddings.c.key, keys)))

    used = sa.exists().where(chunks.c.embedding_key == embeddings.c.key, chunks.c.current)
    unused = database.column(sa.select(embeddings.c.key).where(~used))
    database.write_in_turns(unused, drop, "Deleting vectors", "vectors")


def take_fingerprint(embedder: Embedder) -> Vectors:
    """Ask the embedder anew. It may be a provider, so call this outside a write transaction."""
    _fingerprints[embedder] = time.monotonic(), None
    vector: Vectors = embedder.embed_passages([_TEXT])[0]
    _fingerprints[embedder] = time.monotonic(), vector
    return vector


def record_embedder(connection: sa.Connection, name: str, fingerprint: Vectors) -> None:
    """Vectors from before fingerprints were kept are taken to be this embedder's."""
    write_fact(connection, "embedder", name)
    if not (connection.scalar(sa.select(_HAS_VECTORS)) and read_fact(connection, _FINGERPRINT)):
        write_fact(connection, _FINGERPRINT, fingerprint.astype("<f4").tobytes().hex())


def embedder_conflict(connection: sa.Connection, embedder: Embedder) -> str | None:
    """The message for vectors that another embedder made."""
    maker: dict[str, str] = dict(connection.execute(_MAKER).all())
    if (name := maker.get("embedder", embedder.name)) != embedder.name:
        return (
            f"Search runs on keywords alone: the vectors were made with {name}, but ISTOK_EMBEDDER is "
            f"{embedder.name}. Run `istok reindex`, or set it back."
        )
    if _FINGERPRINT in maker and _differs(embedder, np.frombuffer(bytes.fromhex(maker[_FINGERPRINT]), "<f4")):
        return (
            f"Search runs on keywords alone: {name} no longer has the weights that made the vectors. "
            "Run `istok reindex` and restart `istok serve`, or put the earlier model back."
        )
    return None


def _differs(embedder: Embedder, stored: Vectors) -> bool:
    """False as well while a provider is down, since no vector can come from it then."""
    if embedder not in _fingerprints or time.monotonic() - _fingerprints[embedder][0] > _FRESH_SECONDS:
        with suppress(ModelError):
            take_fingerprint(embedder)
    vector = _fingerprints[embedder][1]
    return vector is not None and (vector.shape != stored.shape or float(vector @ stored) < _SAME_COSINE)
