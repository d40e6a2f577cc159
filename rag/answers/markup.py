"""Text from documents, file names and models as Markdown that loads nothing and forges no citation."""

import re
import textwrap
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names

FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})\s*([\w+#-]*)")
# A thematic break, a heading's underline or a table's delimiter row.
RULE = re.compile(r"(?=.*[-=*_~])[-=*_~|:+\s]+$")
LIST_MARK = re.compile(r"(\s*)(?:([-*+•])|(\d{1,3})[.)])\s+")
# A link's definition, and reStructuredText's directives and targets.
_UNSEEN = re.compile(r"\s*(?:\[[^\]\n]{1,100}\]:\s*<?(?:\w+:|/)\S+|\.\. [\w-]+::\s*\S*$|\.\. _)")
_PLACEHOLDER = re.compile(r"<([A-Za-z][\w -]{0,40})>")
_INLINE_ELEMENTS = "a b i u br em strong span sup sub code kbd pre script style"
_ELEMENTS = {*block_names, *_INLINE_ELEMENTS.split()}
# Terminal escapes, control characters and direction overrides.
_CONTROL = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
# `items[0]` and `args[1]` are code; "Paris[1]" and "the war.[2]" are footnotes.
INDEXED = re.compile(
    r"(?<![\w.])(?=[A-Za-z_])(?=[\w.]{0,60}(?:_|[a-z][A-Z]|\[0\])|(?:\w+\.)?(?:arg[sv]|items|parts|rows?)\[)"
    r"[\w.]{1,60}(?:\[\d{1,6}\]){1,4}",
    re.ASCII,
)
_UNMARKED_CODE = re.compile(
    rf"({INDEXED.pattern}|\[(?:0|\d{{4,9}}|\d{{1,9}}[.,;–-][\d.,; –-]{{1,60}})\])", re.ASCII
)
_FOOTNOTE = re.compile(r" ?(?:\[\^?\d{1,3}\]|【[^】\n]{0,40}】)")
_SOURCE_NOTE = re.compile(r"\(\s*(источник\w*|sources?)\s*:", re.IGNORECASE)
_SECTION = re.compile(r"(?:\*\*|__)(Источники|Sources|Резюме|Summary|Итог|Conclusion)(:?)(?:\*\*|__)", re.I)
_SOURCE_LINE = re.compile(r"\[(\d+)\](?=:? +\w+://)")
_RST_ROLE = re.compile(r":[a-z:]{2,20}:`([^`<\n]{1,200}?)\s*(?:<[^`\n]{1,300}>)?`")
_RST_LINK = re.compile(r"`([^`<\n]{1,200}?)\s*<([^`\s]{1,500})>`__?")
# Emphasis stays in the text as it is. Parsing time grows with the depth of brackets that is allowed.
_MARKDOWN = MarkdownIt("commonmark", {"maxNesting": 4}).disable("emphasis")
# Addresses are only ever shown as text, so they are read as they were written.
_MARKDOWN.normalizeLink = _MARKDOWN.normalizeLinkText = str  # type: ignore[assignment]
_MARKDOWN.validateLink = lambda url: True  # type: ignore[method-assign]
_BLOCKS = MarkdownIt().disable(["inline", "html_block"])


def printable(text: str) -> str:
    return _SURROGATE.sub("\ufffd", _CONTROL.sub("", text))


def inline_parts(text: str) -> Iterator[tuple[Literal["words", "code", "image"], str]]:
    """What a line of Markdown shows. HTML is left out, and a link becomes its text and its address."""
    words, address, label_start = "", "", 0
    for token in _MARKDOWN.parseInline(" ".join(printable(text).split()))[0].children or ():
        placeholder = _PLACEHOLDER.fullmatch(token.content) if token.type == "html_inline" else None
        if token.type == "code_inline" or (placeholder and placeholder[1].strip().lower() not in _ELEMENTS):
            yield from (("words", words), ("code", token.content))
            words, label_start = "", 0
        elif token.type == "image":
            yield "image", f"![{token.content}]({token.attrs['src']})"
        elif token.type == "link_open":
            address, label_start = str(token.attrs["href"]), len(words)
        elif token.type == "link_close":
            label = words[label_start:]
            if label.strip("^[] ").isdigit():
                words = f"{words[:label_start]}[{label.strip('^[] ')}]"
            # The address is shown, because a link's text can lie about where it leads.
            elif address.startswith(("http://", "https://")) and label != address:
                words += f" ({address})"
        else:
            words += token.content.replace("`", "'") if token.type == "text" else " "
    yield "words", words


def inert(text: str) -> str:
    """One line of prose. Emphasis and code spans survive; images, HTML and footnotes do not."""
    pieces = []
    for kind, part in inline_parts(_RST_LINK.sub(r"[\1](\2)", _RST_ROLE.sub(r"\1", text))):
        if kind == "code":
            pieces.append(code_span(part))
        elif kind == "words":
            for index, piece in enumerate(_UNMARKED_CODE.split(printable(part))):
                pieces.append(code_span(piece) if index % 2 else _defused(piece))
    return joined(pieces).strip()


def _defused(text: str) -> str:
    text = _SOURCE_NOTE.sub(r"(\1 —", _SECTION.sub(r"\1\2", _FOOTNOTE.sub("", text)))
    # Removing one footnote can leave another behind, as in `[[1]2]`; brackets that could act become round.
    text = re.sub(r"\[(?=\^?\s*\d)([^\[\]]{0,40})\]", r"(\1)", text)
    text = re.sub(r"\](?=[(:\[])", "] ", text).replace("![", "! [")
    text = re.sub(r"<(?=[A-Za-z/!?]|$)", "&lt;", re.sub(r"&(?=#|\w+;)", "&amp;", re.sub(r"\s+", " ", text)))
    # A backslash would escape the mark after it, or the backtick or bracket that is put there next.
    return re.sub(r"\\(?![^\W_])", r"\\\\", text)


def joined(pieces: list[str]) -> str:
    # Two code spans side by side would run their backticks together.
    kept = [piece for piece in pieces if piece]
    return "".join(
        " " + piece if index and piece[0] == "`" == kept[index - 1][-1] else piece
        for index, piece in enumerate(kept)
    )


def inert_line(text: str) -> str:
    """`inert`, for text that begins a line, where it could otherwise open a block of its own."""
    line = re.sub(r"^(?:[#>]+\s*|~{3,})+", "", inert(text))
    return "" if RULE.match(line) else line


def code_span(code: str) -> str:
    code = _defused_code(" ".join(code.split("\n")).strip())
    ticks = "`" * (_longest_run(code) + 1)
    return f"{ticks} {code} {ticks}" if "`" in code else code and f"`{code}`"


def code_block(code: str, language: str = "", indent: str = "") -> str:
    code = textwrap.dedent(_defused_code(code)).strip("\n")
    fence = "`" * max(3, _longest_run(code) + 1)
    return textwrap.indent(f"{fence}{language}\n{code}\n{fence}", indent)


def _defused_code(code: str) -> str:
    # Code is copied and run, so it stays as it is, except where a terminal would show it as a source list.
    return _SECTION.sub(r"\1\2", _SOURCE_LINE.sub(r"(\1)", printable(code)))


def _longest_run(code: str) -> int:
    return max(map(len, re.findall("`+", code)), default=0)


def file_name(name: str) -> str:
    """A file's name or a heading as plain text, or as code where Markdown would read something into it."""
    name = " ".join(printable(name).split())
    name = re.sub(r"\[(\^?\d[^\[\]]{0,30})\]", r"(\1)", name)
    return code_span(name) if re.search(r"[\[\]<>*`\\&|~]|(?<![^\W_])_|_(?![^\W_])", name) else name


def safe_uri(uri: str) -> str:
    """The same address, with percent-encoding only where Markdown would see a marker, a link or a tag."""
    if not re.search(r"[<`]|\[\^?\d|\][(\[]|!\[|\*\*", uri):
        return uri
    return re.sub(r"[<>`\[\]*]", lambda match: f"%{ord(match[0]):02X}", uri)


def cells(row: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", row.strip().removeprefix("|").removesuffix("|"))]


def blockquote(text: str, indent: str = "") -> str:
    """A passage of prose with its lists, tables and code blocks, each line marked as quoted."""
    rows, blocks, done = printable(text).split("\n"), [""], 0
    for token in _BLOCKS.parse("\n".join(rows)):
        if token.map and token.type in ("fence", "code_block"):
            blocks += [
                *_quoted_prose(rows[done : token.map[0]]),
                token.content.strip() and code_block(token.content),
            ]
            done = token.map[1]
    blocks += _quoted_prose(rows[done:])
    shown = "\n".join(block for before, block in pairwise(blocks) if before or block).strip("\n")
    return "\n".join(f"{indent}> {line}".rstrip() for line in shown.split("\n"))


def _quoted_prose(rows: list[str]) -> Iterator[str]:
    for is_table, lines in groupby(rows, key=lambda row: row.lstrip().startswith("|")):
        if is_table:
            yield code_block("\n".join(lines))
        else:
            yield from map(_quoted_line, lines)


def _quoted_line(line: str) -> str:
    if item := LIST_MARK.match(line):
        return f"{item[1][:3]}{item[3] + '.' if item[3] else '-'} {inert_line(line[item.end() :])}"
    return "" if _UNSEEN.match(line) else inert_line(line)
