"""XML by its bare names, for any dialect of a format, and the zips of linked parts that hold it."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO
from typing import TypeAlias
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

Element: TypeAlias = etree._Element
# The settings of a style, a paragraph or a run, by their names in the file.
Look = dict[str, str]


def parse_xml(data: bytes, *, recover: bool = False) -> Element:
    parser = etree.XMLParser(resolve_entities=False, huge_tree=True, recover=recover)
    return without_namespaces(etree.fromstring(data, parser))


def without_namespaces(root: Element) -> Element:
    """Only elements are left in the tree. Of an element's `id` and `r:id`, the second stays."""
    etree.strip_tags(root, etree.Entity, etree.Comment, etree.ProcessingInstruction)
    for element in root.iter():
        element.tag = str(element.tag).rpartition("}")[2]
        for name, value in element.items():
            if name[0] == "{":
                element.set(name.rpartition("}")[2], value)
    return root


def attribute(element: Element | None, path: str, name: str = "val") -> str:
    """Of the first element at this path, or "" if there is none."""
    found = None if element is None else element.find(path)
    return "" if found is None else found.get(name, "")


def whole_number(text: str | None, default: int = 1) -> int:
    """A count that markup gives as text, such as a cell's span."""
    return int(text) if text and text.strip().isdecimal() and len(text) < 12 else default


@dataclass(frozen=True)
class Part:
    archive: ZipFile
    # The stored names by their paths in lower case, since exporters such as 1C get case and slashes wrong.
    names: dict[str, str]
    name: str = ""

    @staticmethod
    def root(data: bytes) -> "Part":
        archive = ZipFile(BytesIO(data))
        return Part(archive, {"/" + name.replace("\\", "/").lower(): name for name in archive.namelist()})

    def read(self) -> bytes:
        return self.archive.read(self.name)

    @cached_property
    def xml(self) -> Element:
        return parse_xml(self.read())

    def stream(self, *tags: str) -> Iterator[Element]:
        """The elements of these names, each dropped before the next is read: for parts that may be huge."""
        file, names = self.archive.open(self.name), [f"{{*}}{tag}" for tag in tags]
        for _, element in etree.iterparse(file, tag=names, resolve_entities=False, huge_tree=True):
            yield without_namespaces(element)
            element.clear()

    def at(self, path: str) -> list["Part"]:
        """The part at a path from this one's folder. Here and below, a missing part gives an empty list."""
        folder = posixpath.dirname("/" + self.name.replace("\\", "/"))
        name = self.names.get(posixpath.normpath(posixpath.join(folder, unquote(path))).lower())
        return [replace(self, name=name)] if name else []

    def linked(self, *kinds: str) -> list["Part"]:
        """By the last word of the link's type. With none, all."""
        kind_of = {key: link.get("Type", "").rpartition("/")[2] for key, link in self._links.items()}
        return [part for key in kind_of if kind_of[key] in kinds or not kinds for part in self.target(key)]

    def target(self, key: str | None) -> list["Part"]:
        return self.at(self.address(key)) if key in self._links else []

    def address(self, key: str | None, place: str | None = None) -> str:
        return "#".join(filter(None, (self._links.get(key, {}).get("Target"), place)))

    @cached_property
    def _links(self) -> dict[str | None, dict[str, str]]:
        lists = self.at("_rels/" + posixpath.basename(self.name.replace("\\", "/")) + ".rels")
        return {link.get("Id"): dict(link.attrib) for part in lists for link in part.xml}


def main_part(data: bytes, usual_path: str) -> Part:
    root = Part.root(data)
    return (root.at(usual_path) or root.linked("officeDocument"))[0]
