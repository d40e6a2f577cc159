"""The root agent: reads the message, and searches or hands it to a sub-agent. It calls no model."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse

from istok.agents import events
from istok.agents.base import Agent, before_model, run_of
from istok.agents.research import Research, call
from istok.agents.state import RUN, Request, Run
from istok.config.environment import current_settings
from istok.config.errors import IstokError
from istok.config.metrics import STAGE_SECONDS
from istok.config.notices import Code
from istok.rag.answers.plain import search_answer
from istok.rag.base import open_base
from istok.rag.text.language import Language, language_of
from istok.rag.understanding.message import Message, understand
from istok.rag.understanding.replies import fixed_reply
from istok.rag.values import Answer
from istok.tools.state import TASK

_AGENTS = {"rag": "qa_agent", "analysis": "analysis_agent"}


class RootAgent(Agent):
    disallow_transfer_to_parent: bool = False
    disallow_transfer_to_peers: bool = False

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        self.before_model_callback = [_route, before_model]

    async def _run_async_impl(self, ctx: InvocationContext) -> AsyncGenerator[Event, None]:
        # Set past ADK's state deltas, which are copied into events and would have to be JSON.
        state = ctx.session.state
        if not isinstance(state.get(RUN), Run):
            state[RUN] = Run(_chat_request(ctx))
        run = run_of(ctx)
        if run.request.warnings and not run.request.question.strip():
            yield events.text(ctx, "\n\n".join(map(Code.ATTACHMENTS().wording.text, _languages(ctx, ""))))
            return
        try:
            # The embedder may have to be loaded, which would hold up every other request.
            if reply := await asyncio.to_thread(_begin, ctx, run):
                yield events.final(ctx, run, reply)
                return
            state[TASK] = run.research.task
            is_search = run.research.task.mode == "search"
            async with aclosing(self.loop(ctx) if is_search else super()._run_async_impl(ctx)) as produced:
                async for event in produced:
                    yield event
            if is_search:
                yield events.final(ctx, run, search_answer(run.request.question, run.research.found))
        except IstokError as error:
            yield events.final(ctx, run, error)


def _route(callback_context: CallbackContext, llm_request: LlmRequest) -> LlmResponse | None:
    agent = _AGENTS.get(run_of(callback_context).research.task.mode)
    return call("transfer_to_agent", agent_name=agent) if agent else None


@STAGE_SECONDS.labels("routing").time()
def _begin(ctx: InvocationContext, run: Run) -> Answer | None:
    """Starts the research, or gives the fixed reply to a message that is no question."""
    request, base = run.request, open_base()
    in_chat = request.mode is None
    message = understand(
        base, request.question, mode=request.mode, scope=request.scope, history=request.history
    )
    if message.pleasantry or message.unknown_command:
        is_command = in_chat and request.question.lstrip().startswith("/")
        languages = _languages(ctx, request.question) if is_command else None
        return fixed_reply(base, message, in_chat=in_chat, languages=languages)
    style = current_settings().ISTOK_STYLE if in_chat else request.style
    run.request = replace(request, question=_as_meant(request.question, message), style=style)
    run.research = Research.of(run.request, message)
    return None


def _as_meant(typed: str, message: Message) -> str:
    """A message in the wrong keyboard layout is answered as it was meant."""
    return typed if language_of(typed) == message.language else message.text or typed


def _chat_request(ctx: InvocationContext) -> Request:
    parts = (ctx.user_content and ctx.user_content.parts) or []
    attached = any(part.inline_data or part.file_data for part in parts)
    return Request(
        "\n".join(part.text for part in parts if part.text),
        history=events.earlier_turns(ctx.session.events),
        warnings=(Code.ATTACHMENTS(),) * attached,
    )


def _languages(ctx: InvocationContext, message: str) -> list[Language]:
    """An English command or a bare attachment tells no language, so the chat must, or else both are used."""
    said = [turn.content for turn in run_of(ctx).request.history if turn.role == "user"]
    if message and language_of(message) == "ru":
        return ["ru"]
    said = [text for text in said if not text.lstrip().startswith("/")]
    return [language_of(said[-1])] if said else ["ru", "en"]
