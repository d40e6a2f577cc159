"""What a chat holds, and reading it from its rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from istok.config.errors import Code, Wording
from istok.rag import uris
from istok.rag.store import tables
from istok.rag.store.access.accounts import Right, lost_rights
from istok.rag.store.access.tokens import Caller
from istok.rag.store.documents.origins import WITHHELD_SOURCES, with_folders
from istok.rag.store.properties import read_mapping
from istok.rag.store.tables import IN_SEARCH, chunks, documents, message_citations, messages, unanswered
from istok.rag.values import Citation, Contact, Mode, Removed, Rights, Step

WITHHELD, ERASED = "[withheld]", "[erased]"
# These parts of an answer may name or repeat anything that its asker could read, whether it is cited or not.
NOTHING_UNCITED: dict[str, Any] = {"removed": [], "steps": [], "contacts": []}
_NO_CONTENT: dict[str, Any] = {"warnings": [], "notices": [], **NOTHING_UNCITED}
ERASED_ANSWER = {"content": ERASED, "erased": True, **_NO_CONTENT}

# The rows that `Losses.cover` reads.
CITATIONS = sa.select(
    message_citations, messages.c.rights_version, documents.c.uri.label("file"), IN_SEARCH.label("in_search")
).select_from(message_citations.join(messages).join(chunks).join(documents))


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
    questions = []
    for row in connection.execute(query):
        question = Question.model_validate(row, from_attributes=True)
        # A service that was killed has had no chance to say so.
        if question.failure is None and row.deadline < datetime.now(UTC):
            question.failure = Code.INTERRUPTED().wording
        questions.append(question)
    return questions
