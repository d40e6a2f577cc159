"""Stored rows as values, and the conditions that select them."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import sqlalchemy as sa

from istok.rag import uris
from istok.rag.store.database import batches
from istok.rag.store.tables import IN_SEARCH, chunks, documents
from istok.rag.values import Chunk, Document, Hit

Condition = sa.ColumnElement[bool]

# What `document_of` reads.
DOCUMENT_COLUMNS = [documents.c[field.name] for field in fields(Document)]
# The rows that `hit_of` reads; narrow it with `.where`.
HIT_ROWS = sa.select(chunks, *DOCUMENT_COLUMNS, documents.c.chunk_count).join(documents)


def uri_filter(prefixes: Iterable[str]) -> Condition:
    """Documents at or below any of the canonical prefixes; `uris.within` in SQL."""
    uri = documents.c.uri
    # "0" is the character after "/".
    return sa.or_(
        sa.false(),
        *(
            (uri == prefix) | ((uri >= uris.as_folder(prefix)) & (uri < uris.as_folder(prefix)[:-1] + "0"))
            for prefix in prefixes
        ),
    )


def chunk_of(row: Any) -> Chunk:
    return Chunk(row.text, tuple(row.places.split("\n")), row.heading, row.kind, row.header_lines)


def document_of(row: Any) -> Document:
    return Document(*(getattr(row, column.name) for column in DOCUMENT_COLUMNS))


def hit_of(row: Any) -> Hit:
    return Hit(str(row.id), chunk_of(row), document_of(row), row.position, row.chunk_count)


def load_hits(
    connection: sa.Connection, chunk_ids: Iterable[int], scope: Condition | None = None
) -> dict[int, Hit]:
    """Those of the chunks that are in scope and still in search."""
    rows = HIT_ROWS if scope is None else HIT_ROWS.where(scope)
    return {
        row.id: hit_of(row)
        for batch in batches(chunk_ids)
        for row in connection.execute(rows.where(chunks.c.id.in_(batch), IN_SEARCH))
    }


def count_chunks(connection: sa.Connection, *conditions: Condition) -> int:
    """How many chunks are in search, in the documents that meet the conditions."""
    return int(connection.scalar(sa.select(sa.func.sum(documents.c.chunk_count)).where(*conditions)) or 0)


def is_empty(connection: sa.Connection, *conditions: Condition) -> bool:
    """Whether `count_chunks` would give 0. Unlike a count, it stops at the first document."""
    return not connection.scalar(sa.select(sa.exists().where(documents.c.chunk_count > 0, *conditions)))
