"""The vector index: embeds what is new, mirrors SQL into Chroma, and searches it."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sqlalchemy as sa

from istok.config.errors import ModelError
from istok.rag.encoders.inputs import embedded_text
from istok.rag.encoders.loading import Embedder, Encoders
from istok.rag.progress import progress_bar, tracked
from istok.rag.store import tables
from istok.rag.store.database import Database, batches, read_base_id
from istok.rag.store.index import embeddings as stored
from istok.rag.store.index.chroma import Chroma, ChromaError
from istok.rag.store.index.chunk_ids import Reach, among
from istok.rag.store.index.embeddings import Vectors, load_vectors
from istok.rag.store.index.space import is_worth_compacting
from istok.rag.store.index.vocabulary import drop_word_vectors, embed_words, words_to_embed
from istok.rag.store.rows import chunk_of, documents_in
from istok.rag.store.tables import IN_SEARCH, chunks, documents, embeddings, one_of, upsert, vector_queue

logger = logging.getLogger(__name__)

# An interruption loses at most this many embeddings.
_EMBED_BATCH = 128
# Searches wait while a batch is written, and other processes reopen the index after it.
_CHROMA_BATCH = 900
# A scope this small is compared exactly, which is quicker than Chroma's filter.
_EXACT_SCOPE_CHUNKS = 1000
_DOCUMENTS_A_FILTER = 5000
_MOST_UNFILTERED = 2000

_EMBEDDED = sa.select(embeddings.c.key).where(embeddings.c.key == chunks.c.embedding_key).exists()
_QUEUED = sa.select(vector_queue.c.chunk_id)
# IN keeps the queue in charge; as a join, SQLite scans every chunk for an empty queue.
_COUNT_PENDING = sa.select(sa.func.count(chunks.c.id)).where(chunks.c.id.in_(_QUEUED), IN_SEARCH)
_STATUS = sa.select(
    sa.select(tables.facts.c.value).filter_by(name="embedder").scalar_subquery(),
    sa.select(sa.func.sum(documents.c.chunk_count)).scalar_subquery(),
    _COUNT_PENDING.scalar_subquery(),
)


@dataclass
class VectorReport:
    embedded: int = 0
    warnings: list[str] = field(default_factory=list)
    # Set when a provider or Chroma failed. What was done is kept, and the next update goes on from there.
    error: str | None = None


@dataclass(frozen=True, slots=True)
class VectorStatus:
    # The embedder that made the stored vectors.
    embedder: str | None
    ready: int
    pending: int


class VectorIndex:
    """Callers of `update`, `rebuild` and `mend` hold the ingest lock."""

    def __init__(self, database: Database, chroma: Chroma, encoders: Encoders) -> None:
        self._database, self._chroma, self._encoders = database, chroma, encoders

    def status(self) -> VectorStatus:
        [(embedder, total, pending)] = self._database.rows(_STATUS)
        return VectorStatus(embedder, (total or 0) - pending, pending)

    def update(self) -> VectorReport:
        """Bring the vectors up to date. With nothing to embed, no model is loaded."""
        report = VectorReport()
        missing = self._database.scalar(_COUNT_PENDING.where(~_EMBEDDED))
        new_words = self._database.read(words_to_embed)
        if queue := sorted(self._database.column(_QUEUED)):
            stored.drop_unused_vectors(self._database)
        try:
            if (missing or new_words) and (embedder := self._usable_embedder(report.warnings)):
                with progress_bar("Embedding", missing, "chunks") as bar:
                    for queued in batches(queue, _CHROMA_BATCH):
                        for batch in batches(queued, _EMBED_BATCH):
                            bar.update(self._embed(embedder, batch, report))
                        # Search uses these while the rest are embedded. `mend` deals with any failure.
                        with suppress(ChromaError):
                            self._mirror(queued)
                embed_words(self._database, embedder, new_words)
            self.mend()
        except (ModelError, ChromaError) as error:
            advice = "Documents are searchable by keyword; run `istok sync` to finish the vectors."
            report.error = f"{error} {advice}"
        return report

    def rebuild(self) -> VectorReport:
        """Fill Chroma afresh. Text is embedded again only if the embedder has changed."""
        if embedder := self._encoders.embedder:
            # Chroma can be filled while a provider is down.
            with suppress(ModelError):
                stored.take_fingerprint(embedder)
        with self._database.writing() as connection:
            if embedder and stored.embedder_conflict(connection, embedder):
                connection.execute(embeddings.delete())
                drop_word_vectors(connection)
            _queue_everything(connection)
        self.empty()
        return self.update()

    def empty(self) -> None:
        """`mend` fills Chroma again from SQL."""
        self._chroma.drop(self._database.read(read_base_id))

    def mend(self) -> None:
        """Make Chroma hold what SQL holds, afresh if it is damaged, has drifted or is to lose much."""
        status = self.status()
        if status.embedder is None:
            return
        gone = self._database.scalar(sa.select(sa.func.count(vector_queue.c.chunk_id))) - status.pending
        try:
            # Chroma only marks a vector as deleted, and never gives its space back.
            if not is_worth_compacting(gone, status.ready + status.pending):
                self._mirror_queue()
                ready = self.status().ready
                with self._chroma.collection(self._database.read(read_base_id)) as collection:
                    if collection.count() == ready:
                        return
        except ChromaError as error:
            logger.info("Rebuilding the vector index: %s", error)
        self.empty()
        self._database.write(_queue_everything)
        self._mirror_queue()

    def _usable_embedder(self, warnings: list[str]) -> Embedder | None:
        if (embedder := self._encoders.embedder) is None:
            warnings += map(str, self._encoders.warnings[:1])
            return None
        fingerprint = stored.take_fingerprint(embedder)
        if conflict := self._database.read(stored.embedder_conflict, embedder):
            warnings.append(conflict)
            return None
        self._database.write(stored.record_embedder, embedder.name, fingerprint)
        return embedder

    def _embed(self, embedder: Embedder, chunk_ids: Sequence[int], report: VectorReport) -> int:
        """Gives how many chunks of the queue the new vectors serve."""
        waiting = chunks.select().where(one_of(chunks.c.id, chunk_ids), IN_SEARCH, ~_EMBEDDED)
        texts = {row.embedding_key: embedded_text(chunk_of(row)) for row in self._database.rows(waiting)}
        if not texts:
            return 0
        vectors = map(stored.packed, embedder.embed_passages(list(texts.values())))
        self._database.write(upsert, embeddings, zip(texts, vectors, strict=True))
        served = sa.select(sa.func.count()).where(one_of(chunks.c.embedding_key, texts), IN_SEARCH)
        report.embedded += len(texts)
        return int(self._database.scalar(served))

    def _mirror_queue(self) -> None:
        queue = sorted(self._database.column(_QUEUED))
        for batch in batches(tracked(queue, "Indexing vectors", "chunks"), _CHROMA_BATCH):
            self._mirror(batch)

    def _mirror(self, chunk_ids: Sequence[int]) -> None:
        shown = sa.select(chunks.c.id, chunks.c.document_id).where(one_of(chunks.c.id, chunk_ids), IN_SEARCH)
        owners, vectors = dict(self._database.rows(shown)), self._database.read(load_vectors, chunk_ids)
        gone = [chunk_id for chunk_id in chunk_ids if chunk_id not in owners]
        if not (gone or vectors):
            return
        with self._chroma.collection(self._database.read(read_base_id), writing=True) as collection:
            if gone:
                collection.delete(ids=list(map(str, gone)))
            if vectors:
                labels = [{"document": owners[chunk_id]} for chunk_id in vectors]
                collection.upsert(list(map(str, vectors)), np.stack(list(vectors.values())), labels)
        done = one_of(vector_queue.c.chunk_id, [*gone, *vectors])
        self._database.execute(vector_queue.delete().where(done))


def _queue_everything(connection: sa.Connection) -> None:
    connection.execute(vector_queue.delete())
    of_files = sa.select(chunks.c.id).where(IN_SEARCH, chunks.c.kind != "commit")
    connection.execute(vector_queue.insert().from_select(["chunk_id"], of_files))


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
    inside = batches(database.read(documents_in, reach.scope), _DOCUMENTS_A_FILTER)
    return _in_chroma(chroma, base_id, vector, [{"document": {"$in": batch}} for batch in inside], limit)


def _in_chroma(chroma: Chroma, base_id: str, vector: Vectors, filters: list[Any], limit: int) -> list[int]:
    found: list[tuple[float, str]] = []
    with chroma.collection(base_id) as collection:
        for where in filters:
            reply = collection.query([vector], n_results=limit, where=where, include=["distances"])
            found += zip(reply["distances"][0], reply["ids"][0], strict=True)
        lost = not found and not collection.count()
    if lost:
        raise ChromaError("The vector index is missing.")
    return [int(chunk_id) for _, chunk_id in sorted(found)[:limit]]
