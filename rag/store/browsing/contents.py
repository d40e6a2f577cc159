"""The stored files and their text, within a scope: what the navigation tools read."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import sqlalchemy as sa

from istok.rag.store.database import batches
from istok.rag.store.rows import DOCUMENT_COLUMNS, Condition, document_of
from istok.rag.store.tables import IN_SEARCH, chunks, documents
from istok.rag.values import Document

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
    query = query.where(*(each for each in conditions if each is not None)).order_by(documents.c.uri)
    return [
        FileRow(row.id, document_of(row), row.chunk_count, row.skipped or row.note or "")
        for row in connection.execute(query)
    ]


def chunks_of(connection: sa.Connection, file: FileRow) -> list[ChunkRow]:
    query = sa.select(
        chunks.c.id, chunks.c.heading, chunks.c.places, chunks.c.header_lines, chunks.c.position
    )
    rows = connection.execute(
        query.where(chunks.c.document_id == file.id, _IS_TEXT).order_by(chunks.c.position)
    )
    found = []
    for row in rows:
        places = row.places.split("\n")[row.header_lines :]
        found.append(ChunkRow(row.id, row.heading, lines_of(places, row.position), places[0]))
    return found


def lines_of(places: Collection[str], position: int) -> tuple[int, int]:
    numbers = [int(place[1:]) for place in places if place.startswith("L")] or [position + 1]
    return min(numbers), max(numbers)


def chunk_texts(
    connection: sa.Connection, scope: Condition | None, files: Collection[FileRow] | None = None
) -> Iterator[tuple[int, str, str]]:
    """The id, the file's path and the text of each chunk in scope, or of each chunk of `files`."""
    query = sa.select(chunks.c.id, documents.c.path, chunks.c.text).join(documents).where(_IS_TEXT)
    query = query.order_by(documents.c.uri, chunks.c.position).execution_options(yield_per=_ROWS_AT_ONCE)
    if files is None:
        queries = [query if scope is None else query.where(scope)]
    else:
        queries = [query.where(documents.c.id.in_(ids)) for ids in batches(file.id for file in files)]
    for each in queries:
        with connection.execute(each) as rows:
            yield from rows
