"""A report's first look at its sources: the topic's passages, the READMEs, the map, and an even sample."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import TypeVar

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from more_itertools import interleave_longest, take

from istok.rag.base import KnowledgeBase
from istok.rag.chunking.roles import role_of, role_of_path
from istok.rag.limits import MAX_CONTEXT_CHUNKS
from istok.rag.navigation.view import View, viewing
from istok.rag.retrieval.context import bounded
from istok.rag.retrieval.evidence import EMPTY_BASE, gather_evidence
from istok.rag.store.browsing.contents import FileRow, chunks_of
from istok.rag.store.rows import is_empty
from istok.rag.systems.system_map import load_map
from istok.rag.values import Coverage, Evidence, Hit, Scope

# With chosen sources, the topic takes at most this many chunks; the rest show the sources as a whole.
_TOPIC_CHUNKS = 14
_READMES, _FROM_THE_MAP = 6, 8
# A README's first words may come after a title, badges and a table of contents.
_OPENING_CHUNKS = 4
_Item = TypeVar("_Item")
_MARKDOWN = MarkdownIt().enable("table")


def survey_sources(base: KnowledgeBase, topic: str, scope: Scope) -> Evidence:
    """With no `topic`, the report is about the scope as a whole."""
    with base.database.reading() as connection:
        if is_empty(connection):
            return Evidence(query=topic, warnings=(EMPTY_BASE,))
    found = gather_evidence(base, topic, scope=scope) if topic else Evidence()
    if topic and not found.hits:
        return Evidence(query=topic, warnings=found.warnings)
    with viewing(base, scope) as view:
        files = [file for file in view.files() if file.chunk_count]
        general: Iterable[Hit] = ()
        if scope.sources or not topic:
            general = chain(readme_openings(view, files, _READMES), _on_the_map(view), _sample(view, files))
        wanted = chain(found.hits[:_TOPIC_CHUNKS], general, found.hits)
        hits = view.labelled(bounded(wanted, note_chunks=base.settings.ISTOK_SHORT_NOTE_CHUNKS))
    order = list(dict.fromkeys(hit.document.uri for hit in hits))
    hits = tuple(sorted(hits, key=lambda hit: (order.index(hit.document.uri), hit.position)))
    coverage = Coverage(len(hits), sum(file.chunk_count for file in files), len(order), len(files))
    return Evidence(hits, topic, bool(hits), coverage=coverage, warnings=found.warnings)


def readme_openings(view: View, files: Sequence[FileRow], most: int) -> Iterator[Hit]:
    """The first chunk with a paragraph of each README, the shallowest first."""
    readmes = [file for file in files if file.document.stem.lower().startswith("readme") and _is_own(file)]
    for file in sorted(readmes, key=lambda file: file.document.uri.count("/"))[:most]:
        hits = view.hits(row.id for row in chunks_of(view.connection, file.document.uri)[:_OPENING_CHUNKS])
        yield from [hit for hit in hits if first_paragraph(hit.chunk.text)][:1]


def first_paragraph(text: str) -> tuple[int, int] | None:
    """Its offsets. Headings, badges, links by themselves and HTML are no paragraph; a list may be one."""
    for node in SyntaxTreeNode(_MARKDOWN.parse(text)).children:
        inlines = (each for each in node.walk() if each.type == "inline")
        words = "".join(part.content for each in inlines for part in each.children if part.type == "text")
        # A badge whose address is defined further down is left as text by the parser.
        is_prose = sum(map(str.isalpha, words)) > 2 and not words.startswith(("[![", "!["))
        if node.type not in ("heading", "table") and node.map and is_prose:
            lines = text.split("\n")
            start = sum(len(line) + 1 for line in lines[: node.map[0]])
            return start, len("\n".join(lines[: node.map[1]]).rstrip())
    return None


def _on_the_map(view: View) -> list[Hit]:
    """The services take turns with the chunks that state most of what they offer."""
    fullest = []
    for service in load_map(view.connection, view.scope).services:
        messages = (each.stated for each in (*service.publishes, *service.consumes))
        counts = Counter(each.chunk_id for each in (*service.endpoints, *messages, *service.tables))
        fullest.append([chunk_id for chunk_id, _ in counts.most_common()])
    return view.hits(list(interleave_longest(*fullest))[:_FROM_THE_MAP])


def _sample(view: View, files: Sequence[FileRow]) -> list[Hit]:
    """An order of which every beginning is an even sample: files take turns, and then their sections."""
    # Of a big scope, the longer half: a file of a few lines seldom says what a system does.
    own = [file for file in files if _is_own(file)] or list(files)
    if len(own) > 2 * MAX_CONTEXT_CHUNKS:
        median = sorted(file.chunk_count for file in own)[len(own) // 2]
        own = [file for file in own if file.chunk_count >= median]
    samples = []
    for file in _evenly(own):
        rows = chunks_of(view.connection, file.document.uri)
        sections = [[row.id for row in group] for _, group in groupby(rows, key=lambda row: row.heading)]
        samples.append(interleave_longest(*map(_evenly, _evenly(sections))))
    hits = view.hits(take(3 * MAX_CONTEXT_CHUNKS, interleave_longest(*samples)))
    # A chunk of code under no symbol is most often a file's imports.
    return sorted(
        hits, key=lambda hit: (role_of(hit) != "source", hit.chunk.kind == "code" and not hit.chunk.heading)
    )


def _evenly(items: Sequence[_Item], count: int = MAX_CONTEXT_CHUNKS) -> list[_Item]:
    """Up to `count` items: the first, the last, the middle one, the quarters and so on."""
    order = dict.fromkeys([0, len(items) - 1] if items else [])
    parts = 2
    while len(order) < min(count, len(items)):
        order.update(dict.fromkeys((len(items) - 1) * step // parts for step in range(1, parts, 2)))
        parts *= 2
    return [items[index] for index in order][:count]


def _is_own(file: FileRow) -> bool:
    return role_of_path(file.document.path) == "source"
