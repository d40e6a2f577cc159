"""Taking text out of old answers. Passwords are masked, and what is purged or known to be private is erased.
What may only be private is withheld: it is kept out of view until its source is back.

Callers hold the ingest lock. Each step comes before the change that calls for it, so a crash only repeats it.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from istok.rag.progress import tracked
from istok.rag.store import tables
from istok.rag.store.chats.sessions import ERASED_ANSWER, NOTHING_UNCITED, overlap
from istok.rag.store.database import Database, read_fact, read_mapping, write_fact, write_mapping
from istok.rag.store.documents.catalog import release
from istok.rag.store.documents.origins import WITHHELD_SOURCES, with_folders
from istok.rag.store.rows import Condition, chunk_of, uri_filter
from istok.rag.store.tables import IS_CITED, chunks, documents, message_citations, messages, one_of, sessions
from istok.rag.values import Chunk

_MASK = "***"
# Properties of the base: the readers' version that history is masked by, and whether issues were looked at.
_MASKED_BY = "history_masked_by"
_ISSUES_CHECKED = "departed_issues_checked"


def cited_chunks(database: Database, prefixes: Sequence[str]) -> int:
    """How many chunks at or below the prefixes are chats' evidence."""
    return len(_cited(database, uri_filter(prefixes)))


def erase_history(database: Database, prefixes: Sequence[str]) -> None:
    """After this nothing at or below the prefixes is cited, so removing a document leaves no row of it."""
    below = sa.select(chunks.c.id).join(documents).where(uri_filter(prefixes))
    _erase(database, prefixes, database.column(below))
    with database.writing() as connection:
        # Help names what the base holds.
        _erase_exposed(connection, prefixes, messages.c.pleasantry == "help", ERASED_ANSWER)
        connection.execute(chunks.delete().where(chunks.c.id.in_(below.correlate(None)), ~chunks.c.current))
        connection.execute(documents.delete().where(~documents.c.current, uri_filter(prefixes)))


def withdraw(
    database: Database, uri: str, is_private: Callable[[Chunk], bool | None] = lambda _: True
) -> bool:
    """Erase the answers that cite private text at or below the uri. Gives whether the base held any.

    Where `is_private` cannot tell, and gives None, they are withheld.
    """
    query = sa.select(chunks, IS_CITED.label("cited")).join(documents).where(uri_filter([uri]))
    with database.reading() as connection:
        verdicts = [(row.id, row.cited, is_private(chunk_of(row))) for row in connection.execute(query)]
    withhold(database, [f"chunk://{id_}" for id_, cited, verdict in verdicts if cited and verdict is None])
    if private := [id_ for id_, cited, verdict in verdicts if verdict or (verdict is None and not cited)]:
        _erase(database, [uri], private)
    return bool(private)


def withhold(database: Database, prefixes: Collection[str]) -> None:
    """Keep out of view the answers that cite what lies at or below the prefixes."""
    if prefixes:
        marks = dict.fromkeys(prefixes, datetime.now(UTC).isoformat())
        database.write(write_mapping, WITHHELD_SOURCES, marks | database.read(read_mapping, WITHHELD_SOURCES))


def withhold_departed_issues(database: Database) -> None:
    """Once a base: earlier releases did not note whether an issue that left was deleted or confidential."""
    if not database.read(read_fact, _ISSUES_CHECKED):
        other = documents.alias()
        is_synced = sa.exists().where(other.c.project_id == documents.c.project_id, other.c.current)
        departed = sa.select(documents.c.uri).where(documents.c.feature == "issues", ~documents.c.current)
        withhold(database, database.column(departed.where(is_synced)))
        database.write(write_fact, _ISSUES_CHECKED, "yes")


def show_returned(database: Database, prefixes: Collection[str]) -> None:
    """End the withholding of what is back in search at or below the prefixes."""
    if withheld := database.read(read_mapping, WITHHELD_SOURCES):
        found = sa.select(documents.c.uri).where(uri_filter(prefixes), documents.c.chunk_count > 0)
        back = {place for uri in database.column(found) for place in with_folders(uri)}
        still = {uri: since for uri, since in withheld.items() if uri not in back}
        database.write(write_mapping, WITHHELD_SOURCES, still)


def _erase(database: Database, prefixes: Sequence[str], chunk_ids: Sequence[int]) -> None:
    # What the check took out, and the steps on the way, may repeat any chunk that the model saw.
    has_uncited = sa.or_(*(sa.cast(messages.c[name], sa.Text) != "[]" for name in NOTHING_UNCITED))
    database.write(_erase_exposed, prefixes, has_uncited, NOTHING_UNCITED)
    database.write_in_turns(chunk_ids, erase_evidence, "Erasing from chats", "chunks")


def erase_evidence(connection: sa.Connection, chunk_ids: Collection[int]) -> int:
    """Erase every answer that cites one of the chunks, which can then be deleted. Gives how many.

    A refusal stays, and loses those of its near misses. A comment may quote either, so it goes too.
    """
    # The locks wait for the chats that are citing these chunks, or rating their answers, right now.
    connection.execute(sa.select(chunks.c.id).where(one_of(chunks.c.id, chunk_ids)).with_for_update())
    tables.upsert(connection, tables.erased_chunks, [{"chunk_id": id_} for id_ in chunk_ids], update=())
    held, citing_id = one_of(message_citations.c.chunk_id, chunk_ids), message_citations.c.message_id
    citing = messages.c.id.in_(sa.select(citing_id).where(held))
    rows = connection.execute(messages.select().where(citing).with_for_update()).all()
    rated = one_of(tables.feedback.c.message_id, [row.id for row in rows])
    connection.execute(tables.feedback.delete().where(rated))
    answers = {row.id: row.session_id for row in rows if row.found}
    chats = set(answers.values())
    connection.execute(sessions.select().where(one_of(sessions.c.id, chats)).with_for_update())
    memories = tables.session_memory.select().where(one_of(tables.session_memory.c.session_id, chats))
    for chat, turns in connection.execute(memories).all():
        questions = [turn for turn in turns if turn["role"] == "user"]
        tables.upsert(connection, tables.session_memory, [{"session_id": chat, "turns": questions}])
    connection.execute(messages.update().where(one_of(messages.c.id, answers)).values(ERASED_ANSWER))
    dropped = message_citations.delete().where(held | one_of(citing_id, answers))
    release(connection, set(connection.scalars(dropped.returning(message_citations.c.chunk_id))))
    return len(answers)


def _erase_exposed(
    connection: sa.Connection, prefixes: Sequence[str], which: Condition, erased: dict[str, Any]
) -> None:
    """The messages stay only in chats whose tokens could never read the prefixes."""
    chats = sessions.select().where(sessions.c.id.in_(sa.select(messages.c.session_id).where(which)))
    exposed = [chat.id for chat in connection.execute(chats) if overlap(chat.allowed, prefixes)]
    connection.execute(messages.update().where(which, one_of(messages.c.session_id, exposed)).values(erased))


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
    if database.read(read_fact, _MASKED_BY) == version:
        return False
    # Their chunks are yet to become history.
    is_old = (documents.c.chunk_count > 0) & ~documents.c.reader.concat(" ").startswith(f"{version} ")
    has_old_files = database.scalar(sa.select(sa.exists().where(is_old)))
    removed = sa.select(messages.c.id, messages.c.removed).where(sa.cast(messages.c.removed, sa.Text) != "[]")
    unchecked = {
        row.id: {secret for piece in row.removed for secret in secrets_in("answer.md", piece["text"])}
        for row in database.rows(removed)
    }
    history = _cited(database, ~chunks.c.current)
    changed = _mask(database, {row.id: secrets_in(row.path.rpartition("/")[2], row.text) for row in history})
    with database.writing() as connection:
        for message_id, secrets in unchecked.items():
            _rewrite(connection, messages.c.id == message_id, messages.c["removed", "steps"], secrets)
        write_fact(connection, _MASKED_BY, "" if has_old_files else version)
    return changed or any(unchecked.values())


def masked_chunk(chunk: Chunk, secrets: Collection[str]) -> Chunk:
    if not secrets:
        return chunk
    text, heading, *places = _masked([chunk.text, chunk.heading, *chunk.places], _pattern(secrets))
    return replace(chunk, text=text, heading=heading, places=tuple(places))


def unlike_words(secrets: Iterable[str]) -> set[str]:
    """Those that can be masked with no cue beside them. Elsewhere an ordinary word means itself."""
    return {secret for secret in secrets if not (secret.isalpha() and secret.islower())}


def _cited(database: Database, which: Condition) -> Sequence[Any]:
    query = sa.select(chunks.c.id, chunks.c.text, documents.c.path).join(documents)
    return database.rows(query.where(which, IS_CITED))


def _mask(database: Database, secrets_by_chunk: Mapping[int, Collection[str]]) -> bool:
    holding = [(chunk_id, secrets) for chunk_id, secrets in secrets_by_chunk.items() if secrets]
    for chunk_id, secrets in tracked(holding, "Masking old answers", "chunks"):
        with database.turn():
            database.write(_mask_chunk, chunk_id, secrets)
    return bool(holding)


def _mask_chunk(connection: sa.Connection, chunk_id: int, secrets: Collection[str]) -> None:
    # This waits for the chats that are citing it now. The mark stops an answer that is still being written.
    _rewrite(connection, chunks.c.id == chunk_id, chunks.c["text", "heading", "places"], secrets)
    tables.upsert(connection, tables.erased_chunks, [{"chunk_id": chunk_id}], update=())
    citing = sa.select(message_citations.c.message_id).filter_by(chunk_id=chunk_id).correlate(None)
    chats = sa.select(messages.c.session_id).where(messages.c.id.in_(citing)).correlate(None)
    said = sa.select(messages.c.id).where(messages.c.session_id.in_(chats)).correlate(None)
    # A user may have repeated it in their own words.
    odd = unlike_words(secrets)
    for key, chosen, names, hidden in (
        (sessions.c.id, chats, ["title"], odd),
        (messages.c.id, said, ["content", "removed", "steps"], odd),
        (messages.c.id, citing, ["content", "removed", "steps"], secrets),
        (tables.session_memory.c.session_id, chats, ["turns"], secrets),
        (tables.feedback.c.message_id, said, ["comment"], secrets),
        (tables.question_meanings.c.message_id, said, ["subject", "context"], odd),
        (message_citations.c.message_id, citing, ["quote", "uri"], secrets),
    ):
        _rewrite(connection, key.in_(chosen), key.table.c[*names,], hidden)


def _rewrite(connection: sa.Connection, which: Condition, columns: Any, secrets: Collection[str]) -> None:
    if not secrets:
        return
    table, names, pattern = columns[0].table, columns.keys(), _pattern(secrets)
    query = sa.select(*table.primary_key, *columns).where(which).with_for_update()
    for row in connection.execute(query).mappings().all():
        if changes := {name: new for name in names if (new := _masked(row[name], pattern)) != row[name]}:
            connection.execute(table.update().where(*(key == row[key] for key in table.primary_key)), changes)


def _masked(value: Any, pattern: re.Pattern[str]) -> Any:
    if isinstance(value, dict):
        return {key: one if key in ("role", "tool") else _masked(one, pattern) for key, one in value.items()}
    if isinstance(value, list):
        return [_masked(item, pattern) for item in value]
    if not isinstance(value, str):
        return value
    # A chunk keeps its number of lines, since each has a locator.
    return pattern.sub(lambda hit: _MASK + "\n" * hit[0].count("\n"), value)


def _found(secrets: Iterable[str], text: str) -> set[str]:
    return {secret for secret in secrets if secret in text and _pattern([secret]).search(text)}


def _pattern(secrets: Iterable[str]) -> re.Pattern[str]:
    """Not a part of a longer word, unless it follows an option, as in `-pSecret`, or an address's escape."""
    # An answer is Markdown, which may escape any sign in it.
    spelled = (r"\\?".join(map(re.escape, secret)) for secret in sorted(secrets, key=len, reverse=True))
    start = r"(?<![^\W_])|(?<=-[A-Za-z])|(?<=%[0-9A-F]{2})|(?<=\\[nt])"
    return re.compile(rf"(?:{start})\\?(?:{'|'.join(spelled)})(?![^\W_])")
