"""What users think of the answers in their own chats."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import sqlalchemy as sa
from pydantic import BaseModel

from istok.rag.store.access.tokens import Caller
from istok.rag.store.chat_tables import messages
from istok.rag.store.chats.sessions import Chats, NotFoundError
from istok.rag.store.database import Database
from istok.rag.store.gap_tables import feedback

_MESSAGE_ID = re.compile(r"[1-9][0-9]{0,17}")


class Feedback(BaseModel):
    helpful: bool
    comment: str | None


def rate(
    database: Database, caller: Caller, message_id: str, rating: Feedback, *, keep_comment: bool = False
) -> Feedback:
    """Keep the caller's rating of one of their answers, in place of an earlier one."""
    with _unrated(database, caller, message_id) as (connection, comment):
        if keep_comment and rating.comment is None:
            rating = Feedback(helpful=rating.helpful, comment=comment)
        row = rating.model_dump() | {"message_id": int(message_id), "rated_at": datetime.now(UTC)}
        connection.execute(feedback.insert(), row)
    return rating


def withdraw(database: Database, caller: Caller, message_id: str) -> None:
    with _unrated(database, caller, message_id):
        pass


@contextmanager
def _unrated(
    database: Database, caller: Caller, message_id: str
) -> Iterator[tuple[sa.Connection, str | None]]:
    """A transaction in which one of the caller's answers has lost its rating, and that rating's comment."""
    # The same error whatever the cause, so that it does not tell which ids are other people's.
    missing = NotFoundError("There is no such answer.")
    if not _MESSAGE_ID.fullmatch(message_id):
        raise missing
    number = int(message_id)
    chat_of_answer = sa.select(messages.c.session_id).where(
        messages.c.id == number, messages.c.role == "assistant", ~messages.c.erased
    )
    with database.reading() as connection:
        session_id = connection.scalar(chat_of_answer)
    try:
        Chats(database, caller).memory(session_id or "")
    except NotFoundError:
        raise missing from None
    with database.writing() as connection:
        if connection.scalar(chat_of_answer.with_for_update()) is None:
            raise missing
        earlier = feedback.delete().where(feedback.c.message_id == number)
        yield connection, connection.scalar(earlier.returning(feedback.c.comment))


def feedback_in(database: Database, session_id: str) -> dict[str, Feedback]:
    """By message id, for a chat that the caller has been allowed to read."""
    query = sa.select(feedback).join(messages).where(messages.c.session_id == session_id)
    with database.reading() as connection:
        rows = connection.execute(query)
        return {str(row.message_id): Feedback.model_validate(row, from_attributes=True) for row in rows}
