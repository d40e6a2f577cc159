"""A web page's headings, paragraphs, lists and tables."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from html import escape, unescape

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from istok.config.errors import ReadError
from istok.rag.readers import blocks as doc
from istok.rag.readers.blocks import Block, Cell, Code, Heading, Paragraph, Piece, one_line, plain_text
from istok.rag.readers.equations import equation_text
from istok.rag.readers.inline import SCRIPTS, Script, checkbox, comment, is_address, struck
from istok.rag.readers.markup import parse_xml, whole_number
from istok.rag.readers.reading import decode_text
from istok.rag.readers.styles import BULLET, written

_DECLARED = re.compile(
    rb"""(?i)<(?:meta\b[^>]{0,300}?charset|\?xml\b[^>]{0,100}?encoding)\s*=\s*["']?\s*([\w-]+)"""
)
# XHTML may close these in the opening tag; an HTML parser would take the rest of the page for their content.
_SELF_CLOSED = re.compile(r"(?i)<(script|style|title|textarea|iframe|(?:ac|ri):[\w-]+)(?![\w-])([^<>]*)/>")
# Confluence's storage format is XML, with its macros' text in sections that HTML would take for comments.
_CDATA = re.compile(r"(?s)<!\[CDATA\[(.*?)(?:\]\]>|\Z)")
# The parameters that a page shows. The one with no name is a macro's main one.
_MACRO_SETTINGS = ("title", "key", "url", "body", "")
_ALIGNED = re.compile(r"(?i)vertical-align:\s*(super|sub)")
# LibreOffice's EPUB export and Word's HTML shift the type instead.
_SHIFTED = re.compile(r"(?s)position:\s*relative.{0,80}?[;\s]top:\s*(-?)0?\.(?:2[5-9]|[3-9])\d*em")
_RAISED = re.compile(r"mso-text-raise:\s*(-?)[2-9]")
_NOTE_NUMBER = re.compile(r"\d{1,3}|[ivx]{1,4}")
_LINE_THROUGH = re.compile(r"(?i)line-through(?!:\s*none)")
_STRUCK_TAGS = ("s", "strike", "del")
_UNSEEN = (
    "script:not([type^='math/'], [type=syntaxhighlighter]), style, template, "
    "svg, iframe, select, annotation, annotation-xml, xml, title, "
    "nav, [role=navigation], a.headerlink, a.hash-link, td.linenos, span.linenos, "
    ".katex-html, ac\\:task-id, ac\\:task-uuid, ac\\:placeholder, "
    "ac\\:adf-fallback, ac\\:adf-attribute"
)
_BLOCK_TAGS = """
    address article aside blockquote caption center dd details dialog div dl dt fieldset figcaption figure
    footer form header hr legend main noscript p section summary textarea
    ac:task ac:rich-text-body ac:layout-cell
"""
_BLOCKS = frozenset(_BLOCK_TAGS.split())
_BREAK = "\n\n"
# Unclosed tags nest old pages thousands deep; below this depth only the text is taken.
_MAX_DEPTH = 150


def html_blocks(data: bytes, encoding: str | None = None, style_sheet: str | None = None) -> list[Block]:
    """A book gives its `style_sheet`. Its pages have no titles of their own, only copies or file names."""
    text = decoded(data, encoding)
    if "<ac:" in text or "<ri:" in text:
        text = _CDATA.sub(lambda section: escape(section[1]), text)
    page = LexborHTMLParser(_SELF_CLOSED.sub(r"<\1\2></\1>", text))
    title = page.css_first("head > title")
    title_text = one_line(title.text()) if title and style_sheet is None else ""
    _apply_styles(page, "\n".join([style_sheet or "", *(style.text() for style in page.css("style"))]))
    # From the end, so that no node is removed after its parent.
    for node in reversed(page.css(_UNSEEN)):
        node.decompose()
    blocks = blocks_in(page.body) if page.body else []
    # A title is mostly the page's main heading again, with the site's name.
    main = next((block.text for block in blocks if isinstance(block, Heading) and block.level == 1), "")
    if title_text and not (main and main in title_text):
        blocks.insert(0, Heading(title_text, 0))
    return blocks


def decoded(data: bytes, encoding: str | None = None) -> str:
    declared = _DECLARED.search(data[:16384])
    text = decode_text(data, encoding or (declared[1].decode() if declared else None))
    if text is None:
        raise ReadError("the file is damaged, or is no HTML file")
    return text


def _apply_styles(page: LexborHTMLParser, style_sheet: str) -> None:
    """Google Docs, Excel and books strike text out and raise it by classes."""
    # A cell or an item keeps its place when its text is struck out.
    dropped = _text_nodes(
        node
        for node in page.css(", ".join([*_STRUCK_TAGS, "[style*=line-through i]"]))
        if node.tag in _STRUCK_TAGS or _LINE_THROUGH.search(node.attributes.get("style") or "")
    )
    marked: dict[int, LexborNode] = {}
    for rule in re.sub(r"(?s)/\*.*?(?:\*/|\Z)|<!--", "", style_sheet).split("}"):
        selectors, _, style = rule.rpartition("{")
        script, is_struck = _script(style), _LINE_THROUGH.search(style)
        with suppress(SelectolaxError):
            nodes = page.css(re.split("[{;]", selectors)[-1]) if script or is_struck else []
            for node in nodes if script else ():
                node.attrs["style"] = f"{node.attributes.get('style') or ''};{style}"
            # Another rule may undo this one, so the text stays.
            marked |= _text_nodes(nodes if is_struck else ())
    for key, text in (marked | dropped).items():
        text.replace_with("" if key in dropped else struck(text.text_content or ""))


def _text_nodes(nodes: Iterable[LexborNode]) -> dict[int, LexborNode]:
    seen: dict[int, LexborNode] = {}
    for node in (node for node in nodes if node.mem_id not in seen):
        seen |= {part.mem_id: part for part in node.traverse(include_text=True)}
    return {key: part for key, part in seen.items() if part.is_text_node}


def _script(style: str) -> Script:
    if aligned := _ALIGNED.search(style):
        return SCRIPTS[aligned[1].lower()]
    if raised := _RAISED.search(style):
        return "_" if raised[1] else "^"
    shifted = _SHIFTED.search(style)
    return "" if not shifted else "^" if shifted[1] else "_"


def blocks_in(node: LexborNode, depth: int = 0) -> list[Block]:
    return doc.as_blocks(_content(node, depth))


def _content(node: LexborNode, depth: int) -> list[Piece]:
    if depth > _MAX_DEPTH:
        return [node.text(separator=" ")]
    return [piece for child in node.iter(include_text=True) for piece in _pieces(child, depth + 1)]


def _pieces(node: LexborNode, depth: int) -> list[Piece]:
    if not node.is_element_node:
        return [(node.text_content or "").replace("\n", " ")]
    tag, attributes = node.tag or "", node.attributes
    match tag:
        case "br":
            return ["\n"]
        case "img":
            return [f" {attributes.get('alt') or ''} "]
        case "input" if attributes.get("type") in ("checkbox", "radio"):
            return [f" {checkbox('checked' in attributes)} "]
        case "a" if _is_note_mark(node):
            return [f"[^{node.text().strip()}]"]
        case "a":
            return doc.with_link(_content(node, depth), attributes.get("href"))
        case "math":
            return [equation_text(parse_xml((node.html or "").encode(), recover=True))]
        case "comment":
            return [f" {comment(node.text())} "]
        case "ac:emoticon":
            return [f" ({attributes.get('ac:name') or ''}) "]
        case "ac:task-status":
            return [f"{checkbox(node.text().strip() == 'complete')} "]
        case "ac:parameter":
            is_shown = (attributes.get("ac:name") or "") in _MACRO_SETTINGS
            return [f" {plain_text(blocks_in(node, depth))} "] if is_shown else []
        case "ri:page" | "ri:attachment" | "ri:url" | "time" if not node.text():
            names = ("ri:content-title", "ri:filename", "ri:value", "datetime")
            return [f" {next(filter(None, map(attributes.get, names)), '')} "]
        case "script" if attributes.get("type") == "syntaxhighlighter":
            # The code macro in the HTML export of older Confluence.
            return [Code(unescape(_CDATA.sub(r"\1", node.text())))]
        case "pre" | "ac:plain-text-body":
            return [Code(_preformatted(node))]
        case "h1" | "h2" | "h3" | "h4" | "h5" | "h6":
            # An unclosed heading holds the text below it too.
            inner = blocks_in(node, depth)
            return [Heading(plain_text(inner[:1]), int(tag[1])), *inner[1:]]
        case "ul" | "ol" | "menu" if depth <= _MAX_DEPTH:
            return [_BREAK, *_list(node, depth), _BREAK]
        case "li":
            return [_BREAK, *_item(node, BULLET, depth)]
        case "table":
            return [_BREAK, *_table(node, depth)]
        case _ if tag in _BLOCKS:
            return [_BREAK, *_content(node, depth), _BREAK]
        case "button" | "label":
            return [*_content(node, depth), " "]
    return doc.with_script(_content(node, depth), SCRIPTS.get(tag) or _script(attributes.get("style") or ""))


def _is_note_mark(link: LexborNode) -> bool:
    """A number that leads within the document and is raised, or touches a word. It is no exponent."""
    address = link.attributes.get("href") or ""
    if "#" not in address or is_address(address) or not _NOTE_NUMBER.fullmatch(link.text().strip()):
        return False
    before, after = (side.text() if side and side.is_text_node else " " for side in (link.prev, link.next))
    is_raised = bool(link.css_first("sup") or (link.parent and link.parent.tag == "sup"))
    return is_raised or before[-1:].isalnum() or before.endswith((".", ",", ")")) or after[:1].isalnum()


def _list(node: LexborNode, depth: int) -> Iterator[Piece]:
    number = whole_number(node.attributes.get("start")) - 1
    for child in node.iter(include_text=True):
        if child.tag == "li":
            number = whole_number(child.attributes.get("value"), number + 1)
            label = f"{written(number, node.attributes.get('type') or '1')}." if node.tag == "ol" else BULLET
            yield from _item(child, label, depth + 1)
        else:
            yield from _pieces(child, depth + 1)


def _item(node: LexborNode, label: str, depth: int) -> Iterator[Block]:
    if node.parent and node.parent.attributes.get("class") == "inline-task-list":
        label = f"{label} {checkbox('checked' in (node.attributes.get('class') or '').split())}"
    for index, block in enumerate(blocks_in(node, depth)):
        if not isinstance(block, Paragraph):
            yield block
        elif index or block.is_item:
            yield Paragraph(block.text, is_item=True, depth=block.depth + 1)
        else:
            yield Paragraph(f"{label} {block.text}", is_item=True)


def _table(node: LexborNode, depth: int) -> list[Block]:
    def cell(node: LexborNode) -> Cell:
        across, down = (whole_number(node.attributes.get(name)) for name in ("colspan", "rowspan"))
        return Cell(blocks_in(node, depth + 3), across, down)

    captions = [
        block for part in node.iter() if part.tag == "caption" for block in blocks_in(part, depth + 1)
    ]
    groups = sorted(node.iter(), key=lambda group: group.tag == "tfoot")
    rows = (row.iter() for group in groups for row in group.iter() if row.tag == "tr")
    return captions + doc.table_blocks([[cell(c) for c in row if c.tag in ("td", "th")] for row in rows])


def _preformatted(node: LexborNode) -> str:
    """Highlighters end lines with <br>, or put each in a <div>."""
    pieces = [""]
    for part in node.traverse(include_text=True):
        if part.is_text_node:
            pieces.append(part.text_content or "")
        elif part.tag == "br" or (part.tag in ("div", "p") and not pieces[-1].endswith("\n")):
            pieces.append("\n")
    return "".join(pieces)
