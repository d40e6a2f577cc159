"""A chunk as the encoders read it. Their windows are short, so markup must not fill them."""

import re

from istok.rag.text.sounds import links_in_cyrillic, name_in_cyrillic
from istok.rag.text.terms import as_words, plain
from istok.rag.values import Chunk, Hit

_LAST_FOLDERS = 3
_MARKUP = (
    (re.compile(r"\\(?=[!-/:-@\[-`{-~])"), ""),  # Markdown escapes
    (re.compile(r"\A#{1,6} .*\n"), ""),  # the heading, which the heading path repeats
    (re.compile(r"</?(?:a|br|p|div|span|img)\b[^<>]*>"), " "),
    (re.compile(r"!?\[([^\[\]]*)\]\([^()\s]*(?: \"[^\"]*\")?\)"), r"\1"),  # Markdown links
    (re.compile(r"(?::\w+:)?`([^`<>]*) <[^`<>]*>`_{0,2}"), r"\1"),  # reStructuredText links
    (re.compile(r"^ *(?:\.\. [\w-]+::.*|\.\. _.*|```.*|[-=~^|: ]{4,})$", re.MULTILINE), ""),
    (re.compile(r"\*\*|`"), ""),
)


def readable(chunk: Chunk) -> str:
    """The chunk's own words, on one line."""
    text = chunk.text
    if chunk.kind != "code":
        for pattern, replacement in _MARKUP:
            text = pattern.sub(replacement, text)
    return " ".join(plain(f"{text} {links_in_cyrillic(chunk.text)}").split())


def embedded_text(chunk: Chunk) -> str:
    heading = chunk.heading.replace(" > ", ". ")
    return f"{heading}. {readable(chunk)}" if heading else readable(chunk)


def reranked_text(hit: Hit) -> str:
    """The embedded text after the words of the path, without the hashes and numbers in it."""
    folders = hit.document.path.rsplit(".", 1)[0].split("/")
    # The middle of a deep path, such as a Java package, is the same for every file.
    words = re.split(r"[\W_]+", " ".join([folders[0], *folders[1:][-_LAST_FOLDERS:]]))
    path = name_in_cyrillic(hit.document.stem) or " ".join(w for w in words if w.isalpha() or len(w) < 5)
    text = f"{path}: {embedded_text(hit.chunk)}" if path else embedded_text(hit.chunk)
    return as_words(text) if hit.chunk.kind == "code" else text
