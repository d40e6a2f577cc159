"""Looking at the base as a whole, and rebuilding its indexes."""

from pydantic import BaseModel

from istok.config.logs import redact
from istok.rag.base import KnowledgeBase
from istok.rag.ingest.overview import SourceState, source_states
from istok.rag.ingest.report import Problem
from istok.rag.ingest.uploads import follow_uploads
from istok.rag.providers.models import chat_provider
from istok.rag.store.access.tokens import Caller
from istok.rag.store.browsing.file_states import count_documents
from istok.rag.store.documents.origins import load_origins
from istok.rag.store.index.keywords import rebuild_keywords
from istok.rag.store.index.space import compact
from istok.rag.store.index.vocabulary import add_new_words
from istok.rag.store.rows import count_chunks


class Status(BaseModel):
    database: str
    documents: int
    chunks: int
    # The embedder that made the stored vectors.
    embedder: str | None
    vectors: int
    vectors_pending: int
    # The model that writes answers. Without one, they are quoted.
    model: str | None
    sources: list[SourceState]
    # Parts of those sources that `forget` has taken out.
    left_out: list[str]
    problems: list[Problem]
    skipped: list[Problem]


class ReindexReport(BaseModel):
    chunks: int
    chunks_embedded: int
    problems: list[Problem]
    warnings: list[str]


def status(base: KnowledgeBase) -> Status:
    """Reads SQL alone, so it is quick, and works during an ingest."""
    provider = chat_provider(base.settings)
    vectors = base.vectors.status()
    sources = source_states(base.database, Caller("operator", admin=True))
    with base.database.reading() as connection:
        documents, chunks = count_documents(connection), count_chunks(connection)
    return Status(
        database=redact(base.database.location),
        documents=documents,
        chunks=chunks,
        embedder=vectors.embedder,
        vectors=vectors.ready,
        model=provider.model if provider else None,
        vectors_pending=vectors_to_make(base),
        sources=sources,
        left_out=[origin.root for origin in load_origins(base.database) if origin.forgotten],
        # A source inside another has its files listed in both.
        problems=list(dict.fromkeys(file for source in sources for file in source.problems)),
        skipped=list(dict.fromkeys(file for source in sources for file in source.skipped)),
    )


def vectors_to_make(base: KnowledgeBase) -> int:
    return 0 if base.settings.ISTOK_EMBEDDER.lower() == "none" else base.vectors.status().pending


def reindex(base: KnowledgeBase) -> ReindexReport:
    """Rebuild the keyword index and Chroma from SQL, and free unused space. No source is read."""
    with base.ingesting():
        follow_uploads(base.database)
        rebuild_keywords(base.database)
        add_new_words(base.database)
        vectors = base.vectors.rebuild()
        compact(base.database)
        with base.database.reading() as connection:
            total = count_chunks(connection)
    return ReindexReport(
        chunks=total,
        chunks_embedded=vectors.embedded,
        problems=[Problem(uri="chunk://", reason=vectors.error)] if vectors.error else [],
        warnings=list(vectors.warnings),
    )
