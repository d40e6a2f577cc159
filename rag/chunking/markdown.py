"""The structure of Markdown: headings, and the blocks that should stay whole."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

from istok.rag.chunking import cuts
from istok.rag.chunking.outline import Heading, outline_sections
from istok.rag.chunking.packing import WHOLE_CHARS, Line, Section, keep_whole, mark_table

# Only headings need their inline markup parsed, and that is most of a parser's work.
_BLOCKS = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join", "reference"])
_INLINE = MarkdownIt("commonmark").enable("strikethrough")

BATCH_LINES = 5000

_FRONT_MATTER_ENDS = {"---": ("---", "..."), "+++": ("+++",)}
_FIELD = re.compile(r"[\w\"'-][\w\"' .-]{0,60}[:=]|\[")
_TITLE_FIELD = re.compile(r"title\s*[:=](.+)", re.IGNORECASE)
_ANCHOR = re.compile(r"<a\s[^<>]*>|</a>|\{:? ?#[^{}]*\}")
_MARKUP = re.compile(r"[\\`*_\[<&~]")
# Anything else in angle brackets is more likely text, as in List<T>.
_HTML_TAG = re.compile(
    r"<!--|</?(?:a|b|i|u|s|em|strong|code|tt|kbd|span|font|img|br|su[bp]|small|div|Badge)\b"
)
_DUNDER = re.compile(r"`[^`]*`|\b(__[a-z_]+__)\b")


def markdown_sections(lines: Sequence[Line]) -> list[Section]:
    front = _front_matter_length(lines)
    headings = []
    for offset, tokens in _parsed(lines, front):
        for index, token in enumerate(tokens):
            if not token.map:
                continue
            start, end = (offset + number for number in token.map)
            if token.type == "heading_open" and token.level == 0 and end - start <= 3:
                title = plain_title(tokens[index + 1].content)
                headings.append(Heading(start, end, int(token.tag[1]), title))
            else:
                _mark_block(token, lines, start, end)
    return outline_sections(lines, _with_front_matter(lines[:front], headings))


def _parsed(lines: Sequence[Line], start: int) -> Iterator[tuple[int, list[Token]]]:
    """Tokens take many times the room of their text, so they come in batches, each with its first line."""
    size = BATCH_LINES
    while True:
        tokens = _BLOCKS.parse("\n".join(line.text for line in lines[start : start + size]))
        if start + size >= len(lines):
            yield start, tokens
            return
        # The last block may go on below, so it is parsed again with the next batch.
        blocks = ((token.map[0], at) for at, token in enumerate(tokens) if token.map and not token.level)
        taken, count = max(blocks, default=(0, 0))
        yield start, tokens[:count]
        start, size = start + taken, BATCH_LINES if taken else 4 * size


def plain_title(markup: str) -> str:
    title = _ANCHOR.sub("", markup[:1000])
    if _MARKUP.search(title):
        title = _DUNDER.sub(lambda match: f"`{match[1]}`" if match[1] else match[0], title)
        title = "".join(_token_text(token) for token in _INLINE.parseInline(title)[0].children or ())
    return " ".join(title.split())


def _token_text(token: Token) -> str:
    if token.type == "image" or (token.type == "html_inline" and _HTML_TAG.match(token.content)):
        return ""
    return " " if token.type.endswith("break") else token.content


def _mark_block(token: Token, lines: Sequence[Line], start: int, end: int) -> None:
    match token.type:
        case "fence" | "code_block":
            keep_whole(lines[start:end])
            for line in lines[start:end]:
                line.cost_within += cuts.INSIDE_BLOCK
        case "bullet_list_open" | "ordered_list_open" if token.level == 0:
            keep_whole(lines[start:end])
        case "list_item_open":
            keep_whole(lines[start:end], WHOLE_CHARS["prose"])
        case "table_open":
            mark_table(lines[start : start + 2], lines[start + 2 : end])


def _front_matter_length(lines: Sequence[Line]) -> int:
    ends = _FRONT_MATTER_ENDS.get(lines[0].text.rstrip(), ()) if lines else ()
    closing = next(
        (index for index, line in enumerate(lines[:300]) if index and line.text.rstrip() in ends), 0
    )
    fields = [line.text for line in lines[1:closing] if line.text.strip() and not line.text.startswith("#")]
    # A document may also simply open with a horizontal rule.
    return closing + 1 if fields and _FIELD.match(fields[0]) else 0


def _with_front_matter(front: Sequence[Line], headings: list[Heading]) -> list[Heading]:
    """Front matter acts as the top heading: it names the document and stays with its first text."""
    if not front:
        return headings
    titles = (match[1].strip(" \t\"'") for line in front if (match := _TITLE_FIELD.match(line.text)))
    return [Heading(0, len(front), 0, next(titles, "").strip(">|-")), *headings]
