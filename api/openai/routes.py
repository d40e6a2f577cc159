"""Istok as a model, for programs that speak OpenAI's Chat Completions protocol. Nothing here is stored."""

import time
import uuid
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response

from istok.agents.asking import answer_async, stream_answer
from istok.agents.history import for_model
from istok.api.auth.access import CurrentCaller
from istok.api.http.errors import Problem
from istok.api.http.limits import MAX_CONVERSATION_BYTES, Workload
from istok.api.http.openai_errors import OpenAIFailure, openai_error
from istok.api.http.streaming import EventStream, while_client_waits
from istok.api.openai.front_ends import own_words, side_reply
from istok.api.openai.linked_text import LinkedText
from istok.api.openai.schemas import (
    MODELS,
    AssistantMessage,
    ChatMessage,
    Choice,
    ChunkChoice,
    Completion,
    CompletionChunk,
    CompletionRequest,
    ModelEntry,
    ModelList,
    Usage,
)
from istok.config.errors import UsageError
from istok.config.logs import log_details
from istok.config.notices import Code
from istok.rag.retrieval.query import checked_question
from istok.rag.store.access.tokens import Caller
from istok.rag.text.language import language_of
from istok.rag.understanding.routes import split_sources
from istok.rag.values import Answer, Mode, Turn

Parts = AsyncGenerator[AssistantMessage, None]

router = APIRouter(
    prefix="/v1",
    tags=["openai"],
    max_body_size=MAX_CONVERSATION_BYTES,
    responses={
        status: {"model": OpenAIFailure, "description": HTTPStatus(status).phrase}
        for status in (400, 401, 403, 404, 413, 429, 502, 503)
    }
    # In place of the 422 that FastAPI would describe.
    | {"default": {"model": OpenAIFailure, "description": "Another failure"}},
)


class _ChunkStream(EventStream):
    opens_when_slow = True
    ending = b"data: [DONE]\n\n"

    def failure(self, status: int, problem: Problem) -> OpenAIFailure:
        return OpenAIFailure(**openai_error(status, problem, problem.detail)[1])


@router.get("/models")
async def list_models(_caller: CurrentCaller) -> ModelList:
    """`istok` answers, `istok-search` lists passages, and `istok-analysis` writes a report."""
    return ModelList(data=[ModelEntry(id=model) for model in MODELS])


@router.get("/models/{model}")
async def read_model(_caller: CurrentCaller, model: str) -> ModelEntry:
    _mode_of(model)
    return ModelEntry(id=model)


@router.post(
    "/chat/completions", response_model=Completion, responses={200: {"content": {"text/event-stream": {}}}}
)
async def complete_chat(
    request: Request, caller: CurrentCaller, body: CompletionRequest
) -> Completion | Response:
    """Answer the last user message. System messages, tools and sampling parameters are ignored."""
    parts = _reply(body, _mode_of(body.model), caller, request.app.state.workload)
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": body.model}
    if body.stream:
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        return _ChunkStream(_chunks(parts, head, with_usage))
    # 499 is what proxies log for a client that has left.
    return await while_client_waits(_whole(parts, head), request.receive) or Response(status_code=499)


def _mode_of(model: str) -> Mode:
    if model not in MODELS:
        raise HTTPException(404, f"There is no model {model[:100]!r}. Choose one of {', '.join(MODELS)}.")
    return MODELS[model]


async def _reply(body: CompletionRequest, mode: Mode, caller: Caller, workload: Workload) -> Parts:
    if (reply := side_reply(body.messages)) is not None:
        yield AssistantMessage(content=reply)
        return
    history, message = _conversation(body.messages)
    typed, attached = own_words(message)
    if attached and not typed.strip():
        raise UsageError(Code.ATTACHMENTS())
    question, sources = split_sources(checked_question(typed))
    arguments: dict[str, Any] = {
        "mode": mode,
        "sources": sources,
        "history": history,
        "user_id": caller.user,
        "allowed": caller.limit,
    }
    text = LinkedText(language_of(question))
    with workload.admit(caller):
        if body.stream:
            async with aclosing(stream_answer(question, **arguments)) as pieces:
                async for piece in pieces:
                    if isinstance(piece, Answer):
                        answer = piece
                    elif isinstance(piece, str):
                        yield AssistantMessage(content=text.add(piece))
        else:
            answer = await answer_async(question, **arguments)
            yield AssistantMessage(content=text.add(answer.answer))
    log_details(answer.raised)
    ending, annotations = text.finish(answer, [Code.ATTACHMENTS().wording] * attached)
    yield AssistantMessage(content=ending, annotations=annotations)


def _conversation(messages: Sequence[ChatMessage]) -> tuple[list[Turn], ChatMessage]:
    """The history and the question. What system, developer and tool messages say goes no further."""
    said = [message for message in messages if message.role in ("user", "assistant")]
    if not said or said[-1].role != "user":
        raise UsageError("The conversation must end with a user's message: Istok cannot continue an answer.")
    turns = [
        Turn("user", own_words(message)[0]) if message.role == "user" else Turn("assistant", message.text)
        for message in said[:-1]
    ]
    return for_model(turns), said[-1]


async def _whole(parts: Parts, head: dict[str, Any]) -> Completion:
    given = [part async for part in parts]
    message = AssistantMessage(
        role="assistant",
        content="".join(part.content or "" for part in given),
        annotations=given[-1].annotations or [],
    )
    return Completion(**head, choices=[Choice(message=message)])


async def _chunks(
    parts: Parts, head: dict[str, Any], with_usage: bool
) -> AsyncGenerator[CompletionChunk, None]:
    is_first = True
    async with aclosing(parts):
        async for part in parts:
            part.role, is_first = "assistant" if is_first else None, False
            yield CompletionChunk(**head, choices=[ChunkChoice(delta=part)])
    yield CompletionChunk(**head, choices=[ChunkChoice(delta=AssistantMessage(), finish_reason="stop")])
    if with_usage:
        yield CompletionChunk(**head, choices=[], usage=Usage())
