"""What became of a source's files: how many are in search, and which failed or were skipped, and why."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import sqlalchemy as sa

from istok.rag.store.access.rights import within_limit
from istok.rag.store.database import Database, batches
from istok.rag.store.rows import uri_filter
from istok.rag.store.tables import documents, unread
from istok.rag.values import Limit

# Such a file's name tells who talks to whom, so it is only counted.
_PRIVATE = "private chat"


@dataclass(frozen=True, slots=True)
class Unread:
    """A file or a folder that a sync did not open. Unlike those that it opened, it has no document."""

    uri: str
    reason: str
    failed: bool


@dataclass(frozen=True, slots=True)
class FileStates:
    documents: int
    chunks: int
    # There are files to read, and none of them could be.
    all_failed: bool
    # Uris with their reasons: failed or read in part, and not for indexing.
    problems: list[tuple[str, str]]
    skipped: list[tuple[str, str]]
    private_files: int


def save_unread(
    database: Database, root: str, entries: Collection[Unread], listed: Callable[[str], bool]
) -> None:
    """Replaces what is known of the `listed` part of the source."""
    own = unread.c.source == root
    with database.writing() as connection:
        rows = connection.execute(unread.select().where(own))
        before = {Unread(row.uri, row.reason, row.failed) for row in rows if listed(row.uri)}
        now = set({entry.uri: entry for entry in entries}.values())
        for batch in batches(entry.uri for entry in before - now):
            connection.execute(unread.delete().where(own, unread.c.uri.in_(batch)))
        if added := [{"uri": one.uri, "reason": one.reason, "failed": one.failed} for one in now - before]:
            connection.execute(unread.insert().values(source=root), added)


def file_states(
    connection: sa.Connection, root: str, limit: Limit | None, *, with_unread: bool
) -> FileStates:
    """Of the documents within `limit`. No right is known for an unread file, so the caller decides."""
    own = [documents.c.current, uri_filter([root]), *([] if limit is None else [within_limit(limit)])]
    counts = sa.select(
        sa.func.count().filter(documents.c.chunk_count > 0),
        sa.func.coalesce(sa.func.sum(documents.c.chunk_count), 0),
        sa.func.count().filter(documents.c.skipped.is_(None)),
        sa.func.count().filter(documents.c.failed),
        sa.func.count().filter(documents.c.skipped == _PRIVATE),
    )
    in_search, chunks, tried, failed, private = connection.execute(counts.where(*own)).one()
    reasons = sa.select(documents.c.uri, documents.c.note, documents.c.skipped)
    rows = connection.execute(
        reasons.where(*own, documents.c.note.is_not(None) | (documents.c.skipped != _PRIVATE))
    ).all()
    others = connection.execute(unread.select().where(unread.c.source == root)).all() if with_unread else []
    problems = [(row.uri, row.note) for row in rows if row.note]
    skipped = [(row.uri, row.skipped) for row in rows if row.skipped]
    for row in others:
        (problems if row.failed else skipped).append((row.uri, row.reason))
    return FileStates(in_search, int(chunks), 0 < tried == failed, sorted(problems), sorted(skipped), private)


def count_documents(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(documents.c.chunk_count > 0)) or 0
