"""The statements of an SQL script, and the tables that they create or alter.

sqlglot's tokenizer tells strings, comments and quoted names apart. Its parser is not used: a script does not
say which dialect it is in, and one unknown column type would lose the whole table.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from typing import ClassVar

from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

from istok.rag.chunking.blocks import Block
from istok.rag.facts import Fact

# The rest of a longer script, which is as a rule a dump's rows, is read as plain lines.
MAX_PARSED_CHARS = 500_000

_BEFORE_NAME = frozenset(("IF", "NOT", "EXISTS", "ONLY", "COLUMN"))
_NOT_COLUMNS = re.compile(
    "CONSTRAINT|PRIMARY|FOREIGN|UNIQUE|CHECK|EXCLUDE|LIKE|FULLTEXT|SPATIAL|PARTITION|\\("
)
# Goose, dbmate and sql-migrate keep what undoes a migration below such a comment.
_UNDOING = re.compile(r"^-- ?(?:\+goose |\+migrate |migrate:)down", re.IGNORECASE | re.MULTILINE)
# The word after which a statement names its table.
_TABLE_AFTER = {"CREATE": "TABLE", "ALTER": "TABLE", "DROP": "TABLE", "INSERT": "INTO", "COMMENT": "ON"}
_WORDS_BEFORE_TABLE = 5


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


@dataclass(frozen=True, slots=True)
class _Word:
    text: str
    # In capitals, or empty for a string or a quoted name, which is never a keyword.
    keyword: str
    line: int
    # How many parentheses are open around it.
    depth: int


def tables_in(text: str, first_line: int = 1) -> list[Fact]:
    """The tables that `text` creates or alters. Its first line is line `first_line` of its file."""
    return read_sql(text, first_line)[1]


def read_sql(text: str, first_line: int = 1) -> tuple[list[Block], list[Fact]]:
    """A block for each run of statements about one table, and the tables."""
    statements: list[Block] = []
    facts: list[Fact] = []
    undoing = _UNDOING.search(text, 0, MAX_PARSED_CHARS)
    undoing_line = first_line + text.count("\n", 0, undoing.start()) if undoing else math.inf
    for words in _statements(_words(text[:MAX_PARSED_CHARS], first_line)):
        table, after = _table_of(words)
        lines, verb = (words[0].line, words[-1].line), words[0].keyword
        is_declared = bool(table) and verb in _CHANGES and _index_of(words, "TABLE") is not None
        creates = is_declared and verb == "CREATE"
        if is_declared and lines[0] < undoing_line:
            facts += _CHANGES[verb](Fact("table", table, words[after - 1].line, lines), words[after:])
        statements.append(Block((table,) if table else (), lines, stands_alone=creates))
    return [_joined(list(run)) for _, run in groupby(statements, key=lambda block: block.path)], facts


def _joined(run: Sequence[Block]) -> Block:
    """A table stays together with its indexes and comments."""
    parts = [replace(block, stands_alone=False) for block in run]
    lines = (run[0].lines[0], run[-1].lines[1])
    return Block(run[0].path, lines, parts, any(block.stands_alone for block in run))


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


def _words(text: str, first_line: int) -> Iterator[_Word]:
    line_ends = [index for index, character in enumerate(text) if character == "\n"]
    depth = 0
    for token in _tokens(text):
        is_quoted = token.token_type is TokenType.IDENTIFIER or token.token_type.name.endswith("STRING")
        keyword = "" if is_quoted else token.text.upper().partition(" ")[0]
        depth = 0 if keyword == ";" else max(0, depth - (keyword == ")"))
        yield _Word(token.text, keyword, first_line + bisect_left(line_ends, token.end), depth)
        depth += keyword == "("


def _statements(words: Iterator[_Word]) -> Iterator[list[_Word]]:
    statement: list[_Word] = []
    for word in words:
        # SQL Server needs no semicolons.
        opens = word.keyword == "CREATE" or (word.keyword == "TABLE" and _ends_with(statement, "ALTER"))
        start = len(statement) - (word.keyword == "TABLE")
        if opens and start > 0 and statement[start - 1].line < word.line:
            yield statement[:start]
            statement = statement[start:]
        statement.append(word)
        if word.keyword == ";":
            yield statement
            statement = []
    if statement:
        yield statement


def _ends_with(words: Sequence[_Word], keyword: str) -> bool:
    return bool(words) and words[-1].keyword == keyword


def _index_of(statement: Sequence[_Word], keyword: str, within: int = _WORDS_BEFORE_TABLE) -> int | None:
    head = takewhile(lambda word: word.keyword != "(", statement[:within])
    return next((index for index, word in enumerate(head) if word.keyword == keyword), None)


def _table_of(statement: Sequence[_Word]) -> tuple[str, int]:
    """The table that a statement is about, without its schema, and the index of the word after its name."""
    verb = statement[0].keyword
    index = _index_of(statement, _TABLE_AFTER[verb]) if verb in _TABLE_AFTER else None
    if index is None and verb == "CREATE" and _index_of(statement, "INDEX") is not None:
        index = _index_of(statement, "ON", 3 * _WORDS_BEFORE_TABLE)
    if index is None:
        return "", 0
    index += 1
    is_column = verb == "COMMENT" and _index_of(statement, "COLUMN") == index
    while index < len(statement) and statement[index].keyword in _BEFORE_NAME | {"TABLE"}:
        index += 1
    while index + 2 < len(statement) and statement[index + 1].keyword == ".":
        index += 2
    index -= 2 * is_column
    name = statement[index].text if index < len(statement) else ""
    return (name, index + 1) if name[:1].isalpha() or name.startswith("_") else ("", 0)


def _columns(words: Sequence[_Word]) -> tuple[str, ...]:
    """The columns in the parentheses that `words` start with."""
    # ClickHouse has ON CLUSTER before them.
    start = next((index for index, word in enumerate(words[:4]) if word.keyword == "("), None)
    if start is None or words[0].keyword == "AS":
        return ()
    inside = takewhile(lambda word: word.depth > 0, words[start + 1 :])
    return tuple(name for item in _items(list(inside), 1) if (name := _column_name(item)))


def _created(table: Fact, words: Sequence[_Word]) -> list[Fact]:
    return [replace(table, members=_columns(words))]


def _dropped(table: Fact, words: Sequence[_Word]) -> list[Fact]:
    others = (
        item[2] if item[2:] and item[1].keyword == "." else item[0] for item in _items(words, 0)[1:] if item
    )
    return [replace(table, name=name, value="drop") for name in (table.name, *(each.text for each in others))]


def _altered(table: Fact, words: Sequence[_Word]) -> list[Fact]:
    added, gone = [], []
    for item in filter(None, _items(words, 0)):
        verb, rest = item[0].keyword, [word for word in item[1:] if word.keyword not in _BEFORE_NAME]
        if verb == "RENAME" and rest[1:] and rest[0].keyword in ("TO", "AS"):
            return [replace(table, value="rename", returns=(rest[1].text,))]
        if not (name := _column_name(rest)):
            continue
        if verb == "ADD":
            added.append(name)
        elif verb == "DROP":
            gone.append(name)
        elif verb == "RENAME" and rest[2:] and rest[1].keyword == "TO":
            gone.append(f"{name}>{rest[2].text}")
    return [replace(table, value="alter", members=(*added,), takes=(*gone,))]


_CHANGES = {"CREATE": _created, "ALTER": _altered, "DROP": _dropped}


def _items(words: Sequence[_Word], depth: int) -> list[list[_Word]]:
    items: list[list[_Word]] = [[]]
    for word in words:
        if word.keyword == "," and word.depth == depth:
            items.append([])
        else:
            items[-1].append(word)
    return items


def _column_name(item: Sequence[_Word]) -> str:
    if not item or _NOT_COLUMNS.fullmatch(item[0].keyword):
        return ""
    # `KEY by_name (name)` is an index, while `key varchar(20)` and `key text` are columns.
    if item[0].keyword in ("KEY", "INDEX"):
        listed = next((word for word in item if word.depth > item[0].depth), None)
        if listed and not listed.text.isdigit():
            return ""
    return item[0].text
