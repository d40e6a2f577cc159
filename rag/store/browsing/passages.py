"""What a caller may look through without asking a question: the tree of sources, and stored passages."""

from collections import Counter
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from istok.config.errors import Code, UsageError
from istok.rag import uris
from istok.rag.store.access.callers import Caller
from istok.rag.store.access.scopes import within_limit
from istok.rag.store.chats.sessions import CITATIONS, NotFoundError, losses_of
from istok.rag.store.database import Database
from istok.rag.store.rows import HIT_ROWS, Condition, hit_of, row_id, uri_filter
from istok.rag.store.tables import IN_SEARCH, chunks, documents, messages, sessions, sources
from istok.rag.values import Kind, Rights


class SourceEntry(BaseModel):
    uri: str
    documents: int
    folder: bool


class StoredChunk(BaseModel):
    chunk_id: str
    text: str
    # One locator for each line of `text`.
    places: list[str]
    heading: str
    kind: Kind
    # How many lines at the top repeat a table's header.
    header_lines: int
    # Its place among its document's chunks, from 0.
    position: int


class Passage(StoredChunk):
    uri: str
    source: str
    outdated: bool
    document_chunks: int
    before: list[StoredChunk]
    after: list[StoredChunk]


def list_sources(database: Database, caller: Caller, under: str | None = None) -> list[SourceEntry]:
    """The sources that the caller may read, or the folders and documents one level below `under`."""
    if under is not None and not uris.is_uri(under):
        raise UsageError("`under` must be a uri from the list of sources.")
    searchable = (documents.c.chunk_count > 0) & within_limit(caller.limit)
    if under is None:
        return database.read(_roots, caller, searchable)
    folder = uris.as_folder(uris.canonical(under))
    below = database.column(sa.select(documents.c.uri).where(uri_filter([folder]), searchable))
    children = Counter(uri.removeprefix(folder).partition("/")[:2] for uri in below)
    entries = [
        SourceEntry(uri=folder + name, documents=count, folder=bool(slash))
        for (name, slash), count in children.items()
    ]
    return sorted(entries, key=lambda entry: (not entry.folder, entry.uri.casefold()))


def read_passage(database: Database, caller: Caller, chunk_id: str, neighbours: int) -> Passage:
    """A chunk, with up to `neighbours` chunks on each side while it is still in its document."""
    missing = NotFoundError(Code.NO_SUCH_PASSAGE("There is no such chunk."))
    query = HIT_ROWS.add_columns(IN_SEARCH.label("in_search"), within_limit(caller.limit).label("readable"))
    with database.reading() as connection:
        row = connection.execute(query.where(chunks.c.id == row_id(chunk_id))).first()
        if row is None:
            raise missing
        hit = hit_of(row)
        uri, source = hit.uri_at(), hit.document.name
        is_current = bool(row.in_search and row.readable)
        around: list[StoredChunk] = []
        if is_current:
            around = read_chunks(connection, row.document_id, row.position - neighbours, 2 * neighbours + 1)
        # Text that has left the sources is kept for the chats that cite it, and for nobody else.
        elif (citation := _own_citation(connection, caller, row.id)) is None:
            raise missing
        elif isinstance(caller.limit, Rights):
            # Its document may have passed to another project since, and have that one's name.
            uri, source = citation.uri, citation.source
        elif not row.readable:
            raise missing
    return Passage(
        **_stored(row).model_dump(),
        uri=uri,
        source=source,
        outdated=not is_current,
        document_chunks=hit.document_chunks if is_current else 0,
        before=[other for other in around if other.position < row.position],
        after=[other for other in around if other.position > row.position],
    )


def read_chunks(connection: sa.Connection, document_id: int, first: int, count: int) -> list[StoredChunk]:
    """Of a document that the caller may read."""
    wanted = chunks.c.position.between(first, first + count - 1)
    query = chunks.select().where(chunks.c.document_id == document_id, IN_SEARCH, wanted)
    return [_stored(row) for row in connection.execute(query.order_by(chunks.c.position))]


def _own_citation(connection: sa.Connection, caller: Caller, chunk_id: int) -> Any:
    """The caller's latest citation of the chunk, unless they have lost the right to it."""
    query = CITATIONS.join_from(messages, sessions).where(
        chunks.c.id == chunk_id, sessions.c.user_id == caller.user
    )
    row = connection.execute(query.order_by(messages.c.id.desc()).limit(1)).first()
    return None if row is None or losses_of(connection, caller).cover(row) else row


def _roots(connection: sa.Connection, caller: Caller, searchable: Condition) -> list[SourceEntry]:
    roots = connection.scalars(sa.select(sources.c.root).where(~sources.c.forgotten)).all()
    # Where a token reaches only part of a source, that part stands in for it.
    parts = [limit for limit in caller.prefix_spellings if any(uris.within(limit, root) for root in roots)]
    summary = sa.select(sa.func.count(), sa.func.max(documents.c.uri)).where(searchable)
    entries = []
    for uri in sorted({*parts, *(root for root in roots if caller.covers([root]))}):
        count, last = connection.execute(summary.where(uri_filter([uri]))).one()
        if count:
            entries.append(SourceEntry(uri=uri, documents=count, folder=last != uri))
    return entries


def _stored(row: Any) -> StoredChunk:
    return StoredChunk(**dict(row._mapping, chunk_id=str(row.id), places=row.places.split("\n")))
