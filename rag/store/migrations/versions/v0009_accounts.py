"""Signed-in users, their rights and what their answers rest on; tokens that expire, and administrators'."""

import sqlalchemy as sa
from alembic import op

from istok.rag.store.migrations.dialects import qualified, schema

revision = "0009"
down_revision = "0008"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    chat = schema("chat")
    for table, column in (
        ("tokens", sa.Column("expires_at", _TIME)),
        ("tokens", sa.Column("admin", sa.Boolean, nullable=False, server_default=sa.false())),
        ("messages", sa.Column("rights_version", sa.Integer)),
        ("message_citations", sa.Column("project_id", sa.BigInteger)),
        ("message_citations", sa.Column("feature", sa.Text)),
    ):
        op.add_column(table, column, schema=chat)
    op.create_table(
        "accounts",
        sa.Column("user_id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("credentials", sa.Text),
        sa.Column("rights_version", sa.Integer, nullable=False),
        sa.Column("checked_at", _TIME),
        sa.Column("busy_until", _TIME, nullable=False),
        sa.Column("failed", sa.Boolean, nullable=False),
        schema=chat,
    )
    account = qualified("chat.accounts.user_id")
    op.create_table(
        "rights",
        sa.Column("user_id", sa.Text, sa.ForeignKey(account), primary_key=True),
        sa.Column("project_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("feature", sa.Text, primary_key=True),
        sa.Column("lost_in", sa.Integer, nullable=False),
        schema=chat,
        sqlite_with_rowid=False,
    )
    op.create_table(
        "browser_sessions",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("user_id", sa.Text, sa.ForeignKey(account), nullable=False),
        sa.Column("expires_at", _TIME, nullable=False),
        schema=chat,
    )
