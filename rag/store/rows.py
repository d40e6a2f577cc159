"""Stored rows as values, and the conditions that select them."""

from collections.abc import Iterable
from dataclasses import fields
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from istok.rag import uris
from istok.rag.store.tables import IN_SEARCH, chunks, documents, one_of
from istok.rag.values import Chunk, Document, Hit

# Code outside the store only hands these on.
Condition = sa.ColumnElement[bool]
Connection = sa.Connection

# What `document_of` reads.
DOCUMENT_COLUMNS = [documents.c[field.name] for field in fields(Document)]
_DOCUMENT_FIELDS = attrgetter(*(column.name for column in DOCUMENT_COLUMNS))
# The rows that `hit_of` reads; narrow it with `.where`.
HIT_ROWS = sa.select(chunks, *DOCUMENT_COLUMNS, documents.c.chunk_count).join(documents)


def uri_filter(prefixes: Iterable[str]) -> Condition:
    """Documents at or below any of the canonical prefixes; `uris.within` in SQL."""
    uri = documents.c.uri
    folders = {prefix: uris.as_folder(prefix) for prefix in prefixes}
    # "0" is the character after "/".
    ranges = ((uri == prefix) | ((uri >= top) & (uri < top[:-1] + "0")) for prefix, top in folders.items())
    return sa.or_(sa.false(), *ranges)


def all_of(*conditions: Condition | None) -> Condition:
    """None, as a scope, leaves nothing out."""
    return sa.and_(sa.true(), *(each for each in conditions if each is not None))


def row_id(text: str) -> int:
    """An id as a client has sent it. No row has 0, which stands for one that fits no 64-bit column."""
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 18 else 0


def chunk_of(row: Any) -> Chunk:
    return Chunk(row.text, tuple(row.places.split("\n")), row.heading, row.kind, row.header_lines)


def document_of(row: Any) -> Document:
    return Document(*_DOCUMENT_FIELDS(row))


def hit_of(row: Any) -> Hit:
    return Hit(str(row.id), chunk_of(row), document_of(row), row.position, row.chunk_count)


def load_hits(
    connection: sa.Connection, chunk_ids: Iterable[int], scope: Condition | None = None
) -> dict[int, Hit]:
    """Those of the chunks that are in scope and still in search."""
    query = HIT_ROWS.where(one_of(chunks.c.id, chunk_ids), IN_SEARCH, all_of(scope))
    return {row.id: hit_of(row) for row in connection.execute(query).all()}


def hits_near(connection: sa.Connection, hit: Hit, first: int, last: int) -> list[Hit]:
    """The chunks of the hit's document at these distances from it, in order."""
    near = chunks.c.position.between(hit.position + first, hit.position + last)
    query = HIT_ROWS.where(documents.c.uri == hit.document.uri, near, IN_SEARCH)
    return list(map(hit_of, connection.execute(query.order_by(chunks.c.position))))


def openings_of(connection: sa.Connection, document_uris: Iterable[str]) -> dict[str, str]:
    """The text of each document's first chunk."""
    first = sa.select(documents.c.uri, chunks.c.text).join(chunks).where(IN_SEARCH, chunks.c.position == 0)
    return dict(connection.execute(first.where(one_of(documents.c.uri, document_uris))).all())


def documents_in(connection: sa.Connection, scope: Condition | None) -> dict[int, Document]:
    """Those that have chunks, by id, in the order of their uris."""
    rows = sa.select(documents.c.id, *DOCUMENT_COLUMNS).where(documents.c.chunk_count > 0, all_of(scope))
    return {row.id: document_of(row) for row in connection.execute(rows.order_by(documents.c.uri))}


def count_chunks(connection: sa.Connection, *conditions: Condition) -> int:
    """How many chunks are in search, in the documents that meet the conditions."""
    return int(connection.scalar(sa.select(sa.func.sum(documents.c.chunk_count)).where(*conditions)) or 0)


def is_empty(connection: sa.Connection, *conditions: Condition) -> bool:
    """Whether `count_chunks` would give 0. Unlike a count, it stops at the first document."""
    return not connection.scalar(sa.select(sa.exists().where(documents.c.chunk_count > 0, *conditions)))
