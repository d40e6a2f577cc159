"""Looking at the base as a whole, and rebuilding its indexes."""

from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel

from istok.config.logs import redact
from istok.rag.base import KnowledgeBase
from istok.rag.ingest.report import Problem
from istok.rag.providers.models import chat_provider
from istok.rag.store.keywords import rebuild_keywords
from istok.rag.store.origins import load_origins
from istok.rag.store.rows import Condition, count_chunks, uri_filter
from istok.rag.store.space import compact
from istok.rag.store.tables import documents
from istok.rag.store.vocabulary import add_new_words
from istok.rag.values import Feature


class SourceStatus(BaseModel):
    uri: str
    location: str
    ref: str | None
    # What is read from GitLab besides the code.
    features: list[Feature]
    documents: int
    chunks: int
    synced_at: datetime | None
    error: str | None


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
    sources: list[SourceStatus]
    # Parts of those sources that `forget` has taken out.
    left_out: list[str]
    problems: list[Problem]


class ReindexReport(BaseModel):
    chunks: int
    chunks_embedded: int
    problems: list[Problem]
    warnings: list[str]


def status(base: KnowledgeBase) -> Status:
    """Reads SQL alone, so it is quick, and works during an ingest."""
    settings = base.settings
    provider = chat_provider(settings)
    origins = load_origins(base.database)
    vectors = base.vectors.status()
    troubled = documents.select().where(documents.c.current, documents.c.note.is_not(None))
    with base.database.reading() as connection:
        return Status(
            database=redact(base.database.location),
            documents=_count_documents(connection),
            chunks=count_chunks(connection),
            embedder=vectors.embedder,
            vectors=vectors.ready,
            model=provider.model if provider else None,
            vectors_pending=0 if settings.ISTOK_EMBEDDER.lower() == "none" else vectors.pending,
            sources=[
                SourceStatus(
                    uri=origin.root,
                    location=origin.location,
                    ref=origin.ref,
                    features=origin.features_among(origins),
                    documents=_count_documents(connection, uri_filter([origin.root])),
                    chunks=count_chunks(connection, uri_filter([origin.root])),
                    synced_at=origin.synced_at,
                    error=origin.error,
                )
                for origin in origins
                if not origin.forgotten
            ],
            left_out=[origin.root for origin in origins if origin.forgotten],
            problems=[
                Problem(uri=row.uri, reason=row.note)
                for row in connection.execute(troubled.order_by(documents.c.uri))
            ],
        )


def reindex(base: KnowledgeBase) -> ReindexReport:
    """Rebuild the keyword index and Chroma from SQL, and free unused space. No source is read."""
    with base.ingesting():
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


def _count_documents(connection: sa.Connection, *conditions: Condition) -> int:
    query = sa.select(sa.func.count()).where(documents.c.chunk_count > 0, *conditions)
    return connection.scalar(query) or 0
