"""The agents' steps before a model call. Code decides each, so nothing is spent until there is evidence."""

import asyncio
from dataclasses import replace

from google.adk.agents.callback_context import CallbackContext
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse

from istok.agents import replies
from istok.agents.commands import HELP, asks_for_help, chat_request
from istok.agents.grounded import Writer
from istok.config.environment import current_settings
from istok.config.errors import IstokError
from istok.rag.answers.plain import quoted_answer, refusal, search_answer
from istok.rag.base import open_base
from istok.rag.providers.deadline import Deadline
from istok.rag.providers.models import chat_provider
from istok.rag.values import Answer, Evidence
from istok.tools.knowledge import search_tool, survey_tool
from istok.tools.state import GIVEN_REQUEST, INQUIRY, Inquiry, Request

QA_AGENT = "qa_agent"
ANALYSIS_AGENT = "analysis_agent"

_WRITER = "temp:istok_writer"
_ATTACHMENTS = "Attachments are not read. Add files to the knowledge base with `istok ingest PATH`."


def route(callback_context: CallbackContext, llm_request: LlmRequest) -> LlmResponse:
    """The root agent: hands the turn to a sub-agent, or searches and, on its second pass, lists the hits."""
    state = callback_context.state
    inquiry: Inquiry | None = state.get(INQUIRY)
    if inquiry:
        if inquiry.error:
            return replies.failure(inquiry.error, inquiry.request)
        return replies.final(inquiry.request, search_answer(inquiry.request.wording, inquiry.evidence))

    try:
        deadline = Deadline(current_settings().ISTOK_QUESTION_TIMEOUT)
        request = state.get(GIVEN_REQUEST) or _read_chat(callback_context)
    except IstokError as error:
        typed = Request(_typed(callback_context), in_chat=True)
        return replies.failure(error, state.get(GIVEN_REQUEST) or typed)
    if request is None:
        return replies.text(HELP)
    state[INQUIRY] = Inquiry(request, deadline)
    if request.mode == "search":
        return replies.call(search_tool.name, query=request.question)
    return replies.call("transfer_to_agent", agent_name=QA_AGENT if request.mode == "rag" else ANALYSIS_AGENT)


async def retrieve_first(callback_context: CallbackContext, llm_request: LlmRequest) -> LlmResponse | None:
    """A sub-agent: calls its tool and, on a later pass, lets the model call go ahead if there are hits."""
    state = callback_context.state
    inquiry: Inquiry = state[INQUIRY]
    request, evidence = inquiry.request, inquiry.evidence
    if inquiry.error:
        return replies.failure(inquiry.error, request)
    if inquiry.context is None:
        if request.mode == "analysis":
            return replies.call(survey_tool.name, topic=request.question)
        return replies.call(search_tool.name, query=request.question)
    # Searches that a model asks for at once run one by one, so that their chunks' numbers are no race.
    if waiting := [query for query, found in inquiry.searches.items() if found is None]:
        return replies.call(search_tool.name, query=waiting[0])
    if not evidence.hits:
        return replies.final(
            request,
            refusal(request.wording, mode=request.mode, warnings=evidence.warnings, related=evidence.related),
        )

    if state.get(_WRITER) is None:
        try:
            if (provider := chat_provider(current_settings())) is None:
                return replies.final(request, await asyncio.to_thread(_quote, request, evidence))
        except IstokError as error:
            return replies.failure(error, request)
        state[_WRITER] = Writer(inquiry, provider)
    state[_WRITER].prepare(llm_request)
    return None


def _read_chat(context: CallbackContext) -> Request | None:
    """The request in the user's message; None when the message asks for help."""
    parts = (context.user_content and context.user_content.parts) or []
    message = _typed(context)
    if asks_for_help(message):
        return None
    attached = any(part.inline_data or part.file_data for part in parts)
    return replace(
        chat_request(message),
        style=current_settings().ISTOK_STYLE,
        history=replies.earlier_turns(context.session.events),
        warnings=(_ATTACHMENTS,) if attached else (),
        in_chat=True,
    )


def _typed(context: CallbackContext) -> str:
    parts = (context.user_content and context.user_content.parts) or []
    return "\n".join(part.text for part in parts if part.text)


def _quote(request: Request, evidence: Evidence) -> Answer:
    return quoted_answer(
        request.wording, evidence, mode=request.mode, style=request.style, encoders=open_base().encoders
    )
