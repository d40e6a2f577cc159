"""Web pages and EPUB books, cited by section, with the pictures that their files hold."""

import re
from base64 import b64decode
from contextlib import suppress

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.readers.blocks import Heading, one_line, read_blocks
from istok.rag.readers.decoding import decode_text
from istok.rag.readers.html import decoded, html_blocks
from istok.rag.readers.markup import attribute
from istok.rag.readers.office.embedded import Inserted
from istok.rag.readers.office.package import Part
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import reads
from istok.rag.readers.telegram import read_page

_INLINE_PICTURE = re.compile(r"""src=["']data:image/(?:png|jpeg|gif|webp);base64,([^"'<>]+)""")


@reads("html", "text")
def read(_kind: str, data: bytes, settings: Settings) -> Reading:
    if chat := read_page(text := decoded(data)):
        return chat
    inserted = Inserted(settings)
    for written in _INLINE_PICTURE.findall(text):
        with suppress(ValueError):
            inserted.picture(b64decode(written))
    return inserted.after(read_blocks(html_blocks(data)))


@reads("epub")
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
