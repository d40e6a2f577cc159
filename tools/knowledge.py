"""The knowledge base as ADK tools. The scope comes from session state, where no model can change it."""

import asyncio
import functools
import logging
import traceback
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext

from istok.config.environment import current_settings
from istok.config.errors import IstokError, UsageError
from istok.config.logs import redact
from istok.config.metrics import STAGE_SECONDS
from istok.rag.base import open_base
from istok.rag.retrieval.context import Context
from istok.rag.retrieval.evidence import find_passages, gather_evidence
from istok.rag.retrieval.survey import survey_sources
from istok.rag.values import Evidence
from istok.tools.state import INQUIRY, Inquiry, Request

logger = logging.getLogger(__name__)


def search_knowledge_base(query: str, tool_context: ToolContext | None = None) -> str:
    """Search the team's documents, code and chats.

    Args:
        query: A question or a few keywords, in Russian or English.

    Returns:
        The five best passages, each with its file name and chunk id, or a line that says why there are none.
    """

    def retrieve(request: Request) -> Evidence:
        if request.mode == "rag":
            return gather_evidence(open_base(), query, scope=request.scope, history=request.history)
        return find_passages(
            open_base(), query, top_k=request.top_k, scope=request.scope, history=request.history
        )

    return _report(retrieve, query, tool_context)


def survey_knowledge_base(topic: str, tool_context: ToolContext | None = None) -> str:
    """Read passages spread over the chosen sources, for a report or a summary.

    Args:
        topic: What the report is about.

    Returns:
        Up to twenty passages, each with its file name and chunk id, or a line that says why there are none.
    """
    return _report(
        lambda request: survey_sources(open_base(), topic, scope=request.scope), topic, tool_context
    )


@STAGE_SECONDS.labels("searching").time()
def _report(retrieve: Callable[[Request], Evidence], query: str, tool_context: ToolContext | None) -> str:
    inquiry: Inquiry | None = tool_context.state.get(INQUIRY) if tool_context else None
    try:
        if inquiry is None:
            return _listing(retrieve(Request(query, mode="search")))
        note_chunks = current_settings().ISTOK_SHORT_NOTE_CHUNKS
        if inquiry.context is None:
            evidence = retrieve(replace(inquiry.request, history=inquiry.history))
            # The model and the answer's language go by what was meant, not by the keys that were hit.
            inquiry.request = replace(inquiry.request, question=evidence.retyped or inquiry.request.question)
            for_a_model = inquiry.request.mode != "search"
            inquiry.context = Context.first(evidence, note_chunks) if for_a_model else Context(evidence)
            return _listing(inquiry.evidence)
        inquiry.searches[query] = ()
        # The model has read the chat, so its query stands by itself.
        inquiry.context = inquiry.context.widened(retrieve(replace(inquiry.request, history=())), note_chunks)
        inquiry.searches[query] = inquiry.context.found
        return _listing(inquiry.evidence, inquiry.context.found)
    except IstokError as error:
        failure = error
    except Exception as error:
        # An exception would end the turn of whichever agent has called the tool.
        logger.debug("The search failed: %s", redact(traceback.format_exc()))
        failure = IstokError(
            f"The search failed ({type(error).__name__}: {error}). ISTOK_LOG_LEVEL=DEBUG shows where."
        )
    # A query of the model's that cannot be searched for has merely found nothing.
    if inquiry and not (inquiry.context and isinstance(failure, UsageError)):
        inquiry.error = failure
    return f"Error: {redact(str(failure))}"


def _listing(evidence: Evidence, numbers: Iterable[int] | None = None) -> str:
    hits = dict(enumerate(evidence.hits, 1))
    passages = [
        f"[{n}] source: {hit.document.name}, chunk_id: {hit.chunk_id}, uri: {hit.uri_at()}\n{hit.chunk.text}"
        for n, hit in (hits.items() if numbers is None else ((n, hits[n]) for n in numbers))
    ]
    warnings = [f"Warning: {warning}" for warning in evidence.warnings]
    return "\n\n".join([*(passages or ["Nothing found: данные не найдены."]), *warnings])


def _threaded(function: Callable[..., str]) -> FunctionTool:
    # ADK calls a plain function on the event loop, where a search would hold up every other request.
    @functools.wraps(function)
    async def in_thread(**arguments: Any) -> str:
        search = asyncio.to_thread(function, **arguments)
        inquiry: Inquiry | None = arguments["tool_context"].state.get(INQUIRY)
        if inquiry is None:
            return await search
        try:
            return await inquiry.deadline.wait_for(search, "the search")
        except IstokError as error:
            inquiry.error = error
            return f"Error: {error}"

    return FunctionTool(in_thread)


search_tool = _threaded(search_knowledge_base)
survey_tool = _threaded(survey_knowledge_base)
