"""A chunk taken apart into what can be quoted, and what a reader needs around each piece."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, takewhile
from typing import Literal

from istok.rag.answers.citations import Span
from istok.rag.answers.markup import FENCE, LIST_MARK, RULE, cells
from istok.rag.text.sentences import sentence_spans
from istok.rag.text.terms import terms
from istok.rag.values import Hit

Form = Literal["sentence", "heading", "code", "row", "message"]
CODE_CHARS = 620
SENTENCE_CHARS = 300
_LIST_CHARS = 900
# How much of a block that is too long comes before the line that matters.
_LINES_ABOVE = 4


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


def code_blocks(text: str, lines: Sequence[Statement]) -> list[tuple[int, int]]:
    """For each line, the first and last line of the largest block around it that is short enough to quote.

    Blocks are read from indentation and blank lines, which every language and every data file has.
    """
    indents = [line.span.start - text.rfind("\n", 0, line.span.start) - 1 for line in lines]

    def fits(first: int, last: int) -> bool:
        return lines[last].span.end - lines[first].span.start <= CODE_CHARS

    def touches(above: int) -> bool:
        return text.count("\n", lines[above].span.end, lines[above + 1].span.start) == 1

    def with_body(header: int) -> int:
        last = header
        while last + 1 < len(lines) and (
            indents[last + 1] > indents[header]
            or (indents[last + 1] == indents[header] and lines[last + 1].text[0] in "{})]")
        ):
            last += 1
        return last

    def paragraph(first: int, last: int) -> tuple[int, int]:
        """With the comments, annotations and sibling lines that no blank line sets apart."""
        level = indents[first]
        while first and touches(first - 1) and indents[first - 1] >= level and fits(first - 1, last):
            first -= 1
        while (
            last + 1 < len(lines) and touches(last) and indents[last + 1] >= level and fits(first, last + 1)
        ):
            last += 1
        return first, last

    def block(at: int) -> tuple[int, int]:
        first, last, header = at, at, at
        while fits(min(header, first), end := max(with_body(header), last)):
            first, last = paragraph(min(header, first), end)
            outer = next((up for up in range(header - 1, -1, -1) if indents[up] < indents[header]), None)
            if outer is None:
                return first, last
            # A brace on a line of its own belongs to the line above it.
            header = outer - (outer > 0 and lines[outer].text == "{")
        if lines[last].span.end - lines[first].span.start < CODE_CHARS / 3:
            above = range(max(header, first - _LINES_ABOVE), first)
            first = next((up for up in above if fits(up, last)), first)
            last = max((down for down in range(last, end + 1) if fits(first, down)), default=last)
        return first, last

    return list(map(block, range(len(lines))))


def prose_block(statements: Sequence[Statement], at: int) -> tuple[int, int]:
    """A line of an example comes with the example and its lead-in, and a lead-in with what follows it."""
    first = last = at
    if statements[at].form == "code":
        first -= len(list(takewhile(lambda each: each.form == "code", reversed(statements[:at]))))
        first -= first > 0 and _leads_in(statements[first - 1], statements[first])
    following = statements[at + 1 :]
    if following and (statements[at].form == "code" or _leads_in(statements[at], following[0])):
        like = statements[at] if statements[at].form == "code" else following[0]
        is_list = like.form != "sentence" or LIST_MARK.match(like.text)
        last += len(list(takewhile(lambda each: each.form == like.form, following))) if is_list else 1
    while last > at and statements[last].span.end - statements[first].span.start > _LIST_CHARS:
        last -= 1
    return first, last


def core_of(statement: Statement, worth: Callable[[str], float]) -> Span:
    """The stretch of a long statement that is worth most, starting at a clause if one is as good."""
    words = list(re.finditer(r"\S+", statement.text))
    most = CODE_CHARS if statement.form == "message" else SENTENCE_CHARS
    best = (-1.0, 0, most)
    for first, word in enumerate(words if len(statement.text) > most else ()):
        end = max((each.end() for each in words[first:] if each.end() - word.start() <= most), default=0)
        starts_clause = first == 0 or words[first - 1][0][-1] in ",;:)"
        # The answer follows the question's words more often than it comes before them.
        opening = statement.text[word.start() : (word.start() + end) // 2]
        score = worth(statement.text[word.start() : end]) + 0.1 * worth(opening) + 0.05 * starts_clause
        if end and score > best[0]:
            best = (score, word.start(), end)
    start = statement.span.start
    return Span(statement.span.n, start + best[1], min(start + best[2], statement.span.end))


def _leads_in(statement: Statement, following: Statement) -> bool:
    opens_block = following.form == "code" or (
        LIST_MARK.match(following.text) and not LIST_MARK.match(statement.text)
    )
    return statement.form == "sentence" and bool(opens_block or statement.text.rstrip("*_").endswith(":"))
