"""The navigation tools over MCP. Each call is bounded, and reads within its caller's rights."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import Annotated, TypeVar

from fastapi.concurrency import run_in_threadpool
from mcp.server.mcpserver import Context
from pydantic import BaseModel, Field

from istok.rag.base import open_base
from istok.rag.navigation import files, history, symbols
from istok.rag.navigation.findings import Findings, Pointer
from istok.rag.navigation.grep import Line, Pattern, matching_lines
from istok.rag.navigation.view import View, viewing
from istok.rag.store.access.tokens import Caller
from istok.rag.values import Scope

T = TypeVar("T")

Sources = Annotated[
    Sequence[str],
    Field(description="Uri prefixes (gitlab://group/repo) or local paths to stay within. Empty: everywhere."),
]
Path = Annotated[str, Field(description="A uri, or the end of a path.")]
Filter = Annotated[str, Field(description="A part of a path, or a glob such as *.go. Empty: every file.")]
# Every tool works inside one. It gives the caller, and turns a failure into a tool error.
Admission = Callable[[Context], AbstractContextManager[Caller]]

_MOST_LINES, _LONGEST_LINE = 500, 300


class Lines(BaseModel):
    lines: list[Line]
    has_more: bool = Field(description="More lines match: pass `offset` to get them.")


class Passage(BaseModel):
    uri: str
    path: str
    lines: tuple[int, int] | None
    heading: str
    text: str


class Found(BaseModel):
    note: str
    passages: list[Passage]
    pointers: list[Pointer] = Field(description="Other places, which `read` or `outline` opens.")
    more: int = Field(description="How many places there are beyond the pointers.")


class NavigationTools:
    def __init__(self, admit: Admission) -> None:
        self._admit = admit

    async def grep(
        self,
        context: Context,
        pattern: Annotated[str, Field(description="RE2 syntax. Start with (?i) to ignore case.")],
        path: Filter = "",
        limit: Annotated[int, Field(ge=1, le=_MOST_LINES)] = 100,
        offset: Annotated[int, Field(ge=0, le=10**6)] = 0,
        sources: Sources = (),
    ) -> Lines:
        """List every line that a regular expression matches, file by file."""

        def page(view: View) -> list[Line]:
            return list(islice(matching_lines(view, Pattern(pattern), path), offset, offset + limit + 1))

        found = await self._within(context, sources, page)
        cut = [line.model_copy(update={"text": line.text[:_LONGEST_LINE]}) for line in found[:limit]]
        return Lines(lines=cut, has_more=len(found) > limit)

    async def read(self, context: Context, path: Path, line: int = 1, sources: Sources = ()) -> Found:
        """Open a file at a line: the whole function or section there, up to four passages."""
        return _found(await self._within(context, sources, lambda view: files.read(view, path, line)))

    async def outline(self, context: Context, path: Path = "", line: int = 1, sources: Sources = ()) -> Found:
        """List a folder's subfolders and files, or a file's symbols and headings from `line` on."""
        return _found(await self._within(context, sources, lambda view: files.outline(view, path, line)))

    async def symbol(self, context: Context, name: str, path: Filter = "", sources: Sources = ()) -> Found:
        """Find a name's definitions, and then its uses. The name may be Owner.method."""
        return _found(await self._within(context, sources, lambda view: symbols.symbol(view, name, path)))

    async def history(self, context: Context, path: Path, sources: Sources = ()) -> Found:
        """List the commits that touched a file or a folder, the newest first."""
        return _found(await self._within(context, sources, lambda view: history.history(view, path)))

    async def _within(self, context: Context, sources: Sequence[str], tool: Callable[[View], T]) -> T:
        def run(scope: Scope) -> T:
            with viewing(open_base(), scope) as view:
                return tool(view)

        with self._admit(context) as caller:
            return await run_in_threadpool(run, Scope(tuple(sources), caller.limit))


def _found(findings: Findings) -> Found:
    passages = [
        Passage(uri=at.uri, path=at.path, lines=at.lines, heading=at.label, text=hit.chunk.text)
        for hit, at in zip(findings.hits, map(Pointer.to, findings.hits), strict=True)
    ]
    return Found(note=findings.note, passages=passages, pointers=list(findings.pointers), more=findings.more)
