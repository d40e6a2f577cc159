"""Markers, inline source names, the source list and the JSON citations, all written from one record.

Every answer is put together here. Two of them need nothing more: ranked passages, and the refusal.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from istok.config.errors import Notice
from istok.rag import uris
from istok.rag.answers.markup import blockquote, code_block, file_name, inert, safe_uri
from istok.rag.answers.wording import REFUSAL, REFUSAL_IN_ENGLISH, WORDING, Wording
from istok.rag.retrieval.evidence import Retrieved
from istok.rag.text.language import language_of
from istok.rag.values import Answer, Citation, Document, Evidence, Hit, Mode
from istok.rag.web_links import line_link


@dataclass(frozen=True, slots=True)
class Span:
    """The characters of chunk `[n]` that support a statement."""

    n: int
    start: int
    end: int


def whole_chunk(n: int, hit: Hit) -> Span:
    return Span(n, 0, len(hit.chunk.text))


def passage_block(hit: Hit) -> str:
    """A whole chunk as Markdown."""
    text = hit.chunk.text.replace("\n", "\n\n") if hit.chunk.kind == "chat" else hit.chunk.text
    return code_block(text) if hit.chunk.kind in ("code", "table") else blockquote(text)


def _lines_of(hit: Hit, span: Span) -> tuple[int, int]:
    text = hit.chunk.text
    first, last = text.count("\n", 0, span.start), text.count("\n", 0, max(span.start, span.end - 1))
    # A header repeated from an earlier chunk is not where this passage is.
    return (max(first, hit.chunk.header_lines) if last >= hit.chunk.header_lines else first), last


def citation_of(hit: Hit, span: Span) -> Citation:
    first, last = _lines_of(hit, span)
    lines = hit.chunk.line_range(first, last)
    url = hit.document.url
    if url and hit.document.feature not in (None, "repository"):
        # A wiki page is shown rendered, so only its comments have anchors.
        url += f"#{hit.chunk.places[first]}" if hit.chunk.places[first].startswith("note_") else ""
    elif lines:
        url = line_link(hit.document, *lines)
    return Citation(
        n=span.n,
        uri=safe_uri(hit.uri_at(first)) if uris.is_uri(hit.document.uri) else f"chunk://{hit.chunk_id}",
        source=hit.document.name,
        chunk_id=hit.chunk_id,
        lines=lines,
        quote=hit.chunk.text[span.start : span.end],
        url=url,
    )


class Citations:
    """What one answer has cited so far. A marker can be had only from `mark`, which records it."""

    def __init__(self, hits: Sequence[Hit], wording: Wording) -> None:
        self._hits = hits
        self._wording = wording
        # In the order of first citation.
        self._spans: dict[int, Span] = {}
        self._named: set[tuple[str, str]] = set()

    @property
    def numbers(self) -> list[int]:
        return list(self._spans)

    def mark(self, spans: Iterable[Span], *, name_again: bool = False) -> str:
        """`[1][2]`, followed by `(источник: name)` for each source not named before."""
        markers: dict[str, None] = {}
        notes: dict[str, None] = {}
        for span in sorted(spans, key=lambda span: span.n):
            known = self._spans.get(span.n, span)
            self._spans[span.n] = Span(span.n, min(known.start, span.start), max(known.end, span.end))
            if f"[{span.n}]" in markers:
                continue
            markers[f"[{span.n}]"] = None
            hit = self._hits[span.n - 1]
            place = hit.chunk.places[_lines_of(hit, span)[0]]
            message = f", {file_name(place)}" if place.startswith(("message_", "note_")) else ""
            if name_again or (hit.document.uri, message) not in self._named:
                self._named.add((hit.document.uri, message))
                notes[f" (источник: {self._name(hit.document)}{message})"] = None
        return "".join([*markers, *notes])

    def names(self, numbers: Iterable[int], most: int = 4) -> str:
        names = list(dict.fromkeys(self._name(self._hits[n - 1].document) for n in numbers))
        return self._wording.listed(names, most)

    def reading_advice(self, *, with_others: bool) -> str:
        """Where to start reading: the first passage cited."""
        first, *others = self._spans
        hit = self._hits[first - 1]
        place = self._place_in_words(hit.chunk.places[_lines_of(hit, self._spans[first])[0]])
        advice = self._wording.start_with.format(place=", ".join([self._name(hit.document), *place]))
        others = [n for n in others if self._hits[n - 1].document.uri != hit.document.uri]
        if with_others and others:
            advice += " " + self._wording.then_read.format(names=self.names(others, most=3))
        return advice

    def _place_in_words(self, place: str) -> list[str]:
        if place.startswith("L"):
            place = f"L={place[1:]}"
        if "=" not in place:
            return [file_name(place)] if place else []
        fields = (field.partition("=") for field in place.split("&"))
        return [
            f"{self._wording.places.get(key, key)} {file_name(uris.decode(value))}"
            for key, _, value in fields
        ]

    def as_list(self) -> list[Citation]:
        return [citation_of(self._hits[n - 1], self._spans[n]) for n in sorted(self._spans)]

    def source_list(self) -> str:
        # A blank line is the only line break that Markdown shows and that adds nothing to the line itself.
        return "\n\n".join([f"**{self._wording.sources}**", *(f"[{c.n}] {c.uri}" for c in self.as_list())])

    def _name(self, document: Document) -> str:
        """The file's name, with as many of its folders as tell it from a namesake among the chunks."""
        others = {hit.document.full_path for hit in self._hits} - {document.full_path}
        parts = document.full_path.split("/")
        endings = ("/".join(parts[-depth:]) for depth in range(1, len(parts) + 1))
        unique = (each for each in endings if not any(f"/{other}".endswith(f"/{each}") for other in others))
        return file_name(next(unique, document.full_path))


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
