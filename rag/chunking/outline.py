"""A document's lines and headings into sections that know their heading path."""

from collections.abc import Sequence
from dataclasses import dataclass

from istok.rag.chunking import cuts
from istok.rag.chunking.packing import Line, Section

MAX_TITLE_CHARS = 150


@dataclass(frozen=True, slots=True)
class Heading:
    # It takes up lines[start:end], with its underline if it has one.
    start: int
    end: int
    level: int
    title: str


def outline_sections(
    lines: Sequence[Line], headings: Sequence[Heading], path: list[Heading] | None = None
) -> list[Section]:
    """One section a heading. A heading with no text of its own joins the section below, or else the last.

    For a document that comes in parts, `path` holds the headings in force, and is kept up to date.
    """
    bounds: list[tuple[int, str]] = []
    path = [] if path is None else path
    start = body = 0
    for heading in (*headings, Heading(len(lines), len(lines), 0, "")):
        filled = next((line for line in lines[body : heading.start] if line.text.strip()), None)
        if filled:
            bounds.append((start, _path_text(path)))
            for line in lines[start:body]:
                line.cost_before += cuts.AFTER_HEADING
                line.cost_within += cuts.AFTER_HEADING
            filled.cost_before += cuts.AFTER_HEADING
            start = heading.start
        if heading.start < len(lines):
            path[:] = [*(above for above in path if above.level < heading.level), heading]
        body = heading.end
    for line in lines[start:] if bounds else ():
        line.cost_before += cuts.AFTER_HEADING
    bounds = bounds or [(0, _path_text(path))]
    ends = [*(first for first, _ in bounds[1:]), len(lines)]
    return [Section(lines[first:end], title) for (first, title), end in zip(bounds, ends, strict=True)]


def _path_text(path: Sequence[Heading]) -> str:
    titles = dict.fromkeys(heading.title[:MAX_TITLE_CHARS] for heading in path if heading.title)
    return " > ".join(titles)
