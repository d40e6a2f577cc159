"""The answers that need no model: ranked passages and the refusal."""

from collections.abc import Sequence
from dataclasses import asdict

from istok.config.errors import Notice
from istok.rag.answers.citations import Citations, citation_of, passage_block, whole_chunk
from istok.rag.answers.markup import file_name, inert
from istok.rag.answers.wording import REFUSAL, REFUSAL_IN_ENGLISH, WORDING, Wording
from istok.rag.retrieval.evidence import Retrieved
from istok.rag.text.language import language_of
from istok.rag.values import Answer, Evidence, Hit, Mode


def refusal(
    question: str, *, mode: Mode, warnings: Sequence[Notice] = (), related: Sequence[Hit] = ()
) -> Answer:
    text = REFUSAL if language_of(question) == "ru" else f"{REFUSAL} {REFUSAL_IN_ENGLISH}"
    places = [citation_of(hit, whole_chunk(n, hit)) for n, hit in enumerate(related, 1)]
    return Answer(mode=mode, answer=text, found=False, related=places).warned(warnings)


def search_answer(question: str, evidence: Evidence) -> Answer:
    """The passages, best first and whole."""
    if not evidence.hits:
        return refusal(question, mode="search", warnings=evidence.warnings)
    citations = Citations(evidence.hits, wording := WORDING[language_of(question)])
    blocks = reading_note(evidence, wording)
    for n, hit in enumerate(evidence.hits, 1):
        title = file_name(hit.chunk.heading.replace(" > ", " › ") or hit.document.path)
        blocks.append(f"**{n}. {title}** {citations.mark([whole_chunk(n, hit)], name_again=True)}")
        blocks.append(passage_block(hit))
    return cited_answer("\n\n".join(blocks), citations, mode="search", warnings=evidence.warnings)


def cited_answer(text: str, citations: Citations, *, mode: Mode, warnings: Sequence[Notice]) -> Answer:
    """Every answer but the refusal ends here, where its source list and its JSON come from one record."""
    text, cited = f"{text}\n\n{citations.source_list()}", citations.as_list()
    return Answer(mode=mode, answer=text, found=True, citations=cited).warned(warnings)


def reading_note(evidence: Evidence, wording: Wording) -> list[str]:
    """How a follow-up was read."""
    if isinstance(evidence, Retrieved) and evidence.searched.is_follow_up:
        return [f"_{wording.read_as.format(question=inert(evidence.searched.text))}_"]
    return []


def limits_of(evidence: Evidence, wording: Wording) -> list[str]:
    """What the reader must know about how much of the sources the answer has seen."""
    if evidence.coverage:
        return [f"_{wording.coverage.format(**asdict(evidence.coverage))}_"]
    return [f"_{wording.incomplete}_"] if evidence.incomplete else []
