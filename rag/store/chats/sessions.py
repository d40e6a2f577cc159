"""Durable chats. Everything here is done for one caller, who never sees another's sessions."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel, Field
from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

from istok.config.errors import Code, IstokError, Wording
from istok.rag import uris
from istok.rag.store import tables
from istok.rag.store.access.callers import Caller, Right, lost_rights
from istok.rag.store.access.scopes import FEATURE_OF_DOCUMENT, PROJECT_OF_DOCUMENT, within_limit
from istok.rag.store.database import Database, read_mapping
from istok.rag.store.documents.catalog import chunk_row, document_ids, release
from istok.rag.store.documents.origins import WITHHELD_SOURCES, with_folders
from istok.rag.store.tables import chunks, documents, message_citations, messages, sessions, unanswered
from istok.rag.text.terms import folded
from istok.rag.values import Answer, Chunk, Citation, Contact, Document, Mode, Removed, Rights, Step, Turn

WITHHELD, ERASED = "[withheld]", "[erased]"
# These parts of an answer may name or repeat anything that its asker could read, whether it is cited or not.
NOTHING_UNCITED: dict[str, Any] = {"removed": [], "steps": [], "contacts": []}
_NO_CONTENT: dict[str, Any] = {"warnings": [], "notices": [], **NOTHING_UNCITED}
ERASED_ANSWER = {"content": ERASED, "erased": True, **_NO_CONTENT}

_CITED_FILE = documents.c.uri.label("file"), tables.IN_SEARCH.label("in_search")
_CITED = message_citations.join(messages).join(chunks).join(documents)
# The rows that `Losses.cover` reads.
CITATIONS = sa.select(message_citations, messages.c.rights_version, *_CITED_FILE).select_from(_CITED)
_TITLE_CHARS = 80
_LOCK_NOT_AVAILABLE = "55P03"
_NEW_MESSAGE = messages.insert().returning(messages.c.id)
_SESSION = sessions.select().filter_by(id=sa.bindparam("id"), user_id=sa.bindparam("user"))


class Session(BaseModel):
    id: str
    title: str | None
    created_at: datetime
    updated_at: datetime


class StoredCitation(Citation):
    # The cited text is no longer in its document as it was.
    outdated: bool


class Feedback(BaseModel):
    helpful: bool
    comment: str | None


class Message(BaseModel):
    id: str
    role: Literal["user", "assistant"]
    content: str
    mode: Mode
    sources: list[str] = Field(description="The sources that the question was limited to.")
    citations: list[StoredCitation]
    related: list[StoredCitation]
    found: bool | None
    model: str | None
    checked: Literal["review", "local"] | None
    pleasantry: Literal["greeting", "thanks", "help"] | None
    removed: list[Removed]
    warnings: list[str]
    notices: list[Wording]
    steps: list[Step]
    contacts: list[Contact]
    read_as: str | None = Field(description="How a refused follow-up was read. An answer says so itself.")
    erased: bool
    withheld: bool = Field(False, description="The answer rests on a source that you cannot read now.")
    feedback: Feedback | None = Field(None, description="Your rating of this answer.")
    created_at: datetime


class Question(BaseModel):
    """A question that has no answer. It is kept apart from the messages, which are whole pairs."""

    id: str
    content: str
    mode: Mode
    sources: list[str]
    failure: Wording | None = Field(None, description="Null while the answer is being written.")
    created_at: datetime


@dataclass(frozen=True, slots=True)
class Losses:
    """What a caller could once read and now may not."""

    # The rights that they have not got back, each with the version that lost it.
    versions: dict[Right, int]
    # The uris that are withheld from everyone, and when the latest within the caller's limit was.
    withheld: dict[str, str] = field(default_factory=dict)
    withheld_at: str = ""

    def since(self, version: int | None) -> bool:
        """Whether the user has lost any right that they may have had at that version."""
        return any(lost_in > (version or 0) for lost_in in self.versions.values())

    def cover(self, cited: Any) -> bool:
        """Whether a citation is lost. One whose right is not known may rest on anything that the user had."""
        if any(uri in self.withheld for uri in (f"chunk://{cited.chunk_id}", *with_folders(cited.file))):
            return True
        right = cited.project_id, cited.feature
        return self.since(cited.rights_version) if cited.project_id is None else right in self.versions


def losses_of(connection: sa.Connection, caller: Caller) -> Losses:
    withheld = read_mapping(connection, WITHHELD_SOURCES)
    latest = max((at for uri, at in withheld.items() if overlap(caller.prefixes, [uri])), default="")
    versions = lost_rights(connection, caller.user) if isinstance(caller.allowed, Rights) else {}
    return Losses(versions, withheld, latest)


def row_id(text: str) -> int:
    """An id as a client has sent it. No row has 0, which stands for one that fits no 64-bit column."""
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 18 else 0


def overlap(allowed: Sequence[str] | None, prefixes: Sequence[str]) -> bool:
    """Whether a token with that limit can read anything at or below the prefixes."""
    limits = (limit for written in allowed or () for limit in uris.spellings(written))
    return allowed is None or any(uris.within(a, b) or uris.within(b, a) for a in limits for b in prefixes)


def read_messages(connection: sa.Connection, which: sa.ColumnElement[bool], losses: Losses) -> list[Message]:
    # Messages first: an answer that this reading sees was committed together with its citations.
    rated = sa.select(messages, tables.feedback).outerjoin(tables.feedback)
    rows = connection.execute(rated.where(which).order_by(messages.c.id)).mappings().all()
    citations = defaultdict(list)
    for row in connection.execute(CITATIONS.where(which).order_by("n")):
        citations[row.message_id].append(row)
    return [_message(row, citations[row["id"]], losses) for row in rows]


def _message(row: sa.RowMapping, cited: list[Any], losses: Losses) -> Message:
    readable = [
        {**each._mapping, "chunk_id": str(each.chunk_id), "outdated": not each.in_search}
        for each in cited
        if not losses.cover(each)
    ]
    fields: dict[str, Any] = {
        **row,
        **{name: row[name] or [] for name in ("sources", *_NO_CONTENT)},
        "id": str(row["id"]),
        "feedback": row["rated_at"] and dict(row),
        "citations": readable if row["found"] else [],
        "related": [] if row["found"] else readable,
    }
    has_lost = losses.since(row["rights_version"])
    if has_lost or row["created_at"].isoformat() < losses.withheld_at:
        fields |= NOTHING_UNCITED
    # Help names all that the user had.
    if (row["found"] and len(readable) < len(cited)) or (has_lost and row["pleasantry"] == "help"):
        fields |= {"content": WITHHELD, "withheld": True, "citations": [], **_NO_CONTENT}
    return Message.model_validate(fields)


def read_unanswered(connection: sa.Connection, session_id: str) -> list[Question]:
    query = unanswered.select().where(unanswered.c.session_id == session_id).order_by(unanswered.c.created_at)
    # A service that was killed has had no chance to say so.
    interrupted, now = Code.INTERRUPTED().wording, datetime.now(UTC)
    return [
        Question(**dict(row._mapping, failure=row.failure or (interrupted if row.deadline < now else None)))
        for row in connection.execute(query)
    ]


class NotFoundError(IstokError):
    """The thing does not exist, or is not the caller's to see. The two are never told apart."""

    _default = Code.NOT_FOUND


class Recorded(NamedTuple):
    id: str
    # A purge came while the answer was being written. It may also have taken some of the near misses.
    erased: bool
    related: list[Citation]


def _met_a_lock(error: BaseException) -> bool:
    driver_error = getattr(error.__cause__, "orig", None)
    return getattr(driver_error, "sqlstate", None) == _LOCK_NOT_AVAILABLE


_retry_on_locks = retry(
    retry=retry_if_exception(_met_a_lock), wait=wait_random(0, 0.2), stop=stop_after_delay(60), reraise=True
)


class Chats:
    def __init__(self, database: Database, caller: Caller) -> None:
        self._database, self.caller = database, caller

    def create(self, title: str | None = None) -> Session:
        now = datetime.now(UTC)
        session = Session(id=str(uuid.uuid4()), title=title or None, created_at=now, updated_at=now)
        owner = {"user_id": self.caller.user, "allowed": self.caller.prefixes}
        self._database.execute(sessions.insert().values(session.model_dump() | owner))
        return session

    def newest(self, limit: int, offset: int = 0, holding: str = "") -> list[Session]:
        """With `holding`, those whose title or questions have all its words. Answers may be withheld."""
        words = folded(holding).lower().split()
        own = sessions.select().filter_by(user_id=self.caller.user)
        query = own.order_by(sessions.c.updated_at.desc(), sessions.c.id)
        with self._database.reading() as connection, connection.execute(query) as rows:
            visible = (row for row in rows if self.caller.covers(row.allowed))
            if words:
                visible = (row for row in visible if _holds(connection, row, words))
            return [Session(**row._mapping) for row in islice(visible, offset, offset + limit)]

    def read(self, session_id: str) -> tuple[Session, list[Message], list[Question]]:
        with self._database.reading() as connection:
            session = Session(**self._own(connection, session_id)._mapping)
            losses = losses_of(connection, self.caller)
            found = read_messages(connection, messages.c.session_id == session_id, losses)
            return session, found, read_unanswered(connection, session_id)

    def memory(self, session_id: str) -> list[Turn]:
        with self._database.reading() as connection:
            self._own(connection, session_id)
            turns, losses = _memory(connection, session_id), losses_of(connection, self.caller)
            own = messages.c.session_id == session_id
            said = read_messages(connection, own, losses) if losses.versions or losses.withheld else []
        # The memory does not say which answer a turn came from.
        return [turn for turn in turns if turn.role == "user" or not any(each.withheld for each in said)]

    @_retry_on_locks
    def rename(self, session_id: str, title: str) -> Session:
        with self._writing(session_id) as (connection, session):
            _change(connection, session_id, title=title)
            return Session(**dict(session._mapping, title=title))

    @_retry_on_locks
    def begin(self, session_id: str, question: Question, deadline: datetime) -> None:
        """Keep a question until it is answered, in place of an earlier try at it."""
        with self._writing(session_id) as (connection, session):
            connection.execute(unanswered.delete().filter_by(session_id=session_id, content=question.content))
            row = question.model_dump() | {"session_id": session_id, "deadline": deadline}
            connection.execute(unanswered.insert(), row)
            self._touch(connection, session_id, session.title or _title(question.content))

    def fail(self, question_id: str, failure: Wording) -> None:
        """Say why a question that this caller began has no answer."""
        this = unanswered.update().filter_by(id=question_id)
        self._database.execute(this.values(failure=failure.model_dump()))

    @_retry_on_locks
    def dismiss(self, session_id: str, question_id: str) -> None:
        with self._writing(session_id) as (connection, session):
            this = unanswered.delete().filter_by(session_id=session_id, id=question_id)
            was_named_after_one = session.title in map(_title, _questions(connection, session_id))
            if not (question_id.isprintable() and connection.execute(this).rowcount):
                raise NotFoundError("There is no such question.")
            titles = [_title(question) for question in _questions(connection, session_id)]
            if was_named_after_one and session.title not in titles:
                _change(connection, session_id, title=titles[0] if titles else None)

    @_retry_on_locks
    def record(
        self,
        session_id: str,
        question: str,
        answer: Answer,
        remember: Callable[[Sequence[Turn]], Sequence[Turn]],
        sources: Sequence[str] = (),
    ) -> Recorded:
        """Store a question, its answer and the citations, all or nothing. `remember` bounds the memory."""
        with self._writing(session_id) as (connection, session):
            # Before this pair is added.
            title = _title(question) if _needs_title(connection, session, answer) else session.title
            pair = {"session_id": session_id, "mode": answer.mode, "sources": list(sources)}
            message = _add_pair(connection, question, answer, pair, self.caller)
            connection.execute(unanswered.delete().filter_by(session_id=session_id, content=question))
            if not answer.pleasantry:
                turns = [*_memory(connection, session_id), Turn("user", question)]
                if answer.own_words and not message.erased:
                    turns.append(Turn("assistant", answer.own_words))
                kept = [asdict(turn) for turn in remember(turns)]
                tables.upsert(connection, tables.session_memory, [{"session_id": session_id, "turns": kept}])
            self._touch(connection, session_id, title)
            return message

    def rate(
        self, message_id: str, rating: Feedback | None, *, keep_comment: bool = False
    ) -> Feedback | None:
        """Put a rating of one of the caller's answers in place of an earlier one. None takes that back."""
        answer = messages.c.id == row_id(message_id), messages.c.role == "assistant", ~messages.c.erased
        own = sessions.select().join(messages).where(*answer, sessions.c.user_id == self.caller.user)
        earlier = tables.feedback.delete().filter_by(message_id=row_id(message_id))
        with self._database.writing() as connection:
            chat = connection.execute(own.with_for_update(of=messages)).first()
            if not (chat and self.caller.covers(chat.allowed)):
                raise NotFoundError("There is no such answer.")
            comment = connection.scalars(earlier.returning(tables.feedback.c.comment)).first()
            if rating and keep_comment and rating.comment is None:
                rating = Feedback(helpful=rating.helpful, comment=comment)
            if rating:
                row = int(message_id), rating.helpful, rating.comment, datetime.now(UTC)
                tables.upsert(connection, tables.feedback, [row])
        return rating

    @_retry_on_locks
    def delete(self, session_id: str) -> None:
        cited = sa.select(message_citations.c.chunk_id).join(messages).filter_by(session_id=session_id)
        with self._writing(session_id) as (connection, _):
            chunk_ids = set(connection.scalars(cited))
            connection.execute(sessions.delete().filter_by(id=session_id))
            release(connection, chunk_ids)

    @contextmanager
    def _writing(self, session_id: str) -> Iterator[tuple[sa.Connection, Any]]:
        """A transaction that holds the session's row."""
        with self._database.writing() as connection:
            if self._database.is_postgres:
                # An ingest locks the same rows in another order. A chat backs off and tries again well
                # before PostgreSQL would call it a deadlock and perhaps end the ingest.
                connection.exec_driver_sql("SET LOCAL lock_timeout = '200ms'")
            yield connection, self._own(connection, session_id, lock=True)

    def _touch(self, connection: sa.Connection, session_id: str, title: str) -> None:
        # The caller's limit covers the session's, so from now on the session may hold that much.
        allowed = self.caller.prefixes
        _change(connection, session_id, title=title, allowed=allowed, updated_at=datetime.now(UTC))

    def _own(self, connection: sa.Connection, session_id: str, *, lock: bool = False) -> Any:
        query = _SESSION.with_for_update() if lock else _SESSION
        own = {"id": session_id, "user": self.caller.user}
        row = session_id.isprintable() and connection.execute(query, own).first()
        if not (row and self.caller.covers(row.allowed)):
            raise NotFoundError(Code.NO_SUCH_CHAT("There is no such session."))
        return row


def _add_pair(
    connection: sa.Connection, question: str, answer: Answer, pair: dict[str, Any], caller: Caller
) -> Recorded:
    limit = caller.limit
    version = limit.version if isinstance(limit, Rights) else None
    pair = pair | {"erased": False, "created_at": datetime.now(UTC), "rights_version": version}
    parts = {"found", "model", "checked", "pleasantry", "warnings", "notices", *NOTHING_UNCITED}
    # PostgreSQL holds no NUL, and a model may write one.
    reply = answer.model_dump(include=parts) | {"content": answer.answer.replace("\0", "\ufffd")}
    if not answer.found:
        cited = [place for place in answer.related if _hold(connection, [place])]
        reply["read_as"] = answer.read_as
    elif _hold(connection, answer.citations):
        cited = answer.citations
    else:
        cited, reply = [], reply | ERASED_ANSWER
    connection.scalar(_NEW_MESSAGE, {"role": "user", "content": question, **pair})
    message_id = connection.scalar(_NEW_MESSAGE, {"role": "assistant", **pair, **reply})
    if rows := [each.model_dump() | {"chunk_id": int(each.chunk_id)} for each in cited]:
        connection.execute(message_citations.insert().values(message_id=message_id), rows)
    if isinstance(limit, Rights):
        # The right by which the user reads each chunk, unless an ingest has just taken it away.
        own = message_citations.c.chunk_id == chunks.c.id, chunks.c.document_id == documents.c.id
        known = message_citations.update().values(project_id=PROJECT_OF_DOCUMENT, feature=FEATURE_OF_DOCUMENT)
        readable = tables.IN_SEARCH & within_limit(limit)
        connection.execute(known.where(message_citations.c.message_id == message_id, *own, readable))
    return Recorded(str(message_id), "erased" in reply, [] if answer.found else cited)


def _hold(connection: sa.Connection, citations: Sequence[Citation]) -> bool:
    """Make the cited chunks exist until the transaction ends. False when one of them has been purged."""
    cited = {int(citation.chunk_id): citation for citation in citations}
    locked = sa.select(chunks.c.id).where(tables.one_of(chunks.c.id, cited)).with_for_update(read=True)
    missing = cited.keys() - set(connection.scalars(locked))
    purged = tables.erased_chunks.select().where(tables.one_of(tables.erased_chunks.c.chunk_id, cited))
    if connection.execute(purged).all():
        return False
    for chunk_id in missing:
        _restore(connection, cited[chunk_id])
    return True


def _restore(connection: sa.Connection, citation: Citation) -> None:
    """An ingest deleted the chunk after it was retrieved: its quoted part comes back, out of search."""
    address, _, place = citation.uri.partition("#")
    [owner] = document_ids(connection, [Document(uris.canonical(address), citation.source)]).values()
    places = [place] * (citation.quote.count("\n") + 1)
    if citation.lines:
        lines = [f"L{line}" for line in range(citation.lines[0], citation.lines[1] + 1)]
        places = lines if len(lines) == len(places) else [""] * len(places)
    row = chunk_row(Chunk(citation.quote, tuple(places)), owner, position=0)
    tables.upsert(connection, chunks, [row | {"id": int(citation.chunk_id), "current": False}], update=())


def _questions(connection: sa.Connection, session_id: str) -> list[str]:
    """The answered ones first, each kind in the order of asking."""
    answered = sa.select(messages.c.content).filter_by(session_id=session_id, role="user")
    waiting = (question.content for question in read_unanswered(connection, session_id))
    return [*connection.scalars(answered.order_by(messages.c.id)), *waiting]


def _holds(connection: sa.Connection, session: Any, words: Sequence[str]) -> bool:
    # Not in SQL: SQLite knows the case of ASCII letters alone.
    text = folded("\n".join([session.title or "", *_questions(connection, session.id)])).lower()
    return all(word in text for word in words)


def _change(connection: sa.Connection, session_id: str, **values: object) -> None:
    connection.execute(sessions.update().filter_by(id=session_id), values)


def _needs_title(connection: sa.Connection, session: Any, answer: Answer) -> bool:
    """A chat that was named after a greeting is renamed after its first real question."""
    if session.title is None:
        return True
    own = messages.c.session_id == session.id
    real = sa.exists().where(own, messages.c.role == "assistant", messages.c.pleasantry.is_(None))
    greetings = sa.select(messages.c.content).where(own, ~real.correlate(None))
    first = connection.scalar(greetings.order_by(messages.c.id).limit(1))
    return not answer.pleasantry and first is not None and session.title == _title(first)


def _title(question: str) -> str:
    line = " ".join(question.split())
    return line if len(line) <= _TITLE_CHARS else line[: _TITLE_CHARS - 1].rstrip() + "…"


def _memory(connection: sa.Connection, session_id: str) -> list[Turn]:
    query = sa.select(tables.session_memory.c.turns).where(tables.session_memory.c.session_id == session_id)
    return [Turn(**turn) for turn in connection.scalar(query) or ()]
