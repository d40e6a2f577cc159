"""Where text may be cut, what each cut costs, and the cheapest way to cut a section.

As in breaking a paragraph into lines, the costs of the cuts and of the chunks' sizes are minimised together.
That balances the chunks, and an edit moves only the cuts near it, so few chunks are embedded again.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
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

TINY_CHARS = 150
_TINY_COST = 400
# No stretch longer than this is left without a possible cut.
_STRETCH = 200
_CROWDED = 32
_WORD_END = re.compile(r".{60,}\S(?=\s)", re.DOTALL)
_TOKEN_END = re.compile(r".{60,}[,;}>&|/]", re.DOTALL)
_SPACE = re.compile(r"\s*")


class Cut(NamedTuple):
    # One chunk ends at `end` and the next begins at `start`; only white space lies between.
    end: int
    start: int
    cost: int
    # The line on which the next chunk begins, and the room that a repeated header takes in it.
    line: int
    reserved: int


def cuts_in_line(text: str, start: int, *, sentences: bool) -> Iterator[tuple[int, int, int]]:
    """(end, start, cost) of the cuts within a line that has no trailing space."""
    for stop in (*(sentence_ends(text) if sentences else ()), len(text)):
        while stop - start > _STRETCH:
            limit = start + _STRETCH
            gap = _WORD_END.match(text, start, limit) or _TOKEN_END.match(text, start, limit)
            end = gap.end() if gap else start + len(text[start:limit].rstrip())
            start = _after_space(text, end)
            yield end, start, WORD if gap or start > end else INSIDE_WORD
        if stop < len(text):
            start = _after_space(text, stop)
            yield stop, start, SENTENCE


def cheapest(cuts: Sequence[Cut], target: int) -> list[Cut]:
    """The best of `cuts`, always with the first and the last, which are the text's two ends."""
    cuts = _thinned(cuts)
    size_costs = _size_costs(target)
    origins = [cut.start - cut.reserved for cut in cuts]
    totals, previous = [0.0], [0]
    for index in range(1, len(cuts)):
        end = cuts[index].end
        best, best_from = float("inf"), index - 1
        for earlier in range(index - 1, -1, -1):
            size = end - origins[earlier]
            if size <= MAX_CHUNK_CHARS:
                total = totals[earlier] + size_costs[size]
                if total < best:
                    best, best_from = total, earlier
            elif size - cuts[earlier].reserved > MAX_CHUNK_CHARS:
                break
        totals.append(best + cuts[index].cost)
        previous.append(best_from)
    chosen = [len(cuts) - 1]
    while chosen[-1]:
        chosen.append(previous[chosen[-1]])
    return [cuts[index] for index in reversed(chosen)]


@cache
def _size_costs(target: int) -> list[float]:
    # Too long is worse than too short: the encoders read only the start of a long chunk.
    return [
        (300 if size > target else 100) * (size / target - 1) ** 2 + (_TINY_COST if size < TINY_CHARS else 0)
        for size in range(MAX_CHUNK_CHARS + 1)
    ]


def _thinned(cuts: Sequence[Cut]) -> Sequence[Cut]:
    """Of cuts that crowd together, the cheapest: a file of a million short lines must not take minutes."""
    if len(cuts) < 300:
        return cuts
    kept = list(cuts[:2])
    for cut in cuts[2:-1]:
        if cut.start // _CROWDED != kept[-1].end // _CROWDED:
            kept.append(cut)
        elif cut.cost < kept[-1].cost:
            kept[-1] = cut
    return [*kept, cuts[-1]]


def _after_space(text: str, offset: int) -> int:
    space = _SPACE.match(text, offset)
    return space.end() if space else offset
