"""Istok as a model, for programs that speak OpenAI's Chat Completions protocol. Nothing here is stored."""

import time
import uuid
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from openai.pagination import SyncPage
from openai.types import Model
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from pydantic import BaseModel, Field

from istok.agents.asking import stream_answer
from istok.agents.history import for_model
from istok.api.auth.access import CurrentCaller
from istok.api.http.errors import OpenAIFailure, failures
from istok.api.http.limits import Workload
from istok.api.http.streaming import EventStream, event, while_client_waits
from istok.api.openai.front_ends import ChatMessage, LinkedText, own_words, side_reply
from istok.config.errors import Code, UsageError
from istok.config.logs import log_details
from istok.rag.retrieval.query import checked_question
from istok.rag.store.access.callers import Caller
from istok.rag.text.language import language_of
from istok.rag.understanding.routes import split_sources
from istok.rag.values import Answer, Mode, Turn

# The pieces of the assistant's message, as a stream's deltas have them.
Parts = AsyncGenerator[dict[str, Any], None]

_MODELS: dict[str, Mode] = {"istok": "rag", "istok-search": "search", "istok-analysis": "analysis"}
_MAX_MESSAGES = 10_000
# The tokens that Istok spends are not those of the client's messages.
_USAGE = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}

router = APIRouter(prefix="/v1", tags=["openai"], responses=failures(OpenAIFailure))


class CompletionRequest(BaseModel):
    # The route checks it, since clients expect a 404 for an unknown model.
    model: str = Field(json_schema_extra={"enum": [*_MODELS]})
    messages: list[ChatMessage] = Field(min_length=1, max_length=_MAX_MESSAGES, fail_fast=True)
    stream: bool | None = None
    stream_options: dict[str, Any] | None = None


@router.get("/models", response_model_exclude_none=True)
async def list_models(caller: CurrentCaller) -> SyncPage[Model]:
    """`istok` answers, `istok-search` lists passages, and `istok-analysis` writes a report."""
    return SyncPage(object="list", data=[await read_model(caller, model) for model in _MODELS])


@router.get("/models/{model}", response_model_exclude_none=True)
async def read_model(_: CurrentCaller, model: str) -> Model:
    if model not in _MODELS:
        raise HTTPException(404, f"There is no model {model[:100]!r}. Choose one of {', '.join(_MODELS)}.")
    return Model(id=model, object="model", created=0, owned_by="istok")


@router.post(
    "/chat/completions",
    response_model=ChatCompletion,
    response_model_exclude_unset=True,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def complete_chat(request: Request, caller: CurrentCaller, body: CompletionRequest) -> object:
    """Answer the last user message. System messages, tools and sampling parameters are ignored."""
    model = await read_model(caller, body.model)
    parts = _reply(body, caller, request.app.state.workload)
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model.id}
    if body.stream:
        with_usage = bool((body.stream_options or {}).get("include_usage"))
        return EventStream(_chunks(parts, head, with_usage), is_openai=True)
    return await while_client_waits(_whole(parts, head), request)


async def _reply(body: CompletionRequest, caller: Caller, workload: Workload) -> Parts:
    if (reply := side_reply(body.messages)) is not None:
        yield {"content": reply}
        return
    history, message = _conversation(body.messages)
    typed, attached = own_words(message)
    if attached and not typed.strip():
        raise UsageError(Code.ATTACHMENTS())
    question, sources = split_sources(checked_question(typed))
    options: dict[str, Any] = {"mode": _MODELS[body.model], "stream": bool(body.stream), "history": history}
    pieces = stream_answer(question, sources=sources, user_id=caller.user, allowed=caller.limit, **options)
    text = LinkedText(language_of(question))
    with workload.admit(caller):
        async with aclosing(pieces):
            async for piece in pieces:
                if isinstance(piece, str):
                    yield {"content": text.add(piece)}
                elif isinstance(piece, Answer):
                    log_details(piece.raised)
                    ending, annotations = text.finish(piece, [Code.ATTACHMENTS().wording] * attached)
                    yield {"content": ending, "annotations": annotations}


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


async def _whole(parts: Parts, head: dict[str, Any]) -> object:
    given = [part async for part in parts]
    content, annotations = "".join(part["content"] for part in given), given[-1].get("annotations", [])
    message = {"role": "assistant", "content": content, "annotations": annotations}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return head | {"object": "chat.completion", "choices": [choice], "usage": _USAGE}


async def _chunks(parts: Parts, head: dict[str, Any], with_usage: bool) -> AsyncGenerator[bytes, None]:
    def chunk(*deltas: dict[str, Any], finish: str | None = None, usage: object = None) -> bytes:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish} for delta in deltas]
        fields = head | {"object": "chat.completion.chunk", "choices": choices, "usage": usage}
        return event(ChatCompletionChunk.model_validate(fields).to_json(indent=None))

    opening = {"role": "assistant"}
    async with aclosing(parts):
        async for part in parts:
            yield chunk(opening | part)
            opening = {}
    yield chunk({}, finish="stop")
    if with_usage:
        yield chunk(usage=_USAGE)
    yield event("[DONE]")
