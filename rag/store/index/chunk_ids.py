"""Many chunks' ids as an array. They travel as one string, which is far quicker than a row for each."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from istok.rag.store.properties import read_revision
from istok.rag.store.rows import Condition
from istok.rag.store.tables import IN_SEARCH, chunks, documents

ChunkIds = NDArray[np.int64]


def joined(ids: sa.ColumnElement[int]) -> sa.ColumnElement[str]:
    return sa.func.aggregate_strings(sa.cast(ids, sa.Text), " ")


def ids_of(text: str | None) -> ChunkIds:
    return np.fromstring(text or "", np.int64, sep=" ")


def among(chunk_ids: Sequence[int], visible: ChunkIds) -> list[int]:
    """Those that are visible, in their order."""
    return list(compress(chunk_ids, np.isin(chunk_ids, visible)))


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
            # As a subquery, the scope is tested once for a document, and not for each of its chunks.
            inside = chunks.c.document_id.in_(
                sa.select(documents.c.id).where(self.scope, documents.c.chunk_count > 0)
            )
            self._ids = ids_of(connection.scalar(sa.select(joined(chunks.c.id)).where(inside, IN_SEARCH)))
        return self._ids
