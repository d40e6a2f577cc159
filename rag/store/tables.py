"""The `tac` tables: sources, documents, chunks and their vectors. The migrations create them."""

import sqlalchemy as sa

metadata = sa.MetaData()

# SQLite numbers rows by itself only in a column typed exactly INTEGER.
RowId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Byte order, so that "everything below this prefix" is one range of the index.
Uri = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

# Facts about the base as a whole, such as its id and the embedder that made its vectors.
facts = sa.Table(
    "facts",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
    schema="tac",
)

sources = sa.Table(
    "sources",
    metadata,
    sa.Column("root", Uri, primary_key=True),
    sa.Column("location", sa.Text, nullable=False),
    sa.Column("ref", sa.Text),
    # A part of a larger source that its syncs leave out.
    sa.Column("forgotten", sa.Boolean, nullable=False),
    sa.Column("synced_at", sa.DateTime(timezone=True)),
    sa.Column("error", sa.Text),
    sa.Column("cause", sa.Text),
    schema="tac",
)

# The files and folders that the last sync of a source skipped or failed on without opening them.
unread = sa.Table(
    "unread",
    metadata,
    sa.Column("source", Uri, primary_key=True),
    sa.Column("uri", Uri, primary_key=True),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("failed", sa.Boolean, nullable=False),
    schema="tac",
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("options", sa.JSON, nullable=False),
    sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("alive_at", sa.DateTime(timezone=True)),
    sa.Column("progress", sa.JSON),
    sa.Column("error", sa.Text),
    sa.Column("cause", sa.Text),
    schema="tac",
)

documents = sa.Table(
    "documents",
    metadata,
    sa.Column("id", RowId, primary_key=True),
    sa.Column("uri", Uri, nullable=False, unique=True),
    sa.Column("path", sa.Text, nullable=False),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("content_hash", sa.Text),
    sa.Column("reader", sa.Text),
    sa.Column("url", sa.Text),
    sa.Column("project", sa.Text),
    sa.Column("commit", sa.Text),
    sa.Column("project_id", sa.BigInteger),
    sa.Column("feature", sa.Text),
    sa.Column("chunk_count", sa.Integer, nullable=False),
    # Why the file has no chunks, and what is missing from one that was read in part or failed to be read.
    sa.Column("skipped", sa.Text),
    sa.Column("note", sa.Text),
    sa.Column("failed", sa.Boolean, nullable=False, server_default=sa.false()),
    # False for a removed document that is kept only because a chat cites it.
    sa.Column("current", sa.Boolean, nullable=False),
    sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
    schema="tac",
)

chunks = sa.Table(
    "chunks",
    metadata,
    sa.Column("id", RowId, primary_key=True),
    sa.Column("document_id", RowId, sa.ForeignKey(documents.c.id), nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    # False for a chunk that is out of search and is kept only because a chat cites it.
    sa.Column("current", sa.Boolean, nullable=False),
    sa.Column("embedding_key", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("header_lines", sa.Integer, nullable=False),
    sa.Column("heading", sa.Text, nullable=False),
    # One locator a line, matching the lines of `text`.
    sa.Column("places", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Index("chunks_by_document", "document_id", "current", "position"),
    sa.Index("chunks_by_embedding", "embedding_key", "current"),
    schema="tac",
    # An id is public, so it must never come to mean another chunk.
    sqlite_autoincrement=True,
)

# The chunks that enter or leave search at the next switch, which inverts `hidden` (see catalog.py).
swaps = sa.Table(
    "swaps",
    metadata,
    sa.Column("chunk_id", RowId, primary_key=True, autoincrement=False),
    sa.Column("hidden", sa.Boolean, nullable=False),
    schema="tac",
)


def not_hidden(chunk_id: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    # Not a join: the table goes from empty to huge, and PostgreSQL would plan that by stale statistics.
    hidden = sa.select(swaps.c.hidden).where(swaps.c.chunk_id == chunk_id).correlate_except(swaps)
    return hidden.scalar_subquery().is_not(True)


# The condition for a chunk that may be found, listed or shown as a part of its document.
IN_SEARCH = chunks.c.current & not_hidden(chunks.c.id)

# What the files declare (see rag/facts.py), each fact under the chunk that holds its line.
map_facts = sa.Table(
    "map_facts",
    metadata,
    sa.Column("chunk_id", RowId, sa.ForeignKey(chunks.c.id), primary_key=True, autoincrement=False),
    # Its place among its document's facts.
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("kind", sa.Text, nullable=False),
    # The name without letter case, for looking it up.
    sa.Column("key", sa.Text, nullable=False),
    # The fact's other fields, as JSON.
    sa.Column("fields", sa.Text, nullable=False),
    sa.Index("map_facts_by_name", "kind", "key"),
    schema="tac",
)

# Keyed by a hash of the embedded text, so that moved and repeated text is embedded once.
embeddings = sa.Table(
    "embeddings",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("vector", sa.LargeBinary, nullable=False),
    schema="tac",
)

# The base's vocabulary. Only English words that occur in code or configuration get a vector.
words = sa.Table(
    "words",
    metadata,
    sa.Column("word", Uri, primary_key=True),
    sa.Column("sound", Uri, nullable=False),
    sa.Column("in_code", sa.Boolean, nullable=False),
    sa.Column("vector", sa.LargeBinary),
    sa.Index("words_by_sound", "sound"),
    schema="tac",
)

# Chunks that Chroma has yet to add or drop. Written in the chunks' transaction, so no crash loses the work.
vector_queue = sa.Table(
    "vector_queue",
    metadata,
    sa.Column("chunk_id", RowId, primary_key=True, autoincrement=False),
    schema="tac",
)

# The keyword index: FTS5 on SQLite; on PostgreSQL a table with a generated, indexed `lexemes` column.
chunk_terms = sa.Table(
    "chunk_terms",
    metadata,
    sa.Column("rowid", RowId, primary_key=True, autoincrement=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("heading", sa.Text, nullable=False),
    sa.Column("path", sa.Text, nullable=False),
    schema="tac",
)
