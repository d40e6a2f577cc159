"""Taking passwords, private chats and confidential issues out of old answers.

Callers hold the ingest lock. Each step comes before the change that calls for it, so a crash only repeats it.
"""

import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

import sqlalchemy as sa

from istok.rag.store.chat_tables import erased_chunks, message_citations, messages, session_memory, sessions
from istok.rag.store.chats.erasure import erase_chunks, erase_uncited_text
from istok.rag.store.cited_chunks import insert_if_absent
from istok.rag.store.database import Database, batches
from istok.rag.store.gap_tables import feedback, question_meanings
from istok.rag.store.properties import read_fact, write_fact
from istok.rag.store.rows import Condition, chunk_of, uri_filter
from istok.rag.store.tables import chunks, documents
from istok.rag.values import Chunk

_MASK = "***"
_IS_CITED = sa.exists().where(message_citations.c.chunk_id == chunks.c.id)
# Properties of the base: the readers' version that history is masked by, and whether issues were looked at.
_MASKED_BY = "history_masked_by"
_ISSUES_CHECKED = "departed_issues_checked"


def withdraw(database: Database, uri: str, is_withheld: Callable[[Chunk], bool] | None = None) -> bool:
    """Erase the answers that cite what lies at or below the uri. Gives whether the base held any of it."""
    with database.reading() as connection:
        rows = connection.execute(sa.select(chunks).join(documents).where(uri_filter([uri])))
        chunk_ids = [row.id for row in rows if is_withheld is None or is_withheld(chunk_of(row))]
    if chunk_ids:
        with database.writing() as connection:
            erase_uncited_text(connection, [uri])
        erase_chunks(database, chunk_ids)
    return bool(chunk_ids)


def withdraw_departed_issues(database: Database) -> bool:
    """Once a base: earlier releases did not note whether an issue that left was deleted or confidential."""
    other = documents.alias()
    is_synced = sa.exists().where(other.c.project_id == documents.c.project_id, other.c.current)
    departed = sa.select(documents.c.uri).where(documents.c.feature == "issues", ~documents.c.current)
    with database.reading() as connection:
        if read_fact(connection, _ISSUES_CHECKED):
            return False
        issues = connection.scalars(departed.where(is_synced)).all()
    for uri in issues:
        withdraw(database, uri)
    with database.writing() as connection:
        write_fact(connection, _ISSUES_CHECKED, "yes")
    return bool(issues)


def mask_cited(database: Database, uri: str, secrets: Collection[str], shown: Iterable[Chunk]) -> bool:
    """Mask a document's secrets wherever chats have them from it. Gives whether they had any.

    A password may be a word that the document's `shown` chunks use too. Such a one takes its cue to tell, and
    is left to `mask_history`.
    """
    held = {row.id: _found(secrets, row.text) for row in _cited(database, documents.c.uri == uri)}
    hidden = set[str]().union(*held.values())
    for chunk in shown if hidden else ():
        hidden -= _found(hidden, chunk.text)
    return _mask(database, {chunk_id: found & hidden for chunk_id, found in held.items()})


def mask_history(database: Database, version: str, secrets_in: Callable[[str, str], Collection[str]]) -> bool:
    """Mask what readers older than `version` left in the text that only chats keep. Gives whether any was."""
    is_old = (documents.c.chunk_count > 0) & ~documents.c.reader.concat(" ").startswith(f"{version} ")
    with database.reading() as connection:
        if read_fact(connection, _MASKED_BY) == version:
            return False
        # Their chunks are yet to become history.
        has_old_files = connection.scalar(sa.select(sa.exists().where(is_old)))
        removed = sa.select(messages.c.id, messages.c.removed).where(
            sa.cast(messages.c.removed, sa.Text) != "[]"
        )
        unchecked = {
            row.id: {secret for piece in row.removed for secret in secrets_in("answer.md", piece["text"])}
            for row in connection.execute(removed)
        }
    history = _cited(database, ~chunks.c.current)
    changed = _mask(database, {row.id: secrets_in(row.path.rpartition("/")[2], row.text) for row in history})
    with database.writing() as connection:
        for message_id, secrets in unchecked.items():
            _rewrite(connection, messages, messages.c.id == message_id, ["removed", "steps"], secrets)
        write_fact(connection, _MASKED_BY, "" if has_old_files else version)
    return changed or any(unchecked.values())


def _cited(database: Database, which: Condition) -> list[sa.Row[int, str, str]]:
    query = sa.select(chunks.c.id, chunks.c.text, documents.c.path).join(documents).where(which, _IS_CITED)
    with database.reading() as connection:
        return list(connection.execute(query))


def _mask(database: Database, secrets_by_chunk: dict[int, Any]) -> bool:
    chunk_ids = [chunk_id for chunk_id, secrets in secrets_by_chunk.items() if secrets]
    for batch in batches(chunk_ids):
        with database.turn(), database.writing() as connection:
            for chunk_id in batch:
                _mask_chunk(connection, chunk_id, secrets_by_chunk[chunk_id])
    return bool(chunk_ids)


def _mask_chunk(connection: sa.Connection, chunk_id: int, secrets: Collection[str]) -> None:
    # This waits for the chats that are citing it now. The mark stops an answer that is still being written.
    _rewrite(connection, chunks, chunks.c.id == chunk_id, ["text", "heading", "places"], secrets)
    connection.execute(insert_if_absent(connection, erased_chunks), {"chunk_id": chunk_id})
    citing = sa.select(message_citations.c.message_id).where(message_citations.c.chunk_id == chunk_id)
    answers = messages.c.id.in_(citing.correlate(None))
    chats = sa.select(messages.c.session_id).where(answers).correlate(None)
    in_chats = messages.c.session_id.in_(chats)
    # A user may have repeated it. In their own words, an ordinary word means itself.
    odd = [secret for secret in secrets if not (secret.isalpha() and secret.islower())]
    _rewrite(connection, sessions, sessions.c.id.in_(chats), ["title"], odd)
    _rewrite(connection, messages, in_chats, ["content", "removed", "steps"], odd)
    _rewrite(connection, messages, answers, ["content", "removed", "steps"], secrets)
    _rewrite(connection, session_memory, session_memory.c.session_id.in_(chats), ["turns"], secrets)
    of_chats = sa.select(messages.c.id).where(in_chats)
    _rewrite(connection, feedback, feedback.c.message_id.in_(of_chats), ["comment"], secrets)
    _rewrite(
        connection,
        question_meanings,
        question_meanings.c.message_id.in_(of_chats),
        ["subject", "context"],
        odd,
    )
    quotes = message_citations.c.message_id.in_(citing.correlate(None))
    _rewrite(connection, message_citations, quotes, ["quote", "uri"], secrets)


def _rewrite(
    connection: sa.Connection, table: sa.Table, which: Condition, names: list[str], secrets: Collection[str]
) -> None:
    if not secrets:
        return
    pattern = _pattern(secrets)
    query = sa.select(*table.primary_key, *(table.c[name] for name in names)).where(which).with_for_update()
    for row in connection.execute(query).mappings().all():
        if changes := {name: new for name in names if (new := _masked(row[name], pattern)) != row[name]}:
            connection.execute(
                table.update().where(*(key == row[key.name] for key in table.primary_key)).values(changes)
            )


def _masked(value: Any, pattern: re.Pattern[str]) -> Any:
    if isinstance(value, dict):
        return {
            key: item if key in ("role", "tool") else _masked(item, pattern) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_masked(item, pattern) for item in value]
    return pattern.sub(_MASK, value) if isinstance(value, str) else value


def _found(secrets: Iterable[str], text: str) -> set[str]:
    return {secret for secret in secrets if secret in text and _pattern([secret]).search(text)}


def _pattern(secrets: Iterable[str]) -> re.Pattern[str]:
    """Not a part of a longer word, unless it follows an option, as in `-pSecret`, or an address's escape."""
    # An answer is Markdown, which may escape any sign in it.
    spelled = (r"\\?".join(map(re.escape, secret)) for secret in sorted(secrets, key=len, reverse=True))
    start = r"(?<![^\W_])|(?<=-[A-Za-z])|(?<=%[0-9A-F]{2})|(?<=\\[nt])"
    return re.compile(rf"(?:{start})\\?(?:{'|'.join(spelled)})(?![^\W_])")
