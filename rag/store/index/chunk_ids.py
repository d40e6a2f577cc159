"""Many chunks' ids as an array. They travel as one string, which is far quicker than a row for each."""

import numpy as np
import sqlalchemy as sa
from numpy.typing import ArrayLike, NDArray

from istok.rag.store.database import read_revision
from istok.rag.store.rows import Condition
from istok.rag.store.tables import IN_SEARCH, chunks, documents

ChunkIds = NDArray[np.int64]


def joined(ids: sa.ColumnElement[int]) -> sa.ColumnElement[str]:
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
