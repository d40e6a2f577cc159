"""The vectors of a fixed list of examples, kept beside the models so that no question waits for them."""

import hashlib
import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from istok.rag.encoders.loading import Embedder
from istok.rag.encoders.local import Vectors


def example_vectors(embedder: Embedder, texts: Sequence[str], cache_folder: Path) -> Vectors:
    # A model in a local folder may change under its name, which one of its vectors would show.
    sample = np.round(embedder.embed_queries(texts[:1]), 2).tobytes() if embedder.is_local else b""
    digest = hashlib.blake2b("\n".join([embedder.name, *texts]).encode() + sample, digest_size=8).hexdigest()
    path = cache_folder / "examples" / f"{digest}.npy"
    with suppress(OSError, ValueError, EOFError):
        stored: Vectors = np.load(io.BytesIO(path.read_bytes()))
        return stored
    vectors = embedder.embed_queries(texts)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, vectors)
    return vectors
