"""The knowledge base as ADK tools. The scope comes from session state, where no model can change it."""

import asyncio
import functools
import logging
import traceback
from collections.abc import Callable
from typing import Any

from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext

from istok.config.errors import IstokError
from istok.config.logs import redact
from istok.rag.base import open_base
from istok.rag.retrieval.evidence import find_passages, gather_evidence
from istok.rag.retrieval.survey import survey_sources
from istok.rag.values import Evidence
from istok.tools.state import OUTCOME, REQUEST, Request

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


def _report(retrieve: Callable[[Request], Evidence], query: str, context: ToolContext | None) -> str:
    request: Request | None = context.state.get(REQUEST) if context else None
    outcome: Evidence | IstokError
    try:
        outcome = retrieve(request or Request(query, mode="search"))
    except IstokError as error:
        outcome = error
    except Exception as error:
        # An exception would end the turn of whichever agent has called the tool.
        logger.debug("The search failed: %s", redact(traceback.format_exc()))
        outcome = IstokError(
            f"The search failed ({type(error).__name__}: {error}). ISTOK_LOG_LEVEL=DEBUG shows where."
        )
    if context and request:
        context.state[OUTCOME] = outcome
    return f"Error: {redact(str(outcome))}" if isinstance(outcome, IstokError) else _listing(outcome)


def _listing(evidence: Evidence) -> str:
    passages = [
        f"[{n}] source: {hit.document.name}, chunk_id: {hit.chunk_id}, uri: {hit.uri_at()}\n{hit.chunk.text}"
        for n, hit in enumerate(evidence.hits, 1)
    ]
    warnings = [f"Warning: {warning}" for warning in evidence.warnings]
    return "\n\n".join([*(passages or ["Nothing found: данные не найдены."]), *warnings])


def _threaded(function: Callable[..., str]) -> FunctionTool:
    # ADK calls a plain function on the event loop, where a search would hold up every other request.
    @functools.wraps(function)
    async def in_thread(**arguments: Any) -> str:
        return await asyncio.to_thread(function, **arguments)

    return FunctionTool(in_thread)


search_tool = _threaded(search_knowledge_base)
survey_tool = _threaded(survey_knowledge_base)
