"""The bodies of requests and replies."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from istok.api.http.errors import Problem
from istok.api.http.limits import MAX_SOURCE_CHARS, MAX_SOURCES, MAX_TITLE_CHARS
from istok.config.environment import Style
from istok.rag.limits import MAX_QUESTION_CHARS, UNSTORABLE
from istok.rag.store.browsing.passages import SourceEntry
from istok.rag.store.chats.feedback import Feedback
from istok.rag.store.chats.messages import Message, Question, Session
from istok.rag.values import Answer, Mode, StageName, Step


def _storable(text: str) -> str:
    if UNSTORABLE.search(text):
        raise ValueError("Text must not hold NUL or half of a surrogate pair")
    return text


Storable = AfterValidator(_storable)
NOT_BLANK = StringConstraints(strip_whitespace=True, min_length=1)
Sources = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=MAX_SOURCE_CHARS), Storable]] | None,
    Field(max_length=MAX_SOURCES, description="Uri prefixes to stay within."),
]
Html = Annotated[
    str | None,
    Field(exclude_if=lambda value: value is None, description="With `html=true`: the text as safe HTML."),
]


class NewSession(BaseModel):
    title: Annotated[str, Field(max_length=MAX_TITLE_CHARS), Storable] | None = None


class NewTitle(BaseModel):
    title: Annotated[str, NOT_BLANK, Field(max_length=MAX_TITLE_CHARS), Storable]


class NewMessage(BaseModel):
    # A mistyped "source" must not widen a question to the whole base unnoticed.
    model_config = ConfigDict(extra="forbid")

    content: Annotated[str, Field(min_length=1, max_length=MAX_QUESTION_CHARS), Storable]
    mode: Mode | None = Field(None, description="`rag` unless the query string names another.")
    sources: Sources = None
    style: Style | None = None
    stream: bool = Field(False, description="Reply with server-sent events.")
    stages: bool = Field(
        False,
        description="With `stream`: add `stage` events. The status is then sent before the answer is tried.",
    )


class Reply(Answer):
    message_id: str
    html: Html = None


class Delta(BaseModel):
    """A streamed piece of checked text. `html` is all the text so far."""

    text: str
    html: Html = None


class Progress(BaseModel):
    stage: StageName
    step: Step | None = Field(None, exclude_if=lambda value: value is None)


class StreamFailure(Problem):
    status: int


class ShownMessage(Message):
    feedback: Feedback | None = Field(None, description="Your rating of this answer.")
    html: Html = None


class Chat(Session):
    messages: list[ShownMessage]
    unanswered: list[Question]


class SessionList(BaseModel):
    sessions: list[Session]


class SourceList(BaseModel):
    sources: list[SourceEntry]


class Identity(BaseModel):
    user: str
    subject: str | None = Field(description="A signed-in user's id at the provider. Their rights limit them.")
    sources: list[str] | None = Field(description="The token's prefixes; null when it has none.")
    token_required: bool
    admin: bool


class Health(BaseModel):
    status: Literal["ok"] = "ok"
