"""The zip files that Office and OpenDocument save, and the links between their parts."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

from istok.rag.readers.markup import Element, parse_xml, without_namespaces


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
