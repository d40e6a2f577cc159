"""Reading XML by its bare names, which lets one walker serve every dialect of a format."""

from typing import TypeAlias

from lxml import etree

Element: TypeAlias = etree._Element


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
