"""The words and figures in shapes, charts and SmartArt, which Word, Excel and PowerPoint write alike."""

from collections.abc import Mapping
from itertools import groupby

from istok.rag.readers.blocks import Block, Paragraph, Table, whole_number
from istok.rag.readers.equations import equation_text
from istok.rag.readers.inline import linked, scripted
from istok.rag.readers.ooxml import Element, attribute, local_name, parse_xml

ONLY_PICTURES = "it holds only pictures: save it as PDF to have their text recognised"


def drawing_blocks(xml: bytes) -> list[Block]:
    part = parse_xml(xml)
    texts = (paragraph_text(paragraph, {}) for paragraph in part.iter("{*}p"))
    is_diagram = local_name(part) == "dataModel"
    blocks: list[Block] = [Paragraph(text, is_item=is_diagram) for text in texts]
    series = list(part.iter("{*}ser"))
    if series and (categories := _points(series[0].find("{*}cat"))):
        names = ["".join(value.text or "" for value in one.iterfind("{*}tx//{*}v")) for one in series]
        columns = [_points(one.find("{*}val")) for one in series]
        rows = [[name, *(column.get(index, "") for column in columns)] for index, name in categories.items()]
        blocks.append(Table([["-", *names], *rows] if any(names) else rows))
    return blocks


def paragraph_text(paragraph: Element, links: Mapping[str, str]) -> str:
    """Of a paragraph in a shape. `links` are its part's addresses, by id."""
    pieces = []
    for link, runs in groupby(paragraph, lambda run: attribute(run.find("{*}rPr/{*}hlinkClick"), "id")):
        pieces.append(linked("".join(map(_run_text, runs)), links.get(link)))
    return "".join(pieces)


def _run_text(run: Element) -> str:
    if local_name(run) == "br":
        return "\n"
    if (equation := run.find(".//{*}oMath")) is not None:
        return equation_text(equation)
    settings = run.find("{*}rPr")
    if attribute(settings, "strike") in ("sngStrike", "dblStrike"):
        return ""
    shift = attribute(settings, "baseline").strip("0%")
    return scripted(run.findtext("{*}t") or "", "_" if shift.startswith("-") else "^" if shift else "")


def _points(cache: Element | None) -> dict[int, str]:
    points = () if cache is None else cache.iter("{*}pt")
    return {whole_number(attribute(point, "idx"), 0): point.findtext("{*}v") or "" for point in points}
