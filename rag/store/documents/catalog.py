"""Writing documents and their chunks. Callers hold `base.ingesting()`.

However long a document is, no transaction is, and search sees one version of it whole:
1. Staging stores the new chunks in batches. `swaps` lists them as hidden, and those they replace as not.
2. The switch inverts `hidden`, and writes the documents' own rows and facts.
3. The sweep deletes the hidden chunks in batches, and empties `swaps`.
After a crash at any point, the sweep alone puts things in order.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from istok.rag.facts import Fact
from istok.rag.progress import progress_bar, tracked
from istok.rag.store.chat_tables import message_citations
from istok.rag.store.database import Database, batches
from istok.rag.store.index.embeddings import embedding_key
from istok.rag.store.index.keywords import add_terms, drop_terms, term_rows
from istok.rag.store.index.map_facts import add_facts, drop_facts
from istok.rag.store.index.space import count_deleted
from istok.rag.store.properties import read_fact, renew_revision
from istok.rag.store.rows import Condition, chunk_of, document_of, uri_filter
from istok.rag.store.tables import IN_SEARCH, chunks, documents, map_facts, swaps, vector_queue
from istok.rag.values import Chunk, Document

# Built once, since they run for every file.
_OF_URI = documents.c.uri == sa.bindparam("chosen")
_BETWEEN = chunks.c.position.between(sa.bindparam("first"), sa.bindparam("last"))
_STORED = sa.select(chunks).join(documents).where(_OF_URI, IN_SEARCH, _BETWEEN)
# The lock keeps a chat's deletion from taking a row that is kept only as its evidence.
_DOCUMENT_ID = sa.select(documents.c.id).where(_OF_URI).with_for_update(read=True)


@dataclass(frozen=True, slots=True)
class Outcome:
    """What came of reading a file. With it, an unchanged file needs no second look."""

    content_hash: str | None = None
    # The readers' version and, for a file with a note, the tools and limits that they had.
    reader: str | None = None
    skipped: str | None = None
    # What is missing from a partly read file, or why the reading failed.
    note: str | None = None
    # The chunks, if there are any, are those of an earlier version.
    failed: bool = False


@dataclass(frozen=True, slots=True)
class StoredFile:
    document: Document
    outcome: Outcome
    chunk_count: int


@dataclass(frozen=True, slots=True, eq=False)
class Revision:
    document: Document
    outcome: Outcome
    # With None, the stored chunks and facts stay.
    chunks: Sequence[Chunk] | None = None
    facts: Sequence[Fact] = ()


@dataclass(frozen=True, slots=True)
class _Part:
    """Neighbouring chunks of a revision, compared with those that are stored."""

    document: Document
    # Ids by position. A chunk with the same text in the same place keeps its id, and so its citations.
    kept: dict[int, int]
    outdated: list[int]
    added: dict[int, Chunk]
    terms: list[dict[str, str]]


class Catalog:
    def __init__(self, database: Database) -> None:
        self.database = database

    def files(self, prefixes: Iterable[str]) -> dict[str, StoredFile]:
        """What is known of each file at or below the prefixes, by uri."""
        is_file = documents.c.reader.is_distinct_from("commit")
        query = documents.select().where(documents.c.current, is_file, uri_filter(prefixes))
        with self.database.reading() as connection:
            return {
                row.uri: StoredFile(
                    document_of(row),
                    Outcome(row.content_hash, row.reader, row.skipped, row.note, row.failed),
                    row.chunk_count,
                )
                for row in connection.execute(query)
            }

    def save(self, revisions: Sequence[Revision]) -> None:
        """Add or replace documents. They all enter search at one moment."""
        self.sweep()
        holders = self._stage(revisions)
        replaced = {each.document.uri: len(each.chunks) for each in revisions if each.chunks is not None}
        with self.database.turn(), self.database.writing() as connection:
            if replaced:
                _switch(connection, replaced)
            for revision in revisions:
                _write_document(connection, revision)
                add_facts(connection, revision.facts, holders[revision.document.uri])
            renew_revision(connection)
        self.sweep()

    def remove(self, document_uris: Iterable[str]) -> None:
        self.sweep()
        for batch in batches(document_uris):
            with self.database.turn(), self.database.writing() as connection:
                _switch(connection, dict.fromkeys(batch, 0))
                chosen = documents.c.uri.in_(batch)
                connection.execute(documents.update().where(chosen).values(current=False, chunk_count=0))
                _drop_empty(connection, chosen)
                renew_revision(connection)
            self.sweep()

    def sweep(self) -> None:
        """Delete what a switch has taken out of search, or what was staged for one that never came."""
        with self.database.reading() as connection:
            listed = connection.scalars(sa.select(swaps.c.chunk_id).order_by(swaps.c.chunk_id)).all()
        for batch in batches(tracked(listed, "Tidying up", "chunks")):
            with self.database.turn(), self.database.writing() as connection:
                done = swaps.delete().where(swaps.c.chunk_id.in_(batch)).returning(swaps)
                if hidden := [row.chunk_id for row in connection.execute(done) if row.hidden]:
                    _retire(connection, hidden)

    def _stage(self, revisions: Sequence[Revision]) -> dict[str, list[tuple[int, Chunk]]]:
        """Gives, by uri, the chunks that hold the line of a fact, with their ids."""
        holders: dict[str, list[tuple[int, Chunk]]] = defaultdict(list)
        stated = {each: {f"L{fact.line}" for fact in each.facts} for each in revisions}
        numbered = ((each, pair) for each in revisions for pair in enumerate(each.chunks or ()))
        with progress_bar("Storing", sum(len(each.chunks or ()) for each in revisions), "chunks") as bar:
            for batch in batches(numbered):
                runs = {each: dict(pair for _, pair in run) for each, run in groupby(batch, lambda at: at[0])}
                with self.database.reading() as connection:
                    parts = [_compared(connection, each.document, run) for each, run in runs.items()]
                with self.database.turn(), self.database.writing() as connection:
                    stored = [part.kept | _stage_part(connection, part) for part in parts]
                for (each, run), ids in zip(runs.items(), stored, strict=True):
                    holders[each.document.uri] += [
                        (ids[at], chunk)
                        for at, chunk in run.items()
                        if stated[each].intersection(chunk.places)
                    ]
                bar.update(len(batch))
        return holders


def _compared(connection: sa.Connection, document: Document, wanted: dict[int, Chunk]) -> _Part:
    bounds = {"chosen": document.uri, "first": min(wanted), "last": max(wanted)}
    rows = connection.execute(_STORED, bounds).all()
    # A chunk that was masked in place for its old answers still has the old text's key, terms and vector.
    same = (row for row in rows if wanted[row.position] == chunk_of(row))
    kept = {row.position: row.id for row in same if row.embedding_key == embedding_key(wanted[row.position])}
    outdated = [row.id for row in rows if row.position not in kept]
    added = {position: chunk for position, chunk in wanted.items() if position not in kept}
    return _Part(document, kept, outdated, added, term_rows(document, added.values()))


def _stage_part(connection: sa.Connection, part: _Part) -> dict[int, int]:
    """Gives the new chunks' ids by position."""
    if not part.added:
        return {}
    document_id = connection.scalar(_DOCUMENT_ID, {"chosen": part.document.uri}) or connection.scalar(
        documents.insert().returning(documents.c.id), asdict(part.document) | _state(0, current=False)
    )
    rows = [
        {
            "document_id": document_id,
            "position": position,
            "current": True,
            "embedding_key": embedding_key(chunk),
            "kind": chunk.kind,
            "header_lines": chunk.header_lines,
            "heading": chunk.heading,
            "places": "\n".join(chunk.places),
            "text": chunk.text,
        }
        for position, chunk in part.added.items()
    ]
    added = connection.execute(chunks.insert().returning(chunks.c.position, chunks.c.id), rows)
    ids = {row.position: row.id for row in sorted(added)}
    add_terms(connection, zip(ids.values(), part.terms, strict=True))
    connection.execute(vector_queue.insert(), [{"chunk_id": chunk_id} for chunk_id in ids.values()])
    hidden = dict.fromkeys(part.outdated, False) | dict.fromkeys(ids.values(), True)
    connection.execute(swaps.insert(), [{"chunk_id": id_, "hidden": flag} for id_, flag in hidden.items()])
    return ids


def _switch(connection: sa.Connection, chunk_counts: dict[str, int]) -> None:
    """Show the staged chunks. Hide those they replace and those past each document's new count, by uri."""
    connection.execute(swaps.update().values(hidden=~swaps.c.hidden))
    for batch in batches(chunk_counts):
        chosen = documents.c.uri.in_(batch), (documents.c.chunk_count > 0) | (documents.c.reader == "commit")
        for row in connection.execute(documents.select().where(*chosen)).all():
            if row.chunk_count > chunk_counts[row.uri] or row.reader == "commit":
                beyond = sa.select(chunks.c.id, sa.true()).where(
                    chunks.c.document_id == row.id,
                    chunks.c.current,
                    chunks.c.position >= chunk_counts[row.uri],
                )
                connection.execute(swaps.insert().from_select(["chunk_id", "hidden"], beyond))
        stating = sa.select(map_facts.c.chunk_id).select_from(map_facts.join(chunks).join(documents))
        drop_facts(connection, set(connection.scalars(stating.where(*chosen))))


def _write_document(connection: sa.Connection, revision: Revision) -> None:
    fields = asdict(revision.document) | asdict(revision.outcome)
    if revision.chunks is not None:
        fields |= _state(len(revision.chunks), current=True)
    uri = fields.pop("uri")
    updated = connection.execute(documents.update().where(_OF_URI), {"chosen": uri, **fields})
    if not updated.rowcount and revision.chunks is not None:
        connection.execute(documents.insert(), {"uri": uri, **fields})


def _state(chunk_count: int, *, current: bool) -> dict[str, Any]:
    return {"chunk_count": chunk_count, "current": current, "updated_at": datetime.now(UTC)}


def _retire(connection: sa.Connection, chunk_ids: Sequence[int]) -> None:
    """Delete the chunks, except that those which a chat cites stay as history."""
    drop_terms(connection, chunk_ids)
    chosen, cited = chunks.c.id.in_(chunk_ids), sa.exists().where(message_citations.c.chunk_id == chunks.c.id)
    # The update waits for a chat that is citing the row, so the delete after it sees that citation.
    retired = chunks.update().where(chosen).values(current=False).returning(chunks.c.document_id)
    owners = set(connection.scalars(retired))
    connection.execute(chunks.delete().where(chosen, ~cited))
    _drop_empty(connection, documents.c.id.in_(owners))
    count_deleted(connection, len(chunk_ids))
    connection.execute(vector_queue.delete().where(vector_queue.c.chunk_id.in_(chunk_ids)))
    # Until an embedder has been used, Chroma has nothing to drop.
    if read_fact(connection, "embedder"):
        connection.execute(vector_queue.insert(), [{"chunk_id": chunk_id} for chunk_id in chunk_ids])


def _drop_empty(connection: sa.Connection, chosen: Condition) -> None:
    """A removed document's row goes with its last chunk."""
    has_chunks = sa.exists().where(chunks.c.document_id == documents.c.id)
    connection.execute(documents.delete().where(chosen, ~documents.c.current, ~has_chunks))
