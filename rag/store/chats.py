"""Durable chats. Everything here is done for one caller, who never sees another's sessions."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel
from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

from istok.config.errors import IstokError
from istok.rag.store import cited_chunks
from istok.rag.store.chat_tables import erased_chunks, message_citations, messages, session_memory, sessions
from istok.rag.store.database import Database, batches
from istok.rag.store.moments import Moment
from istok.rag.store.tables import chunks
from istok.rag.store.tokens import Caller
from istok.rag.values import Answer, Citation, Mode, Removed, Turn

ERASED = "[erased]"
_TITLE_CHARS = 80
_LOCK_NOT_AVAILABLE = "55P03"


class NotFoundError(IstokError):
    """The thing does not exist, or is not the caller's to see. The two are never told apart."""


class Session(BaseModel):
    id: str
    title: str | None
    created_at: Moment
    updated_at: Moment


class StoredCitation(Citation):
    # The cited text is no longer in its document as it was.
    outdated: bool


class Message(BaseModel):
    id: str
    role: Literal["user", "assistant"]
    content: str
    mode: Mode
    citations: list[StoredCitation]
    found: bool | None
    model: str | None
    removed: list[Removed]
    warnings: list[str]
    erased: bool
    created_at: Moment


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
        owner = {"user_id": self._caller.user, "allowed": self._caller.allowed}
        with self._database.writing() as connection:
            connection.execute(sessions.insert(), session.model_dump() | owner)
        return session

    def newest(self, limit: int, offset: int = 0) -> list[Session]:
        query = sessions.select().where(sessions.c.user_id == self._caller.user)
        with (
            self._database.reading() as connection,
            connection.execute(query.order_by(sessions.c.updated_at.desc(), sessions.c.id)) as rows,
        ):
            visible = (row for row in rows if self._caller.may_read(row.allowed))
            return [_session_of(row) for row in islice(visible, offset, offset + limit)]

    def read(self, session_id: str) -> tuple[Session, list[Message]]:
        with self._database.reading() as connection:
            found = _messages(connection, messages.c.session_id == _checked(session_id))
            # Checked last: a wider token may have written since the reading began.
            return _session_of(self._own(connection, session_id)), found

    def memory(self, session_id: str) -> list[Turn]:
        with self._database.reading() as connection:
            turns = _memory(connection, _checked(session_id))
            self._own(connection, session_id)
            return turns

    @_retry_on_locks
    def record(
        self,
        session_id: str,
        question: str,
        answer: Answer,
        remember: Callable[[Sequence[Turn]], Sequence[Turn]],
    ) -> Message:
        """Store a question, its answer and the citations, all or nothing. `remember` bounds the memory."""
        now = datetime.now(UTC)
        with self._writing() as connection:
            session = self._own(connection, session_id, lock=True)
            erased = not cited_chunks.hold(connection, answer.citations)
            if erased:
                answer = answer.model_copy(update={"answer": ERASED, "citations": [], "removed": []})
            common = {"session_id": session_id, "mode": answer.mode, "created_at": now}
            connection.execute(
                messages.insert().values(role="user", content=question, erased=False, **common)
            )
            message_id = connection.scalar(
                messages.insert()
                .values(role="assistant", content=_storable(answer.answer), erased=erased, **common)
                .values(answer.model_dump(include={"found", "model", "removed", "warnings"}))
                .returning(messages.c.id)
            )
            if answer.citations:
                rows = [
                    citation.model_dump() | {"message_id": message_id, "chunk_id": int(citation.chunk_id)}
                    for citation in answer.citations
                ]
                connection.execute(message_citations.insert(), rows)
            turns = [*_memory(connection, session_id), Turn("user", question)]
            if answer.mode != "search" and not erased:
                turns.append(Turn("assistant", answer.answer))
            _save_memory(connection, session_id, remember(turns))
            # The caller's limit covers the session's, so from now on the session may hold that much.
            connection.execute(
                sessions.update()
                .where(sessions.c.id == session_id)
                .values(title=session.title or _title(question), allowed=self._caller.allowed, updated_at=now)
            )
            return _messages(connection, messages.c.id == message_id)[0]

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

    def _own(self, connection: sa.Connection, session_id: str, *, lock: bool = False) -> Any:
        query = sessions.select().where(
            sessions.c.id == _checked(session_id), sessions.c.user_id == self._caller.user
        )
        row = connection.execute(query.with_for_update() if lock else query).first()
        if row is None or not self._caller.may_read(row.allowed):
            raise NotFoundError("There is no such session.")
        return row


def erase_evidence(connection: sa.Connection, chunk_ids: Iterable[int]) -> int:
    """Erase every answer that cites one of the chunks, which can then be deleted. Gives how many."""
    cited: set[int] = set()
    quoting: set[int] = set()
    for batch in batches(chunk_ids):
        # Waits for the chats that are citing these chunks right now.
        connection.execute(sa.select(chunks.c.id).where(chunks.c.id.in_(batch)).with_for_update())
        marks = [{"chunk_id": chunk_id} for chunk_id in batch]
        connection.execute(cited_chunks.insert_if_absent(connection, erased_chunks), marks)
        citing = sa.select(message_citations.c.message_id).where(message_citations.c.chunk_id.in_(batch))
        quoting.update(connection.scalars(citing))
    for batch in batches(sorted(quoting)):
        affected = sa.select(messages.c.session_id).where(messages.c.id.in_(batch))
        locked = sa.select(sessions.c.id).where(sessions.c.id.in_(affected)).with_for_update()
        for session_id in connection.scalars(locked).all():
            questions = [turn for turn in _memory(connection, session_id) if turn.role == "user"]
            _save_memory(connection, session_id, questions)
        connection.execute(
            messages.update()
            .where(messages.c.id.in_(batch))
            .values(content=ERASED, erased=True, removed=[], warnings=[])
        )
        dropped = message_citations.delete().where(message_citations.c.message_id.in_(batch))
        cited.update(connection.scalars(dropped.returning(message_citations.c.chunk_id)))
    cited_chunks.release(connection, sorted(cited))
    return len(quoting)


def _checked(session_id: str) -> str:
    if not session_id.isprintable():
        raise NotFoundError("There is no such session.")
    return session_id


def _storable(text: str) -> str:
    """PostgreSQL holds no NUL, and a model may write one."""
    return text.replace("\0", "\ufffd")


def _title(question: str) -> str:
    line = " ".join(question.split())
    return line if len(line) <= _TITLE_CHARS else line[: _TITLE_CHARS - 1].rstrip() + "…"


def _session_of(row: Any) -> Session:
    return Session.model_validate(row, from_attributes=True)


def _messages(connection: sa.Connection, which: sa.ColumnElement[bool]) -> list[Message]:
    # Messages first: an answer that this reading sees was committed together with its citations.
    rows = connection.execute(messages.select().where(which).order_by(messages.c.id)).mappings().all()
    citations = defaultdict(list)
    cited = sa.select(message_citations, chunks.c.current).select_from(message_citations)
    for row in connection.execute(cited.join(messages).join(chunks).where(which).order_by("n")).mappings():
        extra = {"chunk_id": str(row["chunk_id"]), "outdated": not row["current"]}
        citations[row["message_id"]].append(StoredCitation.model_validate({**row, **extra}))
    return [
        Message.model_validate(
            {
                **row,
                "id": str(row["id"]),
                "citations": citations[row["id"]],
                "removed": row["removed"] or [],
                "warnings": row["warnings"] or [],
            }
        )
        for row in rows
    ]


def _memory(connection: sa.Connection, session_id: str) -> list[Turn]:
    query = sa.select(session_memory.c.turns).where(session_memory.c.session_id == session_id)
    return [Turn(**turn) for turn in connection.scalar(query) or ()]


def _save_memory(connection: sa.Connection, session_id: str, turns: Sequence[Turn]) -> None:
    connection.execute(session_memory.delete().where(session_memory.c.session_id == session_id))
    connection.execute(
        session_memory.insert(), {"session_id": session_id, "turns": [asdict(turn) for turn in turns]}
    )
