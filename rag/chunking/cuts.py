"""Where text may be cut, what each cut costs, and the cheapest way to cut a section.

As in breaking a paragraph into lines, the costs of the cuts and of the chunks' sizes are minimised together.
That balances the chunks, and an edit moves only the cuts near it, so few chunks are embedded again.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from istok.rag.limits import MAX_CHUNK_CHARS
from istok.rag.text.sentences import sentence_ends

# What a cut costs. For scale: a chunk of half the target size costs 25, and the largest one about 400.
PARAGRAPH = 0
LINE = 15
SENTENCE = 30
AFTER_LEAD_IN = 50
WRAPPED_LINE = 80
WORD = 200
INSIDE_WORD = 600
INSIDE_BLOCK = 2000
AFTER_HEADING = 20000
# A gain that outweighs all of these.
CERTAIN = -1_000_000

TINY_CHARS = 150
_TINY_COST = 400
# No stretch longer than this is left without a possible cut.
_STRETCH = 200
_CROWDED = 32
_FEW_CUTS = 300
# After every so many possible cuts, those that nothing further down can change are given out.
BATCH_CUTS = 5000
# Among rows of one length, equally good ways to cut may never meet. One is taken after this many characters.
_LONGEST_DOUBT = 2_000_000
_WORD_END = re.compile(r".{60,}\S(?=\s)", re.DOTALL)
_TOKEN_END = re.compile(r".{60,}[,;}>&|/]", re.DOTALL)
_NO_SPACE = re.compile(r"\S|\Z")


class Cut(NamedTuple):
    # One chunk ends at `end` and the next begins at `start`; only white space lies between.
    end: int
    start: int
    cost: int
    # The room that a repeated header takes in the next chunk.
    reserved: int


@dataclass(slots=True, eq=False)
class _Path:
    """The cheapest way to reach a cut."""

    cut: Cut
    # Where a chunk after the cut would begin if its repeated header stood in the text.
    origin: int
    total: float
    # None for the last cut that has been given out.
    previous: "_Path | None"


def cuts_in_line(text: str, start: int, *, sentences: bool) -> Iterator[tuple[int, int, int]]:
    """(end, start, cost) of the cuts within a line that has no trailing space."""
    for stop in (*(sentence_ends(text) if sentences else ()), len(text)):
        while stop - start > _STRETCH:
            limit = start + _STRETCH
            gap = _WORD_END.match(text, start, limit) or _TOKEN_END.match(text, start, limit)
            end = gap.end() if gap else start + len(text[start:limit].rstrip())
            start = next(_NO_SPACE.finditer(text, end)).start()
            yield end, start, WORD if gap or start > end else INSIDE_WORD
        if stop < len(text):
            start = next(_NO_SPACE.finditer(text, stop)).start()
            yield stop, start, SENTENCE


def cheapest(cuts: Iterator[Cut], target: int) -> Iterator[Cut]:
    """The best of `cuts`, always with the first and the last, which are the text's two ends."""
    cuts, size_costs = _thinned(cuts), _size_costs(target)
    yield (first := next(cuts))
    settled = _Path(first, first.start - first.reserved, 0.0, None)
    # The paths to the cuts at which the next chunk could begin.
    near = deque([settled])
    for count, cut in enumerate(cuts, 1):
        end, best, previous = cut.end, float("inf"), near[-1]
        while near and end - near[0].cut.start > MAX_CHUNK_CHARS:
            near.popleft()
        for path in reversed(near):
            size = end - path.origin
            if size <= MAX_CHUNK_CHARS and (total := path.total + size_costs[size]) < best:
                best, previous = total, path
        near.append(_Path(cut, cut.start - cut.reserved, best + cut.cost, previous))
        if count % BATCH_CUTS == 0:
            if end - settled.cut.end > _LONGEST_DOUBT and all(cut.cost <= path.cut.cost for path in near):
                near = deque([near[-1]])
            settled = _shared_part(near)
            yield from _taken(settled)
    yield from _taken(near[-1])


def _shared_part(paths: Iterable[_Path]) -> _Path:
    ends = set(paths)
    while len(ends) > 1:
        last = max(ends, key=lambda path: path.cut.start)
        ends.remove(last)
        ends.add(last.previous or last)
    return ends.pop()


def _taken(path: _Path) -> list[Cut]:
    """The path's cuts that have not been given out. It then lets go of them."""
    chosen, step = [], path
    while step.previous:
        chosen.append(step.cut)
        step = step.previous
    path.previous = None
    return chosen[::-1]


@cache
def _size_costs(target: int) -> list[float]:
    # Too long is worse than too short: the encoders read only the start of a long chunk.
    return [
        (300 if size > target else 100) * (size / target - 1) ** 2 + (_TINY_COST if size < TINY_CHARS else 0)
        for size in range(MAX_CHUNK_CHARS + 1)
    ]


def _thinned(cuts: Iterator[Cut]) -> Iterator[Cut]:
    """Of cuts that crowd together, the cheapest: a file of a million short lines must not take minutes."""
    head = list(islice(cuts, _FEW_CUTS))
    if len(head) < _FEW_CUTS:
        yield from head
        return
    yield head[0]
    kept, cut = head[1:3]
    for following in chain(head[3:], cuts):
        if cut.start // _CROWDED != kept.end // _CROWDED:
            yield kept
            kept = cut
        elif cut.cost < kept.cost:
            kept = cut
        cut = following
    yield from (kept, cut)
