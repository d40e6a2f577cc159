"""Markdown keeps its own markup, apart from what would lose its meaning in a chunk or in a quote."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference

from istok.rag.chunking.packing import Line
from istok.rag.readers.inline import SCRIPTS, is_address, resolved, scripted, struck

_BLOCKS = MarkdownIt("commonmark").disable(["inline", "text_join"])
_NEEDS_WORK = re.compile(r"(?i)</(?:su[bp]|del|s|strike)>|~~|\]:|[☐☑☒]")
# Code, escapes and whole inline links are matched too, so that nothing in them is changed.
_INLINE = re.compile(
    r"""(?isx) (?<!`)(?P<ticks>`++)(?:(?!\n\n).){1,2000}?(?<!`)(?P=ticks)(?!`) | \\. | \]\([^()\s]*\)
    | <(?P<tag>su[bp]|del|s|strike)(?:\s[^<>]*)?> (?P<inner>(?:(?!<(?P=tag)\b).)*?) </(?P=tag)>
    | (?<!~)~~ (?P<struck>[^~\s](?:(?!\n\n)[^~])*+) (?<!\s)~~(?!~)
    | (?<![\w!\]]) \[(?P<text>[^\[\]]+)\] (?:\[(?P<label>[^\[\]\n]*)\])? (?![(:])
    """
)


def written_out(lines: Sequence[Line]) -> Sequence[Line]:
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
        texts += (part if is_code else resolved(_INLINE.sub(partial(_plain, links), part))).split("\n")
    return [Line(own, line.place) for own, line in zip(texts, lines, strict=True)]


def _plain(links: Mapping[str, str], found: re.Match[str]) -> str:
    if found["text"]:
        label = normalizeReference(found["label"] or found["text"])
        is_link = is_address(links.get(label, "")) and not label.startswith("^")
        text = _INLINE.sub(partial(_plain, links), found["text"])
        return f"[{text}]({links[label]})" if is_link else found[0].replace(found["text"], text, 1)
    if not found["tag"] and not found["struck"]:
        return found[0]
    inner = _INLINE.sub(partial(_plain, links), found["struck"] or found["inner"])
    if not (script := SCRIPTS.get((found["tag"] or "").lower())):
        return struck(inner)
    # Authors also use these tags for a paragraph in small print.
    return inner if "\n" in inner else scripted(inner, script)
