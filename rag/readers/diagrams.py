"""draw.io diagrams, as their boxes and arrows. A page is cited as a section."""

import re
import zlib
from base64 import b64decode
from collections.abc import Iterator
from html import unescape
from urllib.parse import unquote

from lxml import etree

from istok.config.errors import ReadError
from istok.rag.readers.blocks import Block, Heading, Paragraph, one_line, plain_text, read_blocks
from istok.rag.readers.html import html_blocks
from istok.rag.readers.inline import comment, linked
from istok.rag.readers.markup import Element, parse_xml
from istok.rag.readers.reading import Reading

_MAX_UNPACKED_BYTES = 50 * 2**20
_MAX_GROUP_DEPTH = 10
_ICON = re.compile(r"=mxgraph\.([\w.]+)")


def read(text: str) -> Reading:
    blocks: list[Block] = []
    room = _MAX_UNPACKED_BYTES
    try:
        root = parse_xml(re.sub(r"^\s*<\?xml[^>]*>", "", text).encode())
        for page in root.findall("diagram") or [root]:
            blocks.append(Heading(page.get("name", ""), 1))
            if packed := (page.text or "").strip():
                xml = zlib.decompressobj(-zlib.MAX_WBITS).decompress(b64decode(packed), room)
                if (room := room - len(xml)) <= 0:
                    raise ReadError(f"the diagram unpacks to over {_MAX_UNPACKED_BYTES >> 20} MB")
                page = parse_xml(unquote(xml).encode())
            blocks += (Paragraph(line, is_item=True) for line in dict.fromkeys(_lines(page)))
    except (etree.XMLSyntaxError, zlib.error, ValueError) as error:
        raise ReadError("the diagram is damaged: save it again from draw.io") from error
    return read_blocks(blocks)


def _lines(page: Element) -> Iterator[str]:
    cells: dict[str | None, Element] = {}
    labels: dict[str | None, str] = {}
    for cell in page.iter("mxCell"):
        # A cell with a link or other data is wrapped in an element that has its id and label.
        owner = cell if "id" in cell.attrib else next(cell.iterancestors())
        cells[owner.get("id", "")], labels[owner.get("id", "")] = cell, _label(owner, cell.get("style", ""))
    for key, cell in cells.items():
        parent = cell.get("parent")
        if parent in cells and cells[parent].get("edge"):
            labels[parent] = f"{labels[parent]} {labels[key]}".strip()
        elif cell.get("vertex") and labels[key]:
            # A group has no label, so its members are in whatever holds the group.
            for _ in range(_MAX_GROUP_DEPTH):
                parent = cells[parent].get("parent") if parent in cells and not labels[parent] else parent
            yield f"{labels[key]} (in {labels[parent]})" if labels.get(parent) else labels[key]
    # A box with no label goes by its icon, such as `aws4.sqs`.
    icons = {key: icon for key, cell in cells.items() for icon in _ICON.findall(cell.get("style", ""))}
    for key, cell in cells.items():
        if cell.get("edge"):
            style, keys = cell.get("style", ""), (cell.get("source"), cell.get("target"))
            ends = [labels.get(end) or icons.get(end, "?") for end in keys]
            back, forth = re.search(r"startArrow=(?!none)", style), "endArrow=none" not in style
            arrow = " ↔ " if back and forth else " ← " if back else " → " if forth else " — "
            if ends != ["?", "?"]:
                yield arrow.join(ends) + (f": {labels[key]}" if labels[key] else "")
            elif labels[key]:
                yield labels[key]


def _label(owner: Element, style: str) -> str:
    label = owner.get("value") or owner.get("label") or ""
    if owner.get("placeholders") == "1":
        label = re.sub(r"%([\w-]+)%", lambda name: owner.get(name[1], name[0]), label)
    if "html=1" in style:
        label = plain_text(html_blocks(label.encode())) if "<" in label else unescape(label)
    return one_line(f"{linked(label, owner.get('link'))} {comment(owner.get('tooltip', ''))}")
