"""The agents' tools. Their docstrings are what a model reads; the scope comes from session state."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types
from pydantic import TypeAdapter, ValidationError

from istok.config.errors import UsageError
from istok.config.metrics import STAGE_SECONDS
from istok.rag.answers.report import survey_sources
from istok.rag.base import KnowledgeBase, open_base
from istok.rag.limits import WORKERS
from istok.rag.navigation import files, services
from istok.rag.navigation import grep as patterns
from istok.rag.navigation import history as commits
from istok.rag.navigation.view import Findings, Pointer, viewing
from istok.rag.retrieval.evidence import find_passages, gather_evidence
from istok.rag.understanding.message import Message
from istok.rag.values import Evidence
from istok.tools.knowledge import listing

T = TypeVar("T")
# More threads would only fight over the interpreter, and some would wait for many seconds.
_SEARCHES = ThreadPoolExecutor(WORKERS + 1, thread_name_prefix="search")

# The understood message, with its scope, where no model can change it. ADK never stores a `temp:` value.
MESSAGE = "temp:istok_message"
_FOUND_BY_A_SEARCH = 10
_TYPES: dict[type, TypeAdapter[Any]] = {str: TypeAdapter(str), int: TypeAdapter(int)}


async def search_knowledge_base(query: str, tool_context: ToolContext) -> Evidence:
    """Find passages by meaning. Give a few words that the passage would hold, in the sources' language."""
    return await _threaded(_search, query, tool_context.state[MESSAGE])


async def survey_knowledge_base(topic: str, tool_context: ToolContext) -> Evidence:
    """Read passages spread over the chosen sources, for a report on the topic."""
    return await _threaded(survey_sources, topic, tool_context.state[MESSAGE].scope)


async def grep(pattern: str, tool_context: ToolContext, path: str = "") -> Findings:
    """Find the lines that match a regular expression (RE2; start with (?i) to ignore case), such as a route,
    a topic, a setting or an error's text. `path` narrows it to a part of a path, or a glob such as *.go."""
    return await _navigate(tool_context, patterns.grep, pattern, path)


async def read(path: str, tool_context: ToolContext, line: int = 1) -> Findings:
    """Open a file at a line: the whole function or section there, up to four chunks. Line 1 opens the file's
    first four chunks. The end of a path is enough if it is unique."""
    return await _navigate(tool_context, files.read, path, line)


async def outline(path: str, tool_context: ToolContext, line: int = 1) -> Findings:
    """List a folder's subfolders and files, the files that match a glob, or a file's symbols and headings
    from `line` on. An empty path lists the sources."""
    return await _navigate(tool_context, files.outline, path, line)


async def symbol(name: str, tool_context: ToolContext, path: str = "") -> Findings:
    """Find the definitions of a function, method, type or constant, and then its uses. The name may be
    Owner.method. `path` narrows it as in grep."""
    return await _navigate(tool_context, patterns.symbol, name, path)


async def map(tool_context: ToolContext, service: str = "") -> Findings:
    """List the services, or one's endpoints, calls, topics with their other ends, tables and settings."""
    return await _navigate(tool_context, services.service_map, service)


async def history(path: str, tool_context: ToolContext) -> Findings:
    """List the commits that touched a file or a folder, the newest first: who changed it, when and why."""
    return await _navigate(tool_context, commits.history, path)


def shown_in_events(result: object) -> object:
    match result:
        case Evidence(hits=hits, warnings=warnings):
            return {"result": listing(hits, warnings)}
        case Findings(note=note, hits=hits, pointers=pointers):
            chunks = [str(Pointer.to(hit)) for hit in hits]
            return {"result": note, "chunks": chunks, "pointers": [str(each) for each in pointers]}
    return result


def _search(base: KnowledgeBase, query: str, message: Message) -> Evidence:
    if query != message.query.text:
        found = find_passages(base, query, top_k=_FOUND_BY_A_SEARCH, scope=message.scope)
        with viewing(base, message.scope) as view:
            return Evidence(view.labelled(found.hits))
    if message.mode == "search":
        return find_passages(base, message.query, top_k=message.top_k, scope=message.scope)
    return gather_evidence(base, message.query, scope=message.scope)


async def _navigate(context: ToolContext, tool: Callable[..., Findings], *arguments: Any) -> Findings:
    def run(base: KnowledgeBase) -> Findings:
        with viewing(base, context.state[MESSAGE].scope) as view:
            return tool(view, *arguments)

    return await _threaded(run)


async def _threaded(work: Callable[..., T], *arguments: Any) -> T:
    # On the event loop, a search would hold up every other request.
    with STAGE_SECONDS.labels("searching").time():
        searching = _SEARCHES.submit(copy_context().run, lambda: work(open_base(), *arguments))
        return await asyncio.wrap_future(searching)


class _Tool(FunctionTool):
    """Every tool also takes `keep` and `drop`, which the agent reads, as they are about its chunks."""

    async def run_async(self, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        """ADK does not hold a model to the arguments' types. A null stands for one that is left out."""
        given = {name: value for name, value in args.items() if value is not None}
        for name, kind in get_type_hints(self.func).items():
            try:
                if name in given and kind in _TYPES:
                    given[name] = _TYPES[kind].validate_python(given[name])
            except ValidationError:
                raise UsageError(f"`{name}` must be {'a string' if kind is str else 'a number'}.") from None
        return await super().run_async(args=given, tool_context=tool_context)

    def _get_declaration(self) -> types.FunctionDeclaration:
        # ADK asks before every model call, and would copy the schema each time.
        return self._declaration

    @cached_property
    def _declaration(self) -> types.FunctionDeclaration:
        declaration = super()._get_declaration()
        assert declaration
        schema: Any = declaration.parameters_json_schema
        # Titles and defaults only cost tokens, and some servers reject them.
        own = {name: {"type": each["type"]} for name, each in schema["properties"].items()}
        numbers = {"type": "array", "items": {"type": "integer"}}
        declaration.description = " ".join((declaration.description or "").split())
        declaration.parameters_json_schema = {
            "type": "object",
            "properties": {**own, "keep": numbers, "drop": numbers},
            "required": schema.get("required", []),
        }
        return declaration


search_tool = _Tool(search_knowledge_base)
survey_tool = _Tool(survey_knowledge_base)
MODEL_TOOLS = [search_tool, *(_Tool(each) for each in (grep, read, outline, symbol, map, history))]
