"""A chunk taken apart into what can be quoted: sentences, messages, rows and lines of code."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Literal

from istok.rag.answers.citations import Span
from istok.rag.answers.markup import FENCE, LIST_MARK, RULE, cells
from istok.rag.text.sentences import sentence_spans
from istok.rag.text.terms import terms
from istok.rag.values import Hit

Form = Literal["sentence", "heading", "code", "row", "message"]


@dataclass(frozen=True)
class Statement:
    span: Span
    text: str
    form: Form
    # A row's column names.
    header: tuple[str, ...] = ()

    @cached_property
    def labelled_text(self) -> str:
        """The text, and for a row its cells under their column names."""
        if self.form != "row":
            return self.text
        values = cells(self.text)
        named = zip([*self.header, *[""] * len(values)], values, strict=False)
        return "; ".join(f"{name}: {value}" if name else value for name, value in named if value)

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms(self.labelled_text))


def statements_of(n: int, hit: Hit) -> list[Statement]:
    """`n` is the hit's number in the answer."""
    return list(_messages(n, hit) if hit.chunk.kind == "chat" else _statements(n, hit))


def _messages(n: int, hit: Hit) -> Iterator[Statement]:
    start = 0
    lines = zip(hit.chunk.places, hit.chunk.text.split("\n"), strict=True)
    for _, own in groupby(lines, key=lambda pair: pair[0]):
        text = "\n".join(line for _, line in own)
        if text.strip():
            yield Statement(Span(n, start, start + len(text)), text, "message")
        start += len(text) + 1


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
            if following != "sentence":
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
        elif _is_row(line, hit, [following, *lines[max(0, index - 1) : index]]):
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
