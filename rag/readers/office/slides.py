"""PowerPoint presentations, cited by slide."""

from collections.abc import Iterable, Iterator
from typing import cast

from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.opc.package import Part
from pptx.package import Package
from pptx.shapes.autoshape import Shape
from pptx.shapes.base import BaseShape
from pptx.shapes.graphfrm import GraphicFrame
from pptx.shapes.group import GroupShape
from pptx.slide import Slide
from pptx.text.text import TextFrame

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.chunking.packing import pack
from istok.rag.readers.blocks import (
    Block,
    Cell,
    Heading,
    Paragraph,
    block_sections,
    plain_text,
    table_blocks,
    whole_number,
    with_link,
)
from istok.rag.readers.inline import comment
from istok.rag.readers.list_numbers import Level, ListCounter, bullet
from istok.rag.readers.office.drawings import ONLY_PICTURES, drawing_blocks, paragraph_text
from istok.rag.readers.office.embedded import EmbeddedFiles
from istok.rag.readers.ooxml import Element, attribute, local_name, opened, parse_xml
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import reads
from istok.rag.uris import locator

_TITLES = (PP_PLACEHOLDER.TITLE, PP_PLACEHOLDER.CENTER_TITLE)
_FURNITURE = (PP_PLACEHOLDER.SLIDE_NUMBER, PP_PLACEHOLDER.DATE, PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.HEADER)
_NUMBER_STYLES = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}


@reads("pptx")
def read(_kind: str, data: bytes, settings: Settings) -> Reading:
    # Not pptx.Presentation(), which refuses shows and templates.
    slides = opened(data, lambda file: Package.open(file).presentation_part).presentation.slides
    embedded = EmbeddedFiles(settings)
    reading = embedded.after(read_slides([*_slide(slide), *_objects(slide, embedded)] for slide in slides))
    links = (link for slide in slides for link in slide.part.rels.values())
    if not reading.chunks and any(link.reltype.endswith("/image") for link in links):
        raise ReadError(ONLY_PICTURES)
    return reading


def read_slides(slides: Iterable[Iterable[Block]]) -> Reading:
    titled = (sorted(blocks, key=lambda block: not isinstance(block, Heading)) for blocks in slides)
    sections = (block_sections(blocks, locator(slide=number)) for number, blocks in enumerate(titled, 1))
    return Reading(pack(section for slide in sections for section in slide))


def _slide(slide: Slide) -> list[Block]:
    # python-pptx does not list a shape that holds an equation, as it comes with a picture for old programs.
    for alternatives in slide.element.findall(".//{*}AlternateContent"):
        for shape in alternatives.findall("{*}Choice[1]/*"):
            if local_name(shape) in ("sp", "grpSp", "graphicFrame"):
                alternatives.addprevious(shape)
    shapes = [*slide.shapes, *(slide.notes_slide.shapes if slide.has_notes_slide else ())]
    comments = (
        Paragraph(comment(" ".join(text.text or "" for text in note.iter("{*}text", "{*}t"))))
        for link in slide.part.rels.values()
        if link.reltype.endswith("/comments") and not link.is_external
        for note in parse_xml(link.target_part.blob)
    )
    return [*_shapes(shapes), *comments]


def _objects(slide: Slide, embedded: EmbeddedFiles) -> Iterator[Block]:
    # An object comes twice, the second time with a picture for old programs.
    programs = {attribute(each, "id"): attribute(each, "progId") for each in slide.element.iter("{*}oleObj")}
    for key, link in slide.part.rels.items():
        if key in programs and not link.is_external and not programs[key].startswith("Equation"):
            yield Paragraph(embedded.add(link.target_part.partname, link.target_part.blob, programs[key]))


def _links(part: Part) -> dict[str, str]:
    return {key: link.target_ref for key, link in part.rels.items() if link.is_external}


def _shapes(shapes: Iterable[BaseShape]) -> Iterator[Block]:
    """Shapes come in the order that the author made them, which screen readers follow too."""
    for shape in shapes:
        role = shape.placeholder_format.type if shape.is_placeholder else None
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes)
        elif isinstance(shape, GraphicFrame):
            yield from _framed(shape)
        elif isinstance(shape, Shape) and role in _TITLES:
            yield Heading(plain_text(_paragraphs(shape.text_frame)), 1)
        elif isinstance(shape, Shape) and role not in _FURNITURE:
            link = attribute(cast(Element, shape.element).find("{*}nvSpPr/{*}cNvPr/{*}hlinkClick"), "id")
            yield from with_link(_paragraphs(shape.text_frame), link and _links(shape.part).get(link))


def _framed(frame: GraphicFrame) -> list[Block]:
    if frame.has_table:
        rows = ([cell for cell in row.cells if not cell.is_spanned] for row in frame.table.rows)
        return table_blocks(
            [[Cell(_paragraphs(c.text_frame), c.span_width, c.span_height) for c in row] for row in rows]
        )
    if frame.has_chart:
        return drawing_blocks(frame.chart_part.blob)
    diagram = attribute(cast(Element, frame.element).find(".//{*}relIds"), "dm")
    return drawing_blocks(frame.part.related_part(diagram).blob) if diagram else []


def _paragraphs(frame: TextFrame) -> list[Block]:
    blocks: list[Block] = []
    counter, links = ListCounter(), _links(frame.part)
    for paragraph in frame.paragraphs:
        text, depth = paragraph_text(paragraph._p, links), paragraph.level
        if not text.strip():
            continue
        # python-pptx has no word for bullets and numbers.
        numbering = paragraph._p.find("{*}pPr/{*}buAutoNum")
        if numbering is not None:
            style = _NUMBER_STYLES.get(numbering.get("type", "")[:7], "1")
            level = Level(f"%{depth + 1}.", style, whole_number(numbering.get("startAt"), 1))
            text = f"{counter.next_label({depth: level}, depth)} {text}"
        else:
            counter = ListCounter({above: n for above, n in counter.counts.items() if above < depth})
            sign = attribute(paragraph._p.find("{*}pPr/{*}buChar"), "char")
            if depth or sign:
                text = f"{bullet(sign)} {text}"
        blocks.append(Paragraph(text, is_item=True, depth=depth))
    return blocks
