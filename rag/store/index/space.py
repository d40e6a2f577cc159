"""Clearing away what deleted chunks leave, in steps that let chats go on. Callers hold the ingest lock."""

import logging

import sqlalchemy as sa

from istok.config.errors import StoreError
from istok.rag.progress import tracked
from istok.rag.store.database import Database, read_fact, write_fact
from istok.rag.store.index.embeddings import drop_unused_vectors
from istok.rag.store.index.keywords import compact_keywords
from istok.rag.store.index.vocabulary import drop_unused_words
from istok.rag.store.rows import count_chunks

logger = logging.getLogger(__name__)

_DELETED = "deleted_chunks"
_FEWEST_DELETED = 1000
_PAGES_A_STEP = 500
_INCREMENTAL = 2
_FREE_PAGES = "PRAGMA freelist_count"


def is_worth_compacting(deleted: int, kept: int) -> bool:
    """Compacting takes time in proportion to what is kept, and new chunks use the free space anyway."""
    return deleted >= max(_FEWEST_DELETED, kept // 5)


def count_deleted(connection: sa.Connection, more: int = 0) -> int:
    """How many chunks have been deleted since the last compaction, with `more` added to the count."""
    deleted = int(read_fact(connection, _DELETED) or 0) + more
    if more:
        write_fact(connection, _DELETED, str(deleted))
    return deleted


def compact_if_due(database: Database) -> None:
    deleted = database.read(count_deleted)
    try:
        if deleted and is_worth_compacting(deleted, database.read(count_chunks)):
            compact(database)
    except StoreError as error:
        logger.warning("The space of deleted text will be freed by a later sync. %s", error)


def give_back(database: Database) -> None:
    """For a disk that is full."""
    if not database.is_postgres:
        # First, since compacting the keyword index needs room for a copy of it.
        _shrink_file(database)
    if database.read(count_deleted):
        compact(database)


def compact(database: Database) -> None:
    drop_unused_words(database)
    compact_keywords(database)
    database.write(write_fact, _DELETED, "0")
    if database.is_postgres:
        database.maintain("VACUUM")
    else:
        _shrink_file(database)


def scrub(database: Database) -> bool:
    """Leave no deleted text in the indexes or SQLite's files. False if a reader keeps the log in use."""
    drop_unused_vectors(database)
    drop_unused_words(database)
    compact_keywords(database)
    database.maintain("VACUUM")
    return database.is_postgres or not database.maintain("PRAGMA wal_checkpoint(TRUNCATE)")


def _shrink_file(database: Database) -> None:
    if database.maintain("PRAGMA auto_vacuum") == _INCREMENTAL:
        for _ in tracked(range(0, database.maintain(_FREE_PAGES), _PAGES_A_STEP), "Freeing space", "steps"):
            with database.turn():
                database.maintain(f"PRAGMA incremental_vacuum({_PAGES_A_STEP})", _FREE_PAGES)
    else:
        # A file from before Istok asked for this mode takes it on only by being rewritten, once.
        database.maintain("PRAGMA auto_vacuum = INCREMENTAL", "VACUUM")
    database.empty_log()
