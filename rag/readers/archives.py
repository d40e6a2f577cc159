"""The zip of XML parts that Office and OpenDocument files are, opened within the limit on unpacked size."""

import posixpath
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import TypeAlias
from urllib.parse import unquote

from lxml import etree

from istok.config.environment import current_settings
from istok.config.errors import ReadError

Element: TypeAlias = etree._Element


@dataclass(frozen=True, slots=True)
class Link:
    id: str
    # The last word of the relationship's type: "styles", "footnotes", "worksheet".
    kind: str
    part: str


class Archive:
    def __init__(self, data: bytes) -> None:
        self._zip = zipfile.ZipFile(BytesIO(data))
        entries = self._zip.infolist()
        # zipfile never unpacks more than an entry declares, so an entry cannot cheat this sum.
        megabytes = sum(entry.file_size for entry in entries) / 2**20
        limit = current_settings().ISTOK_MAX_UNPACKED_MB
        if megabytes > limit:
            raise ReadError(
                f"it unpacks to {megabytes:.0f} MB, over the limit of {limit:g} MB (ISTOK_MAX_UNPACKED_MB)"
            )
        self.is_encrypted = any(entry.flag_bits & 1 for entry in entries)
        # Exporters such as 1C differ from their own links in case and in the kind of slash.
        self._entries = {entry.filename.replace("\\", "/").lstrip("/").lower(): entry for entry in entries}

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._entries

    def content(self, part: str) -> bytes:
        return self._zip.read(self._entry(part))

    def xml(self, part: str) -> Element:
        return parse_xml(self.content(part))

    def stream(self, part: str, *names: str) -> Iterator[Element]:
        """The elements of these names, each dropped after use, for parts too large to hold as a tree."""
        with self._zip.open(self._entry(part)) as source:
            tags = [f"{{*}}{name}" for name in names]
            for _, element in etree.iterparse(source, tag=tags, resolve_entities=False, huge_tree=True):
                yield element
                element.clear()
                while element.getprevious() is not None and (parent := element.getparent()) is not None:
                    del parent[0]

    def links(self, part: str = "") -> list[Link]:
        """The parts that `part` refers to; by default those of the package itself."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        links = [
            Link(
                link.get("Id", ""),
                link.get("Type", "").rpartition("/")[2],
                posixpath.normpath(posixpath.join(folder, unquote(link.get("Target", "")))).lstrip("/"),
            )
            for link in (self.xml(listing) if listing in self else ())
        ]
        return [link for link in links if link.part in self]

    def linked_xml(self, part: str, kind: str) -> list[Element]:
        return [self.xml(link.part) for link in self.links(part) if link.kind == kind]

    def main_part(self) -> str:
        return next((link.part for link in self.links() if link.kind == "officeDocument"), "")

    def _entry(self, part: str) -> zipfile.ZipInfo:
        if part not in self:
            raise ReadError(f"the file is damaged: its part {part} is missing")
        return self._entries[part.lower()]


def parse_xml(data: bytes, *, recover: bool = False) -> Element:
    parser = etree.XMLParser(
        resolve_entities=False, huge_tree=True, remove_comments=True, remove_pis=True, recover=recover
    )
    return etree.fromstring(data, parser)


def local_name(element: Element) -> str:
    """Namespaces are ignored throughout: Strict and Transitional Office files differ in nothing else."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def attribute(element: Element | None, name: str, default: str = "") -> str:
    for key, value in () if element is None else element.items():
        if key.rpartition("}")[2] == name:
            return value
    return default


def whole_number(text: str | None, default: int) -> int:
    return int(text) if text and text.strip().isdecimal() and len(text) < 12 else default
