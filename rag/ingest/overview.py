"""How each source stands, for `istok status` and for the page."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from istok.rag import uris
from istok.rag.ingest.report import Problem
from istok.rag.store.access.tokens import Caller
from istok.rag.store.browsing.file_states import FileStates, file_states
from istok.rag.store.database import Database
from istok.rag.store.documents.jobs import Job, Kind, Progress, read_jobs
from istok.rag.store.documents.origins import UNFINISHED, Cause, Origin, innermost, read_origins
from istok.rag.values import Feature


class JobState(BaseModel):
    kind: Kind
    running: bool
    stage: str | None
    done: int
    total: int | None


class SourceState(BaseModel):
    uri: str
    location: str | None
    ref: str | None
    # What is read from GitLab besides the code.
    features: list[Feature]
    documents: int
    chunks: int
    synced_at: datetime | None
    # A sync is `unfinished` while it waits or runs, and after it was interrupted.
    state: Literal["synced", "unfinished", "failed"]
    cause: Cause | None
    # It may name any project, so it is not for every caller.
    error: str | None
    # Folders whose loss waits to be confirmed.
    held: list[str]
    job: JobState | None
    problem_count: int
    problems: list[Problem]
    # It includes the files of private chats, which are not listed.
    skipped_count: int
    skipped: list[Problem]


def source_states(database: Database, caller: Caller, most_files: int | None = None) -> list[SourceState]:
    """The sources in which the caller may read something. An administrator sees them all."""
    states = []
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
            files = file_states(connection, root, caller.limit, with_unread=sees_all)
            if caller.admin or sees_all or files.documents or files.problems:
                job_state = _job_state(root, jobs, list(origins.values()))
                state = _state(origin, origin.features_among(everyone), files, job_state, most_files)
                hidden: dict[str, object] = {"location": None, "error": None, "held": []}
                states.append(state if sees_all else state.model_copy(update=hidden))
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
    origin: Origin, features: list[Feature], files: FileStates, job: JobState | None, most_files: int | None
) -> SourceState:
    error, cause = origin.error, (origin.cause or "other") if origin.error else None
    if files.all_failed and not error:
        error, cause = "none of its files could be read", "files"
    is_unfinished = job is not None or error == UNFINISHED
    return SourceState(
        uri=origin.root,
        location=origin.location,
        ref=origin.ref,
        features=features,
        documents=files.documents,
        chunks=files.chunks,
        synced_at=origin.synced_at,
        state="unfinished" if is_unfinished else "failed" if error else "synced",
        cause=None if is_unfinished else cause,
        error=UNFINISHED if is_unfinished else error,
        held=list(origin.held),
        job=job,
        problem_count=len(files.problems),
        problems=[Problem(uri=uri, reason=reason) for uri, reason in files.problems[:most_files]],
        skipped_count=len(files.skipped) + files.private_files,
        skipped=[Problem(uri=uri, reason=reason) for uri, reason in files.skipped[:most_files]],
    )
