"""Word 97-2003 files, through LibreOffice or antiword, and PowerPoint 97-2003 files through LibreOffice."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from istok.config.errors import ReadError
from istok.rag.readers.blocks import Block, Heading, Paragraph, Table, read_blocks
from istok.rag.readers.office.libreoffice import read_converted
from istok.rag.readers.office.ooxml import Element, parse_xml
from istok.rag.readers.programs import find_libreoffice, run_program
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import reads

_SECTIONS = ("chapter", "sect1", "sect2", "sect3", "sect4", "sect5")
_NESTED = ("informaltable", "itemizedlist", "orderedlist", "footnote")


@reads("doc", "ppt", "xml-word")
def read(kind: str, data: bytes) -> Reading:
    if kind == "ppt":
        return read_converted(data, "ppt", "pptx")
    if kind == "xml-word":
        return read_converted(data, "xml", "docx")
    # LibreOffice goes first although it takes seconds: antiword loses text boxes and list numbers.
    antiword = shutil.which("antiword")
    if find_libreoffice():
        try:
            return read_converted(data, "doc", "docx")
        except ReadError:
            if not antiword:
                raise
    if not antiword:
        raise ReadError("reading .doc needs a converter: install antiword or LibreOffice")
    with TemporaryDirectory(prefix="istok-") as scratch:
        source = Path(scratch, "file.doc")
        source.write_bytes(data)
        try:
            docbook = run_program([antiword, "-x", "db", str(source)])
        except ReadError as error:
            cause = str(error).replace(str(source), "the file")
            raise ReadError(f"{cause.rstrip('.')}; LibreOffice, if installed, may read it") from None
    return read_blocks(_blocks(parse_xml(docbook, recover=True)))


def _blocks(container: Element) -> Iterator[Block]:
    for child in container:
        if child.tag == "title" and container.tag in _SECTIONS:
            yield Heading(_own_text(child), _SECTIONS.index(str(container.tag)) + 1)
        elif child.tag == "para":
            is_item = container.tag == "listitem"
            text = _own_text(child).strip()
            yield Paragraph(f"- {text}" if is_item and text else text, is_item)
            yield from _blocks(child)
        elif child.tag == "informaltable":
            yield Table([[_all_text(cell) for cell in row.iter("entry")] for row in child.iter("row")])
        elif child.tag != "bookinfo":
            yield from _blocks(child)


def _own_text(element: Element) -> str:
    parts = [("" if child.tag in _NESTED else _own_text(child)) + (child.tail or "") for child in element]
    return "".join([element.text or "", *parts]).replace("[pic]", "")


def _all_text(element: Element) -> str:
    return "".join(element.itertext()).replace("[pic]", "")
