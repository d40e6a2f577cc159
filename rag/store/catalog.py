"""Writing documents and their chunks. Callers hold `base.ingesting()`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from istok.rag.store.chat_tables import message_citations
from istok.rag.store.database import Database, batches
from istok.rag.store.embeddings import embedding_key
from istok.rag.store.keywords import add_terms, drop_terms
from istok.rag.store.map_facts import add_facts, drop_facts, renew_map_version
from istok.rag.store.rows import chunk_of, document_of, uri_filter
from istok.rag.store.tables import chunks, documents, vector_queue
from istok.rag.systems.facts import Fact
from istok.rag.values import Chunk, Document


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


class Catalog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def files(self, prefixes: Iterable[str]) -> dict[str, StoredFile]:
        """What is known of each file at or below the prefixes, by uri."""
        query = documents.select().where(documents.c.current, uri_filter(prefixes))
        with self._database.reading() as connection:
            return {
                row.uri: StoredFile(
                    document_of(row),
                    Outcome(row.content_hash, row.reader, row.skipped, row.note, row.failed),
                    row.chunk_count,
                )
                for row in connection.execute(query)
            }

    def save(
        self,
        batch: Sequence[tuple[Document, Sequence[Chunk] | None]],
        outcomes: Mapping[str, Outcome] | None = None,
        facts: Mapping[str, Sequence[Fact]] | None = None,
    ) -> None:
        """Add or replace documents, all in one transaction. With None for chunks, the stored ones stay.

        `outcomes` and `facts` go by uri. A document's facts are replaced whenever its chunks are.
        """
        facts = facts or {}
        with self._database.writing() as connection:
            for document, new_chunks in batch:
                outcome = (outcomes or {}).get(document.uri, Outcome())
                _save_document(connection, document, new_chunks, outcome, facts.get(document.uri, ()))
            if any(new_chunks is not None for _, new_chunks in batch):
                renew_map_version(connection)

    def remove(self, document_uris: Iterable[str]) -> None:
        for batch in batches(document_uris):
            with self._database.writing() as connection:
                chosen = documents.c.uri.in_(batch)
                in_search = sa.select(chunks.c.id).join(documents).where(chosen, chunks.c.current)
                _retire(connection, list(connection.scalars(in_search)))
                connection.execute(documents.update().where(chosen).values(current=False, chunk_count=0))
                cited = sa.select(chunks.c.id).where(chunks.c.document_id == documents.c.id).exists()
                connection.execute(documents.delete().where(chosen, ~cited))
                renew_map_version(connection)


def _save_document(
    connection: sa.Connection,
    document: Document,
    new_chunks: Sequence[Chunk] | None,
    outcome: Outcome,
    facts: Sequence[Fact],
) -> None:
    fields = {
        **asdict(outcome),
        "path": document.path,
        "version": document.version,
        "url": document.url,
        "project": document.project,
        "commit": document.commit,
        "project_id": document.project_id,
        "feature": document.feature,
    }
    if new_chunks is None:
        connection.execute(documents.update().where(documents.c.uri == document.uri), fields)
        return
    fields |= {"chunk_count": len(new_chunks), "current": True, "updated_at": datetime.now(UTC)}
    document_id = connection.scalar(
        documents.update().where(documents.c.uri == document.uri).returning(documents.c.id), fields
    ) or connection.scalar(documents.insert().returning(documents.c.id), {"uri": document.uri, **fields})

    # A chunk with the same text in the same place keeps its id, so citations of it stay current.
    wanted = dict(enumerate(new_chunks))
    ids: dict[int, int] = {}
    outdated = []
    for row in connection.execute(
        chunks.select().where(chunks.c.document_id == document_id, chunks.c.current)
    ):
        if wanted.get(row.position) == chunk_of(row):
            del wanted[row.position]
            ids[row.position] = row.id
        else:
            outdated.append(row.id)
    _retire(connection, outdated)
    drop_facts(connection, ids.values())
    ids |= _add_chunks(connection, document, document_id, wanted)
    add_facts(connection, facts, [(ids[position], chunk) for position, chunk in enumerate(new_chunks)])


def _add_chunks(
    connection: sa.Connection, document: Document, document_id: int | None, wanted: Mapping[int, Chunk]
) -> dict[int, int]:
    """Gives the new chunks' ids by position."""
    if not wanted:
        return {}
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
        for position, chunk in wanted.items()
    ]
    added = sorted(connection.execute(chunks.insert().returning(chunks.c.id, chunks.c.position), rows))
    add_terms(connection, ((row.id, document, wanted[row.position]) for row in added))
    connection.execute(vector_queue.insert(), [{"chunk_id": row.id} for row in added])
    return {row.position: row.id for row in added}


def _retire(connection: sa.Connection, chunk_ids: Sequence[int]) -> None:
    """Take chunks out of search. Those that a chat cites stay as history."""
    drop_terms(connection, chunk_ids)
    drop_facts(connection, chunk_ids)
    cited = (
        sa.select(message_citations.c.chunk_id).where(message_citations.c.chunk_id == chunks.c.id).exists()
    )
    for batch in batches(chunk_ids):
        # The update waits for a chat that is citing the row, so the delete after it sees that citation.
        connection.execute(chunks.update().where(chunks.c.id.in_(batch)).values(current=False))
        connection.execute(chunks.delete().where(chunks.c.id.in_(batch), ~cited))
        connection.execute(vector_queue.delete().where(vector_queue.c.chunk_id.in_(batch)))
        connection.execute(vector_queue.insert(), [{"chunk_id": chunk_id} for chunk_id in batch])
