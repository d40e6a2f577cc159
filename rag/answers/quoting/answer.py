"""The answer with no model: a list from the map, or quotations."""

from istok.config.environment import Style
from istok.rag.answers.citations import Citations
from istok.rag.answers.plain import cited_answer, limits_of, reading_note, refusal
from istok.rag.answers.quoting.choice import choose, commit_excerpts
from istok.rag.answers.quoting.layout import dated_quotations, entries, quotations
from istok.rag.answers.wording import WORDING
from istok.rag.encoders.loading import Encoders
from istok.rag.retrieval.evidence import Retrieved
from istok.rag.retrieval.intents import likeliest
from istok.rag.retrieval.weights import weigh
from istok.rag.text.language import Language, language_of
from istok.rag.values import Answer, Evidence, Mode

_OUTDATED: dict[Language, str] = {
    "ru": "Судя по его началу, этот документ устарел: {names}.",
    "en": "By its first lines, this document is out of date: {names}.",
}


def quoted_answer(
    question: str, evidence: Evidence, *, mode: Mode, style: Style, encoders: Encoders
) -> Answer:
    """The lines that answer, labelled as quotations; in doubt, the refusal with its near misses."""
    wording = WORDING[language := language_of(question)]
    citations = Citations(evidence.hits, wording)
    blocks = _quoted(evidence, citations, language, encoders) if evidence.hits else []
    if not citations.numbers:
        return refusal(question, mode=mode, warnings=evidence.warnings, related=evidence.related)
    advice = citations.reading_advice(with_others=len(blocks) > 1)
    blocks += reading_note(evidence, wording)
    if style == "engineering":
        blocks = [f"**{wording.summary}**", *blocks, f"**{wording.conclusion}**", advice]
    return cited_answer("\n\n".join(blocks), citations, mode=mode, warnings=evidence.warnings)


def _quoted(evidence: Evidence, citations: Citations, language: Language, encoders: Encoders) -> list[str]:
    wording = WORDING[language]
    if evidence.listing:
        items = entries(evidence, citations, wording)
        return [
            wording.listed_from.format(names=citations.names(citations.numbers)),
            items,
            *limits_of(evidence, wording),
        ]
    if not isinstance(evidence, Retrieved):
        return []
    if likeliest(evidence.asks) == "change" and (commits := commit_excerpts(evidence)):
        return [dated_quotations(commits, citations, wording)]
    choice = choose(evidence, encoders)
    if choice is None or weigh("answer", choice.features) <= 0:
        return []
    quoted, dates = choice.quoted, {each.date for each in choice.quoted}
    if len(dates) > 1 and all(dates):
        quoted = sorted(quoted, key=lambda each: each.date, reverse=True)
        return [wording.of_different_dates, dated_quotations(quoted, citations, wording)]
    obsolete = [each.span.n for each in quoted if each.hit.document.uri in evidence.outdated]
    notes = [f"_{_OUTDATED[language].format(names=citations.names(obsolete))}_"] if obsolete else []
    return [quotations(quoted, citations, wording), *notes]
