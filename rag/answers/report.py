"""A report: a model's checked sections under one numbering or, with no model, the sources' openings.

It starts with a survey of its sources: the topic's passages, the READMEs, the map, and an even sample.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from typing import TypeVar

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from more_itertools import interleave_longest, take

from istok.config.environment import Style
from istok.config.errors import Code, IstokError, Notice
from istok.rag.answers.citations import Citations, Span, cited_answer, limits_of, refusal
from istok.rag.answers.markup import blockquote, code_block, code_span, file_name
from istok.rag.answers.quoting.answer import spans_of
from istok.rag.answers.wording import SOURCE_LIST, WORDING
from istok.rag.base import KnowledgeBase
from istok.rag.chunking.roles import role_of, role_of_path
from istok.rag.limits import MAX_CONTEXT_CHUNKS, MAX_POINTERS
from istok.rag.navigation.services import service_map
from istok.rag.navigation.view import Pointer, View, viewing
from istok.rag.retrieval.context import bounded
from istok.rag.retrieval.evidence import EMPTY_BASE, gather_evidence
from istok.rag.store.browsing import FileRow, chunks_of
from istok.rag.store.rows import is_empty
from istok.rag.systems.listing import flowchart, list_services, rows_of
from istok.rag.systems.system_map import Service, load_map
from istok.rag.text.language import language_of
from istok.rag.values import Answer, Coverage, Evidence, Hit, Place, Scope

# With chosen sources, the topic takes at most this many chunks; the rest show the sources as a whole.
_TOPIC_CHUNKS = 14
_READMES, _FROM_THE_MAP = 6, 8
# A README's first words may come after a title, badges and a table of contents.
_OPENING_CHUNKS = 4
_Item = TypeVar("_Item")
_MARKDOWN = MarkdownIt().enable("table")
_MOST_SERVICES, _MOST_NAMES, _MOST_READMES = 20, 12, 12
_QUOTED_LINES = 8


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


class Report:
    def __init__(self, question: str, style: Style, survey: Evidence, diagram: str) -> None:
        self._question, self._survey, self._diagram = question, survey, diagram
        self._wording, self._has_headings = WORDING[language_of(question)], style == "engineering"
        self._sections: list[Answer] = []
        self._stopped: list[Notice] = []
        self.text = ""

    def add(self, section: Answer, hits: Sequence[Hit], *, is_summary: bool) -> str:
        """Gives the text that the section adds: none, if the sources have nothing on it."""
        self._sections.append(section)
        if not section.found:
            return ""
        body = SOURCE_LIST.split(section.answer)[0]
        if self.text:
            return self._write(body)
        if is_summary:
            return self._write(body, self._diagram)
        names = Citations(hits, self._wording).names(each.n for each in section.citations)
        return self._write(self._wording.found_in.format(names=names), self._diagram, body)

    def stop(self, error: IstokError) -> None:
        self._stopped = [Code.REPORT_STOPPED(f"{Code.REPORT_STOPPED()} {error}")]

    def finish(self, hits: Sequence[Hit]) -> Answer:
        found = [each for each in self._sections if each.found]
        warnings = [*(warning for each in self._sections for warning in each.raised), *self._stopped]
        citations = Citations(hits, self._wording)
        for cited in (cited for each in found for cited in each.citations):
            start = hits[cited.n - 1].chunk.text.index(cited.quote)
            citations.mark([Span(cited.n, start, start + len(cited.quote))])
        if found and (whole := self._survey.coverage):
            read = replace(whole, chunks=len(hits), documents=len({hit.document.uri for hit in hits}))
            answer = self._ended(limits_of(Evidence(coverage=read), self._wording), citations, warnings)
        else:
            answer = refusal(self._question, mode="analysis", warnings=warnings)
        return answer.model_copy(
            update={
                "model": next((each.model for each in self._sections if each.model), None),
                "checked": next((each.checked for each in found if each.checked), None),
                "removed": [removed for each in self._sections for removed in each.removed],
                "own_words": found[0].own_words if found else "",
            }
        )

    def quote(self, base: KnowledgeBase, scope: Scope) -> Answer:
        """A system by its READMEs and its map; anything else by the openings of the surveyed passages."""
        wording, survey = self._wording, self._survey
        with viewing(base, scope) as view:
            services = {} if survey.query else {each.name: _facts(each) for each in _services(view)}
            quoted = [*readme_openings(view, view.files(), _MOST_READMES)] if services else survey.hits
            kinds = (facts for each in services.values() for facts in each.values())
            stated = view.hits(int(at.chunk_id) for facts in kinds for at in [*facts.values()][:_MOST_NAMES])
        hits = tuple({hit.chunk_id: hit for hit in (*quoted, *stated)}.values())
        citations = Citations(hits, wording)
        blocks = [*(_opening(n, hit, citations) for n, hit in enumerate(quoted, 1)), self._diagram]
        for name, own in services.items():
            lines = [f"**{file_name(name)}**\n"]
            for kind, facts in own.items():
                spans = spans_of(Evidence(hits), [*facts.values()][:_MOST_NAMES])
                names = wording.listed([*map(code_span, facts)], _MOST_NAMES)
                lines.append(f"- {wording.map_facts[kind]}: {names} {citations.mark(spans)}")
            blocks.append("\n".join(lines))
        opening = wording.found_in if services else wording.quoted_from
        self._write(opening.format(names=citations.names(citations.numbers)), *blocks)
        notes = [f"_{wording.map_may_miss}_"] if services else limits_of(survey, wording)
        return self._ended(notes, citations, survey.warnings)

    def _write(self, *blocks: str) -> str:
        start = "\n\n" if self.text else f"**{self._wording.summary}**\n\n" * self._has_headings
        self.text += (added := start + "\n\n".join(filter(None, blocks)))
        return added

    def _ended(self, notes: Sequence[str], citations: Citations, warnings: Sequence[Notice]) -> Answer:
        blocks = [self.text, *notes]
        if self._has_headings:
            blocks += [f"**{self._wording.conclusion}**", citations.reading_advice(with_others=True)]
        return cited_answer("\n\n".join(blocks), citations, mode="analysis", warnings=warnings)


def diagram_of(base: KnowledgeBase, outer: Scope, scope: Scope, survey: Evidence) -> str:
    """The services of `scope` with their neighbours in `outer`; for a topic, the services that it spans."""
    with viewing(base, scope) as view:
        shown = _services(view)
    if survey.query:
        shown = [each for each in shown if any(hit.service == each.name for hit in survey.hits)]
    if len(shown) <= bool(survey.query):
        return ""
    own = {folder for each in shown for folder in each.folders}
    services = [each for each in list_services(base.database, outer).services if own & set(each.folders)]
    drawn = flowchart(services[:_MOST_SERVICES])
    return code_block(drawn, "mermaid") if "->" in drawn else ""


def map_pointers(base: KnowledgeBase, scope: Scope) -> list[Pointer]:
    """The services, and then their facts by turns, for the plan of a report."""
    with viewing(base, scope) as view:
        facts = [service_map(view, each.name).pointers for each in _services(view)]
        return [*service_map(view).pointers[:_MOST_SERVICES], *interleave_longest(*facts)][:MAX_POINTERS]


def _services(view: View) -> list[Service]:
    """Those whose code is in view, which leaves out databases and brokers."""
    services = load_map(view.connection, view.scope).services
    own = [each for each in services if each.kind == "own" and each.folders and _facts(each)]
    return own[:_MOST_SERVICES]


def _facts(service: Service) -> dict[str, dict[str, Place]]:
    """By their kind and then by name, each where it is first stated."""
    kinds: dict[str, dict[str, Place]] = {}
    for kind, rows in rows_of(service).items():
        for row in rows if kind in WORDING["en"].map_facts else ():
            place = Place(str(row.stated.chunk_id), (row.stated.fact.line, row.stated.fact.line))
            kinds.setdefault(kind, {}).setdefault(row.name, place)
    return kinds


def _opening(n: int, hit: Hit, citations: Citations) -> str:
    text, is_code = hit.chunk.text, hit.chunk.kind in ("code", "table")
    paragraph = None if is_code else first_paragraph(text)
    start, end = paragraph or (0, len("\n".join(text.split("\n")[:_QUOTED_LINES]).rstrip()))
    title = file_name(hit.chunk.heading.rpartition(" > ")[2][:100] or hit.document.name)
    quote = (code_block if is_code else blockquote)(text[start:end])
    has_words = any(map(str.isalnum, quote))
    return f"**{title}** {citations.mark([Span(n, start, end)])}\n\n{quote}" if has_words else ""
