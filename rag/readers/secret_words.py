"""A line as the words that may be keys, cues or values. Parsers say where its strings and comments are."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import yaml

from istok.rag.chunking.symbols import parse

# A string is a value. A comment, like a line of a long string, is only a text that may hold one.
STRING, TEXT = "\0", "\1"
_WITHIN_QUOTES = re.compile(r"""(?s)(?:[A-Za-z@$]{,2}(["'`]{3}|["'`])|[>|][-+]?\n)?\s*(.*?)\s*(?(1)\1?)""")
# A password may hold any sign, so few of them end a word. Scripts that have no spaces do.
_WORD = re.compile(
    r"""(?x) (?<![^\W\d]{3})\\?(?P<quote>["']|``?)(?P<string>(?:(?!\\?(?P=quote)).){,2000}+)\\?(?P=quote)
    | (?:[«“]|<!\[CDATA\[|(?<=[\w"]>))(?P<enclosed>[^«»“”<>]{1,500}?)(?:[»”]|\]\]>|(?=</))
    | (?P<parsed>[\0\1]+) | </\w+> | \\[nrt] | [a-zN@$](?=["']) | [&?](?=\w+=) | \$\{(?=[\w.]+:[^?+])
    | [^\w\s]\s | (?P<bare> \$?[\w.-]++(?=(?:[(\[]+\ ?)?\\?["'\0]|=(?!=*(?:\s|$))|\(\w+=)
      | (?<=\$\{)[\w.]++ | (?:[\w$@%/~^+\#\\]|[!&*.?-]++(?=[\w$@%/\#!])(?<!\*\*)(?<!:-))
        (?:(?![;&,?][\w ]{1,30}=[^=]|\\[nr"]|\]\()[^\s"'`«»<>|\0\1\u2e80-\uffff])*(?<![.,:;)\]}*\\]) )"""
)
# A user's name and a password in one word, or an option with its value.
_USER = r"(?:/(?=\w+:))?[^\W\d][\w\\-]{,30}(?:\.[\w-]{1,30})?(?:@[\w.-]{1,30})?"
_PAIR = re.compile(rf"({_USER}|-[pP](?!ass))(:(?!\d{{2,5}}$)|[/%,]|(?<=^-[pP]))([^/:=\s]{{1,40}}=*)")


class Word(NamedTuple):
    text: str
    start: int
    end: int
    # STRING, TEXT, or "" for a bare word.
    form: str
    # The signs between it and the word before.
    gap: str


def words_of(text: str, shadow: str, offset: int = 0, gap: str = "") -> Iterator[Word]:
    """What no parser has claimed is split at spaces and quotes, much as a shell does."""
    done = 0
    for match in _WORD.finditer(shadow):
        if (group := match.lastgroup) and match[group]:
            start, end = match.span(group)
            form = "" if group == "bare" else TEXT if shadow[start] == TEXT else STRING
            yield Word(text[start:end], offset + start, offset + end, form, gap + text[done:start])
            done, gap = end, ""


def parts_of(word: Word) -> list[Word]:
    """The halves of `admin:password`, or the words of a string, which may be a command or a sentence."""
    if word.form != TEXT and (pair := _PAIR.fullmatch(word.text)):
        return [word._replace(text=pair[1]), Word(pair[3], word.start + pair.start(3), word.end, "", pair[2])]
    is_text = word.form and re.search(r"[\s\\]|[:=][^=]", word.text)
    return [*words_of(word.text, word.text, word.start, word.gap)] if is_text else []


def shadows(ending: str, lines: list[str], syntax: str) -> list[str]:
    """The lines, with STRING or TEXT over strings and comments. YAML's comment sign is no part of a word."""
    shadow = list(text := "\n".join(lines))
    for start, end, form in _parsed(ending, text, syntax):
        if form == STRING and (inner := _WITHIN_QUOTES.fullmatch(text, start, end)):
            start, end = inner.span(2)
        shadow[start:end] = re.sub(".", TEXT if "\n" in text[start:end] else form, text[start:end])
    return "".join(shadow).replace(" #", "  " if syntax == "yaml" else " #").split("\n")


def _parsed(ending: str, text: str, syntax: str) -> Iterator[tuple[int, int, str]]:
    # With one byte for each character, a parser's offsets are those of the text.
    source = re.sub(r"[^\t\n -~]", "x", text).encode()
    if syntax in ("yaml", "json"):
        # JSON is YAML too. What follows an error, such as a template's action, stays unclaimed.
        with suppress(yaml.YAMLError):
            scalars = (t for t in yaml.scan(source, yaml.CSafeLoader) if isinstance(t, yaml.ScalarToken))
            yield from ((each.start_mark.index, each.end_mark.index, STRING) for each in scalars)
    nodes = [parse(ending, source)] if syntax == "parsed code" else []
    while nodes and (node := nodes.pop()):
        if node.type.endswith(("string", "string_literal", "comment", "text", "doc")):
            yield node.start_byte, node.end_byte, STRING if "string" in node.type else TEXT
        else:
            nodes += reversed(node.named_children)
