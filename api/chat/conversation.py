"""One exchange in a durable chat: keep the question, ask the agent, store the pair, and only then reply."""

import asyncio
import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import HTTPException
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from istok.agents.asking import stream_answer
from istok.agents.history import for_model
from istok.api.chat.markdown import render_answer
from istok.api.http.errors import problem_of
from istok.api.http.limits import Sources, Storable, Workload
from istok.api.http.streaming import event
from istok.config.environment import Style, current_settings
from istok.config.errors import IstokError
from istok.config.logs import log_details
from istok.config.notices import Code, Wording
from istok.rag.limits import MAX_QUESTION_CHARS
from istok.rag.retrieval.query import checked_question
from istok.rag.store.chats.messages import Question
from istok.rag.store.chats.sessions import Chats
from istok.rag.values import Answer, Mode, Stage, Turn

# A report's plan and each of its parts may take as long as a question.
_REPORT_PARTS = 8

Html = Annotated[
    str | None,
    Field(exclude_if=lambda value: value is None, description="With `html=true`: the text as safe HTML."),
]


# A mistyped "source" must not widen a question to the whole base unnoticed.
class NewMessage(BaseModel, extra="forbid"):
    content: Annotated[str, Field(min_length=1, max_length=MAX_QUESTION_CHARS), Storable]
    mode: Mode | None = Field(None, description="`rag` unless the query string names another.")
    sources: Sources = None
    style: Style | None = None
    stream: bool = Field(False, description="Reply with server-sent events.")
    stages: bool = Field(False, description="With `stream`: add `stage` events. The status then comes first.")


class Reply(Answer):
    message_id: str
    html: Html = None


async def exchange(
    chats: Chats, session_id: str, message: NewMessage, workload: Workload, with_html: bool
) -> AsyncGenerator[str | Stage | Reply, None]:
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
        html = render_answer(answer.answer, {each.n for each in answer.citations}) if with_html else None
        return Reply(**dict(answer), message_id=stored.id, html=html)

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


async def events_of(
    pieces: AsyncGenerator[str | Stage | Reply, None], with_html: bool
) -> AsyncGenerator[bytes, None]:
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
