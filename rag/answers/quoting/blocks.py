"""What a reader needs around a statement: a line's function, a lead-in's list, a long sentence's core."""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile

from istok.rag.answers.citations import Span
from istok.rag.answers.markup import LIST_MARK
from istok.rag.answers.quoting.statements import Statement

CODE_CHARS = 620
SENTENCE_CHARS = 300
_LIST_CHARS = 900
# How much of a block that is too long comes before the line that matters.
_LINES_ABOVE = 4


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
