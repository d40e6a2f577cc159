"""Sources, documents, chunks, vectors and the keyword index."""

import uuid

import sqlalchemy as sa
from alembic import op

from istok.rag.store.migrations.dialects import on_postgres, qualified, schema

revision = "0001"
down_revision = None

_ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_URI = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    tac = schema("tac")
    if on_postgres():
        op.execute("CREATE SCHEMA IF NOT EXISTS tac")
    facts = op.create_table(
        "facts",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
        schema=tac,
    )
    op.bulk_insert(facts, [{"name": "id", "value": uuid.uuid4().hex}])
    op.create_table(
        "sources",
        sa.Column("root", _URI, primary_key=True),
        sa.Column("location", sa.Text, nullable=False),
        sa.Column("ref", sa.Text),
        sa.Column("forgotten", sa.Boolean, nullable=False),
        sa.Column("synced_at", sa.DateTime(timezone=True)),
        sa.Column("error", sa.Text),
        schema=tac,
    )
    op.create_table(
        "documents",
        sa.Column("id", _ROW_ID, primary_key=True),
        sa.Column("uri", _URI, nullable=False, unique=True),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("content_hash", sa.Text),
        sa.Column("reader", sa.Text),
        sa.Column("url", sa.Text),
        sa.Column("project", sa.Text),
        sa.Column("commit", sa.Text),
        sa.Column("chunk_count", sa.Integer, nullable=False),
        sa.Column("skipped", sa.Text),
        sa.Column("note", sa.Text),
        sa.Column("failed", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("current", sa.Boolean, nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        schema=tac,
    )
    op.create_table(
        "chunks",
        sa.Column("id", _ROW_ID, primary_key=True),
        sa.Column("document_id", _ROW_ID, sa.ForeignKey(qualified("tac.documents.id")), nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("current", sa.Boolean, nullable=False),
        sa.Column("embedding_key", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("header_lines", sa.Integer, nullable=False),
        sa.Column("heading", sa.Text, nullable=False),
        sa.Column("places", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        schema=tac,
        sqlite_autoincrement=True,
    )
    op.create_index("chunks_by_document", "chunks", ["document_id", "current", "position"], schema=tac)
    op.create_index("chunks_by_embedding", "chunks", ["embedding_key", "current"], schema=tac)
    op.create_table(
        "embeddings",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        schema=tac,
    )
    op.create_table(
        "vector_queue", sa.Column("chunk_id", _ROW_ID, primary_key=True, autoincrement=False), schema=tac
    )
    _create_keyword_index()


def _create_keyword_index() -> None:
    # Both engines get finished terms, separated by spaces, and must not split them further.
    if on_postgres():
        op.execute(
            """
            CREATE TABLE tac.chunk_terms (
                rowid bigint PRIMARY KEY,
                body text NOT NULL,
                heading text NOT NULL,
                path text NOT NULL,
                lexemes tsvector GENERATED ALWAYS AS (array_to_tsvector(
                    array_remove(string_to_array(body || ' ' || heading || ' ' || path, ' '), '')
                )) STORED
            )
            """
        )
        op.execute("CREATE INDEX chunk_terms_lexemes ON tac.chunk_terms USING gin (lexemes)")
    else:
        op.execute(
            "CREATE VIRTUAL TABLE chunk_terms USING fts5"
            "(body, heading, path, tokenize = \"ascii tokenchars '_.-+#'\")"
        )
