"""One exchange in a durable chat: keep the question, ask the agent, store the pair, and only then reply."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from fastapi import HTTPException
from fastapi.concurrency import run_in_threadpool

from istok.agents.asking import answer_async, stream_answer
from istok.agents.history import for_model
from istok.api.chat.markdown import render_answer
from istok.api.http.errors import wording_for
from istok.api.http.limits import Workload
from istok.api.http.schemas import Delta, NewMessage, Progress, Reply
from istok.config.environment import current_settings
from istok.config.errors import IstokError
from istok.config.logs import log_details
from istok.config.notices import Code
from istok.rag.retrieval.query import checked_question
from istok.rag.store.access.tokens import Caller
from istok.rag.store.chats.messages import Question
from istok.rag.store.chats.sessions import Chats
from istok.rag.values import Answer, Mode, Stage

# A report's plan and each of its parts may take as long as a question.
_REPORT_PARTS = 8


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

    async def stream(self) -> AsyncGenerator[Progress | Delta | Reply, None]:
        text = ""
        async with (
            self._asking() as arguments,
            aclosing(stream_answer(self.message.content, stages=self.message.stages, **arguments)) as pieces,
        ):
            async for piece in pieces:
                if isinstance(piece, Answer):
                    yield await self._store(piece)
                elif isinstance(piece, Stage):
                    yield Progress(stage=piece.name, step=piece.step)
                else:
                    text += piece
                    yield Delta(text=piece, html=render_answer(text) if self.with_html else None)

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
        seconds = current_settings().ISTOK_QUESTION_TIMEOUT * (
            _REPORT_PARTS if self.mode == "analysis" else 1
        )
        deadline = question.created_at + timedelta(seconds=seconds)
        with self.workload.admit(self.caller):
            begun = asyncio.create_task(
                run_in_threadpool(self.chats.begin, self.session_id, question, deadline)
            )
            try:
                # A client that leaves cannot stop the write, so the failure must wait for it.
                await asyncio.shield(begun)
                yield await self._arguments()
            except BaseException as error:
                failure = wording_for(error) if isinstance(error, Exception) else Code.INTERRUPTED().wording
                # Without the database, the question counts as interrupted once its deadline has passed.
                with suppress(IstokError):
                    await begun
                    await run_in_threadpool(self.chats.fail, question.id, failure)
                raise

    async def _arguments(self) -> dict[str, Any]:
        return {
            "mode": self.mode,
            "style": self.message.style,
            "sources": self.message.sources or (),
            "history": await run_in_threadpool(self.chats.memory, self.session_id),
            "user_id": self.caller.user,
            "allowed": self.caller.limit,
        }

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
