"""The stored files within a caller's limit: their tree, their passages, and what became of each."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field

from istok.config.errors import Code, UsageError
from istok.rag import uris
from istok.rag.store.access.callers import Caller
from istok.rag.store.access.scopes import within_limit
from istok.rag.store.chats.sessions import CITATIONS, NotFoundError, losses_of, row_id
from istok.rag.store.database import Database
from istok.rag.store.rows import FILE_ROWS, HIT_ROWS, Condition, all_of, document_of, hit_of, uri_filter
from istok.rag.store.tables import IN_SEARCH, chunks, documents, messages, one_of, sessions, sources, unread
from istok.rag.values import Document, Kind, Rights

# Such a file's name tells who talks to whom, so it is only counted.
PRIVATE_CHAT = "private chat"
_ROWS_AT_ONCE = 2000
_IS_TEXT = IN_SEARCH & (chunks.c.kind != "commit")


@dataclass(frozen=True, slots=True)
class FileRow:
    id: int
    document: Document
    chunk_count: int
    # Why it has no chunks.
    reason: str


@dataclass(frozen=True, slots=True)
class ChunkRow:
    """A chunk without its text."""

    id: int
    heading: str
    # Its own lines in the file. In a format that has no lines, the chunk's number, from 1, stands for them.
    lines: tuple[int, int]
    place: str


def files_where(connection: sa.Connection, *conditions: Condition | None) -> list[FileRow]:
    """In the order of their uris, skipped and failed ones included."""
    is_file = (documents.c.chunk_count > 0) | documents.c.skipped.is_not(None) | documents.c.failed
    query = FILE_ROWS.where(documents.c.current, is_file, all_of(*conditions))
    rows = connection.execute(query.order_by(documents.c.uri))
    return [FileRow(row.id, document_of(row), row.chunk_count, row.skipped or row.note or "") for row in rows]


def chunks_of(connection: sa.Connection, uri: str) -> list[ChunkRow]:
    query = sa.select(*chunks.c["id", "heading", "places", "header_lines", "position"]).join(documents)
    found = []
    for row in connection.execute(query.where(documents.c.uri == uri, _IS_TEXT).order_by(chunks.c.position)):
        places = row.places.split("\n")[row.header_lines :]
        found.append(ChunkRow(row.id, row.heading, lines_of(places, row.position), places[0]))
    return found


def chunks_at(connection: sa.Connection, document_uri: str, first_line: int, last_line: int) -> list[int]:
    """The ids of the chunks that hold any of these lines of a document, in order."""
    rows = chunks_of(connection, document_uri)
    return [row.id for row in rows if row.lines[0] <= last_line and first_line <= row.lines[1]]


def lines_of(places: Collection[str], position: int) -> tuple[int, int]:
    numbers = [int(place[1:]) for place in places if place.startswith("L")] or [position + 1]
    return min(numbers), max(numbers)


def chunk_texts(
    connection: sa.Connection, scope: Condition | None, files: Collection[FileRow] | None = None
) -> Iterator[tuple[int, str, str]]:
    """The id, the file's path and the text of each chunk in scope, or of each chunk of `files`."""
    query = sa.select(chunks.c.id, documents.c.path, chunks.c.text).join(documents).where(_IS_TEXT)
    query = query.order_by(documents.c.uri, chunks.c.position).execution_options(yield_per=_ROWS_AT_ONCE)
    chosen = all_of(scope) if files is None else one_of(documents.c.id, [file.id for file in files])
    with connection.execute(query.where(chosen)) as rows:
        yield from rows


class Problem(BaseModel, frozen=True):
    uri: str
    reason: str


class FileStates(BaseModel):
    documents: int
    chunks: int
    # The files that failed or were read in part, and those that are not for indexing.
    problem_count: int
    problems: list[Problem]
    # It includes the files of private chats, which are not listed.
    skipped_count: int
    skipped: list[Problem]
    # There are files to read, and none of them could be.
    all_failed: bool = Field(False, exclude=True)


def file_states(
    connection: sa.Connection, root: str, scope: Condition, most: int | None, *, with_unread: bool
) -> FileStates:
    """Of a source's documents in scope. No right is known for an unread file, so the caller decides."""
    own, skip = (documents.c.current, uri_filter([root]), scope), documents.c.skipped
    kinds = documents.c.chunk_count > 0, skip.is_(None), documents.c.failed, skip == PRIVATE_CHAT
    counts = sa.select(sa.func.sum(documents.c.chunk_count), *map(sa.func.count().filter, kinds))
    total, in_search, tried, failed, private = list(connection.execute(counts.where(*own)).one())

    def listed(reason: sa.Column[str], *, failed: bool) -> list[Problem]:
        opened = sa.select(documents.c.uri, reason).where(*own, reason != PRIVATE_CHAT)
        others = sa.select(unread.c.uri, unread.c.reason).filter_by(source=root, failed=failed)
        rows = connection.execute(opened.union_all(others) if with_unread else opened)
        return [Problem(uri=uri, reason=reason) for uri, reason in sorted(rows)]

    problems, skipped = listed(documents.c.note, failed=True), listed(skip, failed=False)
    return FileStates(
        documents=in_search,
        chunks=total or 0,
        problem_count=len(problems),
        problems=problems[:most],
        skipped_count=len(skipped) + private,
        skipped=skipped[:most],
        all_failed=0 < tried == failed,
    )


def count_documents(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(documents.c.chunk_count > 0)) or 0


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
