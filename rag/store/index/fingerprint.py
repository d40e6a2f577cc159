"""Noticing that an embedder's weights have changed under the same name.

Its fingerprint is its vector for a fixed text. Unlike a hash of its files, that serves for a provider's too.
"""

import time
from weakref import WeakKeyDictionary

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from istok.config.errors import ModelError
from istok.rag.encoders.loading import Embedder
from istok.rag.store.properties import read_fact, write_fact
from istok.rag.store.tables import embeddings

# Stored fingerprints are of this very text.
_TEXT = "The billing service retries a failed payment 3 times. Резервные копии хранятся тридцать дней."
_FACT = "embedder_fingerprint"
# The same weights give slightly different vectors on another processor.
_SAME_COSINE = 0.99
_FRESH_SECONDS = 300

_taken: WeakKeyDictionary[Embedder, tuple[float, NDArray[np.float32] | None]] = WeakKeyDictionary()


def take_fingerprint(embedder: Embedder) -> NDArray[np.float32]:
    """Ask the embedder anew. It may be a provider, so call this outside a write transaction."""
    _taken[embedder] = time.monotonic(), None
    vector: NDArray[np.float32] = embedder.embed_passages([_TEXT])[0]
    _taken[embedder] = time.monotonic(), vector
    return vector


def record_fingerprint(connection: sa.Connection, vector: NDArray[np.float32]) -> None:
    """Vectors from before fingerprints were kept are taken to be this embedder's."""
    has_vectors = connection.scalar(sa.select(embeddings.c.key).limit(1)) is not None
    if not has_vectors or read_fact(connection, _FACT) is None:
        write_fact(connection, _FACT, vector.astype("<f4").tobytes().hex())


def weights_changed(connection: sa.Connection, embedder: Embedder) -> bool:
    """False as well while a provider is down, since no vector can come from it then."""
    if (recorded := read_fact(connection, _FACT)) is None:
        return False
    taken_at, vector = _taken.get(embedder, (-np.inf, None))
    if time.monotonic() - taken_at > _FRESH_SECONDS:
        try:
            vector = take_fingerprint(embedder)
        except ModelError:
            return False
    stored = np.frombuffer(bytes.fromhex(recorded), "<f4")
    return vector is not None and (vector.shape != stored.shape or float(vector @ stored) < _SAME_COSINE)
