"""The routes under /api/v1. Those written with plain `def` run in FastAPI's threads."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from istok.api.auth.access import LOCAL_CALLER, CurrentCaller
from istok.api.chat import reading
from istok.api.chat.conversation import Exchange
from istok.api.chat.markdown import render_answer
from istok.api.http.errors import documented
from istok.api.http.limits import MAX_NEIGHBOURS, MAX_PAGE_SIZE, MAX_SOURCE_CHARS, MAX_TITLE_CHARS
from istok.api.http.schemas import (
    Chat,
    Identity,
    NewMessage,
    NewSession,
    NewTitle,
    Reply,
    SessionList,
    ShownMessage,
    SourceList,
)
from istok.api.http.streaming import EventStream, while_client_waits
from istok.config.errors import SettingsError, UsageError
from istok.rag.base import open_base
from istok.rag.store.access.accounts import subject_of
from istok.rag.store.browsing import passages as browsing
from istok.rag.store.chats.feedback import feedback_in
from istok.rag.store.chats.messages import Session
from istok.rag.store.chats.sessions import Chats
from istok.rag.store.database import Database
from istok.rag.values import Mode

router = APIRouter(prefix="/api/v1", responses=documented(401, 403, 413, 422, 503))
router.include_router(reading.router)


async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


Store = Annotated[Database, Depends(_database)]


async def _chats(database: Store, caller: CurrentCaller) -> Chats:
    return Chats(database, caller)


OwnChats = Annotated[Chats, Depends(_chats)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)]
Offset = Annotated[int, Query(ge=0, le=10**9)]
WithHtml = Annotated[bool, Query(description="Add each answer as safe HTML, without its source list.")]

_STREAMED = {
    "description": "The stored answer. With `stream`: `stage` and `delta` events, then `answer` or `error`.",
    "content": {"text/event-stream": {}},
}


@router.post("/chat/sessions", status_code=201, tags=["chats"])
def create_session(chats: OwnChats, session: NewSession | None = None) -> Chat:
    """Start a chat. Without a title, it is named after its first question."""
    return Chat(**dict(chats.create(session.title if session else None)), messages=[], unanswered=[])


@router.get("/chat/sessions", tags=["chats"])
def list_sessions(
    chats: OwnChats,
    limit: Limit = 100,
    offset: Offset = 0,
    q: Annotated[str, Query(max_length=MAX_TITLE_CHARS)] = "",
) -> SessionList:
    """Your own chats, the last used first. With `q`, those whose title or questions hold all its words."""
    return SessionList(sessions=chats.newest(limit, offset, q))


@router.patch("/chat/sessions/{session_id}", responses=documented(404), tags=["chats"])
def rename_session(chats: OwnChats, session_id: str, body: NewTitle) -> Session:
    """Give a chat another title."""
    return chats.rename(session_id, body.title)


@router.get("/chat/sessions/{session_id}", responses=documented(404), tags=["chats"])
def read_session(database: Store, chats: OwnChats, session_id: str, html: WithHtml = False) -> Chat:
    """A chat with all its messages and their citations."""
    session, messages, unanswered = chats.read(session_id)
    ratings = feedback_in(database, session_id)
    shown = [ShownMessage(**dict(message), feedback=ratings.get(message.id)) for message in messages]
    for message in shown:
        if html and message.role == "assistant":
            message.html = render_answer(message.content, {citation.n for citation in message.citations})
    return Chat(**dict(session), messages=shown, unanswered=unanswered)


@router.delete("/chat/sessions/{session_id}", status_code=204, responses=documented(404), tags=["chats"])
def delete_session(chats: OwnChats, session_id: str) -> None:
    """Delete a chat, and the outdated passages that were kept only for it."""
    chats.delete(session_id)


@router.delete(
    "/chat/sessions/{session_id}/unanswered/{question_id}",
    status_code=204,
    responses=documented(404),
    tags=["chats"],
)
def dismiss_question(chats: OwnChats, session_id: str, question_id: str) -> None:
    """Delete a question that got no answer. To try it again instead, send the same text."""
    chats.dismiss(session_id, question_id)


@router.post(
    "/chat/sessions/{session_id}/message",
    response_model=Reply,
    responses={200: _STREAMED, **documented(404, 409, 429, 502)},
    tags=["chats"],
)
async def post_message(
    request: Request,
    chats: OwnChats,
    caller: CurrentCaller,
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
    chosen = message.mode or mode or "rag"
    exchange = Exchange(request.app.state.workload, chats, caller, session_id, message, chosen, html)
    if message.stream:
        return EventStream(exchange.stream())
    # 499 is what proxies log for a client that has left.
    return await while_client_waits(exchange.reply(), request.receive) or Response(status_code=499)


@router.get("/sources", tags=["sources"])
def list_sources(
    database: Store,
    caller: CurrentCaller,
    under: Annotated[str | None, Query(max_length=MAX_SOURCE_CHARS)] = None,
    limit: Limit = MAX_PAGE_SIZE,
    offset: Offset = 0,
) -> SourceList:
    """The sources you may read or, with `under`, what lies one level below that uri."""
    return SourceList(sources=browsing.list_sources(database, caller, under)[offset : offset + limit])


@router.get("/chunks/{chunk_id}", responses=documented(404), tags=["sources"])
def read_chunk(
    database: Store,
    caller: CurrentCaller,
    chunk_id: str,
    neighbours: Annotated[int, Query(ge=0, le=MAX_NEIGHBOURS)] = 1,
) -> browsing.Passage:
    """A cited chunk, with the chunks before and after it unless it is outdated."""
    return browsing.read_passage(database, caller, chunk_id, neighbours)


@router.get("/me", tags=["access"])
async def identify(caller: CurrentCaller) -> Identity:
    """Who you are, and your token's limit."""
    return Identity(
        user=caller.name or caller.user,
        subject=subject_of(caller.user),
        sources=None if caller.prefixes is None else list(caller.prefixes),
        token_required=caller is not LOCAL_CALLER,
        admin=caller.admin,
    )
