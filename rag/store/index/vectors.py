"""Keeps the vectors in step with the chunks: embeds what is new, and mirrors SQL into Chroma."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from istok.config.errors import ModelError
from istok.rag.encoders.inputs import embedded_text
from istok.rag.encoders.loading import Embedder, Encoders
from istok.rag.progress import progress_bar
from istok.rag.store.database import Database, batches
from istok.rag.store.index.chroma import Chroma, ChromaError
from istok.rag.store.index.embeddings import drop_unused_vectors, load_vectors, save_vectors
from istok.rag.store.index.fingerprint import record_fingerprint, take_fingerprint, weights_changed
from istok.rag.store.index.space import is_worth_compacting
from istok.rag.store.index.vocabulary import drop_word_vectors, embed_words, words_to_embed
from istok.rag.store.properties import read_base_id, read_fact, write_fact
from istok.rag.store.rows import chunk_of, count_chunks
from istok.rag.store.tables import IN_SEARCH, chunks, embeddings, vector_queue

logger = logging.getLogger(__name__)

# An interruption loses at most this many embeddings.
_EMBED_BATCH = 128
# Searches wait while a batch is written, and other processes reopen the index after it.
_CHROMA_BATCH = 900

_EMBEDDED = sa.select(embeddings.c.key).where(embeddings.c.key == chunks.c.embedding_key).exists()
# IN keeps the queue in charge; as a join, SQLite scans every chunk for an empty queue.
_COUNT_PENDING = sa.select(sa.func.count(chunks.c.id)).where(
    chunks.c.id.in_(sa.select(vector_queue.c.chunk_id)), IN_SEARCH
)


@dataclass(frozen=True, slots=True)
class VectorReport:
    embedded: int = 0
    warnings: tuple[str, ...] = ()
    # Set when a provider or Chroma failed. What was done is kept, and the next update goes on from there.
    error: str | None = None


@dataclass(frozen=True, slots=True)
class VectorStatus:
    # The embedder that made the stored vectors.
    embedder: str | None
    ready: int
    pending: int


def embedder_conflict(connection: sa.Connection, embedder: Embedder) -> str | None:
    """The message for vectors that another embedder made."""
    recorded = read_fact(connection, "embedder")
    if recorded is None or connection.scalar(sa.select(embeddings.c.key).limit(1)) is None:
        return None
    if recorded == embedder.name:
        if not weights_changed(connection, embedder):
            return None
        return (
            f"Search runs on keywords alone: {recorded} no longer has the weights that made the vectors. "
            "Run `istok reindex` and restart `istok serve`, or put the earlier model back."
        )
    return (
        f"Search runs on keywords alone: the vectors were made with {recorded}, but ISTOK_EMBEDDER is "
        f"{embedder.name}. Run `istok reindex`, or set it back."
    )


class VectorIndex:
    """Callers of `update`, `rebuild` and `mend` hold the ingest lock."""

    def __init__(self, database: Database, chroma: Chroma, encoders: Encoders) -> None:
        self._database, self._chroma, self._encoders = database, chroma, encoders

    def status(self) -> VectorStatus:
        with self._database.reading() as connection:
            pending = connection.scalar(_COUNT_PENDING) or 0
            return VectorStatus(
                read_fact(connection, "embedder"), count_chunks(connection) - pending, pending
            )

    def update(self) -> VectorReport:
        """Bring the vectors up to date. With nothing to embed, no model is loaded."""
        embedded = 0
        warnings: list[str] = []
        with self._database.reading() as connection:
            has_changes = connection.scalar(sa.select(vector_queue.c.chunk_id).limit(1)) is not None
            missing = connection.scalar(_COUNT_PENDING.where(~_EMBEDDED))
            new_words = words_to_embed(connection)
        if has_changes:
            drop_unused_vectors(self._database)
        try:
            if (missing or new_words) and (embedder := self._usable_embedder(warnings)):
                with progress_bar("Embedding", missing, "chunks") as bar:
                    for queued in batches(self._queued(), _CHROMA_BATCH):
                        for batch in batches(queued, _EMBED_BATCH):
                            count, served = self._embed(embedder, batch)
                            embedded += count
                            bar.update(served)
                        self._mirror_early(queued)
                embed_words(self._database, embedder, new_words)
            self.mend()
        except (ModelError, ChromaError) as error:
            advice = "Documents are searchable by keyword; run `istok sync` to finish the vectors."
            return VectorReport(embedded, tuple(warnings), f"{error} {advice}")
        return VectorReport(embedded, tuple(warnings))

    def rebuild(self) -> VectorReport:
        """Fill Chroma afresh. Text is embedded again only if the embedder has changed."""
        embedder = self._encoders.embedder
        if embedder:
            # Chroma can be filled while a provider is down.
            with suppress(ModelError):
                take_fingerprint(embedder)
        with self._database.writing() as connection:
            if embedder and embedder_conflict(connection, embedder):
                connection.execute(embeddings.delete())
                drop_word_vectors(connection)
            self._queue_everything(connection)
            base_id = read_base_id(connection)
        self._chroma.drop(base_id)
        return self.update()

    def mend(self) -> None:
        """Make Chroma hold what SQL holds, afresh if it is damaged, has drifted or is to lose much."""
        with self._database.reading() as connection:
            base_id = read_base_id(connection)
            if read_fact(connection, "embedder") is None:
                return
            queued = connection.scalar(sa.select(sa.func.count()).select_from(vector_queue)) or 0
            gone = queued - (connection.scalar(_COUNT_PENDING) or 0)
            kept = count_chunks(connection)
        try:
            # Chroma only marks a vector as deleted, and never gives its space back.
            if not is_worth_compacting(gone, kept):
                self._mirror_queue()
                if self._is_whole(base_id):
                    return
        except ChromaError as error:
            logger.info("Rebuilding the vector index: %s", error)
        self._chroma.drop(base_id)
        with self._database.writing() as connection:
            self._queue_everything(connection)
        self._mirror_queue()

    def _is_whole(self, base_id: str) -> bool:
        ready = self.status().ready
        with self._chroma.collection(base_id) as collection:
            return bool(collection.count() == ready)

    def _usable_embedder(self, warnings: list[str]) -> Embedder | None:
        embedder = self._encoders.embedder
        if embedder is None:
            warnings += map(str, self._encoders.warnings[:1])
            return None
        fingerprint = take_fingerprint(embedder)
        with self._database.writing() as connection:
            if conflict := embedder_conflict(connection, embedder):
                warnings.append(conflict)
                return None
            write_fact(connection, "embedder", embedder.name)
            record_fingerprint(connection, fingerprint)
        return embedder

    def _queued(self) -> list[int]:
        with self._database.reading() as connection:
            return list(
                connection.scalars(sa.select(vector_queue.c.chunk_id).order_by(vector_queue.c.chunk_id))
            )

    def _embed(self, embedder: Embedder, chunk_ids: Sequence[int]) -> tuple[int, int]:
        """Gives how many texts were embedded, and how many chunks of the queue those serve."""
        with self._database.reading() as connection:
            rows = connection.execute(
                chunks.select().where(chunks.c.id.in_(chunk_ids), IN_SEARCH, ~_EMBEDDED)
            )
            texts = {row.embedding_key: embedded_text(chunk_of(row)) for row in rows}
        if not texts:
            return 0, 0
        vectors = embedder.embed_passages(list(texts.values()))
        with self._database.writing() as connection:
            save_vectors(connection, list(texts), vectors)
            served = sa.select(sa.func.count()).where(chunks.c.embedding_key.in_(texts), IN_SEARCH)
            return len(texts), connection.scalar(served) or 0

    def _mirror_early(self, chunk_ids: Sequence[int]) -> None:
        """Let search use new vectors while the rest are embedded. `mend` deals with any failure."""
        try:
            self._mirror(chunk_ids)
        except ChromaError as error:
            logger.info("Embedding goes on without Chroma: %s", error)

    def _mirror_queue(self) -> None:
        queued = self._queued()
        with progress_bar("Indexing vectors", len(queued), "chunks") as bar:
            for batch in batches(queued, _CHROMA_BATCH):
                self._mirror(batch)
                bar.update(len(batch))

    def _mirror(self, chunk_ids: Sequence[int]) -> None:
        with self._database.reading() as connection:
            base_id = read_base_id(connection)
            vectors = load_vectors(connection, chunk_ids)
            in_search = sa.select(chunks.c.id, chunks.c.document_id).where(
                chunks.c.id.in_(chunk_ids), IN_SEARCH
            )
            document_ids = {row.id: row.document_id for row in connection.execute(in_search)}
        gone = [chunk_id for chunk_id in chunk_ids if chunk_id not in document_ids]
        if not (gone or vectors):
            return
        with self._chroma.collection(base_id, writing=True) as collection:
            if gone:
                collection.delete(ids=list(map(str, gone)))
            if vectors:
                collection.upsert(
                    ids=list(map(str, vectors)),
                    embeddings=np.stack(list(vectors.values())),
                    metadatas=[{"document": document_ids[chunk_id]} for chunk_id in vectors],
                )
        with self._database.writing() as connection:
            connection.execute(vector_queue.delete().where(vector_queue.c.chunk_id.in_([*gone, *vectors])))

    @staticmethod
    def _queue_everything(connection: sa.Connection) -> None:
        connection.execute(vector_queue.delete())
        of_files = sa.select(chunks.c.id).where(IN_SEARCH, chunks.c.kind != "commit")
        connection.execute(vector_queue.insert().from_select(["chunk_id"], of_files))
