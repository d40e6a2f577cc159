"""Opening Word and PowerPoint packages that their libraries refuse, and reading their XML."""

import posixpath
import re
from collections.abc import Callable
from io import BytesIO
from typing import TypeAlias, TypeVar
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

Element: TypeAlias = etree._Element
Package = TypeVar("Package")

_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")


def opened(data: bytes, open_package: Callable[[BytesIO], Package]) -> Package:
    try:
        return open_package(BytesIO(data))
    except KeyError:
        return open_package(_repaired(data))


def _repaired(data: bytes) -> BytesIO:
    """The package with links to missing parts made external, and with Strict names made the usual ones."""
    result = BytesIO()
    with ZipFile(BytesIO(data)) as source, ZipFile(result, "w") as target:
        names = {name.replace("\\", "/"): name for name in source.namelist()}
        for name, stored in names.items():
            content = source.read(stored)
            if name.endswith((".xml", ".rels")):
                content = _STRICT.sub(rb"http://schemas.openxmlformats.org/\1/2006/", content)
            if name.endswith(".rels"):
                links, folder = parse_xml(content), posixpath.dirname(posixpath.dirname(name))
                for link in list(links):
                    part = posixpath.normpath(posixpath.join(folder, unquote(link.get("Target", ""))))
                    if part.lstrip("/") not in names:
                        link.set("TargetMode", "External")
                content = etree.tostring(links)
            target.writestr(name, content)
    return result


def parse_xml(data: bytes, *, recover: bool = False) -> Element:
    return etree.fromstring(data, etree.XMLParser(resolve_entities=False, huge_tree=True, recover=recover))


def local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def attribute(element: Element | None, name: str) -> str:
    """By its local name, whatever its namespace."""
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), "")
