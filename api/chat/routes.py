"""Durable chats. An exchange keeps the question, asks the agent, stores the pair, and only then replies."""

import asyncio
import re
import uuid
from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from pydantic import BaseModel, Field, StrictBool

from istok.agents.asking import last_of, stream_answer
from istok.agents.history import for_model
from istok.api.auth.access import CurrentCaller, Store
from istok.api.http import (
    NOT_BLANK,
    EventStream,
    Limit,
    Offset,
    Sources,
    Storable,
    Workload,
    event,
    problem_of,
    while_client_waits,
)
from istok.config.environment import Style, current_settings
from istok.config.errors import Code, IstokError, SettingsError, UsageError, Wording
from istok.config.logs import log_details
from istok.rag.answers.wording import SOURCE_LIST
from istok.rag.base import open_base
from istok.rag.limits import MAX_QUESTION_CHARS
from istok.rag.retrieval.query import checked_question
from istok.rag.store.chats.sessions import Chats, Feedback, Message, Question, Session
from istok.rag.values import Answer, Mode, Stage, Turn

# A report's plan and each of its parts may take as long as a question.
_REPORT_PARTS = 8

Html = Annotated[
    str | None,
    Field(exclude_if=lambda value: value is None, description="With `html=true`: the text as safe HTML."),
]
router = APIRouter(prefix="/api/v1/chat", tags=["chats"])

_MAX_TITLE_CHARS = 200
_MAX_COMMENT_CHARS = 2000
_MARKER = re.compile(r"\[([0-9]{1,3})\]")
# A file's name may hold brackets of its own: "report (1).pdf".
_ORIGIN = re.compile(r"\(источник: (?:[^()\n]|\([^()\n]*\))*\)")


# A mistyped "source" must not widen a question to the whole base unnoticed.
class NewMessage(BaseModel, extra="forbid"):
    content: Annotated[str, Field(description=f"1 to {MAX_QUESTION_CHARS:,} characters."), Storable]
    mode: Mode | None = Field(None, description="`rag` unless the query string names another.")
    sources: Sources = None
    style: Style | None = None
    stream: bool = Field(False, description="Reply with server-sent events.")
    stages: bool = Field(False, description="With `stream`: add `stage` events. The status then comes first.")


class Reply(Answer):
    message_id: str
    html: Html = None


Pieces = AsyncGenerator[str | Stage | Reply, None]


async def _exchange(
    chats: Chats, session_id: str, message: NewMessage, workload: Workload, html: bool
) -> Pieces:
    """A failure leaves the chat's messages as they were, and the question among its unanswered ones."""
    text, mode, sources, caller = message.content, message.mode or "rag", message.sources or [], chats.caller
    checked_question(text)
    now, parts = datetime.now(UTC), _REPORT_PARTS if mode == "analysis" else 1
    question = Question(id=str(uuid.uuid4()), content=text, mode=mode, sources=sources, created_at=now)
    deadline = now + timedelta(seconds=current_settings().ISTOK_QUESTION_TIMEOUT * parts)
    options = message.model_dump(include={"style", "stream", "stages"})
    options |= {"mode": mode, "sources": sources, "user_id": caller.user, "allowed": caller.limit}

    def begin() -> list[Turn]:
        chats.begin(session_id, question, deadline)
        return chats.memory(session_id)

    def store(answer: Answer) -> Reply:
        stored = chats.record(session_id, text, answer, for_model, sources)
        if stored.erased:
            detail = Code.SOURCE_PURGED(
                "A source of the answer has just been purged. Ask again; if this repeats, "
                "`istok forget --purge` was interrupted and must be run again."
            )
            raise HTTPException(409, detail)
        log_details(answer.raised)
        kept = {place.n for place in stored.related}
        answer = answer.model_copy(update={"related": [place for place in answer.related if place.n in kept]})
        shown = render_answer(answer.answer, {each.n for each in answer.citations}) if html else None
        return Reply(**dict(answer), message_id=stored.id, html=shown)

    with workload.admit(caller):
        begun = asyncio.create_task(run_in_threadpool(begin))
        try:
            # A client that leaves cannot stop the write, so the failure must wait for it.
            history = await asyncio.shield(begun)
            async with aclosing(stream_answer(text, history=history, **options)) as pieces:
                async for piece in pieces:
                    yield await run_in_threadpool(store, piece) if isinstance(piece, Answer) else piece
        except BaseException as error:
            failure = problem_of(error)[1] if isinstance(error, Exception) else Code.INTERRUPTED().wording
            # Without the database, the question counts as interrupted once its deadline has passed.
            with suppress(IstokError):
                await begun
                await run_in_threadpool(chats.fail, question.id, Wording(**dict(failure)))
            raise


async def _events(pieces: Pieces, with_html: bool) -> AsyncGenerator[bytes, None]:
    text = ""
    async with aclosing(pieces):
        async for piece in pieces:
            if isinstance(piece, str):
                text += piece
                yield event({"text": piece} | ({"html": render_answer(text)} if with_html else {}), "delta")
            elif isinstance(piece, Stage):
                yield event({"stage": piece.name} | ({"step": piece.step} if piece.step else {}), "stage")
            else:
                yield event(piece, "answer")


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
    pieces = _exchange(chats, session_id, message, request.app.state.workload, html)
    if message.stream:
        return EventStream(_events(pieces, html))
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


def render_answer(text: str, cited: Collection[int] = ()) -> str:
    """HTML for the page, which builds the source list itself. The markers in `cited` become buttons."""
    body = SOURCE_LIST.split(text, maxsplit=1)[0]
    return str(_markdown.render(body, {"cited": cited}))


def _reference(state: StateInline, silent: bool) -> bool:
    """`(источник: name)` is set apart too, so that the page can tone it down."""
    if (match := _MARKER.match(state.src, state.pos, state.posMax)) and int(match[1]) in state.env["cited"]:
        label = f'<span class="bracket">[</span>{match[1]}<span class="bracket">]</span>'
        html = f'<button type="button" class="cite" data-n="{int(match[1])}">{label}</button>'
    elif match := _ORIGIN.match(state.src, state.pos, state.posMax):
        html = f'<span class="origin">({_markdown.renderInline(match[0][1:], state.env)}</span>'
    else:
        return False
    if not silent:
        state.push("html_inline", "", 0).content = html
    state.pos = match.end()
    return True


def _align_by_class(state: StateCore) -> None:
    """The page's content security policy forbids `style` attributes."""
    for token in state.tokens:
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).removeprefix("text-align:")


# Raw HTML, links and images stay plain text.
_markdown = MarkdownIt("commonmark", {"html": False, "breaks": True})
_markdown.enable("table").disable(["link", "image", "autolink", "reference"])
_markdown.inline.add_terminator_char("(")
_markdown.inline.ruler.before("text", "reference", _reference)
_markdown.core.ruler.push("align_by_class", _align_by_class)
