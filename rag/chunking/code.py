"""Source code into sections: a function or class each, where the language has a grammar."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from tree_sitter import Node

from istok.rag.chunking.cuts import TINY_CHARS
from istok.rag.chunking.indentation import marked_by_indentation
from istok.rag.chunking.licence import licence_sections
from istok.rag.chunking.packing import MAX_HEADING_CHARS, Line, Section
from istok.rag.chunking.symbols import definition, is_preamble, is_scope
from istok.rag.limits import MAX_CHUNK_CHARS

# Neighbours share a chunk up to this size.
MERGED_CHARS = 700
_MAX_DEPTH = 24


@dataclass(frozen=True, slots=True)
class _Piece:
    """lines[start:end], and the symbols that they define or lie within."""

    start: int
    end: int
    symbols: tuple[str, ...]
    # Not a definition but what lies between them: imports, fields, a closing brace.
    is_gap: bool = False
    # The first lines of a class that is split by method.
    opens: bool = False


def code_sections(lines: Sequence[Line], root: Node | None) -> list[Section]:
    """`root` is their syntax tree, if they could be parsed."""
    lines = list(marked_by_indentation(lines))
    licence = licence_sections(lines)
    start = len(licence[0].lines) if licence else 0
    if root is None:
        return [*licence, Section(lines[start:], kind="code")]
    file = _File(lines)
    pieces = file.merged(list(file.pieces(root, start, len(lines), "", 0)))
    return licence + [
        Section(lines[each.start : each.end], ", ".join(each.symbols), "code") for each in pieces
    ]


class _File:
    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines
        self._offsets = list(accumulate((len(line.text) + 1 for line in lines), initial=0))

    def pieces(self, node: Node, start: int, end: int, owner: str, depth: int) -> Iterator[_Piece]:
        """Covers lines[start:end] with the definitions in `node` and the gaps between them."""
        own = (owner,) if owner else ()
        done = start
        for name, inner, first, last, inner_depth in self._definitions(node, depth):
            # Where definitions share a line, the first one has it.
            first, last = max(first, done), min(last, end)
            if first >= last:
                continue
            yield from self._gap(done, first, own, opens=done == start)
            symbol = f"{owner}.{name}" if owner else name
            if self._size(first, last) <= MAX_CHUNK_CHARS:
                yield _Piece(first, last, (symbol,))
            else:
                yield from self.pieces(inner, first, last, symbol, inner_depth)
            done = last
        yield from self._gap(done, end, own, opens=done == start)

    def merged(self, pieces: Sequence[_Piece]) -> list[_Piece]:
        merged = list(pieces[:1])
        for piece in pieces[1:]:
            last = merged[-1]
            symbols = self._joint_symbols(last, piece)
            has_room = symbols == last.symbols or len(", ".join(symbols)) <= MAX_HEADING_CHARS
            if has_room and self._belong_together(last, piece, is_final=piece is pieces[-1]):
                merged[-1] = _Piece(last.start, piece.end, symbols, last.is_gap and piece.is_gap)
            else:
                merged.append(piece)
        return merged

    def _joint_symbols(self, above: _Piece, below: _Piece) -> tuple[str, ...]:
        if below.is_gap and not below.opens and above.symbols:
            return above.symbols
        # The scrap above a long definition reaches only its first chunk, and must not name the rest.
        if self._size(below.start, below.end) > MAX_CHUNK_CHARS and below.symbols:
            return below.symbols
        return tuple(dict.fromkeys(above.symbols + below.symbols))

    def _belong_together(self, above: _Piece, below: _Piece, *, is_final: bool) -> bool:
        upper, lower = self._size(above.start, above.end), self._size(below.start, below.end)
        total = self._size(above.start, below.end)
        # A scrap joins its neighbour, unless that would get a definition cut that fits on its own.
        if above.is_gap and upper < TINY_CHARS:
            return total <= MAX_CHUNK_CHARS or lower > MAX_CHUNK_CHARS
        if below.is_gap and lower < TINY_CHARS and (is_final or self._only_closes(below)):
            return total <= MAX_CHUNK_CHARS or upper > MAX_CHUNK_CHARS
        return total <= MERGED_CHARS and not below.opens

    def _only_closes(self, piece: _Piece) -> bool:
        return all(line.text.lstrip()[:1] in ")]}" for line in self._lines[piece.start : piece.end])

    def _definitions(self, node: Node, depth: int) -> Iterator[tuple[str, Node, int, int, int]]:
        """The outermost definitions within `node`: name, node, first line, end line and depth."""
        if depth > _MAX_DEPTH:
            return
        preamble: int | None = None
        above_end = -1
        for child in node.named_children:
            first, end = _line_span(child)
            if first > above_end:
                preamble = None
            if is_preamble(child):
                # A comment at the end of a line of code is about that line.
                if preamble is None and first >= above_end:
                    preamble = first
            else:
                if found := definition(child):
                    yield *found, first if preamble is None else preamble, end, depth + 1
                elif is_scope(child) or self._size(first, end) > MAX_CHUNK_CHARS:
                    yield from self._definitions(child, depth + 1)
                preamble = None
            above_end = end

    def _gap(self, start: int, end: int, symbols: tuple[str, ...], *, opens: bool) -> Iterator[_Piece]:
        filled = [index for index in range(start, end) if self._lines[index].text.strip()]
        if filled:
            yield _Piece(filled[0], filled[-1] + 1, symbols, is_gap=True, opens=opens)

    def _size(self, start: int, end: int) -> int:
        return self._offsets[min(end, len(self._lines))] - self._offsets[start] - 1


def _line_span(node: Node) -> tuple[int, int]:
    (first, _), (last, column) = node.start_point, node.end_point
    # Some nodes take in their line's end.
    return first, last + (1 if column or last == first else 0)
