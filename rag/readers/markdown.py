"""Markdown: its headings, the blocks that should stay whole, and markup that a quote would garble."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference
from markdown_it.token import Token

from istok.rag.chunking import cuts
from istok.rag.chunking.outline import Heading, outline_sections
from istok.rag.chunking.packing import WHOLE_CHARS, Line, Section, keep_whole, mark_table
from istok.rag.readers.inline import SCRIPTS, is_address, resolved, scripted, struck

# Only headings need their inline markup parsed, and that is most of a parser's work.
_BLOCKS = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join"])
_INLINE = MarkdownIt("commonmark").enable("strikethrough")

BATCH_LINES = 5000

_FRONT_MATTER_ENDS = {"---": ("---", "..."), "+++": ("+++",)}
_FIELD = re.compile(r"[\w\"'-][\w\"' .-]{0,60}[:=]|\[")
_TITLE_FIELD = re.compile(r"title\s*[:=](.+)", re.IGNORECASE)
_ANCHOR = re.compile(r"<a\s[^<>]*>|</a>|\{:? ?#[^{}]*\}")
# Anything else in angle brackets is more likely text, as in List<T>.
_HTML_TAG = re.compile(
    r"<!--|</?(?:a|b|i|u|s|em|strong|code|tt|kbd|span|font|img|br|su[bp]|small|div|Badge)\b"
)
_DUNDER = re.compile(r"`[^`]*`|\b(__[a-z_]+__)\b")
_NEEDS_WORK = re.compile(r"(?i)</(?:su[bp]|del|s|strike)>|~~|\]:|[☐☑☒]")
# Code, escapes and whole inline links are matched too, so that nothing in them is changed.
_SPAN = re.compile(
    r"""(?isx) (?<!`)(?P<ticks>`++)(?:(?!\n\n).){1,2000}?(?<!`)(?P=ticks)(?!`) | \\. | \]\([^()\s]*\)
    | <(?P<tag>su[bp]|del|s|strike)(?:\s[^<>]*)?> (?P<inner>(?:(?!<(?P=tag)\b).)*?) </(?P=tag)>
    | (?<!~)~~ (?P<struck>[^~\s](?:(?!\n\n)[^~])*+) (?<!\s)~~(?!~)
    | (?<![\w!\]]) \[(?P<text>[^\[\]]+)\] (?:\[(?P<label>[^\[\]\n]*)\])? (?![(:])
    """
)


def markdown_sections(lines: Sequence[Line]) -> list[Section]:
    lines = _written_out(lines)
    front = _front_matter_length(lines)
    # Front matter acts as the top heading: it names the document and stays with its first text.
    titles = (field[1].strip(" \t\"'") for line in lines[:front] if (field := _TITLE_FIELD.match(line.text)))
    headings = [Heading(0, front, 0, next(titles, "").strip(">|-"))] if front else []
    for offset, tokens in _parsed(lines, front):
        for index, token in enumerate(tokens):
            if not token.map:
                continue
            start, end = (offset + number for number in token.map)
            if token.type == "heading_open" and token.level == 0 and end - start <= 3:
                title = _plain_title(tokens[index + 1].content)
                headings.append(Heading(start, end, int(token.tag[1]), title))
            else:
                _mark_block(token, lines, start, end)
    return outline_sections(lines, headings)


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


def _plain_title(markup: str) -> str:
    title = _DUNDER.sub(lambda name: f"`{name[1]}`" if name[1] else name[0], _ANCHOR.sub("", markup[:1000]))
    tokens = (token for token in _INLINE.parseInline(title)[0].children or () if token.type != "image")
    shown = (token for token in tokens if token.type != "html_inline" or not _HTML_TAG.match(token.content))
    return " ".join("".join(" " if each.type.endswith("break") else each.content for each in shown).split())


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
    closing = next((at for at, line in enumerate(lines[1:300], 1) if line.text.rstrip() in ends), 0)
    fields = [line.text for line in lines[1:closing] if line.text.strip() and not line.text.startswith("#")]
    # A document may also simply open with a horizontal rule.
    return closing + 1 if fields and _FIELD.match(fields[0]) else 0


def _written_out(lines: Sequence[Line]) -> Sequence[Line]:
    """Scripts and strokes that are written as HTML, and the addresses of links that are defined elsewhere."""
    text = "\n".join(line.text for line in lines)
    if not _NEEDS_WORK.search(text):
        return lines
    found: dict[str, Any] = {}
    listings = (token.map for token in _BLOCKS.parse(text, found) if token.type in ("fence", "code_block"))
    code = {number for span in listings if span for number in range(*span)}
    links = {label: link["href"] for label, link in found.get("references", {}).items()}
    texts: list[str] = []
    for is_code, run in groupby(enumerate(lines), lambda pair: pair[0] in code):
        part = "\n".join(line.text for _, line in run)
        texts += (part if is_code else resolved(_SPAN.sub(partial(_plain, links), part))).split("\n")
    return [Line(own, line.place) for own, line in zip(texts, lines, strict=True)]


def _plain(links: Mapping[str, str], found: re.Match[str]) -> str:
    if found["text"]:
        label = normalizeReference(found["label"] or found["text"])
        is_link = is_address(links.get(label, "")) and not label.startswith("^")
        text = _SPAN.sub(partial(_plain, links), found["text"])
        return f"[{text}]({links[label]})" if is_link else found[0].replace(found["text"], text, 1)
    if not found["tag"] and not found["struck"]:
        return found[0]
    inner = _SPAN.sub(partial(_plain, links), found["struck"] or found["inner"])
    if not (script := SCRIPTS.get((found["tag"] or "").lower())):
        return struck(inner)
    # Authors also use these tags for a paragraph in small print.
    return inner if "\n" in inner else scripted(inner, script)
