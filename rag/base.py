"""The knowledge base: its database, its vector index and its encoders, opened once a process."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from istok.config.environment import Settings, current_settings
from istok.config.errors import IstokError, SettingsError
from istok.rag.encoders.loading import Encoders
from istok.rag.store.database import Database
from istok.rag.store.documents.catalog import Catalog
from istok.rag.store.index.space import compact_if_due
from istok.rag.store.index.vectors import Chroma, ChromaServer, EmbeddedChroma, VectorIndex
from istok.rag.store.rows import is_empty


class KnowledgeBase:
    def __init__(self, settings: Settings) -> None:
        if settings.ISTOK_DATABASE_URL and not settings.ISTOK_CHROMA_URL:
            raise SettingsError(
                "ISTOK_DATABASE_URL needs ISTOK_CHROMA_URL too: machines that share PostgreSQL cannot share "
                "embedded Chroma. Start `chroma run` and set it."
            )
        self.settings = settings
        self.database = Database(settings)
        self.catalog = Catalog(self.database)
        self.encoders = Encoders(settings)
        self.chroma: Chroma = (
            ChromaServer(settings.ISTOK_CHROMA_URL)
            if settings.ISTOK_CHROMA_URL
            else EmbeddedChroma(settings.ISTOK_HOME / "chroma")
        )
        self.vectors = VectorIndex(self.database, self.chroma, self.encoders)

    @contextmanager
    def ingesting(self) -> Iterator[None]:
        """Wait to be the only writer of documents and vectors, across processes and machines.

        What a crashed writer has left is cleared first, and the space of deleted text is freed at the end.
        """
        announced = False
        while True:
            with self.database.ingest_lock() as held:
                if held:
                    self.catalog.sweep()
                    yield
                    compact_if_due(self.database)
                    return
            if not announced:
                print("Waiting for another ingest to finish", file=sys.stderr)
                announced = True
            time.sleep(0.2)

    def warm_up(self) -> None:
        """Load the encoders ahead of the first question, which will report any failure."""
        with suppress(IstokError):
            with self.database.reading() as connection:
                if is_empty(connection):
                    return
            _ = self.encoders.embedder, self.encoders.reranker

    def close(self) -> None:
        self.chroma.close()
        self.database.close()


_open_bases: dict[tuple[object, ...], KnowledgeBase] = {}
_opening = threading.Lock()
_chosen: ContextVar[KnowledgeBase | None] = ContextVar("base", default=None)


@contextmanager
def using_base(base: KnowledgeBase) -> Iterator[None]:
    """Has `open_base` give this one, as `istok eval` does for its scratch base."""
    token = _chosen.set(base)
    try:
        yield
    finally:
        _chosen.reset(token)


def open_base() -> KnowledgeBase:
    """The base that the current settings name."""
    if chosen := _chosen.get():
        return chosen
    settings = current_settings()
    servers = settings.ISTOK_DATABASE_URL, settings.ISTOK_CHROMA_URL
    encoders = settings.ISTOK_CACHE, settings.ISTOK_EMBEDDER, settings.ISTOK_RERANKER
    key = (settings.ISTOK_HOME, servers, encoders)
    with _opening:
        if key not in _open_bases:
            # Two clients of one embedded Chroma folder must not live in one process.
            for other in [other for other in _open_bases if other[0] == key[0]]:
                _open_bases.pop(other).close()
            _open_bases[key] = KnowledgeBase(settings)
        # The settings outside the key may have changed since the base was opened.
        _open_bases[key].settings = settings
        return _open_bases[key]


def close_bases() -> None:
    with _opening:
        while _open_bases:
            _open_bases.popitem()[1].close()
