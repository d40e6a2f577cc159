"""Keeping a chunk for as long as a chat cites it, whatever an ingest does meanwhile."""

from collections.abc import Sequence
from datetime import UTC, datetime

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from istok.rag import uris
from istok.rag.store.chat_tables import erased_chunks, message_citations
from istok.rag.store.database import batches
from istok.rag.store.tables import chunks, documents
from istok.rag.values import Citation


def insert_if_absent(connection: sa.Connection, table: sa.Table) -> sa.Insert:
    if connection.dialect.name == "postgresql":
        return postgresql.insert(table).on_conflict_do_nothing()
    return sqlite.insert(table).on_conflict_do_nothing()


def hold(connection: sa.Connection, citations: Sequence[Citation]) -> bool:
    """Make the cited chunks exist until the transaction ends. False when one of them has been purged."""
    ids = [int(citation.chunk_id) for citation in citations]
    present = set(
        connection.scalars(sa.select(chunks.c.id).where(chunks.c.id.in_(ids)).with_for_update(read=True))
    )
    if (
        connection.scalar(erased_chunks.select().where(erased_chunks.c.chunk_id.in_(ids)).limit(1))
        is not None
    ):
        return False
    for citation in citations:
        if int(citation.chunk_id) not in present:
            _restore(connection, citation)
    return True


def release(connection: sa.Connection, chunk_ids: Sequence[int]) -> None:
    """Delete those of the chunks that are out of search and that nothing cites any more."""
    cited = sa.exists().where(message_citations.c.chunk_id == chunks.c.id)
    has_chunks = sa.exists().where(chunks.c.document_id == documents.c.id)
    for batch in batches(chunk_ids):
        # Each lock waits for a chat that is citing the row, so the delete after it sees that citation.
        retired = (chunks.c.id.in_(batch), ~chunks.c.current)
        owners = set(connection.scalars(sa.select(chunks.c.document_id).where(*retired).with_for_update()))
        connection.execute(chunks.delete().where(*retired, ~cited))
        gone = (documents.c.id.in_(owners), ~documents.c.current)
        connection.execute(sa.select(documents.c.id).where(*gone).with_for_update())
        connection.execute(documents.delete().where(*gone, ~has_chunks))


def _restore(connection: sa.Connection, citation: Citation) -> None:
    """An ingest deleted the chunk after it was retrieved: its quoted part comes back, out of search."""
    address, _, place = citation.uri.partition("#")
    uri = uris.canonical(address)
    document = {
        "uri": uri,
        "path": citation.source,
        "version": "",
        "chunk_count": 0,
        "current": False,
        "updated_at": datetime.now(UTC),
    }
    owner = sa.select(documents.c.id).where(documents.c.uri == uri).with_for_update(read=True)
    while (document_id := connection.scalar(owner)) is None:
        connection.execute(insert_if_absent(connection, documents), document)
    count = citation.quote.count("\n") + 1
    if citation.lines is None:
        places = [place] * count
    elif citation.lines[1] - citation.lines[0] + 1 == count:
        places = [f"L{citation.lines[0] + offset}" for offset in range(count)]
    else:
        places = [""] * count
    chunk = {
        "id": int(citation.chunk_id),
        "document_id": document_id,
        "position": 0,
        "current": False,
        "embedding_key": "",
        "kind": "prose",
        "header_lines": 0,
        "heading": "",
        "places": "\n".join(places),
        "text": citation.quote,
    }
    connection.execute(insert_if_absent(connection, chunks), chunk)
