"""Telling an HTML template, which is source code, from a page that is meant to be read."""

import re
from contextlib import suppress
from html.parser import HTMLParser

# What a page shows or runs as it stands, and so may hold any braces.
_VERBATIM = ("script", "style", "pre", "code", "tt", "kbd", "samp", "textarea", "ac:structured-macro")
# Within a sentence, a statement may be only a mention of one.
_STATEMENT = re.compile(r"^[ \t]*(?:\{%|\{\{-?\s*(?:end\b|[#/>])|@\w+.*\{$)", re.MULTILINE)
# Angular and Thymeleaf take these attributes out of the page that they make.
_DIRECTIVE = re.compile(r"[*(\[]|(?:data-)?(?:th|layout|sec)[:-]")
# Vue, Alpine and AngularJS leave theirs in it, so a saved page may have them too.
_BINDING = re.compile(r"[@:#]|(?:v|x|ng)-")
# How many words of text each sign outweighs. A page about templates names a few expressions among many words.
_WORDS_PER_DIRECTIVE = 300
_WORDS_PER_EXPRESSION = 8


class _Markup(HTMLParser):
    """Tags as they are written. A browser's parser would drop a row that stands outside a table."""

    def __init__(self) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.attributes: list[tuple[str, str | None]] = []
        self.texts: list[str] = []
        self._verbatim = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append(tag)
        self.attributes += attrs
        self._verbatim = self._verbatim or (tag if tag in _VERBATIM else "")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._verbatim:
            self._verbatim = ""

    def handle_data(self, data: str) -> None:
        if not self._verbatim:
            self.texts.append(data)


def is_template(text: str) -> bool:
    """Whether its markup is written for a template engine, and would be lost if it were read as prose."""
    page = _Markup()
    # The parser stops in this way at a marked section that it does not know.
    with suppress(AssertionError):
        page.feed(text.replace("<%", "{%").replace("<?php", "{%"))
    shown = "\n".join(page.texts)
    expressions = shown.count("{{") + shown.count("{%")
    directives = len(_STATEMENT.findall(shown)) + sum(
        bool(_DIRECTIVE.match(name)) or (value or "").startswith(("{{", "{%"))
        for name, value in page.attributes
    )
    # Nothing saves a part of a page, except Confluence, whose own elements have a prefix.
    if {"html", "head", "body"}.isdisjoint(page.tags) and "<ac:" not in text:
        directives += expressions + sum("-" in tag for tag in page.tags)
        directives += sum(bool(_BINDING.match(name)) for name, _ in page.attributes)
    return _WORDS_PER_DIRECTIVE * directives + _WORDS_PER_EXPRESSION * expressions > len(shown.split())
