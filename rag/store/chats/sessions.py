"""Durable chats. Everything here is done for one caller, who never sees another's sessions."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import sqlalchemy as sa
from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

from istok.config.errors import IstokError
from istok.config.notices import Code, Wording
from istok.rag.store import cited_chunks
from istok.rag.store.access.rights import Losses, losses_of, rights_to_chunks
from istok.rag.store.access.tokens import Caller
from istok.rag.store.chat_tables import (
    erased_chunks,
    message_citations,
    messages,
    session_memory,
    sessions,
    unanswered,
)
from istok.rag.store.chats.messages import (
    NOTHING_UNCITED,
    Message,
    Question,
    Session,
    read_messages,
    read_unanswered,
)
from istok.rag.store.database import Database, batches
from istok.rag.store.tables import chunks
from istok.rag.text.terms import folded
from istok.rag.values import Answer, Limit, Rights, Turn

ERASED = "[erased]"
# What is left of an answer after a purge.
ERASED_ANSWER = {"content": ERASED, "erased": True, "warnings": [], "notices": [], **NOTHING_UNCITED}
_NO_SUCH_CHAT = Code.NO_SUCH_CHAT("There is no such session.")
_TITLE_CHARS = 80
_LOCK_NOT_AVAILABLE = "55P03"


class NotFoundError(IstokError):
    """The thing does not exist, or is not the caller's to see. The two are never told apart."""

    _default = Code.NOT_FOUND


def _met_a_lock(error: BaseException) -> bool:
    driver_error = getattr(error.__cause__, "orig", None)
    return getattr(driver_error, "sqlstate", None) == _LOCK_NOT_AVAILABLE


_retry_on_locks = retry(
    retry=retry_if_exception(_met_a_lock), wait=wait_random(0, 0.2), stop=stop_after_delay(60), reraise=True
)


class Chats:
    def __init__(self, database: Database, caller: Caller) -> None:
        self._database = database
        self._caller = caller

    def create(self, title: str | None = None) -> Session:
        now = datetime.now(UTC)
        session = Session(id=str(uuid.uuid4()), title=title or None, created_at=now, updated_at=now)
        owner = {"user_id": self._caller.user, "allowed": self._caller.prefixes}
        with self._database.writing() as connection:
            connection.execute(sessions.insert(), session.model_dump() | owner)
        return session

    def newest(self, limit: int, offset: int = 0, holding: str = "") -> list[Session]:
        """With `holding`, those whose title or questions have all its words. Answers may be withheld."""
        words = folded(holding).lower().split()
        query = sessions.select().where(sessions.c.user_id == self._caller.user)
        with (
            self._database.reading() as connection,
            connection.execute(query.order_by(sessions.c.updated_at.desc(), sessions.c.id)) as rows,
        ):
            visible = (row for row in rows if self._caller.covers(row.allowed))
            if words:
                visible = (row for row in visible if _holds(connection, row, words))
            return [_session_of(row) for row in islice(visible, offset, offset + limit)]

    def read(self, session_id: str) -> tuple[Session, list[Message], list[Question]]:
        with self._database.reading() as connection:
            losses = losses_of(connection, self._caller.limit)
            found = read_messages(connection, messages.c.session_id == _checked(session_id), losses)
            waiting = read_unanswered(connection, session_id)
            # Checked last: a wider token may have written since the reading began.
            return _session_of(self._own(connection, session_id)), found, waiting

    def memory(self, session_id: str) -> list[Turn]:
        with self._database.reading() as connection:
            turns = _memory(connection, _checked(session_id))
            self._own(connection, session_id)
            losses = losses_of(connection, self._caller.limit)
            if losses.versions and any(
                each.withheld
                for each in read_messages(connection, messages.c.session_id == session_id, losses)
            ):
                # The memory does not say which answer a turn came from.
                return [turn for turn in turns if turn.role == "user"]
            return turns

    @_retry_on_locks
    def rename(self, session_id: str, title: str) -> Session:
        with self._writing() as connection:
            session = _session_of(self._own(connection, session_id, lock=True))
            _set_title(connection, session_id, title)
            return session.model_copy(update={"title": title})

    @_retry_on_locks
    def begin(self, session_id: str, question: Question, deadline: datetime) -> None:
        """Keep a question until it is answered, in place of an earlier try at it."""
        with self._writing() as connection:
            session = self._own(connection, session_id, lock=True)
            _drop_unanswered(connection, session_id, unanswered.c.content == question.content)
            row = question.model_dump() | {"session_id": session_id, "deadline": deadline}
            connection.execute(unanswered.insert(), row)
            self._touch(connection, session_id, session.title or _title(question.content))

    @_retry_on_locks
    def fail(self, question_id: str, failure: Wording) -> None:
        """Say why a question that this caller began has no answer."""
        with self._writing() as connection:
            this = unanswered.c.id == question_id
            connection.execute(unanswered.update().where(this).values(failure=failure.model_dump()))

    @_retry_on_locks
    def dismiss(self, session_id: str, question_id: str) -> None:
        with self._writing() as connection:
            session = self._own(connection, session_id, lock=True)
            this = unanswered.c.id == question_id
            was_named_after_one = session.title in map(_title, _questions(connection, session_id))
            if not (question_id.isprintable() and _drop_unanswered(connection, session_id, this)):
                raise NotFoundError("There is no such question.")
            titles = [_title(question) for question in _questions(connection, session_id)]
            if was_named_after_one and session.title not in titles:
                _set_title(connection, session_id, titles[0] if titles else None)

    @_retry_on_locks
    def record(
        self,
        session_id: str,
        question: str,
        answer: Answer,
        remember: Callable[[Sequence[Turn]], Sequence[Turn]],
        sources: Sequence[str] = (),
    ) -> Message:
        """Store a question, its answer and the citations, all or nothing. `remember` bounds the memory."""
        with self._writing() as connection:
            session = self._own(connection, session_id, lock=True)
            # Before this pair is added.
            title = _title(question) if _needs_title(connection, session, answer) else session.title
            pair = {"session_id": session_id, "mode": answer.mode, "sources": list(sources)}
            message = _add_pair(connection, question, answer, pair, self._caller.limit)
            _drop_unanswered(connection, session_id, unanswered.c.content == question)
            if not message.pleasantry:
                turns = [*_memory(connection, session_id), Turn("user", question)]
                if answer.own_words and not message.erased:
                    turns.append(Turn("assistant", answer.own_words))
                _save_memory(connection, session_id, remember(turns))
            self._touch(connection, session_id, title)
            return message

    @_retry_on_locks
    def delete(self, session_id: str) -> None:
        cited = sa.select(message_citations.c.chunk_id).join(messages).distinct()
        with self._writing() as connection:
            self._own(connection, session_id, lock=True)
            chunk_ids = connection.scalars(cited.where(messages.c.session_id == session_id)).all()
            connection.execute(sessions.delete().where(sessions.c.id == session_id))
            cited_chunks.release(connection, chunk_ids)

    @contextmanager
    def _writing(self) -> Iterator[sa.Connection]:
        with self._database.writing() as connection:
            if self._database.is_postgres:
                # An ingest locks the same rows in another order. A chat backs off and tries again well
                # before PostgreSQL would call it a deadlock and perhaps end the ingest.
                connection.exec_driver_sql("SET LOCAL lock_timeout = '200ms'")
            yield connection

    def _touch(self, connection: sa.Connection, session_id: str, title: str) -> None:
        # The caller's limit covers the session's, so from now on the session may hold that much.
        changes = {"title": title, "allowed": self._caller.prefixes, "updated_at": datetime.now(UTC)}
        connection.execute(sessions.update().where(sessions.c.id == session_id).values(changes))

    def _own(self, connection: sa.Connection, session_id: str, *, lock: bool = False) -> Any:
        query = sessions.select().where(
            sessions.c.id == _checked(session_id), sessions.c.user_id == self._caller.user
        )
        row = connection.execute(query.with_for_update() if lock else query).first()
        if row is None or not self._caller.covers(row.allowed):
            raise NotFoundError(_NO_SUCH_CHAT)
        return row


def erase_evidence(connection: sa.Connection, chunk_ids: Iterable[int]) -> int:
    """Erase every answer that cites one of the chunks, which can then be deleted. Gives how many.

    A refusal stays, and loses those of its near misses.
    """
    cited: set[int] = set()
    quoting: set[int] = set()
    for batch in batches(chunk_ids):
        # Waits for the chats that are citing these chunks right now.
        connection.execute(sa.select(chunks.c.id).where(chunks.c.id.in_(batch)).with_for_update())
        marks = [{"chunk_id": chunk_id} for chunk_id in batch]
        connection.execute(cited_chunks.insert_if_absent(connection, erased_chunks), marks)
        held = message_citations.c.chunk_id.in_(batch)
        by_refusal = sa.exists().where(messages.c.id == message_citations.c.message_id, ~messages.c.found)
        near_misses = message_citations.delete().where(held, by_refusal)
        cited.update(connection.scalars(near_misses.returning(message_citations.c.chunk_id)))
        citing = sa.select(message_citations.c.message_id).where(held)
        quoting.update(connection.scalars(citing))
    for batch in batches(sorted(quoting)):
        affected = sa.select(messages.c.session_id).where(messages.c.id.in_(batch))
        locked = sa.select(sessions.c.id).where(sessions.c.id.in_(affected)).with_for_update()
        for session_id in connection.scalars(locked).all():
            questions = [turn for turn in _memory(connection, session_id) if turn.role == "user"]
            _save_memory(connection, session_id, questions)
        connection.execute(messages.update().where(messages.c.id.in_(batch)).values(ERASED_ANSWER))
        dropped = message_citations.delete().where(message_citations.c.message_id.in_(batch))
        cited.update(connection.scalars(dropped.returning(message_citations.c.chunk_id)))
    cited_chunks.release(connection, sorted(cited))
    return len(quoting)


def _add_pair(
    connection: sa.Connection, question: str, answer: Answer, pair: dict[str, Any], limit: Limit | None
) -> Message:
    version = limit.version if isinstance(limit, Rights) else None
    pair = pair | {"erased": False, "created_at": datetime.now(UTC), "rights_version": version}
    reply = answer.model_dump(
        include={"found", "model", "checked", "pleasantry", "warnings", "notices", *NOTHING_UNCITED}
    ) | {"content": _storable(answer.answer)}
    if not answer.found:
        cited = [place for place in answer.related if cited_chunks.hold(connection, [place])]
    elif cited_chunks.hold(connection, answer.citations):
        cited = answer.citations
    else:
        cited, reply = [], reply | ERASED_ANSWER
    connection.execute(messages.insert().values(role="user", content=question, **pair))
    message_id = connection.scalar(
        messages.insert().values(role="assistant", **pair | reply).returning(messages.c.id)
    )
    if cited:
        known = rights_to_chunks(connection, [int(each.chunk_id) for each in cited], limit)
        rows = []
        for each in cited:
            project_id, feature = known.get(int(each.chunk_id), (None, None))
            stored = {"chunk_id": int(each.chunk_id), "project_id": project_id, "feature": feature}
            rows.append(each.model_dump() | stored | {"message_id": message_id})
        connection.execute(message_citations.insert(), rows)
    return read_messages(connection, messages.c.id == message_id, Losses({}))[0]


def _drop_unanswered(connection: sa.Connection, session_id: str, which: sa.ColumnElement[bool]) -> int:
    return connection.execute(
        unanswered.delete().where(unanswered.c.session_id == session_id, which)
    ).rowcount


def _questions(connection: sa.Connection, session_id: str) -> list[str]:
    """The answered ones first, each kind in the order of asking."""
    answered = sa.select(messages.c.content).where(
        messages.c.session_id == session_id, messages.c.role == "user"
    )
    waiting = (question.content for question in read_unanswered(connection, session_id))
    return [*connection.scalars(answered.order_by(messages.c.id)), *waiting]


def _holds(connection: sa.Connection, session: Any, words: Sequence[str]) -> bool:
    # Not in SQL: SQLite knows the case of ASCII letters alone.
    text = folded("\n".join([session.title or "", *_questions(connection, session.id)])).lower()
    return all(word in text for word in words)


def _set_title(connection: sa.Connection, session_id: str, title: str | None) -> None:
    connection.execute(sessions.update().where(sessions.c.id == session_id).values(title=title))


def _needs_title(connection: sa.Connection, session: Any, answer: Answer) -> bool:
    """A chat that was named after a greeting is renamed after its first real question."""
    if session.title is None:
        return True
    own = messages.c.session_id == session.id
    real = sa.exists().where(own, messages.c.role == "assistant", messages.c.pleasantry.is_(None))
    first = connection.scalar(
        sa.select(messages.c.content).where(own, ~real.correlate(None)).order_by(messages.c.id).limit(1)
    )
    return not answer.pleasantry and first is not None and session.title == _title(first)


def _checked(session_id: str) -> str:
    if not session_id.isprintable():
        raise NotFoundError(_NO_SUCH_CHAT)
    return session_id


def _storable(text: str) -> str:
    """PostgreSQL holds no NUL, and a model may write one."""
    return text.replace("\0", "\ufffd")


def _title(question: str) -> str:
    line = " ".join(question.split())
    return line if len(line) <= _TITLE_CHARS else line[: _TITLE_CHARS - 1].rstrip() + "…"


def _session_of(row: Any) -> Session:
    return Session.model_validate(row, from_attributes=True)


def _memory(connection: sa.Connection, session_id: str) -> list[Turn]:
    query = sa.select(session_memory.c.turns).where(session_memory.c.session_id == session_id)
    return [Turn(**turn) for turn in connection.scalar(query) or ()]


def _save_memory(connection: sa.Connection, session_id: str, turns: Sequence[Turn]) -> None:
    connection.execute(session_memory.delete().where(session_memory.c.session_id == session_id))
    connection.execute(
        session_memory.insert(), {"session_id": session_id, "turns": [asdict(turn) for turn in turns]}
    )
