"""What a chat holds, and reading it from its rows."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from istok.config.notices import Code, Wording
from istok.rag.store.access.rights import Losses
from istok.rag.store.chat_tables import message_citations, messages, unanswered
from istok.rag.store.moments import Moment, in_utc
from istok.rag.store.tables import IN_SEARCH, chunks
from istok.rag.values import Citation, Contact, Mode, Removed, Step

WITHHELD = "[withheld]"
# These parts of an answer may name or repeat anything that its asker could read, whether it is cited or not.
NOTHING_UNCITED: dict[str, Any] = {"removed": [], "steps": [], "contacts": []}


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
    erased: bool
    withheld: bool = Field(False, description="The answer rests on a project that you may no longer read.")
    created_at: Moment


class Question(BaseModel):
    """A question that has no answer. It is kept apart from the messages, which are whole pairs."""

    id: str
    content: str
    mode: Mode
    sources: list[str]
    failure: Wording | None = Field(None, description="Null while the answer is being written.")
    created_at: Moment


def read_messages(connection: sa.Connection, which: sa.ColumnElement[bool], losses: Losses) -> list[Message]:
    # Messages first: an answer that this reading sees was committed together with its citations.
    rows = connection.execute(messages.select().where(which).order_by(messages.c.id)).mappings().all()
    citations = defaultdict(list)
    cited = sa.select(message_citations, IN_SEARCH.label("in_search")).select_from(message_citations)
    for row in connection.execute(cited.join(messages).join(chunks).where(which).order_by("n")).mappings():
        citations[row["message_id"]].append(row)
    return [_message(row, citations[row["id"]], losses) for row in rows]


def _message(row: sa.RowMapping, cited: list[sa.RowMapping], losses: Losses) -> Message:
    version = row["rights_version"] or 0
    readable = [
        StoredCitation.model_validate(
            {**each, "chunk_id": str(each["chunk_id"]), "outdated": not each["in_search"]}
        )
        for each in cited
        if not losses.cover(each["project_id"], each["feature"], version)
    ]
    fields: dict[str, Any] = {
        **row,
        **{name: row[name] or [] for name in ("sources", "warnings", *NOTHING_UNCITED)},
        # The first release stored a warning with no wording.
        "notices": row["notices"]
        or [Wording(code="other", ru=each, en=each) for each in row["warnings"] or ()],
        "id": str(row["id"]),
        "citations": readable if row["found"] else [],
        "related": [] if row["found"] else readable,
    }
    has_lost = losses.since(version)
    if has_lost:
        fields |= NOTHING_UNCITED
    # Help names all that the user had.
    if (row["found"] and len(readable) < len(cited)) or (has_lost and row["pleasantry"] == "help"):
        nothing: dict[str, Any] = {name: [] for name in ("citations", "warnings", "notices")}
        fields |= {"content": WITHHELD, "withheld": True, **nothing, **NOTHING_UNCITED}
    return Message.model_validate(fields)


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
