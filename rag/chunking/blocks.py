"""The nested blocks that a parser has found in YAML, JSON, proto or SQL, into sections."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice, takewhile

from istok.rag.chunking.cuts import TINY_CHARS
from istok.rag.chunking.indentation import marked_by_indentation
from istok.rag.chunking.licence import HEAD_LINES, licence_sections
from istok.rag.chunking.packing import LONGEST_LINE, MAX_HEADING_CHARS, TARGET_CHARS, Line, Section
from istok.rag.limits import MAX_CHUNK_CHARS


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
    within: Block | None


def block_sections(source: Iterable[Line], blocks: Sequence[Block]) -> list[Section]:
    """A block stays whole where it fits, with the comments above it. A longer one is cut between its own."""
    rest = marked_by_indentation(source)
    lines = list(islice(rest, max((block.lines[1] for block in blocks), default=0)))
    for head_line in islice(rest, max(HEAD_LINES - len(lines), 0)):
        lines.append(head_line)
        if len(head_line.text) > LONGEST_LINE:
            break
    # What follows the blocks is a section of its own once it is longer than a chunk, however long it goes on.
    size = 0
    while size <= MAX_CHUNK_CHARS and (line := next(rest, None)):
        lines.append(line)
        size += len(line.text.strip())
    licence = licence_sections(lines)
    file = _File(lines)
    whole = _Piece(len(licence[0].lines) if licence else 0, len(lines), ((),), None)
    pieces = file.merged(file.pieces(whole, blocks))
    sections = [*licence, *(Section(lines[each.start : each.end], _heading(each), "code") for each in pieces)]
    return [*sections[:-1], *(replace(last, more=rest) for last in sections[-1:])]


class _File:
    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines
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
            # Comments and the opening line of the outer block go with it, unless that would get it cut.
            lead = self._size(done, first if is_split else end)
            if lead > MAX_CHUNK_CHARS:
                yield replace(outer, start=done, end=first)
                done = first
            piece = _Piece(done, end, (block.path,), block if block.stands_alone else outer.within)
            yield from self.pieces(piece, block.children) if is_split else (piece,)
            done = end
        if any(line.text.strip() for line in self._lines[done : outer.end]):
            # A scrap with no path, such as a closing brace, joins whatever is above it.
            is_scrap = done > outer.start and self._size(done, outer.end) < TINY_CHARS
            yield replace(outer, start=done, paths=() if is_scrap else outer.paths)

    def merged(self, pieces: Iterator[_Piece]) -> list[_Piece]:
        merged: list[_Piece] = []
        for piece in pieces:
            if merged and self._belong_together(merged[-1], piece):
                above = merged[-1]
                if self._is_nameless_scrap(above) and piece.within:
                    merged[-1] = replace(piece, start=above.start)
                else:
                    paths = tuple(dict.fromkeys(above.paths + piece.paths))
                    merged[-1] = replace(above, end=piece.end, paths=paths)
            else:
                merged.append(piece)
        return merged

    def _belong_together(self, above: _Piece, below: _Piece) -> bool:
        if below.paths and above.within is not below.within and not self._is_nameless_scrap(above):
            return False
        has_scrap = not below.paths or self._size(above.start, above.end) < TINY_CHARS
        limit = MAX_CHUNK_CHARS if has_scrap or above.within else TARGET_CHARS["code"]
        return self._size(above.start, below.end) <= limit

    def _is_nameless_scrap(self, piece: _Piece) -> bool:
        """Such as the `version` above a compose file's first service."""
        return not any(piece.paths) and self._size(piece.start, piece.end) < TINY_CHARS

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
    return " > ".join(names[0] for names in levels) or outermost[:MAX_HEADING_CHARS]
