"""The tables as queries see them. The migrations create them, with their indexes and constraints."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

metadata = sa.MetaData()

# SQLite numbers rows by itself only in a column typed exactly INTEGER.
RowId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Byte order, so that "everything below this prefix" is one range of the index.
Uri = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Json = sa.JSON(none_as_null=True)


class Moment(sa.TypeDecorator[datetime]):
    """Stored times are in UTC, though SQLite forgets the zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def _table(full_name: str, key_columns: int = 1, /, **columns: Any) -> sa.Table:
    """Each column is given by its type, or by the column that it refers to. The first ones are the key."""
    schema, name = full_name.split(".")
    table = sa.Table(name, metadata, schema=schema)
    for at, (column, kind) in enumerate(columns.items()):
        parts = (kind.type, sa.ForeignKey(kind)) if isinstance(kind, sa.Column) else (kind,)
        table.append_column(sa.Column(column, *parts, primary_key=at < key_columns))
    return table


# Facts about the base as a whole, such as its id and the embedder that made its vectors.
facts = _table("tac.facts", name=sa.Text, value=sa.Text)

sources = _table(
    "tac.sources",
    root=Uri,
    location=sa.Text,
    ref=sa.Text,
    # A part of a larger source that its syncs leave out.
    forgotten=sa.Boolean,
    synced_at=Moment,
    error=sa.Text,
    cause=sa.Text,
)

# The files and folders that the last sync of a source skipped or failed on without opening them.
unread = _table("tac.unread", 2, source=Uri, uri=Uri, reason=sa.Text, failed=sa.Boolean)

jobs = _table(
    "tac.jobs",
    id=sa.Text,
    kind=sa.Text,
    source=sa.Text,
    options=Json,
    due_at=Moment,
    attempts=sa.Integer,
    alive_at=Moment,
    progress=Json,
    error=sa.Text,
    cause=sa.Text,
)

documents = _table(
    "tac.documents",
    id=RowId,
    uri=Uri,
    path=sa.Text,
    version=sa.Text,
    content_hash=sa.Text,
    reader=sa.Text,
    url=sa.Text,
    project=sa.Text,
    commit=sa.Text,
    project_id=sa.BigInteger,
    feature=sa.Text,
    chunk_count=sa.Integer,
    # Why the file has no chunks, and what is missing from one that was read in part or failed to be read.
    skipped=sa.Text,
    note=sa.Text,
    failed=sa.Boolean,
    # False for a removed document that is kept only because a chat cites it.
    current=sa.Boolean,
    updated_at=Moment,
)

chunks = _table(
    "tac.chunks",
    # An id is public, so it never comes to mean another chunk.
    id=RowId,
    document_id=documents.c.id,
    position=sa.Integer,
    # False for a chunk that is out of search and is kept only because a chat cites it.
    current=sa.Boolean,
    embedding_key=sa.Text,
    kind=sa.Text,
    header_lines=sa.Integer,
    heading=sa.Text,
    # One locator a line, matching the lines of `text`.
    places=sa.Text,
    text=sa.Text,
)

# The chunks that enter or leave search at the next switch, which inverts `hidden` (see catalog.py).
swaps = _table("tac.swaps", chunk_id=RowId, hidden=sa.Boolean)

# What the files declare (see rag/facts.py), each fact under the chunk that holds its line.
map_facts = _table(
    "tac.map_facts",
    2,
    chunk_id=chunks.c.id,
    # Its place among its document's facts.
    position=sa.Integer,
    kind=sa.Text,
    # The name without letter case, for looking it up.
    key=sa.Text,
    # The fact's other fields, as JSON.
    fields=sa.Text,
)

# Keyed by a hash of the embedded text, so that moved and repeated text is embedded once.
embeddings = _table("tac.embeddings", key=sa.Text, vector=sa.LargeBinary)

# The base's vocabulary. Only English words that occur in code or configuration get a vector.
words = _table("tac.words", word=Uri, sound=Uri, in_code=sa.Boolean, vector=sa.LargeBinary)

# Chunks that Chroma has yet to add or drop. Written in the chunks' transaction, so no crash loses the work.
vector_queue = _table("tac.vector_queue", chunk_id=RowId)

# The keyword index: FTS5 on SQLite; on PostgreSQL a table with a generated, indexed `lexemes` column.
chunk_terms = _table("tac.chunk_terms", rowid=RowId, body=sa.Text, heading=sa.Text, path=sa.Text)

# Deleting a session deletes all that refers to it and to its messages.
sessions = _table(
    "chat.sessions",
    id=sa.Text,
    user_id=sa.Text,
    title=sa.Text,
    # Every prefix that the tokens which wrote here could read; NULL means everything.
    allowed=Json,
    created_at=Moment,
    updated_at=Moment,
)

messages = _table(
    "chat.messages",
    # A chat's order is the order of the ids: an exchange is written under its session's lock.
    id=RowId,
    session_id=sessions.c.id,
    role=sa.Text,
    content=sa.Text,
    mode=sa.Text,
    found=sa.Boolean,
    model=sa.Text,
    removed=Json,
    warnings=Json,
    erased=sa.Boolean,
    created_at=Moment,
    sources=Json,
    # One for each of `warnings`; NULL in messages that are older than this column.
    notices=Json,
    checked=sa.Text,
    pleasantry=sa.Text,
    # The version of a signed-in user's rights under which it was written.
    rights_version=sa.Integer,
    # What was done on the way to an answer, and whom to ask. Both may name any file that the user could read.
    steps=Json,
    contacts=Json,
    read_as=sa.Text,
)

# A question is here from the moment it is asked until its answer is stored.
unanswered = _table(
    "chat.unanswered",
    id=sa.Text,
    session_id=sessions.c.id,
    content=sa.Text,
    mode=sa.Text,
    sources=Json,
    failure=Json,
    created_at=Moment,
    deadline=Moment,
)

# A refusal cites nothing, so its rows here are its near misses (`related`).
message_citations = _table(
    "chat.message_citations",
    2,
    message_id=messages.c.id,
    n=sa.Integer,
    chunk_id=chunks.c.id,
    uri=sa.Text,
    source=sa.Text,
    lines=Json,
    quote=sa.Text,
    url=sa.Text,
    # The right that a signed-in user cited it under. Its document may pass to another project later.
    project_id=sa.BigInteger,
    feature=sa.Text,
)

# The bounded history that a follow-up is answered with: [{"role", "content"}].
session_memory = _table("chat.session_memory", session_id=sessions.c.id, turns=Json)

# Ids alone, so that an answer that was under way during a purge cannot bring the text back.
erased_chunks = _table("chat.erased_chunks", chunk_id=RowId)

feedback = _table(
    "chat.feedback",
    message_id=messages.c.id,
    helpful=sa.Boolean,
    comment=sa.Text,
    rated_at=Moment,
)

# What the reports have worked out about a miss. Reading thousands of questions anew would take too long.
question_meanings = _table(
    "chat.question_meanings",
    message_id=messages.c.id,
    digest=sa.Text,
    subject=sa.Text,
    context=Json,
    vector=sa.LargeBinary,
    # The base's newest chunk when the question was last asked again.
    checked_chunk=sa.BigInteger,
    # When the base came to answer it, or an administrator closed it. Only a later bad rating brings it back.
    closed_at=Moment,
)

# Revoked tokens stay: a row here is what keeps the service closed.
tokens = _table(
    "chat.tokens",
    id=sa.Text,
    digest=sa.Text,
    user_id=sa.Text,
    allowed=Json,
    created_at=Moment,
    revoked_at=Moment,
    expires_at=Moment,
    admin=sa.Boolean,
    name=sa.Text,
    used_at=Moment,
)

# The people who have signed in; callers.py explains the columns. A row here keeps the service closed too.
accounts = _table(
    "chat.accounts",
    user_id=sa.Text,
    name=sa.Text,
    credentials=sa.Text,
    rights_version=sa.Integer,
    checked_at=Moment,
    busy_until=Moment,
    failed=sa.Boolean,
)

rights = _table(
    "chat.rights",
    3,
    user_id=accounts.c.user_id,
    project_id=sa.BigInteger,
    feature=sa.Text,
    lost_in=sa.Integer,
)

browser_sessions = _table(
    "chat.browser_sessions", digest=sa.Text, user_id=accounts.c.user_id, expires_at=Moment
)


def not_hidden(chunk_id: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    # Not a join: the table goes from empty to huge, and PostgreSQL would plan that by stale statistics.
    hidden = sa.select(swaps.c.hidden).where(swaps.c.chunk_id == chunk_id).correlate_except(swaps)
    return hidden.scalar_subquery().is_not(True)


# The condition for a chunk that may be found, listed or shown as a part of its document.
IN_SEARCH = chunks.c.current & not_hidden(chunks.c.id)
IS_CITED = sa.exists().where(message_citations.c.chunk_id == chunks.c.id)

_NUMBERS = sa.JSON().with_variant(sa.ARRAY(sa.BigInteger), "postgresql")
TEXTS = sa.JSON().with_variant(sa.ARRAY(sa.Text), "postgresql")


class _OneOf(sa.FunctionElement[bool]):
    inherit_cache = True


@compiles(_OneOf)
def _compile_one_of(element: _OneOf, compiler: Any, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in element.clauses)
    if compiler.dialect.name == "postgresql":
        return f"{column} = ANY({values})"
    return f"{column} IN (SELECT value FROM json_each({values}))"


def one_of(column: sa.ColumnElement[Any], values: Iterable[int] | Iterable[str]) -> sa.ColumnElement[bool]:
    """`IN` for any number of values. They travel as one parameter, so no limit on those is met."""
    kind = _NUMBERS if isinstance(column.type, sa.Integer) else TEXTS
    return _OneOf(column, sa.literal(list(values), kind)).as_comparison(1, 2)


def upsert(
    connection: sa.Connection, table: sa.Table, rows: Iterable[Any], update: Iterable[str] | None = None
) -> None:
    """Insert the mappings or tuples. A row that is there takes the `update` columns, by default all given."""
    if rows := [dict(zip(table.c.keys(), row, strict=True)) if type(row) is tuple else row for row in rows]:
        names = tuple(rows[0] if update is None else update)
        connection.execute(_upsert(connection.dialect.name, table, names), rows)


@cache
def _upsert(dialect: str, table: sa.Table, update: tuple[str, ...]) -> sa.Insert:
    if dialect == "postgresql":
        from sqlalchemy.dialects.postgresql import insert
    else:
        from sqlalchemy.dialects.sqlite import insert  # type: ignore[assignment]
    statement, key = insert(table), [documents.c.uri] if table is documents else list(table.primary_key)
    if changes := {name: statement.excluded[name] for name in update}:
        return statement.on_conflict_do_update(index_elements=key, set_=changes)
    return statement.on_conflict_do_nothing()
