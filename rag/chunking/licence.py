"""The licence at the top of a file, which says nothing about the code below it."""

import re
from collections.abc import Sequence

from istok.rag.chunking.cuts import TINY_CHARS
from istok.rag.chunking.packing import Line, Section

LICENCE_HEADING = "Licence header"

HEAD_LINES = 120
# A shebang, an encoding, a build tag or an XML declaration may stand above it.
_MAX_PROLOGUE_CHARS = 120
_COMMENT = re.compile(
    r"\s*(/\*.*?\*/[ \t]*$|<!--.*?-->[ \t]*$|<\?(?:php|xml[^\n]*)$|(#|//|--|;)[^\n]*(?:\n[ \t]*\2[^\n]*)*)",
    re.DOTALL | re.MULTILINE,
)
_NOTICE = re.compile(r"\b(?:copyright|licen[sc]ed?)\b", re.IGNORECASE)
# A comment that first describes the file at length is about the file.
_NOTICE_WITHIN_WORDS = 15


def licence_sections(lines: Sequence[Line]) -> list[Section]:
    """The first lines as a section of their own if they are a licence, and otherwise nothing."""
    head = "\n".join(line.text[:500] for line in lines[:HEAD_LINES])
    position = 0
    while position <= _MAX_PROLOGUE_CHARS and (comment := _COMMENT.match(head, position)):
        position = comment.end()
        opening = " ".join(re.findall(r"\w+", comment[1])[:_NOTICE_WITHIN_WORDS])
        # A comment's pattern runs on to a later one when code follows it on its line.
        is_one_comment = not re.search(r"\*/|-->", comment[1].rstrip()[:-2])
        if len(comment[1]) >= TINY_CHARS and _NOTICE.search(opening) and is_one_comment:
            return [Section(lines[: head.count("\n", 0, position) + 1], LICENCE_HEADING, "code")]
    return []
