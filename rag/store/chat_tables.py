"""The `chat` tables: sessions, messages, their citations, memory and who may ask. Migrations create them."""

import sqlalchemy as sa

from istok.rag.store.tables import RowId, chunks, metadata

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("user_id", sa.Text, nullable=False),
    sa.Column("title", sa.Text),
    # Every prefix that the tokens which wrote here could read; NULL means everything.
    sa.Column("allowed", sa.JSON(none_as_null=True)),
    sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
    sa.Index("sessions_by_user", "user_id", "updated_at"),
    schema="chat",
)

# A chat's order is the order of the ids: an exchange is written under its session's lock.
messages = sa.Table(
    "messages",
    metadata,
    sa.Column("id", RowId, primary_key=True),
    sa.Column("session_id", sa.Text, sa.ForeignKey(sessions.c.id, ondelete="CASCADE"), nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("content", sa.Text, nullable=False),
    sa.Column("mode", sa.Text, nullable=False),
    sa.Column("found", sa.Boolean),
    sa.Column("model", sa.Text),
    sa.Column("removed", sa.JSON(none_as_null=True)),
    sa.Column("warnings", sa.JSON(none_as_null=True)),
    sa.Column("erased", sa.Boolean, nullable=False),
    sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    sa.Column("sources", sa.JSON(none_as_null=True)),
    # One for each of `warnings`; NULL in messages that are older than this column.
    sa.Column("notices", sa.JSON(none_as_null=True)),
    sa.Column("checked", sa.Text),
    sa.Column("pleasantry", sa.Text),
    # The version of a signed-in user's rights under which it was written.
    sa.Column("rights_version", sa.Integer),
    # What was done on the way to an answer, and whom to ask. Both may name any file that the user could read.
    sa.Column("steps", sa.JSON(none_as_null=True)),
    sa.Column("contacts", sa.JSON(none_as_null=True)),
    sa.Index("messages_by_session", "session_id", "id"),
    schema="chat",
    sqlite_autoincrement=True,
)

# A question is here from the moment it is asked until its answer is stored.
unanswered = sa.Table(
    "unanswered",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("session_id", sa.Text, sa.ForeignKey(sessions.c.id, ondelete="CASCADE"), nullable=False),
    sa.Column("content", sa.Text, nullable=False),
    sa.Column("mode", sa.Text, nullable=False),
    sa.Column("sources", sa.JSON, nullable=False),
    sa.Column("failure", sa.JSON(none_as_null=True)),
    sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    sa.Column("deadline", sa.DateTime(timezone=True), nullable=False),
    sa.Index("unanswered_by_session", "session_id"),
    schema="chat",
)

# A refusal cites nothing, so its rows here are its near misses (`related`).
message_citations = sa.Table(
    "message_citations",
    metadata,
    sa.Column("message_id", RowId, sa.ForeignKey(messages.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("n", sa.Integer, primary_key=True),
    sa.Column("chunk_id", RowId, sa.ForeignKey(chunks.c.id), nullable=False),
    sa.Column("uri", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("lines", sa.JSON(none_as_null=True)),
    sa.Column("quote", sa.Text, nullable=False),
    sa.Column("url", sa.Text),
    # The right that a signed-in user cited it under. Its document may pass to another project later.
    sa.Column("project_id", sa.BigInteger),
    sa.Column("feature", sa.Text),
    sa.Index("citations_by_chunk", "chunk_id"),
    schema="chat",
)

# The bounded history that a follow-up is answered with: [{"role", "content"}].
session_memory = sa.Table(
    "session_memory",
    metadata,
    sa.Column("session_id", sa.Text, sa.ForeignKey(sessions.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("turns", sa.JSON, nullable=False),
    schema="chat",
)

# Ids alone, so that an answer that was under way during a purge cannot bring the text back.
erased_chunks = sa.Table(
    "erased_chunks",
    metadata,
    sa.Column("chunk_id", RowId, primary_key=True, autoincrement=False),
    schema="chat",
)

# Revoked tokens stay: a row here is what keeps the service closed.
tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False, unique=True),
    sa.Column("user_id", sa.Text, nullable=False),
    sa.Column("allowed", sa.JSON(none_as_null=True)),
    sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    sa.Column("revoked_at", sa.DateTime(timezone=True)),
    sa.Column("expires_at", sa.DateTime(timezone=True)),
    sa.Column("admin", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("name", sa.Text),
    sa.Column("used_at", sa.DateTime(timezone=True)),
    schema="chat",
)

# The people who have signed in; accounts.py explains the columns. A row here keeps the service closed too.
accounts = sa.Table(
    "accounts",
    metadata,
    sa.Column("user_id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("credentials", sa.Text),
    sa.Column("rights_version", sa.Integer, nullable=False),
    sa.Column("checked_at", sa.DateTime(timezone=True)),
    sa.Column("busy_until", sa.DateTime(timezone=True), nullable=False),
    sa.Column("failed", sa.Boolean, nullable=False),
    schema="chat",
)

rights = sa.Table(
    "rights",
    metadata,
    sa.Column("user_id", sa.Text, sa.ForeignKey(accounts.c.user_id), primary_key=True),
    sa.Column("project_id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("feature", sa.Text, primary_key=True),
    sa.Column("lost_in", sa.Integer, nullable=False),
    schema="chat",
    sqlite_with_rowid=False,
)

browser_sessions = sa.Table(
    "browser_sessions",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("user_id", sa.Text, sa.ForeignKey(accounts.c.user_id), nullable=False),
    sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
    schema="chat",
)
