"""The keyword index: FTS5 or PostgreSQL full text, over the same terms.

Either engine only finds candidates. Their BM25 score is computed in `retrieval`, so both rank alike.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
import sqlalchemy as sa

from istok.rag.progress import tracked
from istok.rag.store.database import Database, batches, read_revision, renew_revision
from istok.rag.store.rows import ChunkIds, Condition, among, ids_of, ids_within, joined, load_hits
from istok.rag.store.tables import IN_SEARCH, TEXTS, chunk_terms, chunks, documents, not_hidden, one_of, swaps
from istok.rag.text.sounds import links_in_cyrillic, name_in_cyrillic
from istok.rag.text.terms import terms
from istok.rag.values import Chunk, Document

# Counting stops here: a term this common says little, and the exact figure would cost a long scan.
COMMON_TERM_CHUNKS = 20_000
# It stands before each term of a commit, so that only a search for commits finds one.
COMMIT_MARK = "0c0"
_FIRST_MATCHES = 400
_CACHED_TERMS, _CACHED_IDS = 5000, 2_000_000
_UNKNOWN = ids_of("")
_COPY = "chunk_terms_copy"
# Between syncs nothing is hidden, which is then tested once and not for each match.
_SHOWN = ~swaps.select().exists() | not_hidden(chunk_terms.c.rowid)
_INDEX: sa.ColumnClause[str] = sa.literal_column("chunk_terms")
_MATCHES = sa.select(chunk_terms.c.rowid).where(_INDEX.bool_op("MATCH")(sa.bindparam("terms")), _SHOWN)
_RANKED = _MATCHES.order_by(sa.func.bm25(_INDEX, 1.0, 2.0, 1.0), chunk_terms.c.rowid)


@dataclass(frozen=True, slots=True)
class ChunkTerms:
    body: list[str]
    heading: list[str]
    path: list[str]
    all: frozenset[str]


def term_row(document: Document, chunk: Chunk) -> dict[str, str]:
    """The chunk's row, less its id. Making it is slow, so it is done before a transaction begins."""
    mark = COMMIT_MARK if chunk.kind == "commit" else ""
    body = terms(f"{chunk.text} {links_in_cyrillic(chunk.text)}")
    columns = {"body": body, "heading": terms(chunk.heading), "path": _path_terms(document)}
    return {name: mark + f" {mark}".join(own) if own else "" for name, own in columns.items()}


@lru_cache(maxsize=1)
def _path_terms(document: Document) -> list[str]:
    return terms(f"{document.repository}/{document.path} {name_in_cyrillic(document.stem)}")


def rebuild_keywords(database: Database) -> None:
    """Index every chunk afresh, a batch at a time, so that search and chats go on meanwhile."""
    current = sa.select(chunks.c.id).where(IN_SEARCH)
    database.execute(chunk_terms.delete().where(chunk_terms.c.rowid.not_in(current)))
    for batch in batches(tracked(sorted(database.column(current)), "Indexing keywords", "chunks")):
        hits = database.read(load_hits, batch)
        rows = [{"rowid": id_, **term_row(hit.document, hit.chunk)} for id_, hit in hits.items()]
        with database.turn(), database.writing() as connection:
            connection.execute(chunk_terms.delete().where(one_of(chunk_terms.c.rowid, batch)))
            connection.execute(chunk_terms.insert(), rows)
    database.write(renew_revision)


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
    chunk_ids = database.column(sa.select(chunk_terms.c.rowid).order_by(chunk_terms.c.rowid))
    copy = sa.table(_COPY, *(sa.column(column.name) for column in chunk_terms.c))
    for batch in batches(tracked(chunk_ids, "Compacting the keyword index", "chunks")):
        rows = chunk_terms.select().where(chunk_terms.c.rowid.between(batch[0], batch[-1]))
        with database.turn():
            database.execute(copy.insert().from_select(list(copy.c), rows))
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
    for row in connection.execute(chunk_terms.select().where(one_of(chunk_terms.c.rowid, chunk_ids))).all():
        body, heading, path = row.body.split(), row.heading.split(), row.path.split()
        loaded[row.rowid] = ChunkTerms(body, heading, path, frozenset((*body, *heading, *path)))
    return loaded


def chunks_with(
    connection: sa.Connection, terms: Collection[str], visible: ChunkIds | None = None
) -> dict[str, int]:
    """How many chunks hold each term, up to COMMON_TERM_CHUNKS."""
    found = _postings(connection, terms, whole=visible is not None) if terms else {}
    counts = (len(ids) if visible is None else int(np.isin(ids, visible).sum()) for ids in found.values())
    return {term: min(count, COMMON_TERM_CHUNKS) for term, count in zip(found, counts, strict=True)}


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
    if connection.dialect.name == "postgresql":
        # By the weights of the terms that each holds. PostgreSQL would read every match to rank it.
        found = list(_postings(connection, weights, whole=True).values())
        ids, holders = np.unique(np.concatenate(found), return_inverse=True)
        scores = np.bincount(holders, np.repeat(list(weights.values()), list(map(len, found))))
        inside = None if within is None else ids_within(connection, within)
        return among(among(ids[np.argsort(-scores, kind="stable")], visible), inside)[:limit]
    query = _RANKED.limit(sa.bindparam("most"))
    if within is not None:
        # EXISTS keeps the term index in charge; as a join, SQLite may run the match once for every chunk.
        is_within = sa.select(chunks.c.id).join(documents).where(chunks.c.id == chunk_terms.c.rowid, within)
        query = query.where(is_within.exists())
    any_of = " OR ".join(_quoted("sqlite", term) for term in weights)
    # Sorting only the best is quicker, and most often enough of them are visible.
    for most in (limit if visible is None else _FIRST_MATCHES, -1):
        ranked = connection.scalars(query, {"terms": any_of, "most": most}).all()
        kept = among(ranked, visible)
        if len(kept) >= limit or len(ranked) < most:
            break
    return kept[:limit]


def _postings(connection: sa.Connection, terms: Collection[str], *, whole: bool) -> dict[str, ChunkIds]:
    """The chunks in search that hold each term. Unless `whole`, a common term's list may be cut short."""
    dialect, cached = connection.dialect.name, _cached_postings(read_revision(connection))
    found = {term: cached.get(term, _UNKNOWN) for term in terms}
    if missing := {
        _quoted(dialect, term): term
        for term, ids in found.items()
        if ids is _UNKNOWN or (whole and len(ids) == COMMON_TERM_CHUNKS)
    }:
        asked = {"terms": list(missing), "most": 2**31 - 1 if whole else COMMON_TERM_CHUNKS}
        fresh = {missing[term]: ids_of(ids) for term, ids in connection.execute(_listing(dialect), asked)}
        if len(cached) > _CACHED_TERMS or sum(map(len, list(cached.values()))) > _CACHED_IDS:
            cached.clear()
        cached |= fresh
        found |= fresh
    return found


@lru_cache(maxsize=2)
def _cached_postings(revision: str) -> dict[str, ChunkIds]:
    """The common terms cost the most, and they come again in question after question."""
    return {}


@cache
def _listing(dialect: str) -> sa.Select[Any, str]:
    """One statement for all terms. Not seeing them, PostgreSQL does not scan the table for a common one."""
    listed = sa.bindparam("terms", type_=TEXTS)
    if dialect == "postgresql":
        from sqlalchemy.dialects.postgresql import TSQUERY

        term = sa.func.unnest(listed).table_valued("value").render_derived()
        holds = sa.literal_column("lexemes").bool_op("@@")(sa.cast(term.c.value, TSQUERY))
    else:
        term = sa.func.json_each(listed).table_valued("value")
        holds = _INDEX.bool_op("MATCH")(term.c.value)
    found = sa.select(chunk_terms.c.rowid).where(holds, _SHOWN).limit(sa.bindparam("most")).correlate(term)
    return sa.select(term.c.value, sa.select(joined(found.subquery().c.rowid)).scalar_subquery())


def _quoted(dialect: str, term: str) -> str:
    """As plain text in either query language. A word typed in the wrong layout may hold quotes."""
    if dialect == "postgresql":
        return "'" + term.replace("\\", "\\\\").replace("'", "''") + "'"
    return '"' + term.replace('"', '""') + '"'
