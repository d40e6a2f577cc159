"""A retrieved chunk taken apart into the statements that can be quoted or can support a claim."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from istok.rag import uris
from istok.rag.answers.citations import Span
from istok.rag.answers.markup import FENCE, LIST_MARK, RULE, cells
from istok.rag.text.language import Language, language_of
from istok.rag.text.sentences import sentence_spans
from istok.rag.text.terms import folded, terms
from istok.rag.values import Hit

Form = Literal["sentence", "heading", "code", "row"]

_FOOTNOTE = re.compile(r"(?<![A-Za-z_\])]\b)\[\d{1,3}\]|(?<=[a-z]{4})\[[1-9]\d{0,2}\](?=[ .,]|$)")
_ROOT_LETTERS = 5
# A sentence or clause that opens so has its subject in the one before.
LEANS_BACK = re.compile(r"(?:он[аио]?|е[её]|ему|ей|его|их|эт\w+|там|it|its|they|this|these|s?he)\b", re.I)


@lru_cache(maxsize=50_000)
def root(term: str) -> str:
    """A stem cut shorter, so that «настроить» meets «настройка» and "encrypted" meets "encryption"."""
    return term.replace("й", "и")[:_ROOT_LETTERS] if term.isalpha() else term


def roots(text: str) -> frozenset[str]:
    """The words of a text, without its numbers."""
    return frozenset(root(term) for term in terms(text) if len(term) > 1 and not term[0].isdigit())


@dataclass(frozen=True)
class Statement:
    """A sentence, a line of code or a table's row."""

    span: Span
    text: str
    form: Form
    # A row's column names.
    header: tuple[str, ...] = ()

    @cached_property
    def reading(self) -> str:
        """The text as it is compared: a row with its column names, prose without its numbering."""
        if self.form == "code":
            return folded(self.text)
        if self.form == "row":
            return folded("; ".join(f"{name}: {value}" if name else value for name, value in self.fields))
        item = LIST_MARK.match(self.text)
        return folded(_FOOTNOTE.sub("", self.text[item.end() if item else 0 :]))

    @cached_property
    def fields(self) -> list[tuple[str, str]]:
        values = cells(self.text)
        names = [*self.header, *[""] * len(values)]
        return [(name, value) for name, value in zip(names, values, strict=False) if value]

    @cached_property
    def roots(self) -> frozenset[str]:
        return roots(self.reading)


class Passage:
    """Chunk `[n]`."""

    def __init__(self, n: int, hit: Hit) -> None:
        self.n = n
        self.hit = hit
        self.is_code = hit.chunk.kind == "code"
        document = hit.document
        # A chunk's path and symbol count as part of what it says. Its folder's place on the disk does not.
        location = document.path if document.uri.startswith("file:") else uris.decode(document.uri)
        self.label = folded(f"{location.rpartition('://')[2]} {hit.chunk.heading}")

    @cached_property
    def statements(self) -> list[Statement]:
        return list(_statements(self.n, self.hit))

    @cached_property
    def text(self) -> str:
        return f"{folded(self.hit.chunk.text)}\n{self.label}"

    @cached_property
    def label_roots(self) -> frozenset[str]:
        return roots(self.label)

    @cached_property
    def roots(self) -> frozenset[str]:
        return roots(self.text)

    @cached_property
    def language(self) -> Language:
        return language_of(self.hit.chunk.text)

    def span_of(self, statements: Iterable[Statement]) -> Span:
        spans = [statement.span for statement in statements] or [
            statement.span for statement in self.statements
        ]
        if not spans:
            return Span(self.n, 0, len(self.hit.chunk.text))
        return Span(self.n, min(span.start for span in spans), max(span.end for span in spans))

    def text_of(self, span: Span) -> str:
        return self.hit.chunk.text[span.start : span.end]


def passages_of(hits: Sequence[Hit]) -> list[Passage]:
    return [Passage(n, hit) for n, hit in enumerate(hits, 1)]


def _statements(n: int, hit: Hit) -> Iterator[Statement]:
    text = hit.chunk.text
    lines = text.split("\n")
    forms = _forms(lines, hit)
    header: tuple[str, ...] = ()
    start = prose_start = 0
    for index, (line, form) in enumerate(zip(lines, forms, strict=True)):
        end = start + len(line)
        following = forms[index + 1] if index + 1 < len(lines) else None
        if form == "sentence":
            if following != "sentence" or hit.chunk.kind == "chat":
                for first, last in sentence_spans(text[prose_start:end]):
                    span = Span(n, prose_start + first, prose_start + last)
                    yield Statement(span, text[span.start : span.end], "sentence")
                prose_start = end + 1
        else:
            prose_start = end + 1
        if form == "row" and not header and "row" in forms[index + 1 : index + 3] and _can_be_header(line):
            header = tuple(cells(line))
        elif form is not None and form != "sentence":
            yield Statement(Span(n, end - len(line.lstrip()), end), line.strip(), form, header)
        if form != "row" and not RULE.match(line):
            header = ()
        start = end + 1


def _can_be_header(line: str) -> bool:
    return not any(re.fullmatch(r"[\d\s.,:%-]+", cell) and len(cell) != 4 for cell in cells(line))


def _forms(lines: Sequence[str], hit: Hit) -> list[Form | None]:
    """What each line is; None for one that says nothing."""
    if hit.chunk.kind == "code":
        return ["code" if line.strip() else None for line in lines]
    forms: list[Form | None] = []
    fenced = False
    for index, line in enumerate(lines):
        following = lines[index + 1] if index + 1 < len(lines) else ""
        indented = line.startswith(("    ", "\t")) and not LIST_MARK.match(line)
        if FENCE.match(line):
            fenced = not fenced
            forms.append(None)
        elif not line.strip() or (
            not fenced and (RULE.match(line) or re.match(r"\s*\.\. [\w-]+::\s*\S*$", line))
        ):
            forms.append(None)
        elif fenced or (indented and forms[-1:] != ["sentence"]):
            forms.append("code")
        elif hit.chunk.kind != "chat" and _is_row(line, hit, [following, *lines[max(0, index - 1) : index]]):
            forms.append("row")
        elif re.match(r"#{1,6} ", line) or re.fullmatch(r"([=~^-])\1{2,}", following.strip()):
            forms.append("heading")
        else:
            forms.append("sentence")
    return forms


def _is_row(line: str, hit: Hit, neighbours: Sequence[str]) -> bool:
    if line.lstrip().startswith("|"):
        return True
    return " | " in line and (hit.chunk.kind == "table" or any("|" in other for other in neighbours))


def neighbours_of(text: str, start: int, end: int) -> frozenset[str]:
    """The words on either side of a stretch of text, each marked with its side."""
    before = [
        found for word in re.findall(r"\w+", text[max(0, start - 40) : start]) if (found := roots(word))
    ]
    following = re.split(r"[,;.]", text[end : end + 40])[0]
    after = [found for word in re.findall(r"\w+", following) if (found := roots(word))]
    sides = (("before", before[-1:]), ("after", after[:1]))
    return frozenset(f"{side} {word}" for side, nearest in sides for found in nearest for word in found)
