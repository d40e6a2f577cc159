"""Users' ratings of answers, and what the report of gaps has worked out about questions."""

import sqlalchemy as sa
from alembic import op

from istok.rag.store.migrations.dialects import qualified, schema

revision = "0007"
down_revision = "0006"


def _answer_id() -> sa.Column[int]:
    answer = sa.ForeignKey(qualified("chat.messages.id"), ondelete="CASCADE")
    row_id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    return sa.Column("message_id", row_id, answer, primary_key=True, autoincrement=False)


def upgrade() -> None:
    op.create_table(
        "feedback",
        _answer_id(),
        sa.Column("helpful", sa.Boolean, nullable=False),
        sa.Column("comment", sa.Text),
        sa.Column("rated_at", sa.DateTime(timezone=True), nullable=False),
        schema=schema("chat"),
    )
    op.create_table(
        "question_meanings",
        _answer_id(),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("context", sa.JSON, nullable=False),
        sa.Column("vector", sa.LargeBinary),
        schema=schema("chat"),
    )
