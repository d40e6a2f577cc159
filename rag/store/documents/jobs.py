"""The service's queue of work on sources. A job leaves it only when it is done, so a restart loses none."""

import uuid
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel

from istok.rag import uris
from istok.rag.store.database import Database
from istok.rag.store.documents.origins import Cause
from istok.rag.store.tables import jobs, one_of

# `project` is GitLab's event about one project, and `due` is a pass over every source that needs a sync.
Kind = Literal["add", "sync", "forget", "project", "due"]

# A worker that has shown no sign of life for this long is taken for dead, and its jobs are free again.
LEASE = timedelta(seconds=8)


class Progress(BaseModel, frozen=True):
    source: str | None = None
    # The name of the outermost progress bar, such as Listing, Reading or Embedding.
    stage: str | None = None
    done: int = 0
    total: int | None = None


@dataclass(frozen=True, slots=True)
class Job:
    kind: Kind
    # The uri of the source, or of the part of one, that the job is about.
    source: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    due_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    attempts: int = 0
    # None until a worker takes it.
    alive_at: datetime | None = None
    progress: Progress | None = None
    # A source that could not be added is not remembered, so its job stays to say why.
    error: str | None = None
    cause: Cause | None = None

    @property
    def is_automatic(self) -> bool:
        return self.kind in ("project", "due")


def load_jobs(database: Database) -> list[Job]:
    """In the order of work: what a person waits for goes first."""
    return database.read(read_jobs)


def read_jobs(connection: sa.Connection) -> list[Job]:
    rows = connection.execute(jobs.select())
    found = (Job(**{**row._mapping, "progress": row.progress and Progress(**row.progress)}) for row in rows)
    return sorted(found, key=lambda job: (job.is_automatic, job.due_at))


def queue_job(database: Database, job: Job) -> None:
    """A job that waits already is not queued twice. One that has begun may be past the change, so it is."""
    with database.writing() as connection:
        others = read_jobs(connection)
        replaced = [one for one in others if one.error and one.source == job.source]
        waiting = [(one.kind, one.source, one.options) for one in others if one.alive_at is None]
        if job.kind == "forget":
            # A worker stops as soon as its job is gone.
            replaced += [one for one in others if uris.within(one.source, job.source)]
        elif (job.kind, job.source, job.options) in waiting:
            return
        connection.execute(jobs.delete().where(_among(replaced)))
        connection.execute(jobs.insert(), asdict(job))


def next_jobs(queued: Collection[Job]) -> list[Job]:
    """What a worker may take now. Automatic jobs go together, so that a source is listed once for all."""
    now, open_jobs = datetime.now(UTC), [job for job in queued if not job.error]
    if any(job.alive_at and job.alive_at > now - LEASE for job in open_jobs):
        return []
    due = [job for job in open_jobs if job.due_at <= now]
    return due if all(job.is_automatic for job in due) else due[:1]


def take_jobs(database: Database) -> list[Job]:
    with database.writing() as connection:
        connection.execute(jobs.select().with_for_update())
        taken = next_jobs(read_jobs(connection))
        starting = jobs.update().where(_among(taken))
        connection.execute(starting.values(alive_at=datetime.now(UTC), attempts=jobs.c.attempts + 1))
    return taken


def update_jobs(database: Database, chosen: Collection[Job], **values: object) -> bool:
    """False once the jobs have been called off."""
    return bool(database.execute(jobs.update().where(_among(chosen)).values(values)))


def finish_jobs(database: Database, taken: Collection[Job]) -> None:
    database.execute(jobs.delete().where(_among(taken)))


def _among(chosen: Collection[Job]) -> sa.ColumnElement[bool]:
    return one_of(jobs.c.id, [job.id for job in chosen])
