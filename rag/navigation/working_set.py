"""The chunks that a model holds while it follows the code: twenty at most, under lasting numbers."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from istok.rag.limits import MAX_CONTEXT_CHUNKS
from istok.rag.retrieval.context import bounded
from istok.rag.retrieval.ordering import interleaved
from istok.rag.values import Hit

# While the model keeps nothing, a round leaves this many places to the best of what it had.
_LEFT_TO_OLDER = 8
_BEST_OF_FIRST_SEARCH = 4


@dataclass(slots=True)
class Placed:
    """What has become of the chunks that one call brought."""

    numbers: list[int] = field(default_factory=list)
    no_room: list[Hit] = field(default_factory=list)
    # One would have completed a long document, which a model never gets whole.
    withheld: bool = False


class WorkingSet:
    def __init__(self, note_chunks: int, earlier: Sequence[Hit] = ()) -> None:
        """`earlier` are the chunks of a report's earlier sections, whose numbering goes on."""
        self._note_chunks = note_chunks
        # `hits[0]` is `[1]`.
        self.hits = list(earlier)
        self._numbers = {hit.chunk_id: n for n, hit in enumerate(earlier, 1)}
        self.shown: list[int] = []
        self.kept: set[int] = set()
        self.seen: set[int] = set()
        # Those that the model is likeliest to need: the first search's best, and what it has asked for.
        self._best: set[int] = set()
        self._prized: set[int] = set()

    def start(self, hits: Iterable[Hit]) -> None:
        self.shown = [*map(self._number, bounded(hits, note_chunks=self._note_chunks, shown=self.hits))]
        self.seen.update(self.shown)
        self._best = set(self.shown[:_BEST_OF_FIRST_SEARCH])

    def keep(self, numbers: Collection[int], dropped: Collection[int]) -> None:
        """A chunk that has been pushed out comes back when it is kept."""
        self.kept.difference_update(dropped)
        self._prized.difference_update(dropped)
        # A model that chooses has seen the first search's best, and has kept those that it needs.
        self._best = set() if numbers else self._best
        for n in numbers:
            if n in self.seen and len(self.kept) < MAX_CONTEXT_CHUNKS:
                self.kept.add(n)
        self.shown = [n for n in self.shown if n not in dropped]

    def add(self, brought: Sequence[Sequence[Hit]], prized: Collection[Hit]) -> list[Placed]:
        """One round's chunks, call by call. The calls take turns, so each gets its best ones in."""
        placed = [Placed() for _ in brought]
        room = MAX_CONTEXT_CHUNKS - (len(self.kept) or _LEFT_TO_OLDER)
        new: set[int] = set()
        offers = [[(call, hit) for hit in hits] for call, hits in zip(placed, brought, strict=True)]
        for call, hit in interleaved(offers):
            if not bounded([hit], note_chunks=self._note_chunks, shown=self.hits):
                call.withheld = True
            elif len(new) >= room and self._numbers.get(hit.chunk_id) not in new | self.kept:
                call.no_room.append(hit)
            else:
                call.numbers.append(n := self._number(hit))
                new |= {n} - self.kept
                self._prized |= {n} if hit in prized else set()
        older = sorted(self.shown, key=lambda n: (n not in self._best, n not in self._prized))
        self.shown = list(dict.fromkeys([*sorted(self.kept), *sorted(new), *older]))[:MAX_CONTEXT_CHUNKS]
        self.seen.update(self.shown)
        return placed

    @property
    def held(self) -> tuple[Hit, ...]:
        return tuple(self.hits[n - 1] for n in self.shown)

    def _number(self, hit: Hit) -> int:
        if hit.chunk_id not in self._numbers:
            self.hits.append(hit)
        return self._numbers.setdefault(hit.chunk_id, len(self.hits))
