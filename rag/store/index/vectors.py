"""The vector index: embeds what is new, mirrors SQL into Chroma (a folder or a server), and searches it."""

import logging
import shutil
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import sqlalchemy as sa
from filelock import FileLock

from istok.config.errors import ModelError, StoreError
from istok.config.logs import redact
from istok.rag.encoders.inputs import embedded_text
from istok.rag.encoders.loading import Embedder, Encoders
from istok.rag.progress import progress_bar, tracked
from istok.rag.store import tables
from istok.rag.store.database import Database, batches, read_base_id
from istok.rag.store.index import embeddings as stored
from istok.rag.store.index.embeddings import Vectors, load_vectors
from istok.rag.store.index.space import is_worth_compacting
from istok.rag.store.index.vocabulary import drop_word_vectors, embed_words, words_to_embed
from istok.rag.store.rows import Reach, among, chunk_of, documents_in
from istok.rag.store.tables import IN_SEARCH, chunks, documents, embeddings, one_of, upsert, vector_queue

_WAIT_SECONDS = 20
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


class ChromaError(StoreError):
    """Chroma is down, busy or damaged. Nothing is lost: SQL holds every vector."""


def _failure(what: str, error: BaseException) -> ChromaError:
    cause = redact(str(error).strip().partition("\n")[0][:200]) or type(error).__name__
    return ChromaError(f"{what}: {cause}.")


def _open_collection(client: Any, base_id: str) -> Any:
    """The base's collection, made if it is missing."""
    return client.get_or_create_collection(
        f"istok-{base_id}", embedding_function=None, configuration={"hnsw": {"space": "cosine"}}
    )


class EmbeddedChroma:
    """Chroma's own client is unsafe across processes: it misses and even drops other processes' writes.

    So every use holds a file lock, and a marker file names the folder's generation: a client opened at
    another generation is reopened. The marker also lists the index files as they were left, because Chroma
    crashes the process on damaged ones, and it is void while the folder is being opened or changed. A folder
    that does not match its marker is thrown away, to be filled from SQL.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._marker = folder / "generation"
        self._file_lock = FileLock(folder.with_suffix(".lock"))
        self._thread_lock = threading.Lock()
        self._client: Any = None
        self._collection: Any = None
        self._generation: str | None = None

    @contextmanager
    def collection(self, base_id: str, *, writing: bool = False) -> Iterator[Any]:
        # Imported before the lock is taken and the marker is voided, since it takes a second.
        import chromadb

        with self._locked():
            generation = self._sound_generation()
            if generation is None:
                self._discard()
                generation = uuid.uuid4().hex
            try:
                if writing or generation != self._generation:
                    self._folder.mkdir(exist_ok=True)
                    self._marker.write_text("unfinished")
                if generation != self._generation:
                    self._close_client()
                    quiet = chromadb.config.Settings(anonymized_telemetry=False)
                    self._client = chromadb.PersistentClient(self._folder, quiet)
                    self._collection = _open_collection(self._client, base_id)
                yield self._collection
                self._generation = uuid.uuid4().hex if writing else generation
                # Even a read may write: Chroma applies its log to the index when it first needs it.
                if self._sound_generation() != self._generation:
                    self._write_marker(self._generation)
            except (KeyboardInterrupt, SystemExit):
                # Python raises these between Chroma's calls, so the folder is whole.
                self._close_client()
                self._write_marker(uuid.uuid4().hex)
                raise
            # A panic in Chroma's Rust core is not an Exception.
            except BaseException as error:
                self._discard()
                raise _failure(f"The vector index in {self._folder} failed", error) from error

    def drop(self, base_id: str) -> None:
        with self._locked():
            self._discard()

    def close(self) -> None:
        if self._client is not None:
            with suppress(ChromaError), self._locked():
                self._close_client()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._thread_lock:
            try:
                held = self._file_lock.acquire(timeout=_WAIT_SECONDS, poll_interval=0.005)
            except TimeoutError:
                raise ChromaError(f"Another process holds the vector index in {self._folder}.") from None
            except OSError as error:
                raise _failure(f"Cannot lock the vector index in {self._folder}", error) from error
            with held:
                yield

    def _sound_generation(self) -> str | None:
        try:
            generation, separator, files = self._marker.read_text().partition("\n")
            return generation if separator and files == self._index_files() else None
        except (OSError, ValueError):
            return None

    def _write_marker(self, generation: str) -> None:
        self._marker.write_text(f"{generation}\n{self._index_files()}")

    def _index_files(self) -> str:
        stats = ((path.name, path.stat()) for path in sorted(self._folder.glob("*/*")))
        return "".join(f"{name} {stat.st_size} {stat.st_mtime_ns}\n" for name, stat in stats)

    def _discard(self) -> None:
        self._close_client()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _close_client(self) -> None:
        from chromadb.api.shared_system_client import SharedSystemClient

        client, self._client, self._collection, self._generation = self._client, None, None, None
        if client is not None:
            with suppress(Exception):
                client.close()
        # A client that failed to start stays in Chroma's cache and would fail every later one.
        SharedSystemClient._identifier_to_system.pop(str(self._folder), None)
        SharedSystemClient._identifier_to_refcount.pop(str(self._folder), None)


class ChromaServer:
    def __init__(self, url: str) -> None:
        self._url = url
        self._client: Any = None
        self._connecting = threading.Lock()

    @contextmanager
    def collection(self, base_id: str, *, writing: bool = False) -> Iterator[Any]:
        with self._connected() as client:
            # Looked up each time, since another process may have rebuilt it.
            yield _open_collection(client, base_id)

    def drop(self, base_id: str) -> None:
        with self._connected() as client:
            client.delete_collection(_open_collection(client, base_id).name)

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            client.close()

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            yield self._client or self._connect()
        # The client raises bare Exception and ValueError for a server's errors.
        except Exception as error:
            what = f"Chroma at {redact(self._url)} (ISTOK_CHROMA_URL) does not answer"
            raise _failure(what, error) from error

    def _connect(self) -> Any:
        import chromadb
        import httpx

        from istok.rag.providers.network import align_environment, http_client

        # Chroma's client has no time-out of its own, so a hung server would hang every search.
        with http_client(5) as http:
            http.get(f"{self._url}/api/v2/heartbeat").raise_for_status()
        align_environment(self._url)
        with self._connecting:
            if self._client is None:
                parts = urlsplit(self._url)
                secure = parts.scheme == "https"
                port = parts.port or (443 if secure else 80)
                quiet = chromadb.config.Settings(anonymized_telemetry=False)
                client: Any = chromadb.HttpClient(self._url, port, secure, settings=quiet)
                client._server._session.timeout = httpx.Timeout(_WAIT_SECONDS, connect=3)
                self._client = client
            return self._client


Chroma = EmbeddedChroma | ChromaServer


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
