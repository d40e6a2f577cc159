"""The agents' steps before a model call. Code decides each, so nothing is spent until there is evidence."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from google.adk.agents.callback_context import CallbackContext
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse

from istok.agents import replies
from istok.agents.commands import asks_for_help, chat_request, unknown_command
from istok.agents.contents import contents_of
from istok.agents.grounded import Writer
from istok.agents.history import without_exchanges
from istok.agents.pleasantries import pleasantry_answer
from istok.agents.routing import Router, asks_for_analysis
from istok.config.environment import current_settings
from istok.config.errors import IstokError
from istok.config.metrics import STAGE_SECONDS
from istok.config.notices import Code
from istok.rag.answers.plain import quoted_answer, refusal, search_answer
from istok.rag.answers.wording import CHAT_WORDING
from istok.rag.base import open_base
from istok.rag.providers.deadline import Deadline
from istok.rag.providers.models import chat_provider
from istok.rag.text.language import Language, language_of
from istok.rag.values import Answer, Evidence, Scope
from istok.tools.knowledge import search_tool, survey_tool
from istok.tools.state import GIVEN_REQUEST, INQUIRY, Inquiry, Request

QA_AGENT = "qa_agent"
ANALYSIS_AGENT = "analysis_agent"

_WRITER = "temp:istok_writer"


async def route(callback_context: CallbackContext, llm_request: LlmRequest) -> LlmResponse:
    """The root agent: hands the turn to a sub-agent, or searches and, on its second pass, lists the hits."""
    state = callback_context.state
    inquiry: Inquiry | None = state.get(INQUIRY)
    if inquiry:
        if inquiry.error:
            return replies.failure(inquiry.error, inquiry.request)
        return replies.final(inquiry.request, search_answer(inquiry.request.wording, inquiry.evidence))

    given: Request | None = state.get(GIVEN_REQUEST)
    try:
        deadline = Deadline(current_settings().ISTOK_QUESTION_TIMEOUT)
        # The embedder may have to be loaded, which would hold up every other request.
        outcome = await asyncio.to_thread(_begin, callback_context, given, deadline)
    except IstokError as error:
        return replies.failure(error, given or Request(_typed(callback_context), in_chat=True))
    if isinstance(outcome, LlmResponse):
        return outcome
    state[INQUIRY] = outcome
    if (mode := outcome.request.mode) == "search":
        return replies.call(search_tool.name, query=outcome.query)
    return replies.call("transfer_to_agent", agent_name=QA_AGENT if mode == "rag" else ANALYSIS_AGENT)


async def retrieve_first(callback_context: CallbackContext, llm_request: LlmRequest) -> LlmResponse | None:
    """A sub-agent: calls its tool and, on a later pass, lets the model call go ahead if there are hits."""
    state = callback_context.state
    inquiry: Inquiry = state[INQUIRY]
    request, evidence = inquiry.request, inquiry.evidence
    if inquiry.error:
        return replies.failure(inquiry.error, request)
    if inquiry.context is None:
        if request.mode == "analysis":
            return replies.call(survey_tool.name, topic=inquiry.query)
        return replies.call(search_tool.name, query=inquiry.query)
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


@STAGE_SECONDS.labels("routing").time()
def _begin(context: CallbackContext, given: Request | None, deadline: Deadline) -> Inquiry | LlmResponse:
    read = given or _read_chat(context)
    return _open_inquiry(read, deadline) if isinstance(read, Request) else read


def _read_chat(context: CallbackContext) -> Request | LlmResponse:
    """The request in the user's message, or the reply to a message that holds none."""
    parts = (context.user_content and context.user_content.parts) or []
    message = _typed(context)
    attached = any(part.inline_data or part.file_data for part in parts)
    if attached and not message.strip():
        wording = Code.ATTACHMENTS().wording
        return replies.text("\n\n".join(map(wording.text, _languages(context, ""))))
    if asks_for_help(message):
        asked = Request(message, in_chat=True)
        return replies.final(
            asked, pleasantry_answer(open_base(), "help", asked, _languages(context, message))
        )
    if name := unknown_command(message, _endpoint_paths()):
        blocks = [
            f"{CHAT_WORDING[each].no_such_command.format(name=f'`{name}`')}\n\n{CHAT_WORDING[each].commands}"
            for each in _languages(context, message)
        ]
        return replies.text("\n\n".join(blocks))
    return replace(
        chat_request(message, Router(open_base())),
        style=current_settings().ISTOK_STYLE,
        history=replies.earlier_turns(context.session.events),
        warnings=(Code.ATTACHMENTS(),) if attached else (),
        in_chat=True,
    )


def _open_inquiry(request: Request, deadline: Deadline) -> Inquiry | LlmResponse:
    """What is to be searched for, and where; or the reply to a pleasantry."""
    base = open_base()
    router = Router(base)
    query = request.question
    if request.mode == "rag":
        if kind := router.pleasantry(query):
            return replies.final(request, pleasantry_answer(base, kind, request, [language_of(query)]))
        query = router.without_pleasantries(query)
    elif request.mode == "analysis" and not request.scope.sources:
        sources, others = contents_of(base, request.scope).named_in(query)
        if sources:
            request = replace(request, scope=replace(request.scope, sources=sources))
            query = " ".join(word for word in others if not asks_for_analysis(word)) or "overview"
    # A caller's history may hold pleasantries that something other than Istok has replied to.
    return Inquiry(request, deadline, query, without_exchanges(request.history, router.pleasantry))


def _endpoint_paths() -> Iterator[str]:
    system_map = contents_of(open_base(), Scope()).system_map
    for stored in (
        *system_map.unowned,
        *(each for service in system_map.services for each in service.endpoints),
    ):
        if stored.fact.kind == "endpoint":
            yield stored.fact.name.rpartition(" ")[2]


def _languages(context: CallbackContext, message: str) -> list[Language]:
    """An English command or a bare attachment tells no language, so the chat must, or else both are used."""
    said = [
        part.text
        for event in context.session.events
        if event.author == "user" and event.content
        for part in event.content.parts or ()
        if part.text and not part.text.lstrip().startswith("/")
    ]
    if message and language_of(message) == "ru":
        return ["ru"]
    return [language_of(said[-1])] if said else ["ru", "en"]


def _typed(context: CallbackContext) -> str:
    parts = (context.user_content and context.user_content.parts) or []
    return "\n".join(part.text for part in parts if part.text)


@STAGE_SECONDS.labels("quoting").time()
def _quote(request: Request, evidence: Evidence) -> Answer:
    return quoted_answer(
        request.wording, evidence, mode=request.mode, style=request.style, encoders=open_base().encoders
    )
