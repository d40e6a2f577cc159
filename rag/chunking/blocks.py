"""The nested blocks that a parser has found in code, configuration or a schema, into sections."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice, takewhile

from istok.rag.chunking.cuts import TINY_CHARS, WORD
from istok.rag.chunking.packing import LONGEST_LINE, MAX_HEADING_CHARS, TARGET_CHARS, Line, Section
from istok.rag.limits import MAX_CHUNK_CHARS

# Neighbouring definitions share a chunk up to this size.
MERGED_CHARS = 700
LICENCE_HEADING = "Licence header"
_HEAD_LINES = 120
# A shebang, an encoding, a build tag or an XML declaration may stand above a licence.
_MAX_PROLOGUE_CHARS = 120
_COMMENT = re.compile(
    r"\s*(/\*.*?\*/[ \t]*$|<!--.*?-->[ \t]*$|<\?(?:php|xml[^\n]*)$|(#|//|--|;)[^\n]*(?:\n[ \t]*\2[^\n]*)*)",
    re.DOTALL | re.MULTILINE,
)
_NOTICE = re.compile(r"\b(?:copyright|licen[sc]ed?)\b", re.IGNORECASE)
# A comment that first describes the file at length is about the file.
_NOTICE_WITHIN_WORDS = 15

_COST_PER_COLUMN = 12
_MAX_COLUMNS = 20
_PREAMBLE = ("#", "//", "/*", "*", "--", "@", "<!--")
_CLOSER = re.compile(r"[)\]}]|</|(?:end|fi|done|esac|else|elif|except|finally|catch)\b")


@dataclass(frozen=True, slots=True)
class Block:
    # Its whole heading, outermost name first.
    path: tuple[str, ...]
    # Its first and last line, counted from 1.
    lines: tuple[int, int]
    children: Sequence["Block"] = ()
    # A thing of its own, such as a service or a table, which shares no chunk with its neighbours.
    stands_alone: bool = False


@dataclass(frozen=True, slots=True)
class _Piece:
    """lines[start:end], and the paths of the blocks in them."""

    start: int
    end: int
    paths: tuple[tuple[str, ...], ...]
    # The block that stands alone and that it is the whole or a part of.
    within: Block | None = None
    # Not a block but what lies between them: imports, fields, a closing brace.
    is_gap: bool = False
    # The first lines of a block that is split, such as a class that is split by method.
    opens: bool = False


def block_sections(source: Iterable[Line], blocks: Sequence[Block], is_code: bool = False) -> list[Section]:
    """A block stays whole where it fits, with the comments above it. A longer one is cut between its own."""
    rest = _marked_by_indentation(source)
    lines = list(islice(rest, max((block.lines[1] for block in blocks), default=0)))
    for head_line in islice(rest, max(_HEAD_LINES - len(lines), 0)):
        lines.append(head_line)
        if len(head_line.text) > LONGEST_LINE:
            break
    # What follows the blocks is a section of its own once it is longer than a chunk, however long it goes on.
    size = 0
    while size <= MAX_CHUNK_CHARS and (line := next(rest, None)):
        lines.append(line)
        size += len(line.text.strip())
    licence, file = _licence_sections(lines), _File(lines, is_code)
    whole = _Piece(len(licence[0].lines) if licence else 0, len(lines), ())
    pieces = file.merged([*file.pieces(whole, blocks)])
    sections = [*licence, *(Section(lines[each.start : each.end], _heading(each), "code") for each in pieces)]
    return [*sections[:-1], *(replace(last, more=rest) for last in sections[-1:])]


class _File:
    def __init__(self, lines: Sequence[Line], is_code: bool) -> None:
        self._lines, self._is_code = lines, is_code
        self._offsets = list(accumulate((len(line.text) + 1 for line in lines), initial=0))

    def pieces(self, outer: _Piece, blocks: Sequence[Block]) -> Iterator[_Piece]:
        """Covers the lines of `outer` with its blocks and what lies between them."""
        done = outer.start
        for block in blocks:
            # Where blocks share a line, the first one has it.
            first, end = max(block.lines[0] - 1, done), min(block.lines[1], outer.end)
            if first >= end:
                continue
            end = self._after_comments(first, end, outer.end)
            is_split = self._size(first, end) > MAX_CHUNK_CHARS or _holds_one_that_stands_alone(block)
            # Comments and the outer block's opening line go with it, unless that would get it cut.
            # A definition has its comments already.
            if not self._is_code and self._size(done, first if is_split else end) <= MAX_CHUNK_CHARS:
                first = done
            yield from self._gap(outer, done, first)
            piece = _Piece(first, end, (block.path,), block if block.stands_alone else outer.within)
            yield from self.pieces(piece, block.children) if is_split else (piece,)
            done = end
        yield from self._gap(outer, done, outer.end)

    def _gap(self, outer: _Piece, start: int, end: int) -> Iterator[_Piece]:
        if filled := [index for index in range(start, end) if self._lines[index].text.strip()]:
            yield replace(outer, start=filled[0], end=filled[-1] + 1, is_gap=True, opens=start == outer.start)

    def merged(self, pieces: Sequence[_Piece]) -> list[_Piece]:
        merged = list(pieces[:1])
        for below in pieces[1:]:
            above = merged[-1]
            paths = tuple(dict.fromkeys(filter(None, above.paths + below.paths)))
            if below.is_gap and not below.opens and above.paths:
                paths = above.paths
            # The scrap above a long block reaches only its first chunk, and must not name the rest.
            elif self._size(below.start, below.end) > MAX_CHUNK_CHARS and below.paths:
                paths = below.paths
            is_gap = above.is_gap and below.is_gap
            both = _Piece(above.start, below.end, paths, above.within or below.within, is_gap)
            has_room = paths == above.paths or len(_heading(both)) <= MAX_HEADING_CHARS
            is_one = has_room and self._belong_together(above, below, is_final=below is pieces[-1])
            merged[-1:] = [both] if is_one else [above, below]
        return merged

    def _belong_together(self, above: _Piece, below: _Piece, *, is_final: bool) -> bool:
        upper, lower = self._size(above.start, above.end), self._size(below.start, below.end)
        total = self._size(above.start, below.end)
        # A scrap joins its neighbour, unless that would get a block cut that fits on its own.
        if (above.is_gap or not any(above.paths)) and upper < TINY_CHARS:
            return total <= MAX_CHUNK_CHARS or lower > MAX_CHUNK_CHARS
        closes = (line.text.lstrip()[:1] in ")]}" for line in self._lines[below.start : below.end])
        is_tail = all(closes) if self._is_code else not below.opens
        if below.is_gap and lower < TINY_CHARS and (is_final or is_tail):
            return total <= MAX_CHUNK_CHARS or upper > MAX_CHUNK_CHARS
        limit = MAX_CHUNK_CHARS if above.within or upper < TINY_CHARS else TARGET_CHARS["code"]
        is_near = above.within is below.within and not below.opens
        return is_near and total <= (MERGED_CHARS if self._is_code else limit)

    def _after_comments(self, first: int, end: int, limit: int) -> int:
        """Comments just below a block that are indented further than its first line are a part of it."""
        inner = " " * (len(self._lines[first].text) - len(self._lines[first].text.lstrip()) + 1)
        while end < limit and (text := self._lines[end].text).startswith(inner) and text.lstrip()[:1] == "#":
            end += 1
        return end

    def _size(self, start: int, end: int) -> int:
        return self._offsets[end] - self._offsets[start] - 1


def _holds_one_that_stands_alone(block: Block) -> bool:
    return any(child.stands_alone or _holds_one_that_stands_alone(child) for child in block.children)


def _heading(piece: _Piece) -> str:
    """The path that its blocks have in common, or else their outermost names."""
    levels = takewhile(lambda names: len(set(names)) == 1, zip(*piece.paths, strict=False))
    outermost = ", ".join(dict.fromkeys(path[0] for path in piece.paths if path))
    return " > ".join(names[0] for names in levels) or outermost


def _licence_sections(lines: Sequence[Line]) -> list[Section]:
    """A licence at the top says nothing about the code below it, and is a section of its own."""
    head = "\n".join(line.text[:500] for line in lines[:_HEAD_LINES])
    position = 0
    while position <= _MAX_PROLOGUE_CHARS and (comment := _COMMENT.match(head, position)):
        position = comment.end()
        opening = " ".join(re.findall(r"\w+", comment[1])[:_NOTICE_WITHIN_WORDS])
        # A comment's pattern runs on to a later one when code follows it on its line.
        is_one_comment = not re.search(r"\*/|-->", comment[1].rstrip()[:-2])
        if len(comment[1]) >= TINY_CHARS and _NOTICE.search(opening) and is_one_comment:
            return [Section(lines[: head.count("\n", 0, position) + 1], LICENCE_HEADING, "code")]
    return []


def _marked_by_indentation(lines: Iterable[Line]) -> Iterator[Line]:
    """Prefer cuts at outer levels, and keep comments with the code below them."""
    above = ""
    for line in lines:
        code = line.text.lstrip()
        columns = len(line.text[: len(line.text) - len(code)].expandtabs(4))
        line.cost_before += _COST_PER_COLUMN * min(columns, _MAX_COLUMNS)
        if above.startswith(_PREAMBLE) or _CLOSER.match(code):
            line.cost_before += WORD
        above = code
        yield line
