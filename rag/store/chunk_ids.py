"""Many chunks' ids as an array. They travel as one string, which is far quicker than a row for each."""

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from istok.rag.store.rows import Condition
from istok.rag.store.tables import IN_SEARCH, chunks, documents

ChunkIds = NDArray[np.int64]


def joined(ids: sa.ColumnElement[int]) -> sa.ColumnElement[str]:
    return sa.func.aggregate_strings(sa.cast(ids, sa.Text), " ")


def ids_of(text: str | None) -> ChunkIds:
    return np.fromstring(text or "", np.int64, sep=" ")


def chunks_in(connection: sa.Connection, scope: Condition) -> ChunkIds:
    # As a subquery, the scope is tested once for a document, and not for each of its chunks.
    inside = chunks.c.document_id.in_(sa.select(documents.c.id).where(scope))
    return ids_of(connection.scalar(sa.select(joined(chunks.c.id)).where(inside, IN_SEARCH)))
