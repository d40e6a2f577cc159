"""The stored files within a scope: their text for the navigation tools, and what became of each."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import sqlalchemy as sa
from pydantic import BaseModel, Field

from istok.rag.store.rows import DOCUMENT_COLUMNS, Condition, all_of, document_of, uri_filter
from istok.rag.store.tables import IN_SEARCH, chunks, documents, one_of, unread
from istok.rag.values import Document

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
    columns = (documents.c.id, documents.c.chunk_count, documents.c.skipped, documents.c.note)
    is_file = (documents.c.chunk_count > 0) | documents.c.skipped.is_not(None) | documents.c.failed
    query = sa.select(*columns, *DOCUMENT_COLUMNS).where(documents.c.current, is_file)
    query = query.where(all_of(*conditions)).order_by(documents.c.uri)
    rows = connection.execute(query)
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
