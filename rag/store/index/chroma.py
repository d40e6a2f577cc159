"""Access to Chroma: a folder that processes take turns on, or a server. Any failure is a ChromaError."""

import shutil
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock

from istok.config.errors import StoreError
from istok.config.logs import redact

_WAIT_SECONDS = 20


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
