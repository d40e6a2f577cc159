"""Writing, removing and renaming documents and their chunks. Callers hold `base.ingesting()`.

However long a document is, no transaction is, and search sees one version of it whole:
1. Staging stores the new chunks in batches. `swaps` lists them as hidden, and those they replace as not.
2. The switch inverts `hidden`, and writes the documents' own rows and facts.
3. The sweep deletes the hidden chunks in batches, and empties `swaps`.
After a crash at any point, the sweep alone puts things in order.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from istok.rag import uris
from istok.rag.facts import Fact
from istok.rag.progress import progress_bar
from istok.rag.store import tables
from istok.rag.store.database import Database, batches, read_fact, renew_revision
from istok.rag.store.documents.origins import rename_origins
from istok.rag.store.index.embeddings import embedding_key
from istok.rag.store.index.keywords import term_row
from istok.rag.store.index.map_facts import add_facts
from istok.rag.store.index.space import count_deleted
from istok.rag.store.rows import Condition, chunk_of, document_of, uri_filter
from istok.rag.store.tables import IN_SEARCH, chunk_terms, chunks, documents, one_of, swaps, upsert
from istok.rag.values import Chunk, Document

_IDS = sa.select(documents.c.uri, documents.c.id)
_STORED = sa.select(chunks, documents.c.uri).join(documents).where(IN_SEARCH)

# A chunk's place: its document's uri, and its position there.
_Place = tuple[str, int]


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
    # A commit's own time.
    time: datetime | None = None


class Catalog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def files(self, prefixes: Iterable[str], *, commits: bool = False) -> dict[str, StoredFile]:
        """What is known of each file, or of each commit, at or below the prefixes, by uri."""
        is_file = documents.c.reader.is_distinct_from("commit")
        query = documents.select().where(documents.c.current, ~is_file if commits else is_file)
        found = {}
        for row in self._database.rows(query.where(uri_filter(prefixes))):
            outcome = Outcome(row.content_hash, row.reader, row.skipped, row.note, row.failed)
            found[row.uri] = StoredFile(document_of(row), outcome, row.chunk_count)
        return found

    def chunks(self, uri: str) -> Iterator[Chunk]:
        query = _STORED.where(documents.c.uri == uri).order_by(chunks.c.position)
        with self._database.reading() as connection:
            yield from map(chunk_of, connection.execute(query.execution_options(yield_per=1000)))

    def save(self, revisions: Sequence[Revision]) -> None:
        """Add or replace documents. They all enter search at one moment."""
        self.sweep()
        holders = self._stage(revisions)
        replaced = {each.document.uri: len(each.chunks) for each in revisions if each.chunks is not None}
        fresh, kept, now = [], [], datetime.now(UTC)
        for each in revisions:
            row = asdict(each.document) | asdict(each.outcome)
            if each.chunks is None:
                kept.append(row | {"chosen": each.document.uri})
            else:
                count = 0 if each.outcome.reader == "commit" else len(each.chunks)
                fresh.append(row | {"chunk_count": count, "current": True, "updated_at": each.time or now})
        with self._database.turn(), self._database.writing() as connection:
            if replaced:
                _switch(connection, replaced)
                upsert(connection, documents, fresh)
            if kept:
                connection.execute(documents.update().filter_by(uri=sa.bindparam("chosen")), kept)
            for each in revisions:
                add_facts(connection, each.facts, holders[each])
            renew_revision(connection)
        self.sweep()

    def remove(self, document_uris: Iterable[str]) -> None:
        self.sweep()
        for batch in batches(document_uris):
            with self._database.turn(), self._database.writing() as connection:
                _switch(connection, dict.fromkeys(batch, 0))
                chosen = one_of(documents.c.uri, batch)
                connection.execute(documents.update().where(chosen).values(current=False, chunk_count=0))
                _drop_empty(connection, chosen)
                renew_revision(connection)
            self.sweep()

    def sweep(self) -> None:
        """Delete what a switch has taken out of search, or what was staged for one that never came."""
        listed = sorted(self._database.column(sa.select(swaps.c.chunk_id)))
        self._database.write_in_turns(listed, _retire, "Tidying up", "chunks")

    def vacate(self, prefixes: Iterable[str], arriving: Mapping[str, Document]) -> list[str]:
        """Free those uris below `prefixes` that another project's documents are `arriving` at. Gives them.

        Rights go by a document's project, so text that chats cite must not come to hang on the newcomer.
        """
        query = documents.select().where(uri_filter(prefixes), documents.c.project_id.is_not(None))
        pairs = ((row, arriving.get(row.uri, row)) for row in self._database.rows(query))
        taken = [
            old.uri for old, new in pairs if (new.project_id, new.feature) != (old.project_id, old.feature)
        ]
        if taken:
            self.remove(taken)
            # Below its old uri, where a purge still finds it.
            aside = documents.c.uri + "/-/" + sa.cast(documents.c.id, sa.Text)
            self._database.execute(documents.update().where(one_of(documents.c.uri, taken)).values(uri=aside))
        return taken

    def rename(self, old: str, new: str) -> None:
        """Move all that is at or below a uri, as when a project is renamed or a link is switched.

        Documents keep their chunks, and tokens and forgotten parts go on matching them. Old answers keep the
        uris that they were given.
        """
        rows = self._database.rows(documents.select().where(uri_filter([old])))
        arriving = {uris.moved(row.uri, old, new): document_of(row) for row in rows}
        self.vacate([new], arriving)
        there = self._database.column(_IDS.where(uri_filter([new])))
        self.remove(arriving[uri].uri for uri in there if uri in arriving)
        with self._database.writing() as connection:
            for rename in (_rename_documents, _rename_limits, rename_origins):
                rename(connection, old, new)
            renew_revision(connection)

    def _stage(self, revisions: Sequence[Revision]) -> dict[Revision, list[tuple[int, Chunk]]]:
        """Gives the chunks that hold the line of a fact, with their ids."""
        holders: dict[Revision, list[tuple[int, Chunk]]] = defaultdict(list)
        stated = {each: {f"L{fact.line}" for fact in each.facts} for each in revisions}
        numbered = ((each, *pair) for each in revisions for pair in enumerate(each.chunks or ()))
        with progress_bar("Storing", sum(len(each.chunks or ()) for each in revisions), "chunks") as bar:
            for batch in batches(numbered):
                wanted = {(one.document.uri, at): (one.document, chunk) for one, at, chunk in batch}
                ids = self._stage_batch(wanted)
                for each, position, chunk in batch:
                    if stated[each].intersection(chunk.places):
                        holders[each].append((ids[each.document.uri, position], chunk))
                bar.update(len(batch))
        return holders

    def _stage_batch(self, wanted: Mapping[_Place, tuple[Document, Chunk]]) -> dict[_Place, int]:
        """Gives their ids. One with the same text in the same place keeps its id, and so its citations."""
        files, positions = zip(*wanted, strict=True)
        near = one_of(documents.c.uri, set(files)), chunks.c.position.between(min(positions), max(positions))
        ids, hidden = {}, {}
        for row in self._database.rows(_STORED.where(*near)):
            if (place := (row.uri, row.position)) in wanted:
                chunk = wanted[place][1]
                # One that was masked in place for its old answers still has the old key, terms and vector.
                if chunk == chunk_of(row) and row.embedding_key == embedding_key(chunk):
                    ids[place] = row.id
                else:
                    hidden[row.id] = False
        if not (terms := {place: term_row(*wanted[place]) for place in wanted if place not in ids}):
            return ids
        with self._database.turn(), self._database.writing() as connection:
            owners = document_ids(connection, dict.fromkeys(wanted[place][0] for place in terms))
            rows = [chunk_row(wanted[uri, at][1], owners[uri], at) for uri, at in terms]
            insert = chunks.insert().returning(*chunks.c["document_id", "position", "id"])
            numbers = {(owner, at): id_ for owner, at, id_ in connection.execute(insert, rows)}
            added = {(uri, at): numbers[owners[uri], at] for uri, at in terms}
            connection.execute(chunk_terms.insert(), [{"rowid": added[at], **terms[at]} for at in added])
            of_files = (added[at] for at in added if wanted[at][1].kind != "commit")
            upsert(connection, tables.vector_queue, zip(of_files))
            hidden |= dict.fromkeys(added.values(), True)
            upsert(connection, swaps, hidden.items())
        return ids | added


def chunk_row(chunk: Chunk, document_id: int, position: int) -> dict[str, object]:
    text = {"text": chunk.text, "heading": chunk.heading, "embedding_key": embedding_key(chunk)}
    shape = {"kind": chunk.kind, "header_lines": chunk.header_lines, "places": "\n".join(chunk.places)}
    return {"document_id": document_id, "position": position, "current": True, **text, **shape}


def document_ids(connection: sa.Connection, wanted: Collection[Document]) -> dict[str, int]:
    """By uri. Missing rows are made, out of search. All are locked, so that no chat's deletion takes one."""
    state = {"chunk_count": 0, "current": False, "updated_at": datetime.now(UTC)}
    upsert(connection, documents, [asdict(document) | state for document in wanted], update=["uri"])
    chosen = one_of(documents.c.uri, [document.uri for document in wanted])
    return dict(connection.execute(_IDS.where(chosen)).all())


def release(connection: sa.Connection, chunk_ids: Collection[int]) -> None:
    """Delete those of the chunks that are out of search and that nothing cites."""
    # Each lock waits for a chat that is citing the row, so the delete after it sees that citation.
    retired = one_of(chunks.c.id, chunk_ids), ~chunks.c.current
    owners = set(connection.scalars(sa.select(chunks.c.document_id).where(*retired).with_for_update()))
    connection.execute(chunks.delete().where(*retired, ~tables.IS_CITED))
    _drop_empty(connection, one_of(documents.c.id, owners))


def _drop_empty(connection: sa.Connection, chosen: Condition) -> None:
    """A removed document's row goes with its last chunk."""
    connection.execute(sa.select(documents.c.id).where(chosen, ~documents.c.current).with_for_update())
    has_chunks = sa.exists().where(chunks.c.document_id == documents.c.id)
    connection.execute(documents.delete().where(chosen, ~documents.c.current, ~has_chunks))


def _switch(connection: sa.Connection, chunk_counts: dict[str, int]) -> None:
    """Show the staged chunks. Hide those they replace and those past each document's new count, by uri."""
    connection.execute(swaps.update().values(hidden=~swaps.c.hidden))
    own = sa.select(chunks.c.id).join(documents).where(chunks.c.current)
    beyond = own.where(documents.c.uri == sa.bindparam("uri"), chunks.c.position >= sa.bindparam("count"))
    hiding = swaps.insert().from_select(["chunk_id", "hidden"], beyond.add_columns(sa.true()))
    connection.execute(hiding, [{"uri": uri, "count": count} for uri, count in chunk_counts.items()])
    stating = tables.map_facts.c.chunk_id.in_(own.where(one_of(documents.c.uri, chunk_counts)))
    connection.execute(tables.map_facts.delete().where(stating))


def _retire(connection: sa.Connection, listed: Sequence[int]) -> None:
    """Take chunks off `swaps`, and delete the hidden ones. Those that a chat cites stay as history."""
    done = swaps.delete().where(one_of(swaps.c.chunk_id, listed)).returning(swaps)
    if not (hidden := [row.chunk_id for row in connection.execute(done) if row.hidden]):
        return
    connection.execute(chunk_terms.delete().where(one_of(chunk_terms.c.rowid, hidden)))
    connection.execute(chunks.update().where(one_of(chunks.c.id, hidden)).values(current=False))
    release(connection, hidden)
    count_deleted(connection, len(hidden))
    connection.execute(tables.vector_queue.delete().where(one_of(tables.vector_queue.c.chunk_id, hidden)))
    # Until an embedder has been used, Chroma has nothing to drop.
    if read_fact(connection, "embedder"):
        upsert(connection, tables.vector_queue, zip(hidden))


def _rename_documents(connection: sa.Connection, old: str, new: str) -> None:
    taken = dict(connection.execute(_IDS.where(uri_filter([new]))).all())
    names = [uris.decode(uri.removeprefix("gitlab://")) for uri in (old, new)]
    for row in connection.execute(documents.select().where(uri_filter([old]))).all():
        if (uri := uris.moved(row.uri, old, new)) in taken:
            # Only old answers' evidence is left of it, which a purge under the new name must reach.
            connection.execute(chunks.update().filter_by(document_id=row.id), {"document_id": taken[uri]})
            connection.execute(documents.delete().filter_by(id=row.id))
        else:
            project = row.project and uris.moved(row.project, *names)
            connection.execute(documents.update().filter_by(id=row.id), {"uri": uri, "project": project})


def _rename_limits(connection: sa.Connection, old: str, new: str) -> None:
    """A chat's limits change with its token's, or the token could no longer open the chat."""
    for table in (tables.tokens, tables.sessions):
        for row in connection.execute(table.select().where(table.c.allowed.is_not(None))).all():
            allowed = list(row.allowed)
            for spelling in uris.spellings(old):
                allowed = [uris.moved(limit, spelling, new) for limit in allowed]
            if allowed != row.allowed:
                connection.execute(table.update().filter_by(id=row.id), {"allowed": sorted(set(allowed))})
