"""Erasing removed text for good: from chats' evidence, and from the database file's free space."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from istok.config.errors import StoreError
from istok.rag import uris
from istok.rag.progress import tracked
from istok.rag.store.chat_tables import message_citations, messages, sessions
from istok.rag.store.chats.messages import NOTHING_UNCITED
from istok.rag.store.chats.sessions import ERASED_ANSWER, erase_evidence
from istok.rag.store.database import Database, batches
from istok.rag.store.gap_tables import erase_feedback
from istok.rag.store.index.keywords import compact_keywords
from istok.rag.store.rows import Condition, uri_filter
from istok.rag.store.tables import chunks, documents


def cited_chunks(database: Database, prefixes: Sequence[str]) -> int:
    """How many chunks at or below the prefixes are chats' evidence."""
    cited = sa.func.count(message_citations.c.chunk_id.distinct())
    query = sa.select(cited).where(message_citations.c.chunk_id.in_(_chunk_ids(prefixes)))
    with database.reading() as connection:
        return connection.scalar(query) or 0


def erase_history(database: Database, prefixes: Sequence[str]) -> None:
    """After this nothing at or below the prefixes is cited, so removing a document leaves no row of it."""
    with database.reading() as connection:
        chunk_ids = connection.scalars(_chunk_ids(prefixes)).all()
    erase_chunks(database, chunk_ids)
    with database.writing() as connection:
        erase_uncited_text(connection, prefixes)
        # Help names what the base holds.
        _erase_exposed(connection, prefixes, messages.c.pleasantry == "help", ERASED_ANSWER)
        history = _chunk_ids(prefixes).where(~chunks.c.current).correlate(None)
        connection.execute(chunks.delete().where(chunks.c.id.in_(history)))
        connection.execute(documents.delete().where(~documents.c.current, uri_filter(prefixes)))


def erase_chunks(database: Database, chunk_ids: Sequence[int]) -> None:
    """Erase the answers that cite the chunks, with the comments on them."""
    for batch in batches(tracked(chunk_ids, "Erasing from chats", "chunks")):
        with database.turn(), database.writing() as connection:
            erase_feedback(connection, sa.select(chunks.c.id).where(chunks.c.id.in_(batch)))
            erase_evidence(connection, batch)


def scrub(database: Database) -> None:
    """Leave no deleted text in SQLite's file, its write-ahead log or the keyword index's old segments."""
    compact_keywords(database)
    database.maintain("VACUUM")
    if not database.is_postgres and database.maintain("PRAGMA wal_checkpoint(TRUNCATE)"):
        raise StoreError(
            f"Another program is reading {database.location}, so its log still holds the text. "
            "Stop that program and run the purge again."
        )


def erase_uncited_text(connection: sa.Connection, prefixes: Sequence[str]) -> None:
    """What the check took out, and the steps on the way, may repeat any chunk that the model saw."""
    has_uncited = sa.or_(*(sa.cast(messages.c[name], sa.Text) != "[]" for name in NOTHING_UNCITED))
    _erase_exposed(connection, prefixes, has_uncited, NOTHING_UNCITED)


def _erase_exposed(
    connection: sa.Connection, prefixes: Sequence[str], which: Condition, erased: dict[str, Any]
) -> None:
    """The messages stay only in chats whose tokens could never read the prefixes."""
    chats = sa.select(sessions.c.id, sessions.c.allowed).where(
        sessions.c.id.in_(sa.select(messages.c.session_id).where(which))
    )
    exposed = [chat.id for chat in connection.execute(chats) if _overlap(chat.allowed, prefixes)]
    for batch in batches(exposed):
        connection.execute(messages.update().where(which, messages.c.session_id.in_(batch)).values(erased))


def _overlap(allowed: Sequence[str] | None, prefixes: Sequence[str]) -> bool:
    return allowed is None or any(
        uris.within(limit, prefix) or uris.within(prefix, limit)
        for written in allowed
        for limit in uris.spellings(written)
        for prefix in prefixes
    )


def _chunk_ids(prefixes: Sequence[str]) -> sa.Select[int]:
    return sa.select(chunks.c.id).join(documents).where(uri_filter(prefixes))
