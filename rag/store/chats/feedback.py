"""What users think of the answers in their own chats."""

import re
from datetime import UTC, datetime

import sqlalchemy as sa
from pydantic import BaseModel

from istok.rag.store.access.tokens import Caller
from istok.rag.store.chats.sessions import NotFoundError
from istok.rag.store.database import Database
from istok.rag.store.tables import feedback, messages, sessions

_MESSAGE_ID = re.compile(r"[1-9][0-9]{0,17}")


class Feedback(BaseModel):
    helpful: bool
    comment: str | None


def rate(
    database: Database, caller: Caller, message_id: str, rating: Feedback, *, keep_comment: bool = False
) -> Feedback:
    """Keep the caller's rating of one of their answers, in place of an earlier one."""
    with database.writing() as connection:
        comment = _unrate(connection, caller, message_id)
        if keep_comment and rating.comment is None:
            rating = Feedback(helpful=rating.helpful, comment=comment)
        row = rating.model_dump() | {"message_id": int(message_id), "rated_at": datetime.now(UTC)}
        connection.execute(feedback.insert(), row)
    return rating


def withdraw(database: Database, caller: Caller, message_id: str) -> None:
    database.write(_unrate, caller, message_id)


def _unrate(connection: sa.Connection, caller: Caller, message_id: str) -> str | None:
    """Locks one of the caller's answers and deletes its rating. Gives that rating's comment."""
    number = int(message_id) if _MESSAGE_ID.fullmatch(message_id) else 0
    answer = messages.c.id == number, messages.c.role == "assistant", ~messages.c.erased
    own = sessions.select().join(messages).where(*answer, sessions.c.user_id == caller.user)
    chat = connection.execute(own.with_for_update(of=messages)).first()
    if not (chat and caller.covers(chat.allowed)):
        # The same error whatever the cause, so that it does not tell which ids are other people's.
        raise NotFoundError("There is no such answer.")
    earlier = feedback.delete().filter_by(message_id=number).returning(feedback.c.comment)
    return connection.scalars(earlier).first()


def feedback_in(database: Database, session_id: str) -> dict[str, Feedback]:
    """By message id, for a chat that the caller has been allowed to read."""
    rows = database.rows(sa.select(feedback).join(messages).where(messages.c.session_id == session_id))
    return {str(row.message_id): Feedback.model_validate(row, from_attributes=True) for row in rows}
