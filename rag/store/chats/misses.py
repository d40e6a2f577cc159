"""The questions in everyone's chats that were refused or badly rated, and which of them are closed.

No answer's text is read here.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime
from typing import Any

import sqlalchemy as sa
from more_itertools import map_reduce

from istok.rag.store import tables
from istok.rag.store.database import Database
from istok.rag.store.index.embeddings import Vectors, packed, unpacked
from istok.rag.store.tables import chunks, documents, feedback, messages, one_of, question_meanings, sessions
from istok.rag.values import Citation

_QUESTION_CHARS = 500
_QUESTIONS_BACK = 4
_ASKED = messages.alias()
_BEFORE = (_ASKED.c.session_id == messages.c.session_id) & (_ASKED.c.id < messages.c.id)
_START = sa.func.substr(_ASKED.c.content, 1, _QUESTION_CHARS + 1)
_QUESTION = sa.select(_START).where(_BEFORE).order_by(_ASKED.c.id.desc()).limit(1).label("question")
_ANSWERS = sa.select(*messages.c["id", "session_id", "found"], _QUESTION).order_by(messages.c.id)


@dataclass(frozen=True, slots=True)
class Miss:
    answer_id: int
    user: str
    day: date
    question: str
    # The questions just before it in its chat, the oldest first.
    earlier: tuple[str, ...]
    refused: bool
    unhelpful: bool
    comment: str | None


@dataclass(frozen=True, slots=True)
class QuestionMeaning:
    # The question together with its context and without its greeting. Empty when it is only a greeting.
    subject: str
    # The earlier questions without which it cannot be understood.
    context: tuple[str, ...]
    vector: Vectors | None
    # Of the embedder's name and the text that it read. When either changes, the question is read again.
    digest: str


def read_misses(connection: sa.Connection, since: datetime, limit: int) -> tuple[list[Miss], int]:
    """The latest misses, the newest first, and the number of older ones that the limit has left out."""
    closed_at = question_meanings.c.closed_at
    refused = ~messages.c.found & (messages.c.created_at >= since) & closed_at.is_(None)
    unhelpful = ~feedback.c.helpful & (feedback.c.rated_at >= since)
    unhelpful &= closed_at.is_(None) | (feedback.c.rated_at > closed_at)
    is_miss = (refused | unhelpful) & ~messages.c.erased
    answers = messages.join(sessions).outerjoin(feedback).outerjoin(question_meanings)
    query = sa.select(*messages.c["id", "session_id", "found", "created_at"], sessions.c.user_id, feedback)
    query = query.select_from(answers).where(is_miss, messages.c.pleasantry.is_(None))
    total = connection.scalar(sa.select(sa.func.count()).select_from(query.subquery())) or 0
    rows = connection.execute(query.order_by(messages.c.id.desc()).limit(limit)).all()
    near = one_of(messages.c.session_id, {row.session_id for row in rows}), messages.c.pleasantry.is_(None)
    answered = connection.execute(_ANSWERS.where(*near, messages.c.role == "assistant"))
    chats = map_reduce(answered, lambda row: row.session_id)
    return [miss for row in rows if (miss := _miss(row, chats[row.session_id]))], total - len(rows)


def _miss(row: Any, chat: Sequence[Any]) -> Miss | None:
    at = bisect_left(chat, row.id, key=lambda answer: answer.id)
    *earlier, question = (_shortened(one.question) for one in chat[max(at - _QUESTIONS_BACK, 0) : at + 1])
    # Asked again at once and answered, as after "Search all sources": the base did not lack it.
    is_mended = any(again.found and _shortened(again.question) == question for again in chat[at + 1 : at + 2])
    day, unhelpful = row.created_at.date(), row.helpful is False
    miss = Miss(row.id, row.user_id, day, question, tuple(earlier), not row.found, unhelpful, row.comment)
    return miss if unhelpful or not is_mended else None


def _shortened(text: str) -> str:
    return " ".join(text[:_QUESTION_CHARS].split()) + "…" * (len(text) > _QUESTION_CHARS)


def answered_questions(connection: sa.Connection, since: datetime) -> dict[str, int]:
    """The questions that got an answer which nobody has rated badly, each with its latest answer's id."""
    answered = messages.c.found, ~messages.c.erased, messages.c.mode == "rag", messages.c.created_at >= since
    rated_badly = sa.exists().where(feedback.c.message_id == messages.c.id, ~feedback.c.helpful)
    rows = connection.execute(_ANSWERS.where(*answered, ~rated_badly))
    return {_shortened(row.question): row.id for row in rows}


def latest_questions(connection: sa.Connection, limit: int) -> Sequence[str]:
    """Answered or not."""
    start = sa.func.substr(messages.c.content, 1, _QUESTION_CHARS)
    query = sa.select(start).where(messages.c.role == "user").order_by(messages.c.id.desc())
    return connection.scalars(query.limit(limit)).all()


def load_meanings(connection: sa.Connection, answer_ids: Iterable[int]) -> dict[int, QuestionMeaning]:
    query = sa.select(*question_meanings.c["message_id", "subject", "context", "vector", "digest"])
    rows = connection.execute(query.where(one_of(question_meanings.c.message_id, answer_ids)))
    return {
        answer_id: QuestionMeaning(subject, tuple(context), vector and unpacked(vector), digest)
        for answer_id, subject, context, vector, digest in rows
    }


def save_meanings(database: Database, meanings: Mapping[int, QuestionMeaning]) -> None:
    """A row that was there keeps what is known of its closing."""
    rows = [
        asdict(one) | {"message_id": answer_id, "vector": None if one.vector is None else packed(one.vector)}
        for answer_id, one in meanings.items()
    ]
    # One of the chats may have been deleted meanwhile. The next report then reads the others again.
    with suppress(sa.exc.IntegrityError):
        database.write(tables.upsert, question_meanings, rows)


def unchecked_misses(connection: sa.Connection, answer_ids: Iterable[int]) -> tuple[int, set[int]]:
    """The base's newest chunk, and the answers that are older than text which they were not checked on."""
    newest_first = sa.select(chunks.c.id).where(tables.IN_SEARCH).order_by(chunks.c.id.desc())
    newest = connection.scalar(newest_first.limit(1)) or 0
    is_older = messages.c.created_at < sa.select(sa.func.max(documents.c.updated_at)).scalar_subquery()
    is_unchecked = sa.func.coalesce(question_meanings.c.checked_chunk, 0) < newest
    query = sa.select(messages.c.id).join(question_meanings).where(one_of(messages.c.id, answer_ids))
    return newest, set(connection.scalars(query.where(is_older, is_unchecked)))


def is_news(connection: sa.Connection, citations: Sequence[Citation], answer_id: int) -> bool:
    """Whether any quote came after that refusal. Old text that a model has found wanting closes nothing."""
    near_misses = sa.select(tables.message_citations.c.quote).filter_by(message_id=answer_id)
    seen = "\n".join(connection.scalars(near_misses))
    unseen = one_of(chunks.c.id, [int(each.chunk_id) for each in citations if each.quote not in seen])
    refused_at = sa.select(messages.c.created_at).where(messages.c.id == answer_id).scalar_subquery()
    newer = sa.select(chunks.c.id).join(documents).where(unseen, documents.c.updated_at > refused_at)
    return connection.scalar(newer.limit(1)) is not None


def note_checked(database: Database, answer_ids: Iterable[int], newest_chunk: int) -> None:
    chosen = one_of(question_meanings.c.message_id, answer_ids)
    database.execute(question_meanings.update().where(chosen).values(checked_chunk=newest_chunk))


def close_misses(database: Database, answer_ids: Iterable[int]) -> None:
    chosen = one_of(question_meanings.c.message_id, answer_ids)
    database.execute(question_meanings.update().where(chosen).values(closed_at=datetime.now(UTC)))
