"""The one place that bounds what a model may be given."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from istok.rag.limits import MAX_CONTEXT_CHUNKS, WHOLE_NOTE_CHUNKS
from istok.rag.values import Evidence, Hit

# A model's own search brings this many chunks, and keeps in the request those among its first few.
_BROUGHT_BY_A_SEARCH = 6
_KEPT_BY_A_SEARCH = 4


def bounded(
    hits: Iterable[Hit],
    limit: int = MAX_CONTEXT_CHUNKS,
    *,
    note_chunks: int = WHOLE_NOTE_CHUNKS,
    shown: Iterable[Hit] = (),
) -> tuple[Hit, ...]:
    """The first distinct hits, up to the limit, and never the whole of a document longer than a note.

    `note_chunks` is ISTOK_SHORT_NOTE_CHUNKS. `shown` are the hits of the answer's earlier requests: they
    count towards the whole of their documents, and may be chosen again.
    """
    seen = {hit.chunk_id: hit for hit in shown}
    taken = Counter(hit.document.uri for hit in seen.values())
    chosen: dict[str, Hit] = {}
    for hit in hits:
        if len(chosen) == min(limit, MAX_CONTEXT_CHUNKS):
            break
        if hit.chunk_id not in seen:
            if note_chunks < hit.document_chunks <= taken[hit.document.uri] + 1:
                continue
            seen[hit.chunk_id] = hit
            taken[hit.document.uri] += 1
        chosen.setdefault(hit.chunk_id, hit)
    return tuple(chosen.values())


@dataclass(frozen=True, slots=True)
class Context:
    """The chunks of one answer. `evidence.hits[0]` is `[1]` in every request, so the hits only grow."""

    evidence: Evidence
    # The numbers of the chunks that the next request holds, the last to be dropped first.
    shown: tuple[int, ...] = ()
    # The numbers of the chunks that the latest of the model's own searches has found.
    found: tuple[int, ...] = ()

    @classmethod
    def first(cls, evidence: Evidence, note_chunks: int) -> Self:
        hits = bounded(evidence.hits, note_chunks=note_chunks)
        return cls(replace(evidence, hits=hits), tuple(range(1, len(hits) + 1)))

    def widened(self, search: Evidence, note_chunks: int) -> Self:
        """The context with a search's best chunks, in place of the weakest ones that it had."""
        known = self.evidence.hits
        numbers = {hit.chunk_id: n for n, hit in enumerate(known, 1)}
        on_show = {known[n - 1].chunk_id for n in self.shown}
        again = [hit for hit in search.hits[:_KEPT_BY_A_SEARCH] if hit.chunk_id in on_show]
        others = (hit for hit in search.hits if hit.chunk_id not in on_show)
        brought = bounded(others, _BROUGHT_BY_A_SEARCH, note_chunks=note_chunks, shown=known)
        new = [hit for hit in brought if hit.chunk_id not in numbers]
        numbers |= {hit.chunk_id: n for n, hit in enumerate(new, len(known) + 1)}
        found = tuple(numbers[hit.chunk_id] for hit in (*again, *brought))
        evidence = replace(
            self.evidence,
            hits=(*known, *new),
            warnings=tuple(dict.fromkeys((*self.evidence.warnings, *search.warnings))),
        )
        return type(self)(evidence, tuple(dict.fromkeys((*found, *self.shown)))[:MAX_CONTEXT_CHUNKS], found)
