"""The agents' tools. Their docstrings are what a model reads; the scope comes from session state."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types
from pydantic import TypeAdapter, ValidationError

from istok.config.errors import UsageError
from istok.config.metrics import STAGE_SECONDS
from istok.rag.base import open_base
from istok.rag.navigation import files, services, symbols
from istok.rag.navigation import grep as patterns
from istok.rag.navigation import history as commits
from istok.rag.navigation.findings import Findings
from istok.rag.navigation.survey import survey_sources
from istok.rag.navigation.view import viewing
from istok.rag.retrieval.evidence import find_passages, gather_evidence
from istok.rag.values import Evidence
from istok.tools.state import TASK, Task

T = TypeVar("T")

_FOUND_BY_A_SEARCH = 10


async def search_knowledge_base(query: str, tool_context: ToolContext) -> Evidence:
    """Find passages by meaning. Give a few words that the passage would hold, in the sources' language."""
    task: Task = tool_context.state[TASK]

    def search_again() -> Evidence:
        found = find_passages(open_base(), query, top_k=_FOUND_BY_A_SEARCH, scope=task.scope)
        with viewing(open_base(), task.scope) as view:
            return Evidence(view.labelled(found.hits))

    if query != task.query.text:
        return await _threaded(search_again)
    if task.mode == "search":
        return await _threaded(
            lambda: find_passages(open_base(), task.query, top_k=task.top_k, scope=task.scope)
        )
    return await _threaded(lambda: gather_evidence(open_base(), task.query, scope=task.scope))


async def survey_knowledge_base(topic: str, tool_context: ToolContext) -> Evidence:
    """Read passages spread over the chosen sources, for a report on the topic."""
    return await _threaded(lambda: survey_sources(open_base(), topic, tool_context.state[TASK].scope))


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
    return await _navigate(tool_context, symbols.symbol, name, path)


async def map(tool_context: ToolContext, service: str = "") -> Findings:
    """List the services, or one's endpoints, calls, topics with their other ends, tables and settings."""
    return await _navigate(tool_context, services.service_map, service)


async def history(path: str, tool_context: ToolContext) -> Findings:
    """List the commits that touched a file or a folder, the newest first: who changed it, when and why."""
    return await _navigate(tool_context, commits.history, path)


async def _navigate(context: ToolContext, tool: Callable[..., Findings], *arguments: Any) -> Findings:
    def run() -> Findings:
        with viewing(open_base(), context.state[TASK].scope) as view:
            return tool(view, *arguments)

    return await _threaded(run)


async def _threaded(work: Callable[[], T]) -> T:
    # On the event loop, a search would hold up every other request.
    with STAGE_SECONDS.labels("searching").time():
        return await asyncio.to_thread(work)


class _Tool(FunctionTool):
    """Every tool also takes `keep` and `drop`, which the agent reads, as they are about its chunks."""

    async def run_async(self, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        """ADK does not hold a model to the arguments' types. A null stands for one that is left out."""
        given = {name: value for name, value in args.items() if value is not None}
        for name, kind in get_type_hints(self.func).items():
            if name in given and kind in (str, int):
                try:
                    given[name] = TypeAdapter(kind).validate_python(given[name])
                except ValidationError:
                    raise UsageError(
                        f"`{name}` must be {'a string' if kind is str else 'a number'}."
                    ) from None
        return await super().run_async(args=given, tool_context=tool_context)

    def _get_declaration(self) -> types.FunctionDeclaration | None:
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
