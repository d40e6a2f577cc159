"""The hashes of forgotten files, by which purged content is known under any later name.

A plain `forget` notes them too, since a purge may follow it when the documents are gone.
"""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from istok.rag import uris
from istok.rag.store.database import Database, batches
from istok.rag.store.properties import read_mapping, write_mapping
from istok.rag.store.rows import uri_filter
from istok.rag.store.tables import documents

# Properties of the base: each file's hash by its uri, and lists of hashes by the uri that was purged.
_FORGOTTEN = "forgotten_files"
_PURGED = "purged_files"


def note_forgotten(database: Database, prefixes: Collection[str]) -> None:
    """Call it while the documents at or below the prefixes are still there."""
    known = sa.select(documents.c.uri, documents.c.content_hash).where(
        uri_filter(prefixes),
        documents.c.content_hash.is_not(None),
        (documents.c.chunk_count > 0) | ~documents.c.current,
    )
    with database.writing() as connection:
        hashes = {row.uri: row.content_hash for row in connection.execute(known)}
        write_mapping(connection, _FORGOTTEN, read_mapping(connection, _FORGOTTEN) | hashes)


def mark_purged(database: Database, prefixes: Sequence[str]) -> None:
    """The files' own names go: a purge leaves only the name that it was given."""
    with database.writing() as connection:
        forgotten, purged = read_mapping(connection, _FORGOTTEN), read_mapping(connection, _PURGED)
        for prefix in prefixes:
            if hashes := {forgotten.pop(uri) for uri in list(forgotten) if uris.within(uri, prefix)}:
                purged[prefix] = sorted(hashes.union(purged.get(prefix, ())))
        write_mapping(connection, _FORGOTTEN, forgotten)
        write_mapping(connection, _PURGED, purged)


def copies_of_purged(database: Database, prefixes: Sequence[str]) -> list[str]:
    """The documents in search that have the same bytes as a file purged under one of the prefixes."""
    in_search = sa.select(documents.c.uri).where(documents.c.chunk_count > 0)
    with database.reading() as connection:
        purged = read_mapping(connection, _PURGED)
        return sorted(
            uri
            for batch in batches({one for prefix in prefixes for one in purged.get(prefix, ())})
            for uri in connection.scalars(in_search.where(documents.c.content_hash.in_(batch)))
        )


def purged_hashes(database: Database, root: str) -> set[str]:
    """What the source at `root` must not read. One inside a purged folder was asked for after the purge."""
    with database.reading() as connection:
        purged = read_mapping(connection, _PURGED)
    return {one for uri, hashes in purged.items() if not uris.within(root, uri) for one in hashes}


def readmit(database: Database, root: str, still_out: Collection[str]) -> None:
    """Let the content of `root` in again, except for its parts that are `still_out`."""
    with database.writing() as connection:
        for name in (_FORGOTTEN, _PURGED):
            kept = {
                uri: value
                for uri, value in read_mapping(connection, name).items()
                if not uris.within(uri, root) or any(uris.within(uri, part) for part in still_out)
            }
            write_mapping(connection, name, kept)


def rename_forgotten(connection: sa.Connection, old: str, new: str) -> None:
    for name in (_FORGOTTEN, _PURGED):
        renamed = {uris.moved(uri, old, new): value for uri, value in read_mapping(connection, name).items()}
        write_mapping(connection, name, renamed)
