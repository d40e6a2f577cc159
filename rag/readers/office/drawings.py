"""The words and figures in charts and SmartArt, which Word and PowerPoint keep in parts of their own."""

from istok.rag.readers.blocks import Block, Paragraph, Table, whole_number
from istok.rag.readers.office.ooxml import Element, attribute, local_name, parse_xml

ONLY_PICTURES = "it holds only pictures: save it as PDF to have their text recognised"


def drawing_blocks(xml: bytes) -> list[Block]:
    part = parse_xml(xml)
    texts = ("".join(run.text or "" for run in paragraph.iter("{*}t")) for paragraph in part.iter("{*}p"))
    is_diagram = local_name(part) == "dataModel"
    blocks: list[Block] = [Paragraph(text, is_item=is_diagram) for text in texts]
    series = list(part.iter("{*}ser"))
    if series and (categories := _points(series[0].find("{*}cat"))):
        names = ["".join(value.text or "" for value in one.iterfind("{*}tx//{*}v")) for one in series]
        columns = [_points(one.find("{*}val")) for one in series]
        rows = [[name, *(column.get(index, "") for column in columns)] for index, name in categories.items()]
        blocks.append(Table([["-", *names], *rows] if any(names) else rows))
    return blocks


def _points(cache: Element | None) -> dict[int, str]:
    points = () if cache is None else cache.iter("{*}pt")
    return {whole_number(attribute(point, "idx"), 0): point.findtext("{*}v") or "" for point in points}
