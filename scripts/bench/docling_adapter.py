"""A reader of Word, Excel, PowerPoint and HTML on Docling's back ends, for compare_docling.py."""

import sys
from collections.abc import Iterator
from importlib import import_module
from io import BytesIO
from itertools import groupby
from typing import Any

from docling.datamodel.base_models import InputFormat
from docling.datamodel.document import InputDocument

from istok.config import Settings
from istok.rag.chunking.packing import pack
from istok.rag.readers.blocks import (
    Block,
    Cell,
    Code,
    Heading,
    Paragraph,
    block_sections,
    read_blocks,
    table_blocks,
)
from istok.rag.readers.decoding import decode_text
from istok.rag.readers.inline import SCRIPTS, checkbox, comment, linked, scripted
from istok.rag.readers.office.grids import Grid
from istok.rag.readers.office.slides import read_slides
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import reads
from istok.rag.readers.tables import table_sections
from istok.rag.uris import locator

_BACK_ENDS = {
    "docx": ("msword_backend", "MsWordDocumentBackend"),
    "xlsx": ("msexcel_backend", "MsExcelDocumentBackend"),
    "pptx": ("mspowerpoint_backend", "MsPowerpointDocumentBackend"),
    "html": ("html_backend", "HTMLDocumentBackend"),
}
# Istok reads no pictures, and Docling has no option that leaves them out.
_PICTURE_STEPS = ("_handle_pictures", "_handle_vml_pictures", "_find_images_in_sheet")


def convert(kind: str, data: bytes) -> Any:
    module, name = _BACK_ENDS[kind]
    back_end = getattr(import_module(f"docling.backend.{module}"), name)
    for step in _PICTURE_STEPS:
        setattr(back_end, step, lambda _self, *given, **_named: given[0] if kind == "xlsx" else [])
    # Or it starts LibreOffice to draw each shape.
    vars(sys.modules[back_end.__module__])["get_docx_to_pdf_converter"] = lambda: None
    return InputDocument(BytesIO(data), InputFormat(kind), back_end, filename=f"a.{kind}")._backend.convert()


@reads("docx", "xlsx", "pptx", "html", "text")
def read(kind: str, data: bytes, _settings: Settings) -> Reading:
    if kind in ("html", "text"):
        kind, data = "html", b"\xef\xbb\xbf" + (decode_text(data) or "").encode()
    document = convert(kind, data)
    parts = _children(document.body, document)
    if kind == "pptx":
        return read_slides(list(_blocks(slide, document)) for slide in parts)
    if kind == "xlsx":
        sheets = (part for part in parts if part.label.value == "sheet")
        return Reading(pack(section for sheet in sheets for section in _sheet_sections(sheet, document)))
    return read_blocks(_blocks(document.body, document))


def _children(node: Any, document: Any) -> list[Any]:
    return [child.resolve(document) for child in node.children]


def _blocks(node: Any, document: Any, depth: int = -1) -> Iterator[Block]:
    label, children = node.label.value, _children(node, document)
    if label == "inline":
        yield Paragraph(_text(node, document))
        return
    if label == "table":
        yield from _table(node.data, document)
        return
    if chart := getattr(getattr(node, "meta", None), "tabular_chart", None):
        yield from _table(chart.chart_data, document)
    if hasattr(node, "text"):
        text = _text(node, document)
        if not text and children and children[0].label.value == "inline":
            text = _text(children.pop(0), document)
        if label in ("title", "section_header"):
            yield Heading(text, getattr(node, "level", 0))
        elif label == "list_item":
            yield Paragraph(f"{node.marker or '-'} {text}", is_item=True, depth=max(depth, 0))
        elif label == "code":
            yield Code(text)
        else:
            is_comment = node.parent.resolve(document).label.value == "comment_section"
            yield Paragraph(comment(text) if is_comment else text)
    for child in children:
        yield from _blocks(child, document, depth + (label == "list"))


def _text(node: Any, document: Any) -> str:
    if not hasattr(node, "text"):
        # Docling strips each run, so only a script is known to have had no space before it.
        runs = filter(None, (_text(child, document) for child in _children(node, document)))
        return "".join(run if run[0] in "\ufde0\ufde2" else f" {run}" for run in runs)
    look, label = node.formatting, node.label.value
    if look and look.strikethrough:
        return ""
    text = scripted(node.text, SCRIPTS.get(look.script.value, "") if look else "")
    box = f"{checkbox(label == 'checkbox_selected')} " if label.startswith("checkbox") else ""
    return box + linked(text, str(node.hyperlink or ""))


def _table(data: Any, document: Any) -> list[Block]:
    def cell(given: Any) -> Cell:
        is_rich = hasattr(given, "ref")
        blocks = list(_blocks(given.ref.resolve(document), document)) if is_rich else [Paragraph(given.text)]
        return Cell(blocks, given.col_span, given.row_span)

    cells = sorted(data.table_cells, key=lambda c: (c.start_row_offset_idx, c.start_col_offset_idx))
    return table_blocks([list(map(cell, row)) for _, row in groupby(cells, lambda c: c.start_row_offset_idx)])


def _sheet_sections(sheet: Any, document: Any) -> Iterator[Any]:
    grid = Grid(sheet.name)
    others: list[Block] = []
    for item in _children(sheet, document):
        box = item.prov[0].bbox if getattr(item, "prov", None) else None
        top, left = (int(box.t) + 1, int(box.l)) if box else (1, 0)
        for note in getattr(item, "comments", ()):
            others += _blocks(note.resolve(document), document)
        if item.label.value != "table":
            others += _blocks(item, document)
            continue
        for cell in item.data.table_cells:
            row, column = top + cell.start_row_offset_idx, left + cell.start_col_offset_idx
            grid.put(row, column, cell.text)
            if cell.row_span * cell.col_span > 1:
                grid.merges.append((row, row + cell.row_span - 1, column, column + cell.col_span - 1))
    yield from table_sections(((row, locator(sheet=grid.name, row=n)) for row, n in grid.rows()), grid.name)
    yield from block_sections(others, locator(sheet=grid.name, row=1))
