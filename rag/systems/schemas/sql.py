"""The statements of an SQL script, and the tables that they create or alter.

sqlglot's tokenizer tells strings, comments and quoted names apart. Its parser is not used: a script does not
say which dialect it is in, and one unknown column type would lose the whole table.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from typing import ClassVar, NamedTuple

from more_itertools import split_at
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

from istok.rag.chunking.blocks import Block
from istok.rag.facts import Fact

# The rest of a longer script, which is as a rule a dump's rows, is read as plain lines.
MAX_PARSED_CHARS = 500_000

_BEFORE_NAME = ("IF", "NOT", "EXISTS", "ONLY", "COLUMN")
_NOT_COLUMNS = "CONSTRAINT PRIMARY FOREIGN UNIQUE CHECK EXCLUDE LIKE FULLTEXT SPATIAL PARTITION ("
# Goose, dbmate and sql-migrate keep what undoes a migration below such a comment.
_UNDOING = re.compile(r"^-- ?(?:\+goose |\+migrate |migrate:)down", re.IGNORECASE | re.MULTILINE)
# The keywords that a statement has before its table's name.
_HEAD = re.compile(
    r"(?P<change>CREATE|ALTER|DROP) (?:\w* ){0,3}?TABLE |INSERT (?:\w* ){0,3}?INTO |COMMENT ON (?:TABLE )?"
    r"|CREATE (?:\w* ){0,3}INDEX (?:\w* ){0,3}?ON "
)


class _Standard(Tokenizer):
    IDENTIFIERS: ClassVar = ['"', "`", ("[", "]")]
    HEREDOC_STRINGS: ClassVar = ["$"]
    HEREDOC_TAG_IS_IDENTIFIER = True
    HEREDOC_STRING_ALTERNATIVE = TokenType.PARAMETER
    SINGLE_TOKENS: ClassVar = {**Tokenizer.SINGLE_TOKENS, "$": TokenType.HEREDOC_STRING}
    VAR_SINGLE_TOKENS: ClassVar = {"$"}
    COMMANDS: ClassVar = set()


class _MySql(_Standard):
    STRING_ESCAPES: ClassVar = ["'", "\\"]
    COMMENTS: ClassVar = ["--", "#", ("/*", "*/")]


class _Word(NamedTuple):
    text: str
    # In capitals, or empty for a string or a quoted name, which is never a keyword.
    keyword: str
    line: int
    # How many parentheses are open around it.
    depth: int
    # What stands before its dot: a table's schema, or a column's table.
    holder: str = ""


def read_sql(text: str, first_line: int = 1) -> tuple[list[Block], list[Fact]]:
    """A block for each run of statements about one table, as with its indexes, and the tables."""
    statements: list[Block] = []
    facts: list[Fact] = []
    undoing = _UNDOING.search(text, 0, MAX_PARSED_CHARS)
    undoing_line = first_line + text.count("\n", 0, undoing.start()) if undoing else math.inf
    for words in _statements(text[:MAX_PARSED_CHARS], first_line):
        head = _HEAD.match("".join(f"{word.keyword} " for word in words[:10]))
        named = words[head[0].count(" ") :] if head else []
        table = (named[0].holder if head[0] == "COMMENT ON " else named[0].text) if head and named else ""
        change = head["change"] if head and (table[:1].isalpha() or table[:1] == "_") else None
        lines = (words[0].line, words[-1].line)
        if change and lines[0] < undoing_line:
            facts += _changes(change, Fact("table", table, named[0].line, lines), named[1:])
        statements.append(Block((table,) if table else (), lines, stands_alone=change == "CREATE"))
    runs = (list(run) for _, run in groupby(statements, key=lambda block: block.path))
    return list(map(_joined, runs)), facts


def _joined(run: Sequence[Block]) -> Block:
    parts = [replace(block, stands_alone=False) for block in run]
    return Block(run[0].path, (run[0].lines[0], run[-1].lines[1]), parts, any(it.stands_alone for it in run))


def _tokens(text: str) -> list[Token]:
    """All the tokens, or those above the first string that neither kind of quoting closes."""
    best: list[Token] = []
    # Only MySQL quotes names with backticks and a quote with a backslash.
    for tokenizer in (_MySql(), _Standard()) if "`" in text else (_Standard(), _MySql()):
        try:
            return tokenizer.tokenize(text)
        except TokenError:
            best = max(best, tokenizer.tokens, key=len)
    return best


def _statements(text: str, first_line: int) -> Iterator[list[_Word]]:
    line_ends = [found.start() for found in re.finditer("\n", text)]
    words: list[_Word] = []
    depth = 0
    for token in _tokens(text):
        is_quoted = token.token_type is TokenType.IDENTIFIER or token.token_type.name.endswith("STRING")
        keyword = "" if is_quoted else token.text.upper().partition(" ")[0]
        depth = max(0, depth - (keyword == ")"))
        word = _Word(token.text, keyword, first_line + bisect_left(line_ends, token.end), depth)
        depth = 0 if keyword == ";" else depth + (keyword == "(")
        if words[1:] and words[-1].keyword == ".":
            words[-2:] = [word._replace(keyword="", holder=words[-2].text)]
        elif keyword not in _BEFORE_NAME:
            words.append(word)
        # SQL Server needs no semicolons.
        opening = 1 if keyword == "CREATE" else 2 * ([it.keyword for it in words[-2:]] == ["ALTER", "TABLE"])
        if keyword == ";" or (0 < opening < len(words) and words[-opening - 1].line < word.line):
            end = len(words) - opening
            yield words[:end]
            words = words[end:]
    if words:
        yield words


def _changes(verb: str, table: Fact, words: Sequence[_Word]) -> list[Fact]:
    """`words` are those after the table's name."""
    if verb == "DROP":
        names = (table.name, *(item[0].text for item in _items(words, 0)[1:] if item))
        return [replace(table, name=name, value="drop") for name in names]
    if verb == "CREATE":
        # ClickHouse has ON CLUSTER before the columns.
        start = next((at for at, word in enumerate(words[:4]) if word.keyword in ("(", "AS")), len(words))
        inside = list(takewhile(lambda word: word.depth > 0, words[start + 1 :]))
        return [replace(table, members=tuple(filter(None, map(_column_name, _items(inside, 1)))))]
    added, gone = [], []
    for action, *rest in filter(None, _items(words, 0)):
        match action.keyword, _column_name(rest), [word.keyword for word in rest[:3]]:
            case "RENAME", _, ["TO" | "AS", _, *_]:
                return [replace(table, value="rename", returns=(rest[1].text,))]
            case "RENAME", name, [_, "TO", _] if name:
                gone.append(f"{name}>{rest[2].text}")
            case "ADD", name, _ if name:
                added.append(name)
            case "DROP", name, _ if name:
                gone.append(name)
    return [replace(table, value="alter", members=(*added,), takes=(*gone,))]


def _items(words: Sequence[_Word], depth: int) -> list[list[_Word]]:
    return list(split_at(words, lambda word: word.keyword == "," and word.depth == depth))


def _column_name(item: Sequence[_Word]) -> str:
    if not item or item[0].keyword in _NOT_COLUMNS.split():
        return ""
    # `KEY by_name (name)` is an index, while `key varchar(20)` and `key text` are columns.
    listed = next((word.text for word in item if word.depth > item[0].depth), "0")
    return "" if item[0].keyword in ("KEY", "INDEX") and not listed.isdigit() else item[0].text
