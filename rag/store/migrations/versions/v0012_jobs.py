"""The queue of jobs, unread files, answers' steps, closed gaps, and what earlier releases left unsaid."""

import sqlalchemy as sa
from alembic import op

from istok.rag.store.migrations.dialects import schema

revision = "0012"
down_revision = "0009"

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
    for table, column in (
        ("messages", sa.Column("steps", sa.JSON)),
        ("messages", sa.Column("contacts", sa.JSON)),
        ("messages", sa.Column("read_as", sa.Text)),
        ("tokens", sa.Column("name", sa.Text)),
        ("tokens", sa.Column("used_at", _TIME)),
        ("question_meanings", sa.Column("checked_chunk", sa.BigInteger)),
        ("question_meanings", sa.Column("closed_at", _TIME)),
    ):
        op.add_column(table, column, schema=schema("chat"))
    # The first release stored warnings and reasons in English alone.
    columns = (sa.column(name, sa.JSON) for name in ("warnings", "notices", "removed"))
    messages = sa.table("messages", sa.column("id"), *columns, schema=schema("chat"))
    for row in op.get_bind().execute(messages.select()).all():
        notices = row.notices or [{"code": "other", "ru": one, "en": one} for one in row.warnings or ()]
        removed = [dict.fromkeys(("ru", "en"), one["reason"]) | one for one in row.removed or ()]
        if notices or removed:
            op.execute(messages.update().filter_by(id=row.id).values(notices=notices, removed=removed))
