"""Sections of lines into chunks. Every reader ends here, so the size limit is enforced here."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from istok.rag.chunking import cuts
from istok.rag.chunking.cuts import Cut
from istok.rag.limits import MAX_CHUNK_CHARS, UNSTORABLE
from istok.rag.text.sentences import is_wrapped
from istok.rag.values import Chunk, Kind

TARGET_CHARS: dict[Kind, int] = {"prose": 700, "table": 700, "chat": 700, "code": 1000}
WHOLE_CHARS: dict[Kind, int] = {"prose": 900, "table": 900, "chat": 900, "code": MAX_CHUNK_CHARS}
MAX_HEADING_CHARS = 300
MAX_HEADER_CHARS = 700
_MAX_INDENT = 120

_NOT_ONE_CLEAN_LINE = re.compile("[\n\r\x00\ud800-\udfff]")
_LINE_END = re.compile(r"\r\n?|\n")
_PADDING = re.compile(r"([ -])\1{3,}")


@dataclass(slots=True)
class Line:
    """A line of text and its locator. A blank one is a paragraph break."""

    text: str
    place: str
    # Added to the cost of a cut before this line, and of a cut within it (see cuts.py).
    cost_before: int = 0
    cost_within: int = 0
    # For a table's row: the lines to repeat above it when it opens a chunk.
    header: tuple["Line", ...] = ()


@dataclass(frozen=True, slots=True)
class Section:
    """Lines under one heading. No chunk spans two sections."""

    lines: Sequence[Line]
    heading: str = ""
    kind: Kind = "prose"
    # How many of the first lines are a table's header.
    header_lines: int = 0


def pack(sections: Iterable[Section]) -> tuple[Chunk, ...]:
    return tuple(chunk for section in sections for chunk in _section_chunks(section))


def numbered_lines(text: str) -> list[Line]:
    # Not splitlines(): editors do not count a form feed or U+2028 as a new line.
    return [Line(line, f"L{number}") for number, line in enumerate(text.split("\n"), 1)]


def keep_whole(lines: Sequence[Line], limit: int = MAX_CHUNK_CHARS) -> None:
    """Have these lines stay in one chunk, if they are within `limit` characters."""
    filled = [index for index, line in enumerate(lines) if line.text.strip()]
    block = lines[filled[0] : filled[-1] + 1] if filled else ()
    if sum(len(line.text) + 1 for line in block) - 1 <= limit:
        for index, line in enumerate(block):
            line.cost_before += cuts.INSIDE_BLOCK if index else 0
            line.cost_within += cuts.INSIDE_BLOCK


def mark_table(header: Sequence[Line], rows: Sequence[Line]) -> None:
    """Have rows stay whole, the header stay with the first row, and later chunks repeat the header."""
    repeated = _shortened(header)
    for line in (*header, *rows):
        line.cost_within += cuts.INSIDE_BLOCK
    for line in (*header[1:], *rows[: 1 if header else 0]):
        line.cost_before += 2 * cuts.INSIDE_BLOCK
    for row in rows:
        row.header = repeated


def _shortened(header: Sequence[Line]) -> tuple[Line, ...]:
    """The header as it is repeated: it must leave room for the rows."""
    lines = [Line(line.text.rstrip(), line.place) for line in _clean_lines(header) if line.text.strip()]
    if sum(len(line.text) for line in lines) > MAX_HEADER_CHARS // 3:
        lines = [Line(_PADDING.sub(r"\1\1\1", line.text), line.place) for line in lines]
    kept: list[Line] = []
    room = MAX_HEADER_CHARS
    for line in lines:
        if len(line.text) > room:
            return tuple(kept) or (Line(line.text[: room - 1] + "…", line.place),)
        kept.append(line)
        room -= len(line.text) + 1
    return tuple(kept)


def _section_chunks(section: Section) -> Iterator[Chunk]:
    source = section.lines
    if section.header_lines:
        source = [replace(line) for line in source]
        mark_table(source[: section.header_lines], source[section.header_lines :])
    lines = list(_clean_lines(source))
    text = "\n".join(line.text for line in lines)
    if not text.strip():
        return
    heading = _clean_heading(section.heading)
    for opening, closing in pairwise(_chosen_cuts(lines, text, section.kind)):
        body = text[opening.start : closing.end]
        own = lines[opening.line : opening.line + body.count("\n") + 1]
        header = own[0].header
        is_mostly_rows = 2 * sum(len(line.text) for line in own if line.header) > len(body)
        yield Chunk(
            text="\n".join([*(line.text for line in header), body]),
            places=tuple(line.place for line in (*header, *own)),
            heading=heading,
            kind="table" if header or is_mostly_rows else section.kind,
            header_lines=len(header),
        )


def _chosen_cuts(lines: Sequence[Line], text: str, kind: Kind) -> list[Cut]:
    stays_whole = len(text.rstrip()) <= WHOLE_CHARS[kind] and not lines[0].header
    possible = list(_possible_cuts(lines, kind, within_lines=not stays_whole))
    possible.append(Cut(len(text.rstrip()), len(text), 0, len(lines), 0))
    return [possible[0], possible[-1]] if stays_whole else cuts.cheapest(possible, TARGET_CHARS[kind])


def _possible_cuts(lines: Sequence[Line], kind: Kind, *, within_lines: bool) -> Iterator[Cut]:
    offsets = accumulate((len(line.text) + 1 for line in lines), initial=0)
    above, above_index, above_end = "", 0, 0
    for index, (line, offset) in enumerate(zip(lines, offsets, strict=False)):
        text = line.text.rstrip()
        if not text:
            continue
        indent = len(text) - len(text.lstrip())
        start = indent if indent > _MAX_INDENT else 0
        reserved = sum(len(repeated.text) + 1 for repeated in line.header)
        cost = line.cost_before + _cost_between(above, text, kind, apart=index > above_index + 1)
        yield Cut(above_end, offset + start, cost, index, reserved)
        if not within_lines:
            return
        held = line.cost_within + (cuts.INSIDE_BLOCK if kind in ("code", "table") else 0)
        for end, resumed, cost in cuts.cuts_in_line(text, indent, sentences=kind != "code"):
            yield Cut(offset + end, offset + resumed, held + cost, index, reserved)
        above, above_index, above_end = text, index, offset + len(text)


def _cost_between(above: str, below: str, kind: Kind, *, apart: bool) -> int:
    if kind == "prose" and not apart and is_wrapped(above, below):
        return cuts.WRAPPED_LINE
    # "Run this:" or a bold "**Note**" introduces what follows.
    leads_in = above.endswith(":") or (above.startswith("**") and above.endswith("**"))
    return (cuts.PARAGRAPH if apart else cuts.LINE) + (cuts.AFTER_LEAD_IN if leads_in else 0)


def _clean_lines(lines: Iterable[Line]) -> Iterator[Line]:
    for line in lines:
        if _NOT_ONE_CLEAN_LINE.search(line.text):
            yield from (replace(line, text=part) for part in _LINE_END.split(_storable(line.text)))
        else:
            yield line


def _clean_heading(heading: str) -> str:
    heading = " ".join(_storable(heading).split())
    # The end of a path is its most specific part.
    return heading if len(heading) <= MAX_HEADING_CHARS else "…" + heading[1 - MAX_HEADING_CHARS :]


def _storable(text: str) -> str:
    return UNSTORABLE.sub(lambda match: "" if match[0] == "\x00" else "\ufffd", text)
