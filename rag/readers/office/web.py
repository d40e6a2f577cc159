"""Web pages and EPUB books, cited by section. An HTML template is told from them, as it is source code."""

import re
from base64 import b64decode
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.readers.blocks import Heading, one_line, read_blocks
from istok.rag.readers.html import decoded, html_blocks
from istok.rag.readers.markup import Part, attribute
from istok.rag.readers.office.embedded import Inserted
from istok.rag.readers.reading import Reading, decode_text
from istok.rag.readers.telegram import read_page

_INLINE_PICTURE = re.compile(r"""src=["']data:image/(?:png|jpeg|gif|webp);base64,([^"'<>]+)""")
# What a page shows or runs as it stands, and so may hold any braces.
_VERBATIM = r"script, style, pre, code, tt, kbd, samp, textarea, ac\:structured-macro"
# Within a sentence, a statement may be only a mention of one.
_STATEMENT = re.compile(r"^[ \t]*(?:\{%|\{\{-?\s*(?:end\b|[#/>])|@\w+.*\{$)", re.MULTILINE)
# Angular and Thymeleaf take these attributes out of the page that they make.
_DIRECTIVE = re.compile(r"[*(\[]|(?:data-)?(?:th|layout|sec)[:-]")
# Vue, Alpine and AngularJS leave theirs in it, so a saved page may have them too.
_BINDING = re.compile(r"[@:#]|(?:v|x|ng)-")
# How many words of text each sign outweighs. A page about templates names a few expressions among many words.
_WORDS_PER_DIRECTIVE = 300
_WORDS_PER_EXPRESSION = 8
_SAMPLE_CHARS = 100_000


def read(_kind: str, data: bytes, settings: Settings) -> Reading:
    if chat := read_page(text := decoded(data)):
        return chat
    inserted = Inserted(settings)
    for written in _INLINE_PICTURE.findall(text):
        with suppress(ValueError):
            inserted.picture(b64decode(written))
    return inserted.after(read_blocks(html_blocks(data)))


def is_template(data: bytes) -> bool:
    """Whether its markup is written for a template engine, and would be lost if it were read as prose."""
    whole = decoded(data)
    text = whole[:_SAMPLE_CHARS].replace("<%", "{%").replace("<?php", "{%")
    # A browser's parser would drop a row that stands outside a table, and hide what a template holds.
    page = LexborHTMLParser(re.sub(r"(?i)(</?)(?:t[rdh]|template|select)(?![\w-])", r"\1div", text))
    attributes = [each for node in page.css("*") for each in node.attributes.items()]
    components = sum("-" in (node.tag or "") for node in page.css("*"))
    for node in reversed(page.css(_VERBATIM)):
        node.decompose()
    shown = page.root.text(separator="\n") if page.root else ""
    expressions = shown.count("{{") + shown.count("{%")
    directives = len(_STATEMENT.findall(shown))
    directives += sum(bool(_DIRECTIVE.match(n)) or (v or "").startswith(("{{", "{%")) for n, v in attributes)
    # Nothing saves a part of a page, except Confluence, whose own elements have a prefix.
    if not re.search(r"(?i)<(?:html|head|body)[\s>]|<ac:", text):
        directives += expressions + components
        directives += sum(bool(_BINDING.match(name)) for name, _ in attributes)
    weight = _WORDS_PER_DIRECTIVE * directives + _WORDS_PER_EXPRESSION * expressions
    # A chat's messages may quote any template.
    return weight > len(shown.split()) and read_page(whole) is None


def read_book(_kind: str, data: bytes, settings: Settings) -> Reading:
    root, inserted = Part.root(data), Inserted(settings)
    (package,) = root.at(attribute(root.at("META-INF/container.xml")[0].xml, ".//rootfile", "full-path"))
    files = {item.get("id"): package.at(item.get("href", "")) for item in package.xml.iter("item")}
    spine = dict.fromkeys(item.get("idref") for item in package.xml.iter("itemref"))
    pages = [files[key][0].read() for key in spine]
    if root.at("META-INF/encryption.xml") and None in map(decode_text, pages):
        raise ReadError("the book is locked with DRM")
    styles = ""
    for name in root.archive.namelist():
        if name.endswith(".css"):
            styles += f"{decode_text(root.archive.read(name)) or ''}\n"
        elif name.lower().endswith((".png", ".jpg", ".jpeg", ".gif")):
            inserted.picture(root.archive.read(name))
    blocks = [block for page in pages for block in html_blocks(page, style_sheet=styles)]
    title = one_line(package.xml.findtext(".//title") or "")
    is_printed = any(isinstance(block, Heading) and one_line(block.text) == title for block in blocks[:5])
    return inserted.after(read_blocks(blocks if is_printed else [Heading(title, 0), *blocks]))
