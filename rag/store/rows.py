"""Stored rows as values, the conditions that select them, and the ids of many chunks as an array."""

from collections.abc import Iterable
from dataclasses import fields
from operator import attrgetter
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import ArrayLike, NDArray

from istok.rag import uris
from istok.rag.store.database import read_revision
from istok.rag.store.tables import IN_SEARCH, chunks, documents, one_of
from istok.rag.values import Chunk, Document, Hit

# Code outside the store only hands these on.
Condition = sa.ColumnElement[bool]
Connection = sa.Connection

# What `document_of` reads.
DOCUMENT_COLUMNS = [documents.c[field.name] for field in fields(Document)]
_DOCUMENT_FIELDS = attrgetter(*(column.name for column in DOCUMENT_COLUMNS))
FILE_ROWS = sa.select(*documents.c["id", "chunk_count", "skipped", "note"], *DOCUMENT_COLUMNS)
# The rows that `hit_of` reads; narrow it with `.where`.
HIT_ROWS = sa.select(chunks, *DOCUMENT_COLUMNS, documents.c.chunk_count).join(documents)
ChunkIds = NDArray[np.int64]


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


def joined(ids: sa.ColumnElement[int]) -> sa.ColumnElement[str]:
    """Many ids travel as one string, which is far quicker than a row for each."""
    return sa.func.aggregate_strings(sa.cast(ids, sa.Text), " ")


def ids_of(text: str | None) -> ChunkIds:
    return np.fromstring(text or "", np.int64, sep=" ")


def among(chunk_ids: ArrayLike, visible: ChunkIds | None) -> list[int]:
    """Those that are visible, in their order. None means all."""
    ids = np.asarray(chunk_ids, np.int64)
    return list((ids if visible is None else ids[np.isin(ids, visible)]).tolist())


def ids_within(connection: sa.Connection, scope: Condition) -> ChunkIds:
    # As a subquery, the scope is tested once for a document, and not for each of its chunks.
    inside = chunks.c.document_id.in_(sa.select(documents.c.id).where(scope))
    return ids_of(connection.scalar(sa.select(joined(chunks.c.id)).where(inside, IN_SEARCH)))


class Reach:
    """A question's scope and its chunks, read once. SQL would test the scope for each keyword match."""

    def __init__(self, scope: Condition | None) -> None:
        self.scope = scope
        self._ids: ChunkIds | None = None
        self._revision: str | None = None

    def chunk_ids(self, connection: sa.Connection) -> ChunkIds | None:
        """None means all."""
        # After a sync, the old ids would leave a file with neither its old chunks nor its new ones.
        if self.scope is not None and (revision := read_revision(connection)) != self._revision:
            self._revision = revision
            self._ids = ids_within(connection, self.scope & (documents.c.chunk_count > 0))
        return self._ids
