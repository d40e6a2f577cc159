"""What code puts into a report: the map's diagram and facts, and with no model the sources' openings."""

from collections.abc import Iterator, Sequence

from istok.config.environment import Style
from istok.rag.answers.citations import Citations, Span, whole_chunk
from istok.rag.answers.markup import blockquote, code_block, code_span, file_name
from istok.rag.answers.plain import cited_answer, limits_of
from istok.rag.answers.wording import WORDING, Wording
from istok.rag.base import KnowledgeBase
from istok.rag.facts import StoredFact
from istok.rag.limits import MAX_POINTERS
from istok.rag.navigation.findings import Pointer
from istok.rag.navigation.paragraphs import first_paragraph
from istok.rag.navigation.services import service_map
from istok.rag.navigation.survey import readme_openings
from istok.rag.navigation.view import View, viewing
from istok.rag.retrieval.ordering import interleaved
from istok.rag.systems.listing import list_services
from istok.rag.systems.mermaid import flowchart
from istok.rag.systems.system_map import Service, load_map
from istok.rag.text.language import Language
from istok.rag.values import Answer, Evidence, Hit, Scope

_MOST_SERVICES, _MOST_NAMES, _MOST_READMES = 20, 12, 12
_QUOTED_LINES = 8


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
        return [*service_map(view).pointers[:_MOST_SERVICES], *interleaved(facts)][:MAX_POINTERS]


def quoted_overview(
    base: KnowledgeBase, scope: Scope, survey: Evidence, language: Language, style: Style, diagram: str
) -> Answer:
    """A system by its READMEs and its map; anything else by the openings of the surveyed passages."""
    wording = WORDING[language]
    with viewing(base, scope) as view:
        services = [] if survey.query else _services(view)
        quoted = [*readme_openings(view, view.files(), _MOST_READMES)] if services else list(survey.hits)
        stated = (
            fact.chunk_id for each in services for _, facts in _facts(each) for _, fact in facts[:_MOST_NAMES]
        )
        hits = list({hit.chunk_id: hit for hit in (*quoted, *view.hits(stated))}.values())
    citations = Citations(hits, wording)
    blocks = [_opening(n, hit, citations) for n, hit in enumerate(quoted, 1)]
    blocks += [diagram, *(_service(each, hits, citations, wording) for each in services)]
    found_in = wording.found_in if services else wording.quoted_from
    blocks = [found_in.format(names=citations.names(citations.numbers)), *blocks]
    blocks += [f"_{wording.map_may_miss}_"] if services else limits_of(survey, wording)
    if style == "engineering":
        advice = citations.reading_advice(with_others=True)
        blocks = [f"**{wording.summary}**", *blocks, f"**{wording.conclusion}**", advice]
    return cited_answer(
        "\n\n".join(filter(None, blocks)), citations, mode="analysis", warnings=survey.warnings
    )


def _services(view: View) -> list[Service]:
    """Those whose code is in view, which leaves out databases and brokers."""
    services = load_map(view.connection, view.scope).services
    return [each for each in services if each.kind == "own" and each.folders and any(_facts(each))][
        :_MOST_SERVICES
    ]


def _facts(service: Service) -> Iterator[tuple[str, list[tuple[str, StoredFact]]]]:
    kinds = {
        "endpoints": [(each.fact.name, each) for each in service.endpoints],
        "calls": [(link.target, link.stated) for link in service.calls],
        "publishes": [(each.stated.fact.name, each.stated) for each in service.publishes],
        "consumes": [(each.stated.fact.name, each.stated) for each in service.consumes],
        "tables": [(each.fact.name, each) for each in service.tables],
    }
    for kind, facts in kinds.items():
        if facts:
            yield kind, sorted(dict(reversed(facts)).items(), key=facts.index)


def _service(service: Service, hits: Sequence[Hit], citations: Citations, wording: Wording) -> str:
    numbers = {hit.chunk_id: n for n, hit in enumerate(hits, 1)}
    lines = [f"**{file_name(service.name)}**\n"]
    for kind, facts in _facts(service):
        listed = facts[:_MOST_NAMES]
        spans = [_line(n := numbers[str(each.chunk_id)], hits[n - 1], each.fact.line) for _, each in listed]
        more = wording.and_more.format(count=len(facts) - len(listed)) if len(facts) > len(listed) else ""
        names = ", ".join(code_span(name) for name, _ in listed)
        lines.append(f"- {wording.map_facts[kind]}: {names}{more} {citations.mark(spans)}")
    return "\n".join(lines)


def _line(n: int, hit: Hit, line: int) -> Span:
    lines = hit.chunk.text.split("\n")
    at = hit.chunk.places.index(f"L{line}")
    start = sum(len(each) + 1 for each in lines[:at])
    return Span(n, start, start + len(lines[at])) if lines[at].strip() else whole_chunk(n, hit)


def _opening(n: int, hit: Hit, citations: Citations) -> str:
    text, is_code = hit.chunk.text, hit.chunk.kind in ("code", "table")
    paragraph = None if is_code else first_paragraph(text)
    start, end = paragraph or (0, len("\n".join(text.split("\n")[:_QUOTED_LINES]).rstrip()))
    title = file_name(hit.chunk.heading.rpartition(" > ")[2][:100] or hit.document.name)
    quote = (code_block if is_code else blockquote)(text[start:end])
    if not any(map(str.isalnum, quote)):
        return ""
    return f"**{title}** {citations.mark([Span(n, start, end)])}\n\n{quote}"
