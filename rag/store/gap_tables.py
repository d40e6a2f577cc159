"""The `chat` tables behind the report of gaps. Each row belongs to an answer, and is deleted with it."""

import sqlalchemy as sa

from istok.rag.store.chat_tables import message_citations, messages
from istok.rag.store.tables import RowId, metadata


def _answer_id() -> sa.Column[int]:
    return sa.Column("message_id", RowId, sa.ForeignKey(messages.c.id, ondelete="CASCADE"), primary_key=True)


feedback = sa.Table(
    "feedback",
    metadata,
    _answer_id(),
    sa.Column("helpful", sa.Boolean, nullable=False),
    sa.Column("comment", sa.Text),
    sa.Column("rated_at", sa.DateTime(timezone=True), nullable=False),
    schema="chat",
)

# What the reports have worked out about a miss. Reading thousands of questions anew would take too long.
question_meanings = sa.Table(
    "question_meanings",
    metadata,
    _answer_id(),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("context", sa.JSON, nullable=False),
    sa.Column("vector", sa.LargeBinary),
    # The base's newest chunk when the question was last asked again.
    sa.Column("checked_chunk", sa.BigInteger),
    # When the base came to answer it, or an administrator closed it. Only a later bad rating brings it back.
    sa.Column("closed_at", sa.DateTime(timezone=True)),
    schema="chat",
)


def erase_feedback(connection: sa.Connection, chunk_ids: sa.Select[int]) -> None:
    """For a purge: a comment may quote what its answer cited, or what its refusal pointed to."""
    citing = sa.select(message_citations.c.message_id).where(message_citations.c.chunk_id.in_(chunk_ids))
    # Waits for the users who are rating these answers right now.
    connection.execute(sa.select(messages.c.id).where(messages.c.id.in_(citing)).with_for_update())
    connection.execute(feedback.delete().where(feedback.c.message_id.in_(citing)))
