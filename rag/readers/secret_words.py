"""A line as the words that may be keys, cues or values. Parsers say where its strings and comments are."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from typing import NamedTuple

import yaml
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, String, Text

from istok.rag.chunking.grammars import is_hand_written, parse

# The formats in which a bare word after `password =` is a variable, and those in which it is the value.
CODE, SETTINGS = ("parsed code", "other code", "sql", "proto"), ("script", "data", "yaml", "json")
# A string is a value. A comment, like a line of a long string, is only a text that may hold one.
STRING, TEXT = "\0", "\1"
# Pygments is slow, and what is longer than this was written by a program.
_MAX_LEXED_CHARS = 100_000
_WITHIN_QUOTES = re.compile(r"""(?s)(?:[A-Za-z@$]{,2}(["'`]{3}|["'`])|[>|][-+]?\n)?\s*(.*?)\s*(?(1)\1?)""")
# A password may hold any sign, so few of them end a word.
_WORD = re.compile(
    r"""(?x) (?<![^\W\d]{3})\\?(?P<quote>["'`])(?P<string>(?:(?!\\?(?P=quote)).){,2000}+)\\?(?P=quote)
    | (?:[«“]|<!\[CDATA\[|(?<=[\w"]>))(?P<enclosed>[^«»“”<>]{1,500}?)(?:[»”]|\]\]>|(?=</))
    | (?P<parsed>[\0\1]+) | </\w+> | \\[nrt] | [a-zN@$](?=["']) | [&?](?=\w+=) | \$\{(?=[\w.]+:[^?+])
    | [^\w\s]\s | (?P<bare> \$?[\w.-]++(?=(?:[(\[]+\ ?)?\\?["'\0]|=(?!=*(?:\s|$))|\(\w+=)
      | (?<=\$\{)[\w.]++ | (?:[\w$@%/~^+\#\\]|[!&*.?-]++(?=[\w$@%/\#!])(?<!\*\*)(?<!:-))
        (?:(?![;&,?][\w ]{1,30}=[^=]|\\[nr"]|\]\()[^\s"'`«»<>|\0\1])*(?<![.,:;)\]}*\\]) )"""
)
_lexer_of = cache(find_lexer_class_for_filename)


class Word(NamedTuple):
    text: str
    start: int
    # STRING, TEXT, or "" for a bare word.
    form: str
    # The signs between it and the word before, and the start of what follows it.
    gap: str
    after: str


def words_of(line: str, shadow: str) -> Iterator[Word]:
    """What no parser has claimed is split at spaces and quotes, much as a shell does."""
    done = 0
    for match in _WORD.finditer(shadow):
        if (group := match.lastgroup) and match[group]:
            start, end = match.span(group)
            form = "" if group == "bare" else TEXT if shadow[start] == TEXT else STRING
            yield Word(line[start:end], start, form, line[done:start], line[end : end + 12])
            done = end


def shadows(ending: str, text: str, syntax: str) -> list[str]:
    """The text's lines, with STRING or TEXT in place of each character of a string or a comment."""
    pieces, done = [], 0
    for start, end, form in _parsed(ending, text, syntax):
        if form == STRING and (inner := _WITHIN_QUOTES.fullmatch(text, start, end)):
            start, end = inner.span(2)
        pieces += [text[done:start], re.sub(".", TEXT if "\n" in text[start:end] else form, text[start:end])]
        done = end
    return "".join([*pieces, text[done:]]).split("\n")


def _parsed(ending: str, text: str, syntax: str) -> Iterator[tuple[int, int, str]]:
    # With one byte for each character, a parser's offsets are those of the text.
    source = re.sub(r"[^\t\n -~]", "x", text).encode()
    if syntax in ("yaml", "json"):
        # JSON is YAML too. What follows an error, such as a template's action, stays unclaimed.
        with suppress(yaml.YAMLError):
            scalars = (t for t in yaml.scan(source, yaml.CSafeLoader) if isinstance(t, yaml.ScalarToken))
            yield from ((each.start_mark.index, each.end_mark.index, STRING) for each in scalars)
    elif syntax == "parsed code":
        nodes = [parse(ending, source)]
        while nodes and (node := nodes.pop()):
            if node.type.endswith(("string", "string_literal", "comment", "text", "doc")):
                yield node.start_byte, node.end_byte, STRING if "string" in node.type else TEXT
            else:
                nodes += reversed(node.named_children)
    elif syntax in (*CODE, "data") and len(text) < _MAX_LEXED_CHARS and is_hand_written(source):
        tokens, end = lexer().get_tokens_unprocessed(text) if (lexer := _lexer_of(f"a{ending}")) else (), 0
        for form, run in groupby(tokens, lambda token: _form_of(token[1], token[2], syntax)):
            start, end = end, end + sum(len(token[2]) for token in run)
            yield from [(start, end, form)] if form else ()


def _form_of(kind: tuple[str, ...], text: str, syntax: str) -> str:
    is_text = syntax in CODE and (kind in Comment or (kind is Text and " " in text.strip()))
    return STRING if kind in String and kind not in String.Symbol else TEXT if is_text else ""
