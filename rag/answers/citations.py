"""Markers, inline source names, the source list and the JSON citations, all written from one record."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from istok.rag import uris
from istok.rag.answers.markup import blockquote, code_block, file_name, safe_uri
from istok.rag.answers.wording import Wording
from istok.rag.values import Citation, Document, Hit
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
