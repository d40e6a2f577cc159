"""Reading the sources within the caller's rights: whole files, exact search and symbols."""

from collections.abc import AsyncIterator, Iterable
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from istok.api.auth.access import CurrentCaller
from istok.api.chat.colours import Run, coloured_lines
from istok.api.http.errors import documented
from istok.api.http.limits import MAX_PAGE_SIZE, MAX_SOURCE_CHARS
from istok.api.http.schemas import Sources
from istok.rag.base import open_base
from istok.rag.navigation.grep import Line, Pattern, matching_lines
from istok.rag.navigation.symbols import definitions, uses_pattern
from istok.rag.navigation.view import viewing
from istok.rag.store.browsing.passages import StoredChunk, read_chunks
from istok.rag.store.chats.sessions import NotFoundError
from istok.rag.values import Scope

router = APIRouter(responses=documented(404, 429), tags=["sources"])

# About 2,000 lines of code, which a browser draws without a pause.
_MOST_CHUNKS = 60
_MOST_USES = 200


class FileChunk(StoredChunk):
    colours: list[list[Run]] = Field(description="For code: each line as pairs of a colour and its text.")


class File(BaseModel):
    uri: str
    path: str
    url: str | None
    total: int = Field(description="The number of chunks in the whole file.")
    chunks: list[FileChunk]


class Search(BaseModel):
    model_config = ConfigDict(extra="forbid")

    pattern: str
    regex: bool = False
    ignore_case: bool = False
    sources: Sources = None
    limit: int = Field(200, ge=1, le=MAX_PAGE_SIZE)
    offset: int = Field(0, ge=0, le=10**6)


class Match(Line):
    match: str


class Matches(BaseModel):
    lines: list[Match]
    more: bool


class Symbol(BaseModel):
    definitions: list[Match]
    uses: Matches


async def _admitted(request: Request, caller: CurrentCaller) -> AsyncIterator[None]:
    """A pass over the whole base costs as much as a question."""
    with request.app.state.workload.admit(caller):
        yield


@router.get("/files")
def read_file(
    caller: CurrentCaller,
    uri: Annotated[str, Query(max_length=MAX_SOURCE_CHARS)],
    limit: Annotated[int, Query(ge=1, le=_MOST_CHUNKS)] = _MOST_CHUNKS,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> File:
    """A stored file's chunks in order, from `offset` on."""
    with viewing(open_base(), Scope(allowed=caller.limit)) as view:
        file = next((each for each in view.at(uri) if each.document.uri == uri and each.chunk_count), None)
        if file is None:
            raise NotFoundError("There is no such file.")
        chunks = read_chunks(view.connection, file.id, offset, limit)
    document = file.document
    code = "\n".join(chunk.text for chunk in chunks if chunk.kind == "code")
    lines = coloured_lines(document.name, code)
    shown = [
        FileChunk(**dict(chunk), colours=list(islice(lines, len(chunk.places) * (chunk.kind == "code"))))
        for chunk in chunks
    ]
    return File(
        uri=document.uri, path=document.full_path, url=document.url, total=file.chunk_count, chunks=shown
    )


@router.post("/grep", dependencies=[Depends(_admitted)])
def grep(caller: CurrentCaller, search: Search) -> Matches:
    """The lines that hold a text, or match a regular expression, file by file."""
    pattern = Pattern(search.pattern, literal=not search.regex, ignore_case=search.ignore_case)
    with viewing(open_base(), Scope(tuple(search.sources or ()), allowed=caller.limit)) as view:
        found = list(islice(matching_lines(view, pattern), search.offset, search.offset + search.limit + 1))
    lines = [Match(**dict(line), match=pattern.first_in(line.text)) for line in found[: search.limit]]
    return Matches(lines=lines, more=len(found) > search.limit)


@router.get("/symbols", dependencies=[Depends(_admitted)])
def read_symbol(
    caller: CurrentCaller, name: str, source: Annotated[str, Query(max_length=MAX_SOURCE_CHARS)] = ""
) -> Symbol:
    """Where a name is defined, and the other lines that mention it."""

    def marked(lines: Iterable[Line]) -> list[Match]:
        return [Match(**dict(line), match=name) for line in lines]

    pattern = uses_pattern(name)
    with viewing(open_base(), Scope((source,) if source else (), allowed=caller.limit)) as view:
        facts = definitions(view, name)
        stated = {each.uri for each in facts}
        hits = view.hits(each.chunk_id for each in facts)
        defining = [line for hit in hits for line in pattern.lines_in(hit) if line.uri in stated]
        others = (line for line in matching_lines(view, pattern) if line.uri not in stated)
        uses = list(islice(others, _MOST_USES + 1))
    return Symbol(
        definitions=marked(defining),
        uses=Matches(lines=marked(uses[:_MOST_USES]), more=len(uses) > _MOST_USES),
    )
