"""Chats and their messages. Routes that are written with plain `def` run in FastAPI's threads."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field, StrictBool

from istok.agents.asking import last_of
from istok.api.auth.access import CurrentCaller, Store
from istok.api.chat.conversation import Html, NewMessage, Reply, events_of, exchange
from istok.api.chat.markdown import render_answer
from istok.api.http.limits import NOT_BLANK, Limit, Offset, Storable
from istok.api.http.streaming import EventStream, while_client_waits
from istok.config.errors import SettingsError, UsageError
from istok.rag.base import open_base
from istok.rag.store.chats.messages import Feedback, Message, Question, Session
from istok.rag.store.chats.sessions import Chats
from istok.rag.values import Mode

router = APIRouter(prefix="/api/v1/chat", tags=["chats"])

_MAX_TITLE_CHARS = 200
_MAX_COMMENT_CHARS = 2000


class NewSession(BaseModel):
    title: Annotated[str, Field(max_length=_MAX_TITLE_CHARS), Storable] | None = None


class NewTitle(BaseModel):
    title: Annotated[str, NOT_BLANK, Field(max_length=_MAX_TITLE_CHARS), Storable]


class ShownMessage(Message):
    html: Html = None


class Chat(Session):
    messages: list[ShownMessage]
    unanswered: list[Question]


class SessionList(BaseModel):
    sessions: list[Session]


# A mistyped "comment" must not be lost unnoticed.
class NewFeedback(BaseModel, extra="forbid"):
    helpful: StrictBool
    comment: Annotated[str, Field(max_length=_MAX_COMMENT_CHARS), Storable] | None = None
    keep_comment: StrictBool = Field(False, description="With no `comment`, the saved one stays.")


async def _chats(database: Store, caller: CurrentCaller) -> Chats:
    return Chats(database, caller)


OwnChats = Annotated[Chats, Depends(_chats)]
Words = Annotated[str, Query(max_length=_MAX_TITLE_CHARS)]
WithHtml = Annotated[bool, Query(description="Add each answer as safe HTML, without its source list.")]

_STREAMED = {
    "description": "The stored answer. With `stream`: `stage` and `delta` events, then `answer` or `error`.",
    "content": {"text/event-stream": {}},
}


@router.post("/sessions", status_code=201)
def create_session(chats: OwnChats, session: NewSession | None = None) -> Chat:
    """Start a chat. Without a title, it is named after its first question."""
    return Chat(**dict(chats.create(session.title if session else None)), messages=[], unanswered=[])


@router.get("/sessions")
def list_sessions(chats: OwnChats, limit: Limit = 100, offset: Offset = 0, q: Words = "") -> SessionList:
    """Your own chats, the last used first. With `q`, those whose title or questions hold all its words."""
    return SessionList(sessions=chats.newest(limit, offset, q))


@router.patch("/sessions/{session_id}")
def rename_session(chats: OwnChats, session_id: str, body: NewTitle) -> Session:
    """Give a chat another title."""
    return chats.rename(session_id, body.title)


@router.get("/sessions/{session_id}")
def read_session(chats: OwnChats, session_id: str, html: WithHtml = False) -> Chat:
    """A chat with all its messages and their citations."""
    session, messages, unanswered = chats.read(session_id)
    shown = [ShownMessage(**dict(message)) for message in messages]
    for message in shown:
        if html and message.role == "assistant":
            message.html = render_answer(message.content, {citation.n for citation in message.citations})
    return Chat(**dict(session), messages=shown, unanswered=unanswered)


@router.delete("/sessions/{session_id}", status_code=204)
def delete_session(chats: OwnChats, session_id: str) -> None:
    """Delete a chat, and the outdated passages that were kept only for it."""
    chats.delete(session_id)


@router.delete("/sessions/{session_id}/unanswered/{question_id}", status_code=204)
def dismiss_question(chats: OwnChats, session_id: str, question_id: str) -> None:
    """Delete a question that got no answer. To try it again instead, send the same text."""
    chats.dismiss(session_id, question_id)


@router.post("/sessions/{session_id}/message", response_model=Reply, responses={200: _STREAMED})
async def post_message(
    request: Request,
    chats: OwnChats,
    session_id: str,
    message: NewMessage,
    mode: Mode | None = None,
    html: WithHtml = False,
) -> Reply | Response:
    """Ask a question. It is stored with its answer and citations before the reply is sent."""
    if mode and message.mode and mode != message.mode:
        raise UsageError(f"The mode is {mode} in the query string but {message.mode} in the body. Give one.")
    # The agent follows `.env` as it changes, and one base's chats must not cite another's chunks.
    if open_base().database.location != request.app.state.database.location:
        raise SettingsError("The settings now name another database. Restart the service.")
    message.mode = message.mode or mode
    pieces = exchange(chats, session_id, message, request.app.state.workload, html)
    if message.stream:
        return EventStream(events_of(pieces, html))
    return await while_client_waits(last_of(pieces, Reply), request)


@router.post("/messages/{message_id}/feedback")
def rate_answer(chats: OwnChats, message_id: str, body: NewFeedback) -> Feedback:
    """Say whether one of your own answers helped. This replaces an earlier rating and its comment."""
    rating = Feedback(helpful=body.helpful, comment=(body.comment or "").strip() or None)
    return chats.rate(message_id, rating, keep_comment=body.keep_comment) or rating


@router.delete("/messages/{message_id}/feedback", status_code=204)
def withdraw_rating(chats: OwnChats, message_id: str) -> None:
    """Take back your rating of an answer, with its comment."""
    chats.rate(message_id, None)
