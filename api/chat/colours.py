"""Syntax colours as plain pairs of a colour and a text, so that the page never reads a source as HTML."""

import time
from collections.abc import Iterator

from pygments import token
from pygments.lexers import TextLexer, find_lexer_class_for_filename

Run = tuple[str, str]

_SECONDS = 1
# The first that holds a token gives its colour.
_COLOURS = {
    token.Comment: "comment",
    token.String: "string",
    token.Literal: "literal",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.Name.Builtin: "builtin",
    token.Name.Function: "defined",
    token.Name.Class: "defined",
    token.Name.Tag: "defined",
    token.Name: "word",
}


def coloured_lines(file_name: str, text: str) -> Iterator[list[Run]]:
    """The lines that there was time for. The page shows the rest without colours."""
    lexer = (find_lexer_class_for_filename(file_name) or TextLexer)()
    deadline = time.monotonic() + _SECONDS
    lines, line = iter(text.split("\n")), list[Run]()
    for _, kind, piece in lexer.get_tokens_unprocessed(f"{text}\n"):
        colour = next((name for family, name in _COLOURS.items() if kind in family), "")
        *ended, rest = piece.split("\n")
        for end in ended:
            runs, line, whole = [run for run in (*line, (colour, end)) if run[1]], [], next(lines, "")
            # Some lexers add or drop text.
            yield runs if "".join(run[1] for run in runs) == whole else [("", whole)]
        line.append((colour, rest))
        if time.monotonic() > deadline:
            return
