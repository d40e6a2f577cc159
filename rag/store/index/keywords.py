"""The keyword index: FTS5 or PostgreSQL full text, over the same terms.

Either engine only finds candidates. Their BM25 score is computed in `retrieval`, so both rank alike.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import sqlalchemy as sa

from istok.rag.progress import progress_bar, tracked
from istok.rag.store.database import Database, batches
from istok.rag.store.index.chunk_ids import ChunkIds, among, ids_of, joined
from istok.rag.store.rows import Condition, count_chunks, load_hits
from istok.rag.store.tables import IN_SEARCH, chunk_terms, chunks, documents, not_hidden
from istok.rag.text.terms import terms
from istok.rag.text.transliteration import links_in_cyrillic, name_in_cyrillic
from istok.rag.values import Chunk, Document

# Counting stops here: a term this common says little, and the exact figure would cost a long scan.
COMMON_TERM_CHUNKS = 20_000
# It stands before each term of a commit, so that only a search for commits finds one.
COMMIT_MARK = "0c0"
_FIRST_MATCHES = 400
_TERMS_A_QUERY = 12
_COPY = "chunk_terms_copy"


@dataclass(frozen=True, slots=True)
class ChunkTerms:
    body: list[str]
    heading: list[str]
    path: list[str]
    all: frozenset[str]


def term_rows(document: Document, of: Iterable[Chunk]) -> list[dict[str, str]]:
    """The chunks' rows, less their ids. Making them is slow, so it is done before a transaction begins."""
    path = terms(f"{document.repository}/{document.path} {name_in_cyrillic(document.stem)}")

    def row(chunk: Chunk) -> dict[str, str]:
        mark = COMMIT_MARK if chunk.kind == "commit" else ""
        body = terms(f"{chunk.text} {links_in_cyrillic(chunk.text)}")
        columns = {"body": body, "heading": terms(chunk.heading), "path": path}
        return {name: mark + f" {mark}".join(own) if own else "" for name, own in columns.items()}

    return list(map(row, of))


def add_terms(connection: sa.Connection, added: Iterable[tuple[int, dict[str, str]]]) -> None:
    if rows := [{"rowid": chunk_id, **row} for chunk_id, row in added]:
        connection.execute(chunk_terms.insert(), rows)


def drop_terms(connection: sa.Connection, chunk_ids: Iterable[int]) -> None:
    for batch in batches(chunk_ids):
        connection.execute(chunk_terms.delete().where(chunk_terms.c.rowid.in_(batch)))


def rebuild_keywords(database: Database) -> None:
    """Index every chunk afresh, a batch at a time, so that search and chats go on meanwhile."""
    with database.writing() as connection:
        current = sa.select(chunks.c.id).where(IN_SEARCH)
        connection.execute(chunk_terms.delete().where(chunk_terms.c.rowid.not_in(current)))
        chunk_ids = list(connection.scalars(current.order_by(chunks.c.id)))
        total = count_chunks(connection)
    with progress_bar("Indexing keywords", total, "chunks") as bar:
        for batch in batches(chunk_ids):
            with database.reading() as connection:
                hits = load_hits(connection, batch)
            rows = [(id_, term_rows(hit.document, [hit.chunk])[0]) for id_, hit in hits.items()]
            with database.turn(), database.writing() as connection:
                drop_terms(connection, batch)
                add_terms(connection, rows)
            bar.update(len(batch))


def compact_keywords(database: Database) -> None:
    """FTS5 only notes that a row is deleted, and keeps its terms. So a copy takes the index's place.

    FTS5's own merging cannot be done in short steps: it counts the pages that it writes, and passes over any
    amount of deleted terms in one. Callers hold the ingest lock, so no row changes meanwhile.
    """
    if database.is_postgres:
        return
    with database.writing() as connection:
        # An interrupted run may have left one.
        _drop_table(connection, _COPY)
        created = connection.scalar(sa.text("SELECT sql FROM sqlite_master WHERE name = 'chunk_terms'"))
        connection.exec_driver_sql(f"CREATE VIRTUAL TABLE {_COPY} USING {created.partition(' USING ')[2]}")
    with database.reading() as connection:
        chunk_ids = connection.scalars(sa.select(chunk_terms.c.rowid).order_by(chunk_terms.c.rowid)).all()
    copy = sa.table(_COPY, *(sa.column(column.name) for column in chunk_terms.c))
    for batch in batches(tracked(chunk_ids, "Compacting the keyword index", "chunks")):
        rows = chunk_terms.select().where(chunk_terms.c.rowid.between(batch[0], batch[-1]))
        with database.turn(), database.writing() as connection:
            connection.execute(copy.insert().from_select(list(copy.c), rows))
    with database.turn(), database.writing() as connection:
        _drop_table(connection, "chunk_terms")
        connection.exec_driver_sql(f"ALTER TABLE {_COPY} RENAME TO chunk_terms")


def _drop_table(connection: sa.Connection, name: str) -> None:
    # Some builds of SQLite would fill all of its pages with zeros. They are about to leave the file anyway.
    secure_delete = connection.exec_driver_sql("PRAGMA secure_delete").scalar()
    connection.exec_driver_sql("PRAGMA secure_delete = OFF")
    connection.exec_driver_sql(f"DROP TABLE IF EXISTS {name}")
    connection.exec_driver_sql(f"PRAGMA secure_delete = {secure_delete}")


def load_terms(connection: sa.Connection, chunk_ids: Iterable[int]) -> dict[int, ChunkTerms]:
    loaded = {}
    for batch in batches(chunk_ids):
        for row in connection.execute(chunk_terms.select().where(chunk_terms.c.rowid.in_(batch))):
            body, heading, path = row.body.split(), row.heading.split(), row.path.split()
            loaded[row.rowid] = ChunkTerms(body, heading, path, frozenset((*body, *heading, *path)))
    return loaded


def chunks_with(
    connection: sa.Connection, terms: Iterable[str], visible: ChunkIds | None = None
) -> dict[str, int]:
    """How many chunks hold each term, up to COMMON_TERM_CHUNKS."""
    dialect, counts = connection.dialect.name, {}
    for batch in batches(terms, _TERMS_A_QUERY):
        parameters = {f"term{at}": _quoted(dialect, [term]) for at, term in enumerate(batch)}
        row = connection.execute(
            _counting(dialect, len(batch), listing=visible is not None), parameters
        ).one()
        for term, found in zip(batch, row, strict=True):
            count = found if visible is None else int(np.isin(ids_of(found), visible).sum())
            counts[term] = min(count, COMMON_TERM_CHUNKS)
    return counts


def best_matches(
    connection: sa.Connection,
    weights: Mapping[str, float],
    within: Condition | None,
    limit: int,
    visible: ChunkIds | None = None,
) -> list[int]:
    """Chunks that hold any of the weighted terms, roughly best first."""
    if not weights:
        return []
    dialect = connection.dialect.name
    if dialect == "postgresql":
        held = [
            sa.case((_holds(dialect, _quoted(dialect, [term])), weight), else_=0.0)
            for term, weight in weights.items()
        ]
        order = sum(held[1:], held[0]).desc()
    else:
        order = sa.func.bm25(sa.literal_column("chunk_terms"), 1.0, 2.0, 1.0).asc()
    query = _matching(dialect, within).order_by(order, chunk_terms.c.rowid)
    parameters = {"terms": _quoted(dialect, weights)}
    if visible is None:
        return list(connection.scalars(query.limit(limit), parameters))
    # Sorting only the best is quicker, and most often enough of them are visible.
    for most in (_FIRST_MATCHES, None):
        ranked = connection.scalars(query.limit(most), parameters).all()
        kept = among(ranked, visible)
        if len(kept) >= limit or len(ranked) < _FIRST_MATCHES:
            break
    return kept[:limit]


@cache
def _counting(dialect: str, terms: int, *, listing: bool) -> sa.Select[Any]:
    """One statement for many terms, since on PostgreSQL the round trips cost more than the counting."""

    def of_term(at: int) -> sa.ScalarSelect[Any]:
        holds = _holds(dialect, sa.bindparam(f"term{at}", type_=sa.Text))
        if listing:
            return sa.select(joined(chunk_terms.c.rowid)).where(holds).scalar_subquery()
        matches = sa.select(chunk_terms.c.rowid).where(holds, not_hidden(chunk_terms.c.rowid))
        return (
            sa.select(sa.func.count())
            .select_from(matches.limit(COMMON_TERM_CHUNKS).subquery())
            .scalar_subquery()
        )

    return sa.select(*map(of_term, range(terms)))


def _matching(dialect: str, scope: Condition | None) -> sa.Select[int]:
    query = sa.select(chunk_terms.c.rowid).where(_holds(dialect, sa.bindparam("terms", type_=sa.Text)))
    query = query.where(not_hidden(chunk_terms.c.rowid))
    if scope is None:
        return query
    # EXISTS keeps the term index in charge; as a join, SQLite may run the match once for every chunk.
    in_scope = sa.select(chunks.c.id).join(documents).where(chunks.c.id == chunk_terms.c.rowid, scope)
    return query.where(in_scope.exists())


def _holds(dialect: str, query: str | sa.BindParameter[str]) -> Condition:
    if dialect == "postgresql":
        from sqlalchemy.dialects.postgresql import TSQUERY

        return sa.literal_column("lexemes").bool_op("@@")(sa.cast(query, TSQUERY))
    return sa.literal_column("chunk_terms").bool_op("MATCH")(query)


def _quoted(dialect: str, any_of: Iterable[str]) -> str:
    """As plain text in either query language. A word typed in the wrong layout may hold quotes."""
    if dialect == "postgresql":
        return " | ".join("'" + term.replace("\\", "\\\\").replace("'", "''") + "'" for term in any_of)
    return " OR ".join('"' + term.replace('"', '""') + '"' for term in any_of)
