"""Sections of lines into chunks. Every reader ends here, so the size limit is enforced here."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise, tee

from istok.rag.chunking import cuts
from istok.rag.chunking.cuts import Cut
from istok.rag.chunking.spool import spooled
from istok.rag.limits import MAX_CHUNK_CHARS, UNSTORABLE
from istok.rag.text.sentences import is_wrapped
from istok.rag.values import Chunk, Kind

TARGET_CHARS: dict[Kind, int] = {"prose": 700, "table": 700, "chat": 700, "code": 1000}
WHOLE_CHARS: dict[Kind, int] = {"prose": 900, "table": 900, "chat": 900, "code": MAX_CHUNK_CHARS}
MAX_HEADING_CHARS = 300
MAX_HEADER_CHARS = 700
# A longer line comes in pieces. No parser takes this much text, so none gives a line number past such a line.
LONGEST_LINE = 2**21
_MAX_INDENT = 120

_NOT_ONE_CLEAN_LINE = re.compile("[\n\r\x00\ud800-\udfff]")
_LINE_END = re.compile(r"\r\n?|\n")
_PADDING = re.compile(r"([ -])\1{3,}")


class Continued(str):
    """More of the line above, which is too long to be held whole."""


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
    # The further lines of a long section. They can be read once, and only before the next section is.
    more: Iterable[Line] = ()


# Every section goes through it before it is cut, so that no reader can forget to mask.
REWRITE: ContextVar[Callable[[Section], Section] | None] = ContextVar("rewrite", default=None)


def pack(sections: Iterable[Section]) -> Sequence[Chunk]:
    return spooled(chunk for section in sections for chunk in _section_chunks(section))


def numbered_lines(text: str) -> list[Line]:
    # Not splitlines(): editors do not count a form feed or U+2028 as a new line.
    return list(numbered(text.split("\n")))


def numbered(lines: Iterable[str]) -> Iterator[Line]:
    number = 0
    for line in lines:
        number += not isinstance(line, Continued)
        # Within a chunk, two pieces of one line would read as two lines.
        yield Line(line, f"L{number}", cuts.CERTAIN if isinstance(line, Continued) else 0)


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
    ends = accumulate(len(line.text) + 1 for line in lines)
    kept = tuple(lines[: sum(end <= MAX_HEADER_CHARS + 1 for end in ends)])
    return kept or tuple(Line(line.text[: MAX_HEADER_CHARS - 1] + "…", line.place) for line in lines[:1])


def _section_chunks(section: Section) -> Iterator[Chunk]:
    section = replace(section, lines=(), more=_clean_lines(chain(section.lines, section.more)))
    if rewrite := REWRITE.get():
        section = rewrite(section)
    ahead, lines = tee(_with_offsets(section.more))
    heading = " ".join(_storable(section.heading).split())
    # The end of a path is its most specific part.
    heading = heading if len(heading) <= MAX_HEADING_CHARS else "…" + heading[1 - MAX_HEADING_CHARS :]
    offset, line = -1, Line("", "")
    for opening, closing in pairwise(_chosen_cuts(ahead, section.kind)):
        while offset + len(line.text) < opening.start:
            offset, line = next(lines)
        own, texts = [line], [line.text[opening.start - offset : closing.end - offset]]
        while offset + len(line.text) < closing.end:
            offset, line = next(lines)
            own.append(line)
            texts.append(line.text[: closing.end - offset])
        body = "\n".join(texts)
        header = own[0].header
        is_mostly_rows = 2 * sum(len(line.text) for line in own if line.header) > len(body)
        yield Chunk(
            text="\n".join([*(line.text for line in header), body]),
            places=tuple(line.place for line in (*header, *own)),
            heading=heading,
            kind="table" if header or is_mostly_rows else section.kind,
            header_lines=len(header),
        )


def _with_offsets(lines: Iterable[Line]) -> Iterator[tuple[int, Line]]:
    offset = 0
    for line in lines:
        yield offset, line
        offset += len(line.text) + 1


def _chosen_cuts(lines: Iterator[tuple[int, Line]], kind: Kind) -> Iterable[Cut]:
    head, end = [], 0
    for offset, line in lines:
        head.append((offset, line))
        if text := line.text.rstrip():
            end = offset + len(text)
        if end > WHOLE_CHARS[kind]:
            break
    if not end:
        return ()
    possible = _possible_cuts(chain(head, lines), kind)
    if end <= WHOLE_CHARS[kind] and not head[0][1].header:
        return next(possible), Cut(end, end, 0, 0)
    return cuts.cheapest(possible, TARGET_CHARS[kind])


def _possible_cuts(lines: Iterable[tuple[int, Line]], kind: Kind) -> Iterator[Cut]:
    above, above_index, above_end, reserved = "", 0, 0, 0
    header: tuple[Line, ...] = ()
    for index, (offset, line) in enumerate(lines):
        text = line.text.rstrip()
        if not text:
            continue
        indent = len(text) - len(text.lstrip())
        start = indent if indent > _MAX_INDENT else 0
        if line.header is not header:
            header, reserved = line.header, sum(len(repeated.text) + 1 for repeated in line.header)
        cost = line.cost_before + _cost_between(above, text, kind, apart=index > above_index + 1)
        yield Cut(above_end, offset + start, cost, reserved)
        held = line.cost_within + (cuts.INSIDE_BLOCK if kind in ("code", "table") else 0)
        for end, resumed, cost in cuts.cuts_in_line(text, indent, sentences=kind != "code"):
            yield Cut(offset + end, offset + resumed, held + cost, reserved)
        above, above_index, above_end = text, index, offset + len(text)
    yield Cut(above_end, above_end, 0, 0)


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


def _storable(text: str) -> str:
    return UNSTORABLE.sub(lambda match: "" if match[0] == "\x00" else "\ufffd", text)
