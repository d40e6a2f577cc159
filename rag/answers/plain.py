"""The answers that need no model: ranked passages, quotations, and the refusal."""

from collections.abc import Sequence

from istok.config.environment import Style
from istok.rag.answers.citations import Citations, citation_of, whole_chunk
from istok.rag.answers.markup import blockquote, code_block, file_name
from istok.rag.answers.passages import Passage, passages_of
from istok.rag.answers.quoting.components import ComponentList, as_block, in_quotes, is_shown_as_block
from istok.rag.answers.quoting.excerpts import Excerpt, Finder
from istok.rag.answers.quoting.expectations import names_nobody
from istok.rag.answers.wording import REFUSAL, REFUSAL_IN_ENGLISH, WORDING, Wording
from istok.rag.encoders.loading import Encoders
from istok.rag.text.language import language_of
from istok.rag.values import Answer, Evidence, Hit, Mode

# Everything before the source list of a quoted answer to a one-fact question.
MAX_FACT_CHARS = 400
_SHORTEST_QUOTE = 60
_SUMMARY_QUOTE = 280
# What the quotations of a longer answer share, and the least that one passage gets.
_LIST_CHARS = 4500
_SHORTEST_ITEM = 240


def refusal(
    question: str, *, mode: Mode, warnings: Sequence[str] = (), related: Sequence[Hit] = ()
) -> Answer:
    text = REFUSAL if language_of(question) == "ru" else f"{REFUSAL} {REFUSAL_IN_ENGLISH}"
    places = [citation_of(hit, whole_chunk(n, hit)) for n, hit in enumerate(related, 1)]
    return Answer(mode=mode, answer=text, found=False, warnings=list(dict.fromkeys(warnings)), related=places)


def search_answer(question: str, evidence: Evidence) -> Answer:
    """The passages, best first and whole."""
    if not evidence.hits:
        return refusal(question, mode="search", warnings=evidence.warnings)
    citations = Citations(evidence.hits, WORDING[language_of(question)])
    blocks = []
    for n, hit in enumerate(evidence.hits, 1):
        title = file_name(hit.chunk.heading.replace(" > ", " › ") or hit.document.path)
        blocks.append(f"**{n}. {title}** {citations.mark([whole_chunk(n, hit)], name_again=True)}")
        text = hit.chunk.text.replace("\n", "\n\n") if hit.chunk.kind == "chat" else hit.chunk.text
        blocks.append(code_block(text) if hit.chunk.kind in ("code", "table") else blockquote(text))
    return cited_answer("\n\n".join(blocks), citations, mode="search", warnings=evidence.warnings)


def quoted_answer(
    question: str, evidence: Evidence, *, mode: Mode, style: Style, encoders: Encoders
) -> Answer:
    """The sentences or lines that answer, labelled as quotations."""
    if not evidence.quotable or not evidence.confident:
        return refusal(question, mode=mode, warnings=evidence.warnings, related=evidence.related)
    wording = WORDING[language_of(question)]
    passages = passages_of(evidence.quotable)
    finder = Finder(evidence.query or question, passages, encoders)
    if evidence.intent == "fact" and mode != "analysis":
        if names_nobody(
            question, (each.passage for each in finder.answer(MAX_FACT_CHARS, cost_of_another=8))
        ):
            return refusal(question, mode=mode, warnings=evidence.warnings, related=evidence.related)
        text, citations = _one_fact(evidence, finder, wording, style)
    else:
        text, citations = _overview(evidence, passages, finder, wording, style)
    return cited_answer(text, citations, mode=mode, warnings=evidence.warnings)


def cited_answer(text: str, citations: Citations, *, mode: Mode, warnings: Sequence[str]) -> Answer:
    """Every answer but the refusal ends here, where its source list and its JSON come from one record."""
    return Answer(
        mode=mode,
        answer=f"{text}\n\n{citations.source_list()}",
        found=True,
        warnings=list(dict.fromkeys(warnings)),
        citations=citations.as_list(),
    )


def limits_of(evidence: Evidence, wording: Wording) -> list[str]:
    """What the reader must know about how much of the sources the answer has seen."""
    if coverage := evidence.coverage:
        note = wording.coverage.format(
            chunks=coverage.chunks,
            total_chunks=coverage.total_chunks,
            documents=coverage.documents,
            total_documents=coverage.total_documents,
        )
        return [f"_{note}_"]
    return [f"_{wording.incomplete}_"] if evidence.incomplete and evidence.intent != "fact" else []


def _one_fact(evidence: Evidence, finder: Finder, wording: Wording, style: Style) -> tuple[str, Citations]:
    # The frame around a quotation depends on which passage is quoted, so the first try may not fit.
    room = MAX_FACT_CHARS - (90 if style == "engineering" else 30) - 2 * len(evidence.hits[0].document.name)
    while True:
        room = max(room, _SHORTEST_QUOTE)
        citations = Citations(evidence.hits, wording)
        excerpts = finder.answer(room, cost_of_another=8)
        text = _quotations(excerpts, citations, wording, room)
        if style == "engineering":
            advice = citations.reading_advice(with_others=False)
            if room == _SHORTEST_QUOTE:
                advice = wording.start_with.format(place=citations.mark([excerpts[0].span]))
            text = f"**{wording.summary}**\n\n{text}\n\n**{wording.conclusion}**\n\n{advice}"
        excess = len(text) + len("\n\n") - MAX_FACT_CHARS
        if excess <= 0 or room == _SHORTEST_QUOTE:
            return text, citations
        room -= max(excess, 8)


def _quotations(excerpts: Sequence[Excerpt], citations: Citations, wording: Wording, room: int) -> str:
    first = excerpts[0]
    if is_shown_as_block(first):
        return f"{wording.quotation} {citations.mark([first.span])}:\n\n{as_block(first)}"
    quotes = [f"{in_quotes(excerpt, wording, room)} {citations.mark([excerpt.span])}" for excerpt in excerpts]
    return f"{wording.quotation}: {'; '.join(quotes)}."


def _overview(
    evidence: Evidence, passages: Sequence[Passage], finder: Finder, wording: Wording, style: Style
) -> tuple[str, Citations]:
    citations = Citations(evidence.hits, wording)
    room = max(_SHORTEST_ITEM, _LIST_CHARS // len(passages))
    items = ComponentList(passages, finder, citations, wording).items(passages, room, evidence.intent)
    if not items:
        items = [_quotations(finder.answer(_SUMMARY_QUOTE, cost_of_another=8), citations, wording, room)]
    blocks = [wording.quoted_from.format(names=citations.names(citations.numbers)), "\n".join(items)]
    blocks += limits_of(evidence, wording)
    if style == "engineering":
        advice = citations.reading_advice(with_others=True)
        blocks = [f"**{wording.summary}**", *blocks, f"**{wording.conclusion}**", advice]
    return "\n\n".join(blocks), citations
