"""Reading the sources within the caller's rights: their tree, files, exact search, symbols and map."""

import time
from collections.abc import AsyncIterator, Iterator
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field
from pygments import token
from pygments.lexers import TextLexer, find_lexer_class_for_filename

from istok.api.auth.access import CurrentCaller, Store
from istok.api.http import MAX_PAGE_SIZE, MAX_SOURCE_CHARS, Limit, Offset, Sources
from istok.rag.base import open_base
from istok.rag.navigation.grep import Line, Pattern, definitions, matching_lines, uses_pattern
from istok.rag.navigation.view import viewing
from istok.rag.store import browsing
from istok.rag.store.chats.sessions import NotFoundError
from istok.rag.systems import listing
from istok.rag.values import Scope

router = APIRouter(prefix="/api/v1", tags=["sources"])

# About 2,000 lines of code, which a browser draws without a pause.
_MOST_CHUNKS = 60
_MOST_USES = 200
_MOST_NEIGHBOURS = 5
_COLOURING_SECONDS = 1
# The first that holds a token gives its colour.
_COLOURS = {
    token.Comment: "comment",
    token.String: "string",
    token.Literal: "literal",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.Name.Builtin: "builtin",
    token.Name.Function: "defined",
    token.Name.Class: "defined",
    token.Name.Tag: "defined",
    token.Name: "word",
}


Uri = Annotated[str, Query(max_length=MAX_SOURCE_CHARS)]
Under = Annotated[str | None, Query(max_length=MAX_SOURCE_CHARS)]
Neighbours = Annotated[int, Query(ge=0, le=_MOST_NEIGHBOURS)]
ChunkCount = Annotated[int, Query(ge=1, le=_MOST_CHUNKS)]
# A colour and a text, so that the page never reads a source as HTML.
Run = tuple[str, str]


class SourceList(BaseModel):
    sources: list[browsing.SourceEntry]


class FileChunk(browsing.StoredChunk):
    colours: list[list[Run]] = Field(description="For code: each line as pairs of a colour and its text.")


class File(BaseModel):
    uri: str
    path: str
    url: str | None
    total: int = Field(description="The number of chunks in the whole file.")
    chunks: list[FileChunk]


class Search(BaseModel, extra="forbid"):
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


@router.get("/sources")
def list_sources(
    database: Store,
    caller: CurrentCaller,
    under: Under = None,
    limit: Limit = MAX_PAGE_SIZE,
    offset: Offset = 0,
) -> SourceList:
    """The sources you may read or, with `under`, what lies one level below that uri."""
    return SourceList(sources=browsing.list_sources(database, caller, under)[offset : offset + limit])


@router.get("/chunks/{chunk_id}")
def read_chunk(
    database: Store, caller: CurrentCaller, chunk_id: str, neighbours: Neighbours = 1
) -> browsing.Passage:
    """A cited chunk, with the chunks before and after it unless it is outdated."""
    return browsing.read_passage(database, caller, chunk_id, neighbours)


@router.get("/files")
def read_file(caller: CurrentCaller, uri: Uri, limit: ChunkCount = _MOST_CHUNKS, offset: Offset = 0) -> File:
    """A stored file's chunks in order, from `offset` on."""
    with viewing(open_base(), Scope(allowed=caller.limit)) as view:
        file = next((each for each in view.at(uri) if each.document.uri == uri and each.chunk_count), None)
        if file is None:
            raise NotFoundError("There is no such file.")
        chunks = browsing.read_chunks(view.connection, file.id, offset, limit)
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
def read_symbol(caller: CurrentCaller, name: str, source: Uri = "") -> Symbol:
    """Where a name is defined, and the other lines that mention it."""
    pattern = uses_pattern(name)
    with viewing(open_base(), Scope((source,) if source else (), allowed=caller.limit)) as view:
        facts = definitions(view, name)
        stated = {each.uri for each in facts}
        hits = view.hits(each.chunk_id for each in facts)
        lines = (line for hit in hits for line in pattern.lines_in(hit))
        defining = [Match(**dict(line), match=name) for line in lines if line.uri in stated]
        others = (line for line in matching_lines(view, pattern) if line.uri not in stated)
        uses = list(islice(others, _MOST_USES + 1))
    shown = [Match(**dict(line), match=name) for line in uses[:_MOST_USES]]
    return Symbol(definitions=defining, uses=Matches(lines=shown, more=len(uses) > _MOST_USES))


@router.get("/services", response_model=listing.MapListing)
def list_services(database: Store, caller: CurrentCaller) -> Response:
    """The services in the files you may read, with their endpoints, settings, tables and calls."""
    found = listing.list_services(database, Scope(allowed=caller.limit))
    # Written out in this thread: FastAPI would do it on the event loop, and a large map is megabytes.
    return Response(found.model_dump_json(), media_type="application/json")


def coloured_lines(file_name: str, text: str) -> Iterator[list[Run]]:
    """The lines that there was time for. The page shows the rest without colours."""
    lexer = (find_lexer_class_for_filename(file_name) or TextLexer)()
    deadline = time.monotonic() + _COLOURING_SECONDS
    lines, line = iter(text.split("\n")), list[Run]()
    for _, kind, piece in lexer.get_tokens_unprocessed(f"{text}\n"):
        colour = next((name for family, name in _COLOURS.items() if kind in family), "")
        *ended, rest = piece.split("\n")
        for end in ended:
            runs, line, whole = [run for run in (*line, (colour, end)) if run[1]], [], next(lines, "")
            # Some lexers add or drop text.
            yield runs if "".join(run[1] for run in runs) == whole else [("", whole)]
        line.append((colour, rest))
        if time.monotonic() > deadline:
            return
