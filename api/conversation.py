"""One exchange in a durable chat: recall its memory, ask the agent, store the pair, and only then reply."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException
from fastapi.concurrency import run_in_threadpool

from istok.agents.asking import answer_async, stream_answer
from istok.agents.history import for_model
from istok.api.limits import Workload
from istok.api.markdown import render_answer
from istok.api.schemas import Delta, NewMessage, Reply
from istok.rag.store.chats import Chats
from istok.rag.store.tokens import Caller
from istok.rag.values import Answer, Mode


@dataclass(frozen=True, slots=True)
class Exchange:
    """Nothing is stored until the answer is whole, so a failure leaves the chat as it was."""

    workload: Workload
    chats: Chats
    caller: Caller
    session_id: str
    message: NewMessage
    mode: Mode
    with_html: bool

    async def reply(self) -> Reply:
        with self.workload.admit():
            return await self._store(await answer_async(self.message.content, **await self._arguments()))

    async def stream(self) -> AsyncGenerator[Delta | Reply, None]:
        with self.workload.admit():
            text = ""
            async with aclosing(stream_answer(self.message.content, **await self._arguments())) as pieces:
                async for piece in pieces:
                    if isinstance(piece, Answer):
                        yield await self._store(piece)
                    elif isinstance(piece, str):
                        text += piece
                        yield Delta(text=piece, html=render_answer(text) if self.with_html else None)

    async def _arguments(self) -> dict[str, Any]:
        return {
            "mode": self.mode,
            "style": self.message.style,
            "sources": self.message.sources or (),
            "history": await run_in_threadpool(self.chats.memory, self.session_id),
            "user_id": self.caller.user,
            "allowed": None if self.caller.allowed is None else sorted(self.caller.allowed_spellings),
        }

    async def _store(self, answer: Answer) -> Reply:
        stored = await run_in_threadpool(
            self.chats.record, self.session_id, self.message.content, answer, for_model
        )
        if stored.erased:
            raise HTTPException(
                409,
                "A source of the answer has just been purged. Ask again; if this repeats, "
                "`istok forget --purge` was interrupted and must be run again.",
            )
        cited = {citation.n for citation in answer.citations}
        html = render_answer(answer.answer, cited) if self.with_html else None
        return Reply(**dict(answer), message_id=stored.id, html=html)
