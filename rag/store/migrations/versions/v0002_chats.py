"""Chats, their citations and memory, and API tokens."""

import sqlalchemy as sa
from alembic import op

from istok.rag.store.migrations.dialects import on_postgres, qualified, schema

revision = "0002"
down_revision = "0001"

_ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    chat = schema("chat")
    if on_postgres():
        op.execute("CREATE SCHEMA IF NOT EXISTS chat")
    op.create_table(
        "sessions",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("user_id", sa.Text, nullable=False),
        sa.Column("title", sa.Text),
        sa.Column("allowed", sa.JSON),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("updated_at", _TIME, nullable=False),
        schema=chat,
    )
    op.create_index("sessions_by_user", "sessions", ["user_id", "updated_at"], schema=chat)
    op.create_table(
        "messages",
        sa.Column("id", _ROW_ID, primary_key=True),
        sa.Column("session_id", sa.Text, _part_of("chat.sessions.id"), nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("mode", sa.Text, nullable=False),
        sa.Column("found", sa.Boolean),
        sa.Column("model", sa.Text),
        sa.Column("removed", sa.JSON),
        sa.Column("warnings", sa.JSON),
        sa.Column("erased", sa.Boolean, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        schema=chat,
        sqlite_autoincrement=True,
    )
    op.create_index("messages_by_session", "messages", ["session_id", "id"], schema=chat)
    op.create_table(
        "message_citations",
        sa.Column("message_id", _ROW_ID, _part_of("chat.messages.id"), primary_key=True),
        sa.Column("n", sa.Integer, primary_key=True),
        sa.Column("chunk_id", _ROW_ID, sa.ForeignKey(qualified("tac.chunks.id")), nullable=False),
        sa.Column("uri", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("lines", sa.JSON),
        sa.Column("quote", sa.Text, nullable=False),
        sa.Column("url", sa.Text),
        schema=chat,
    )
    op.create_index("citations_by_chunk", "message_citations", ["chunk_id"], schema=chat)
    op.create_table(
        "session_memory",
        sa.Column("session_id", sa.Text, _part_of("chat.sessions.id"), primary_key=True),
        sa.Column("turns", sa.JSON, nullable=False),
        schema=chat,
    )
    op.create_table(
        "erased_chunks", sa.Column("chunk_id", _ROW_ID, primary_key=True, autoincrement=False), schema=chat
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("user_id", sa.Text, nullable=False),
        sa.Column("allowed", sa.JSON),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("revoked_at", _TIME),
        schema=chat,
    )


def _part_of(column: str) -> sa.ForeignKey:
    return sa.ForeignKey(qualified(column), ondelete="CASCADE")
