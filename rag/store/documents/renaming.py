"""Giving everything at or below a uri a new one, when a project is renamed or a link is switched."""

from collections.abc import Iterable, Iterator, Mapping

import sqlalchemy as sa

from istok.rag import uris
from istok.rag.store.chat_tables import sessions, tokens
from istok.rag.store.database import Database, batches
from istok.rag.store.documents.catalog import Catalog
from istok.rag.store.documents.forgotten import rename_forgotten
from istok.rag.store.documents.origins import read_origins, write_origins
from istok.rag.store.properties import renew_revision
from istok.rag.store.rows import document_of, uri_filter
from istok.rag.store.tables import chunks, documents
from istok.rag.values import Document


def in_safe_order(new_uris: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The renames as steps, none of which takes a uri that a later one gives up."""
    pending = dict(new_uris)
    while pending:
        if free := next((old for old, new in pending.items() if new not in pending), None):
            yield free, pending.pop(free)
        else:
            # Projects have swapped names. No path in GitLab has a tilde.
            old, new = pending.popitem()
            pending[f"{old}~"] = new
            yield old, f"{old}~"


def vacate(database: Database, prefixes: Iterable[str], arriving: Mapping[str, Document]) -> list[str]:
    """Free those uris below `prefixes` that another project's documents are `arriving` at. Gives them.

    Rights go by a document's project, so text that chats cite must not come to hang on the newcomer.
    """
    query = documents.select().where(uri_filter(prefixes), documents.c.project_id.is_not(None))
    with database.reading() as connection:
        taken = [
            row.uri
            for row in connection.execute(query)
            if (new := arriving.get(row.uri))
            and (new.project_id, new.feature) != (row.project_id, row.feature)
        ]
    Catalog(database).remove(taken)
    # Below its old uri, where a purge still finds it.
    aside = documents.c.uri + "/-/" + sa.cast(documents.c.id, sa.Text)
    for batch in batches(taken):
        with database.writing() as connection:
            connection.execute(documents.update().where(documents.c.uri.in_(batch)).values(uri=aside))
    return taken


def rename_prefix(database: Database, old: str, new: str) -> None:
    """Documents keep their chunks, and tokens and forgotten parts go on matching them.

    Old answers keep the uris that they were given. Callers hold `base.ingesting()`.
    """
    with database.reading() as connection:
        rows = connection.execute(documents.select().where(uri_filter([old])))
        arriving = {uris.moved(row.uri, old, new): document_of(row) for row in rows}
    vacate(database, [new], arriving)
    with database.reading() as connection:
        doubles = [arriving[uri].uri for uri in _document_ids(connection, new) if uri in arriving]
    Catalog(database).remove(doubles)
    with database.writing() as connection:
        _rename_documents(connection, old, new)
        _rename_limits(connection, old, new)
        rename_forgotten(connection, old, new)
        inner = [origin for origin in read_origins(connection) if uris.within(origin.root, old)]
        write_origins(connection, put=[origin.renamed(old, new) for origin in inner], drop=inner)
        renew_revision(connection)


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
