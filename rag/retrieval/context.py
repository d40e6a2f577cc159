"""The one place that bounds what a model may be given."""

from collections import Counter
from collections.abc import Iterable

from istok.rag.limits import MAX_CONTEXT_CHUNKS, WHOLE_NOTE_CHUNKS
from istok.rag.values import Hit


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
