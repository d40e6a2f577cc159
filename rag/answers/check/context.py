"""A chunk as the check reads it, with its labels, numbered lines and words; and a verdict on a claim."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from istok.config.errors import Notice
from istok.rag.answers.citations import Span
from istok.rag.limits import MAX_CHUNK_CHARS
from istok.rag.text.sentences import sentence_spans
from istok.rag.text.terms import folded, is_identifier, terms, token_terms, tokens
from istok.rag.values import Hit

_ROOT_LETTERS = 5
_LONGEST_LABEL = 200
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:[ ,_]\d{3})+(?!\d)")
_DATE = re.compile(r"\b(\d\d?)\.(\d\d)\.(\d{4})\b")
_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_a-zA-Z]+")


def parts_of(text: str) -> frozenset[str]:
    """What names are made of: `MAX_AGE`, `maxAge` and `max-age` all have "max" and "age"."""
    return frozenset(map(str.lower, _NAME_PART.findall(text)))


def words_of(text: str) -> frozenset[str]:
    """Stems cut short, so that «настроить» meets «настройка» and "encrypted" meets "encryption"."""
    return frozenset(map(_root, terms(text)))


def claim_words(text: str) -> frozenset[str]:
    """An identifier counts as one word, or it would outweigh all that a claim says about it."""
    found = (token_terms(token)[: 1 if is_identifier(token) else None] for token in tokens(text))
    return frozenset(_root(term) for each in found for term in each)


def _root(term: str) -> str:
    return term[:_ROOT_LETTERS] if term.isalpha() else term


def numbers_of(text: str, *, every_reading: bool = False) -> frozenset[str]:
    """Numbers in one spelling. `every_reading` is for a source, where "80,443" may well be two numbers."""
    text = _DATE.sub(r"\1-\2-\3", folded(text))
    found = _NUMBER.findall(_THOUSANDS.sub(lambda number: re.sub(r"\D", "", number[0]), text))
    if every_reading:
        found += _NUMBER.findall(text) + _NUMBER.findall(re.sub(r",(?=\d{3}|\d+,)", " ", text))
    return frozenset(re.sub(r"^0+(?=\d)|(?<=\d)\.0+$", "", number.replace(",", ".")) for number in found)


@dataclass(frozen=True, slots=True)
class Verdict:
    """With neither spans nor a reason, the text states no fact, and is shown with no marker."""

    spans: tuple[Span, ...] = ()
    # Why it is removed.
    reason: Notice | None = None


class Passage:
    """Chunk `[n]`. In prose each sentence counts as a line, since a paragraph is often one line of a file."""

    def __init__(self, n: int, hit: Hit) -> None:
        self.n, self.hit = n, hit
        self.text = hit.chunk.text[:MAX_CHUNK_CHARS]
        labels = {
            "file": hit.document.full_path,
            "heading": hit.chunk.heading,
            "service": hit.service,
            "date": hit.date,
        }
        self.labels = {name: value[-_LONGEST_LABEL:] for name, value in labels.items() if value}
        self.label_text = folded("\n".join(self.labels.values()))
        # What a claim's names and numbers are looked up in.
        self.searched = f"{self.label_text}\n{folded(self.text)}"

    @cached_property
    def lines(self) -> list[Span]:
        if self.hit.chunk.kind == "prose":
            return [Span(self.n, start, end) for start, end in sentence_spans(self.text)]
        return [Span(self.n, *line.span()) for line in re.finditer(r"(?m)^.*\S", self.text)]

    def text_of(self, span: Span) -> str:
        return self.text[span.start : span.end]

    @cached_property
    def line_words(self) -> list[frozenset[str]]:
        return [words_of(self.text_of(line)) for line in self.lines]

    @cached_property
    def line_numbers(self) -> list[frozenset[str]]:
        return [numbers_of(self.text_of(line), every_reading=True) for line in self.lines]

    @cached_property
    def words(self) -> frozenset[str]:
        return words_of(self.searched)

    @cached_property
    def parts(self) -> frozenset[str]:
        return parts_of(self.searched)

    @cached_property
    def numbers(self) -> frozenset[str]:
        return numbers_of(self.label_text).union(*self.line_numbers)


def all_words(passages: Iterable[Passage]) -> frozenset[str]:
    return frozenset().union(*(passage.words for passage in passages))
