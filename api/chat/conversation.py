"""One exchange in a durable chat: keep the question, ask the agent, store the pair, and only then reply."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from fastapi import HTTPException
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from istok.agents.asking import answer_async, stream_answer
from istok.agents.history import for_model
from istok.api.chat.markdown import render_answer
from istok.api.http.errors import wording_for
from istok.api.http.limits import Sources, Storable, Workload
from istok.api.http.streaming import event
from istok.config.environment import Style, current_settings
from istok.config.errors import IstokError
from istok.config.logs import log_details
from istok.config.notices import Code
from istok.rag.limits import MAX_QUESTION_CHARS
from istok.rag.retrieval.query import checked_question
from istok.rag.store.access.tokens import Caller
from istok.rag.store.chats.messages import Question
from istok.rag.store.chats.sessions import Chats
from istok.rag.values import Answer, Mode, Stage, StageName, Step, Turn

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


class Delta(BaseModel):
    """A streamed piece of checked text. `html` is all the text so far."""

    text: str
    html: Html = None


class Progress(BaseModel):
    stage: StageName
    step: Step | None = Field(None, exclude_if=lambda value: value is None)


@dataclass(frozen=True, slots=True)
class Exchange:
    """A failure leaves the chat's messages as they were, and the question among its unanswered ones."""

    workload: Workload
    chats: Chats
    caller: Caller
    session_id: str
    message: NewMessage
    mode: Mode
    with_html: bool

    async def reply(self) -> Reply:
        async with self._asking() as arguments:
            return await self._store(await answer_async(self.message.content, **arguments))

    async def stream(self) -> AsyncGenerator[bytes, None]:
        text = ""
        async with (
            self._asking() as arguments,
            aclosing(stream_answer(self.message.content, stages=self.message.stages, **arguments)) as pieces,
        ):
            async for piece in pieces:
                if isinstance(piece, Answer):
                    yield event((await self._store(piece)).model_dump_json(), "answer")
                elif isinstance(piece, Stage):
                    yield event(Progress(stage=piece.name, step=piece.step).model_dump_json(), "stage")
                else:
                    text += piece
                    delta = Delta(text=piece, html=render_answer(text) if self.with_html else None)
                    yield event(delta.model_dump_json(), "delta")

    @asynccontextmanager
    async def _asking(self) -> AsyncIterator[dict[str, Any]]:
        """Keeps the question, gives the agent's arguments, and notes why if no answer comes."""
        checked_question(self.message.content)
        question = Question(
            id=str(uuid.uuid4()),
            content=self.message.content,
            mode=self.mode,
            sources=self.message.sources or [],
            created_at=datetime.now(UTC),
        )
        parts = _REPORT_PARTS if self.mode == "analysis" else 1
        deadline = question.created_at + timedelta(seconds=current_settings().ISTOK_QUESTION_TIMEOUT * parts)

        def begin() -> list[Turn]:
            self.chats.begin(self.session_id, question, deadline)
            return self.chats.memory(self.session_id)

        with self.workload.admit(self.caller):
            begun = asyncio.create_task(run_in_threadpool(begin))
            try:
                yield {
                    "mode": self.mode,
                    "style": self.message.style,
                    "sources": question.sources,
                    # A client that leaves cannot stop the write, so the failure must wait for it.
                    "history": await asyncio.shield(begun),
                    "user_id": self.caller.user,
                    "allowed": self.caller.limit,
                }
            except BaseException as error:
                failure = wording_for(error) if isinstance(error, Exception) else Code.INTERRUPTED().wording
                # Without the database, the question counts as interrupted once its deadline has passed.
                with suppress(IstokError):
                    await begun
                    await run_in_threadpool(self.chats.fail, question.id, failure)
                raise

    async def _store(self, answer: Answer) -> Reply:
        sources = self.message.sources or ()
        stored = await run_in_threadpool(
            self.chats.record, self.session_id, self.message.content, answer, for_model, sources
        )
        if stored.erased:
            detail = Code.SOURCE_PURGED(
                "A source of the answer has just been purged. Ask again; if this repeats, "
                "`istok forget --purge` was interrupted and must be run again."
            )
            raise HTTPException(409, detail)
        log_details(answer.raised)
        kept = {place.n for place in stored.related}
        answer = answer.model_copy(update={"related": [place for place in answer.related if place.n in kept]})
        cited = {citation.n for citation in answer.citations}
        html = render_answer(answer.answer, cited) if self.with_html else None
        return Reply(**dict(answer), message_id=stored.id, html=html)
