"""How the base and each source stand, for `istok status` and the page, and rebuilding the indexes."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from istok.config.logs import redact
from istok.rag import uris
from istok.rag.base import KnowledgeBase
from istok.rag.ingest.uploads import follow_uploads
from istok.rag.providers.models import chat_provider
from istok.rag.store.access.callers import Caller
from istok.rag.store.access.scopes import within_limit
from istok.rag.store.browsing import FileStates, Problem, count_documents, file_states
from istok.rag.store.database import Database
from istok.rag.store.documents.jobs import Job, Kind, Progress, read_jobs
from istok.rag.store.documents.origins import UNFINISHED, Cause, Origin, innermost, load_origins, read_origins
from istok.rag.store.index.keywords import rebuild_keywords
from istok.rag.store.index.space import compact
from istok.rag.store.index.vocabulary import add_new_words
from istok.rag.store.rows import count_chunks
from istok.rag.values import Feature


class JobState(BaseModel):
    kind: Kind
    running: bool
    stage: str | None
    done: int
    total: int | None


class SourceState(FileStates):
    uri: str
    location: str | None
    ref: str | None
    # What is read from GitLab besides the code.
    features: list[Feature]
    synced_at: datetime | None
    # A sync is `unfinished` while it waits or runs, and after it was interrupted.
    state: Literal["synced", "unfinished", "failed"]
    cause: Cause | None
    # It may name any project, so it is not for every caller.
    error: str | None
    # Folders whose loss waits to be confirmed.
    held: list[str]
    job: JobState | None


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
    return Status(
        database=redact(base.database.location),
        documents=base.database.read(count_documents),
        chunks=vectors.ready + vectors.pending,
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
        follow_uploads(base)
        rebuild_keywords(base.database)
        add_new_words(base.database)
        vectors = base.vectors.rebuild()
        compact(base.database)
    return ReindexReport(
        chunks=base.database.read(count_chunks),
        chunks_embedded=vectors.embedded,
        problems=[Problem(uri="chunk://", reason=vectors.error)] if vectors.error else [],
        warnings=list(vectors.warnings),
    )


def source_states(database: Database, caller: Caller, most_files: int | None = None) -> list[SourceState]:
    """The sources in which the caller may read something. An administrator sees them all."""
    states, readable = [], within_limit(caller.limit)
    with database.reading() as connection:
        everyone, jobs = read_origins(connection), read_jobs(connection)
        origins = {origin.root: origin for origin in everyone if not origin.forgotten}
        for job in jobs:
            if job.kind == "add":
                new = Origin(job.source, job.source, job.options.get("ref"), error=job.error, cause=job.cause)
                origins.setdefault(job.source, new)
        for root, origin in sorted(origins.items()):
            # Only GitLab's own rights say who may know of a project.
            sees_all = caller.limit is None or (caller.admin and not root.startswith("gitlab://"))
            files = file_states(connection, root, readable, most_files, with_unread=sees_all)
            if caller.admin or sees_all or files.documents or files.problem_count:
                job_state = _job_state(root, jobs, list(origins.values()))
                states.append(_state(origin, origin.features_among(everyone), files, job_state, sees_all))
    return states


def _job_state(root: str, jobs: Sequence[Job], origins: Sequence[Origin]) -> JobState | None:
    for job in sorted(jobs, key=lambda job: job.alive_at is None):
        progress = job.progress or Progress()
        owner = innermost(origins, job.source)
        if not job.error and root in (owner and owner.root, progress.source):
            shown = progress if progress.source in (None, root) else Progress()
            # Forgetting a part of a source is one more change to it.
            kind = "sync" if job.kind == "forget" and not uris.within(root, job.source) else job.kind
            return JobState(kind=kind, running=job.alive_at is not None, **shown.model_dump())
    return None


def _state(
    origin: Origin, features: list[Feature], files: FileStates, job: JobState | None, sees_all: bool
) -> SourceState:
    error, cause = origin.error, (origin.cause or "other") if origin.error else None
    if job is not None or error == UNFINISHED:
        error, cause = UNFINISHED, None
    elif files.all_failed and not error:
        error, cause = "none of its files could be read", "files"
    return SourceState(
        **dict(files),
        uri=origin.root,
        location=origin.location if sees_all else None,
        ref=origin.ref,
        features=features,
        synced_at=origin.synced_at,
        state="unfinished" if error == UNFINISHED else "failed" if error else "synced",
        cause=cause,
        error=error if sees_all else None,
        held=list(origin.held) if sees_all else [],
        job=job,
    )
