"""The service's queue of jobs, what a listing passes over, and the cause of a source's failure."""

import sqlalchemy as sa
from alembic import op

from istok.rag.store.migrations.dialects import schema

revision = "0011"
down_revision = "0010"

_TIME = sa.DateTime(timezone=True)
_URI = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    tac = schema("tac")
    op.add_column("sources", sa.Column("cause", sa.Text), schema=tac)
    op.create_table(
        "unread",
        sa.Column("source", _URI, primary_key=True),
        sa.Column("uri", _URI, primary_key=True),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("failed", sa.Boolean, nullable=False),
        schema=tac,
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("due_at", _TIME, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("alive_at", _TIME),
        sa.Column("progress", sa.JSON),
        sa.Column("error", sa.Text),
        sa.Column("cause", sa.Text),
        schema=tac,
    )
