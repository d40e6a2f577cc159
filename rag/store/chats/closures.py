"""Which refused or badly rated answers no longer count as gaps, and what each was last checked against."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from istok.rag.store.chat_tables import message_citations, messages
from istok.rag.store.database import Database, batches
from istok.rag.store.gap_tables import question_meanings
from istok.rag.store.tables import IN_SEARCH, chunks, documents
from istok.rag.values import Citation


def unchecked_misses(connection: sa.Connection, answer_ids: Iterable[int]) -> tuple[int, set[int]]:
    """The base's newest chunk, and the answers that are older than text which they were not checked on."""
    newest = (
        connection.scalar(sa.select(chunks.c.id).where(IN_SEARCH).order_by(chunks.c.id.desc()).limit(1)) or 0
    )
    changed_at = sa.select(sa.func.max(documents.c.updated_at)).scalar_subquery()
    query = (
        sa.select(messages.c.id)
        .join(question_meanings)
        .where(
            messages.c.created_at < changed_at,
            sa.func.coalesce(question_meanings.c.checked_chunk, 0) < newest,
        )
    )
    return newest, {
        each
        for ids in batches(answer_ids)
        for each in connection.scalars(query.where(messages.c.id.in_(ids)))
    }


def is_news(connection: sa.Connection, citations: Sequence[Citation], answer_id: int) -> bool:
    """Whether any quote came after that refusal. Old text that a model has found wanting closes nothing."""
    near_misses = sa.select(message_citations.c.quote).where(message_citations.c.message_id == answer_id)
    seen = "\n".join(connection.scalars(near_misses))
    unseen = [int(each.chunk_id) for each in citations if each.quote not in seen]
    refused_at = sa.select(messages.c.created_at).where(messages.c.id == answer_id).scalar_subquery()
    newer = (
        sa.select(chunks.c.id)
        .join(documents)
        .where(chunks.c.id.in_(unseen), documents.c.updated_at > refused_at)
    )
    return connection.scalar(newer.limit(1)) is not None


def note_checked(database: Database, answer_ids: Iterable[int], newest_chunk: int) -> None:
    _update(database, answer_ids, checked_chunk=newest_chunk)


def close_misses(database: Database, answer_ids: Iterable[int]) -> None:
    _update(database, answer_ids, closed_at=datetime.now(UTC))


def _update(database: Database, answer_ids: Iterable[int], **values: Any) -> None:
    for ids in batches(answer_ids):
        with database.writing() as connection:
            connection.execute(
                question_meanings.update().where(question_meanings.c.message_id.in_(ids)).values(values)
            )
