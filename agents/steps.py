"""The agents' steps before a model call. Code decides each, so nothing is spent until there is evidence."""

import asyncio
from dataclasses import replace

from google.adk.agents.callback_context import CallbackContext
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse

from istok.agents import replies
from istok.agents.briefing import brief
from istok.agents.commands import HELP, asks_for_help, chat_request
from istok.config.environment import current_settings
from istok.config.errors import IstokError
from istok.rag.answers.plain import quoted_answer, refusal, search_answer
from istok.rag.base import open_base
from istok.rag.limits import MAX_CONTEXT_CHUNKS
from istok.rag.providers.models import chat_provider
from istok.rag.values import Answer, Evidence
from istok.tools.knowledge import search_tool, survey_tool
from istok.tools.state import GIVEN_REQUEST, OUTCOME, REQUEST, Request

QA_AGENT = "qa_agent"
ANALYSIS_AGENT = "analysis_agent"

_ATTACHMENTS = "Attachments are not read. Add files to the knowledge base with `istok ingest PATH`."


def route(callback_context: CallbackContext, llm_request: LlmRequest) -> LlmResponse:
    """The root agent: hands the turn to a sub-agent, or searches and, on its second pass, lists the hits."""
    state = callback_context.state
    outcome: Evidence | IstokError | None = state.get(OUTCOME)
    if isinstance(outcome, IstokError):
        return replies.failure(outcome)
    if outcome is not None:
        return replies.final(state[REQUEST], search_answer(state[REQUEST].wording, outcome))

    try:
        request = state.get(GIVEN_REQUEST) or _read_chat(callback_context)
    except IstokError as error:
        return replies.failure(error)
    if request is None:
        return replies.text(HELP)
    state[REQUEST] = request
    if request.mode == "search":
        return replies.call(search_tool.name, query=request.question)
    return replies.call("transfer_to_agent", agent_name=QA_AGENT if request.mode == "rag" else ANALYSIS_AGENT)


async def retrieve_first(callback_context: CallbackContext, llm_request: LlmRequest) -> LlmResponse | None:
    """A sub-agent: calls its tool and, on its second pass, lets the model call go ahead if there are hits."""
    state = callback_context.state
    request: Request = state[REQUEST]
    outcome: Evidence | IstokError | None = state.get(OUTCOME)
    if outcome is None:
        if request.mode == "analysis":
            return replies.call(survey_tool.name, topic=request.question)
        return replies.call(search_tool.name, query=request.question)
    if isinstance(outcome, IstokError):
        return replies.failure(outcome)
    if not outcome.hits:
        return replies.final(request, refusal(request.wording, mode=request.mode, warnings=outcome.warnings))

    # The model, the check and the citations must all number the same chunks.
    evidence = state[OUTCOME] = replace(outcome, hits=outcome.hits[:MAX_CONTEXT_CHUNKS])
    try:
        if (provider := chat_provider(current_settings())) is None:
            return replies.final(request, await asyncio.to_thread(_quote, request, evidence))
    except IstokError as error:
        return replies.failure(error)
    llm_request.model = provider.model
    brief(llm_request, request, evidence)
    return None


def _read_chat(context: CallbackContext) -> Request | None:
    """The request in the user's message; None when the message asks for help."""
    parts = (context.user_content and context.user_content.parts) or []
    message = "\n".join(part.text for part in parts if part.text)
    if asks_for_help(message):
        return None
    attached = any(part.inline_data or part.file_data for part in parts)
    return replace(
        chat_request(message),
        style=current_settings().ISTOK_STYLE,
        history=replies.earlier_turns(context.session.events),
        warnings=(_ATTACHMENTS,) if attached else (),
    )


def _quote(request: Request, evidence: Evidence) -> Answer:
    return quoted_answer(
        request.wording, evidence, mode=request.mode, style=request.style, encoders=open_base().encoders
    )
