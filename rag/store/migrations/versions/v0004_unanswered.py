"""Questions that have no answer yet, and what a message keeps besides its text: its sources and notices."""

import sqlalchemy as sa
from alembic import op

from istok.rag.store.migrations.dialects import qualified, schema

revision = "0004"
down_revision = "0003"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    chat = schema("chat")
    for column in (
        sa.Column("sources", sa.JSON),
        sa.Column("notices", sa.JSON),
        sa.Column("checked", sa.Text),
        sa.Column("pleasantry", sa.Text),
    ):
        op.add_column("messages", column, schema=chat)
    session = sa.ForeignKey(qualified("chat.sessions.id"), ondelete="CASCADE")
    op.create_table(
        "unanswered",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("session_id", sa.Text, session, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("mode", sa.Text, nullable=False),
        sa.Column("sources", sa.JSON, nullable=False),
        sa.Column("failure", sa.JSON),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("deadline", _TIME, nullable=False),
        schema=chat,
    )
    op.create_index("unanswered_by_session", "unanswered", ["session_id"], schema=chat)
