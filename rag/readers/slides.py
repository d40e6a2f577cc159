"""PowerPoint presentations, cited by slide."""

from collections.abc import Iterable, Iterator, Mapping

from istok.config.errors import ReadError
from istok.rag.chunking.packing import pack
from istok.rag.readers.archives import Archive, Element, attribute, local_name, whole_number
from istok.rag.readers.blocks import Block, Cell, Heading, Paragraph, block_sections, table_blocks
from istok.rag.readers.drawings import drawing_blocks
from istok.rag.readers.list_numbers import BULLET, Level, ListCounter
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import reads
from istok.rag.uris import locator

_TITLES = ("title", "ctrTitle")
_FURNITURE = ("sldNum", "dt", "ftr", "hdr", "sldImg")
_NUMBER_STYLES = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}


@reads("pptx")
def read(_kind: str, data: bytes) -> Reading:
    archive = Archive(data)
    main = archive.main_part()
    parts = {link.id: link.part for link in archive.links(main)}
    slides, notes = [], []
    for number, entry in enumerate(archive.xml(main).iterfind("{*}sldIdLst/{*}sldId"), 1):
        # The plain `id` is the slide's own; the link's is the one in a namespace.
        part = next((parts.get(value) for key, value in entry.items() if key.endswith("}id")), None)
        slides.append(_slide(archive, part) if part else [])
        if not part:
            notes.append(f"slide {number} is missing from the file")
    reading = read_slides(slides, notes)
    if not reading.chunks and any(link.kind == "image" for p in parts.values() for link in archive.links(p)):
        raise ReadError("it holds only pictures: save it as PDF to have their text recognised")
    return reading


def read_slides(slides: Iterable[Iterable[Block]], notes: Iterable[str] = ()) -> Reading:
    sections = (block_sections(blocks, locator(slide=number)) for number, blocks in enumerate(slides, 1))
    return Reading(pack(section for slide in sections for section in slide), tuple(notes))


def _slide(archive: Archive, part: str) -> list[Block]:
    links = archive.links(part)
    drawings = {link.id: archive.xml(link.part) for link in links if link.kind in ("chart", "diagramData")}
    pages = [archive.xml(part), *archive.linked_xml(part, "notesSlide")]
    trees = [tree for page in pages for tree in page.iterfind("{*}cSld/{*}spTree")]
    blocks = [block for tree in trees for block in _shapes(tree, drawings)]
    return sorted(blocks, key=lambda block: not isinstance(block, Heading))


def _shapes(group: Element, drawings: Mapping[str, Element]) -> Iterator[Block]:
    """Shapes come in the order that the author made them, which screen readers follow too."""
    for shape in group:
        name = local_name(shape)
        if name == "sp":
            role = attribute(shape.find("{*}nvSpPr/{*}nvPr/{*}ph"), "type")
            if role in _TITLES:
                yield Heading(" ".join(map(_text, shape.iter("{*}p"))), 1)
            elif role not in _FURNITURE:
                yield from _paragraphs(shape)
        elif name == "tbl":
            yield from table_blocks([_cells(row) for row in shape.iterfind("{*}tr")])
        elif name in ("chart", "relIds"):
            drawing = drawings.get(attribute(shape, "id") or attribute(shape, "dm"))
            yield from () if drawing is None else drawing_blocks(drawing)
        elif name != "Fallback":
            yield from _shapes(shape, drawings)


def _cells(row: Element) -> list[Cell]:
    return [
        Cell(_paragraphs(cell), whole_number(cell.get("gridSpan"), 1), whole_number(cell.get("rowSpan"), 1))
        for cell in row.iterfind("{*}tc")
        if not {cell.get("hMerge"), cell.get("vMerge")} & {"1", "true"}
    ]


def _paragraphs(shape: Element) -> list[Block]:
    blocks: list[Block] = []
    counter = ListCounter()
    for paragraph in shape.iter("{*}p"):
        if not (text := _text(paragraph)).strip():
            continue
        depth = whole_number(attribute(paragraph.find("{*}pPr"), "lvl"), 0)
        numbering = paragraph.find("{*}pPr/{*}buAutoNum")
        if numbering is not None:
            style = _NUMBER_STYLES.get(numbering.get("type", "")[:7], "1")
            level = Level(f"%{depth + 1}.", style, whole_number(numbering.get("startAt"), 1))
            text = f"{counter.next_label({depth: level}, depth)} {text}"
        else:
            counter = ListCounter({above: n for above, n in counter.counts.items() if above < depth})
            if depth or paragraph.find("{*}pPr/{*}buChar") is not None:
                text = f"{BULLET} {text}"
        blocks.append(Paragraph(text, is_item=True, depth=depth))
    return blocks


def _text(paragraph: Element) -> str:
    pieces = paragraph.iter("{*}t", "{*}br")
    return "".join("\n" if local_name(piece) == "br" else piece.text or "" for piece in pieces)
