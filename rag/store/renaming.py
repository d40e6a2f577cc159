"""Giving everything at or below a uri a new one, when a project is renamed or a link is switched."""

import sqlalchemy as sa

from istok.rag import uris
from istok.rag.store.catalog import Catalog
from istok.rag.store.chat_tables import sessions, tokens
from istok.rag.store.database import Database
from istok.rag.store.forgotten import rename_forgotten
from istok.rag.store.map_facts import renew_map_version
from istok.rag.store.origins import read_origins, write_origins
from istok.rag.store.rows import uri_filter
from istok.rag.store.tables import chunks, documents


def rename_prefix(database: Database, old: str, new: str) -> None:
    """Documents keep their chunks, and tokens and forgotten parts go on matching them.

    Old answers keep the uris that they were given. Callers hold `base.ingesting()`.
    """
    with database.reading() as connection:
        taken = _document_ids(connection, new)
        doubles = [uri for uri in _document_ids(connection, old) if uris.moved(uri, old, new) in taken]
    Catalog(database).remove(doubles)
    with database.writing() as connection:
        _rename_documents(connection, old, new)
        _rename_limits(connection, old, new)
        rename_forgotten(connection, old, new)
        inner = [origin for origin in read_origins(connection) if uris.within(origin.root, old)]
        write_origins(connection, put=[origin.renamed(old, new) for origin in inner], drop=inner)
        renew_map_version(connection)


def _document_ids(connection: sa.Connection, prefix: str) -> dict[str, int]:
    rows = connection.execute(sa.select(documents.c.uri, documents.c.id).where(uri_filter([prefix])))
    return {row.uri: row.id for row in rows}


def _rename_documents(connection: sa.Connection, old: str, new: str) -> None:
    taken = _document_ids(connection, new)
    names = [uris.decode(uri.removeprefix("gitlab://")) for uri in (old, new)]
    for row in connection.execute(documents.select().where(uri_filter([old]))).all():
        uri, this = uris.moved(row.uri, old, new), documents.c.id == row.id
        if uri in taken:
            # Only old answers' evidence is left of it, which a purge under the new name must reach.
            connection.execute(
                chunks.update().where(chunks.c.document_id == row.id), {"document_id": taken[uri]}
            )
            connection.execute(documents.delete().where(this))
        else:
            project = row.project and uris.moved(row.project, *names)
            connection.execute(documents.update().where(this), {"uri": uri, "project": project})


def _rename_limits(connection: sa.Connection, old: str, new: str) -> None:
    """A chat's limits change with its token's, or the token could no longer open the chat."""
    for table in (tokens, sessions):
        limited = sa.select(table.c.id, table.c.allowed).where(table.c.allowed.is_not(None))
        for row in connection.execute(limited).all():
            allowed = list(row.allowed)
            for spelling in uris.spellings(old):
                allowed = [uris.moved(limit, spelling, new) for limit in allowed]
            if allowed != row.allowed:
                connection.execute(
                    table.update().where(table.c.id == row.id), {"allowed": sorted(set(allowed))}
                )
