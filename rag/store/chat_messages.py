"""What a chat holds, and reading it from its rows."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from istok.config.notices import Code, Wording
from istok.rag.store.chat_tables import message_citations, messages, unanswered
from istok.rag.store.moments import Moment, in_utc
from istok.rag.store.tables import IN_SEARCH, chunks
from istok.rag.values import Citation, Mode, Removed, Warned


class Session(BaseModel):
    id: str
    title: str | None
    created_at: Moment
    updated_at: Moment


class StoredCitation(Citation):
    # The cited text is no longer in its document as it was.
    outdated: bool


class Message(Warned):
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
    erased: bool
    created_at: Moment


class Question(BaseModel):
    """A question that has no answer. It is kept apart from the messages, which are whole pairs."""

    id: str
    content: str
    mode: Mode
    sources: list[str]
    failure: Wording | None = Field(None, description="Null while the answer is being written.")
    created_at: Moment


def read_messages(connection: sa.Connection, which: sa.ColumnElement[bool]) -> list[Message]:
    # Messages first: an answer that this reading sees was committed together with its citations.
    rows = connection.execute(messages.select().where(which).order_by(messages.c.id)).mappings().all()
    citations = defaultdict(list)
    cited = sa.select(message_citations, IN_SEARCH.label("in_search")).select_from(message_citations)
    for row in connection.execute(cited.join(messages).join(chunks).where(which).order_by("n")).mappings():
        extra = {"chunk_id": str(row["chunk_id"]), "outdated": not row["in_search"]}
        citations[row["message_id"]].append(StoredCitation.model_validate({**row, **extra}))
    return [
        Message.model_validate(
            {
                **row,
                **{name: row[name] or [] for name in ("sources", "removed", "warnings")},
                "id": str(row["id"]),
                "citations": citations[row["id"]] if row["found"] else [],
                "related": [] if row["found"] else citations[row["id"]],
            }
        )
        for row in rows
    ]


def read_unanswered(connection: sa.Connection, session_id: str) -> list[Question]:
    query = unanswered.select().where(unanswered.c.session_id == session_id).order_by(unanswered.c.created_at)
    questions = []
    for row in connection.execute(query):
        question = Question.model_validate(row, from_attributes=True)
        # A service that was killed has had no chance to say so.
        if question.failure is None and in_utc(row.deadline) < datetime.now(UTC):
            question.failure = Code.INTERRUPTED().wording
        questions.append(question)
    return questions
