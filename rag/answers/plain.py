"""The answers that need no model: ranked passages, quotations, and the refusal."""

from collections.abc import Sequence

from istok.config.environment import Style
from istok.rag.answers.citations import Citations, citation_of, whole_chunk
from istok.rag.answers.markup import blockquote, code_block, file_name
from istok.rag.answers.quoting.choice import choose, gists
from istok.rag.answers.quoting.excerpts import candidate_excerpts
from istok.rag.answers.quoting.layout import entries, quotations, titled_quotations
from istok.rag.answers.wording import REFUSAL, REFUSAL_IN_ENGLISH, WORDING, Wording
from istok.rag.encoders.loading import Encoders
from istok.rag.retrieval.weights import profile_of, weigh
from istok.rag.text.language import language_of
from istok.rag.values import Answer, Evidence, Hit, Mode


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
    """The lines that answer, labelled as quotations; in doubt, the refusal with its near misses."""
    wording = WORDING[language_of(question)]
    citations = Citations(evidence.hits, wording)
    blocks = _quoted(evidence, citations, wording, encoders) if evidence.hits and evidence.confident else []
    if not citations.numbers:
        return refusal(question, mode=mode, warnings=evidence.warnings, related=evidence.related)
    if style == "engineering":
        advice = citations.reading_advice(with_others=len(blocks) > 1)
        blocks = [f"**{wording.summary}**", *blocks, f"**{wording.conclusion}**", advice]
    return cited_answer("\n\n".join(blocks), citations, mode=mode, warnings=evidence.warnings)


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
    return [f"_{wording.incomplete}_"] if evidence.incomplete else []


def _quoted(evidence: Evidence, citations: Citations, wording: Wording, encoders: Encoders) -> list[str]:
    if evidence.listing:
        items = entries(evidence, citations, wording)
        return [
            wording.listed_from.format(names=citations.names(citations.numbers)),
            items,
            *limits_of(evidence, wording),
        ]
    if not evidence.leads:
        items = titled_quotations(gists(evidence), citations, wording, by_date=False)
        return [
            wording.quoted_from.format(names=citations.names(citations.numbers)),
            items,
            *limits_of(evidence, wording),
        ]
    profile, candidates = profile_of(encoders), candidate_excerpts(evidence, encoders)
    choice = choose(evidence, candidates, profile) if candidates else None
    if choice is None or weigh(profile, "answer", choice.features) <= 0:
        return []
    if choice.is_dated:
        return [
            wording.of_different_dates,
            titled_quotations(choice.excerpts, citations, wording, by_date=True),
        ]
    return [quotations(choice.excerpts, citations, wording)]
