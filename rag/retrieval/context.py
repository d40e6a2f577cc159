"""The one place that bounds what a model may be given."""

from collections import Counter
from collections.abc import Iterable

from istok.rag.limits import MAX_CONTEXT_CHUNKS, WHOLE_NOTE_CHUNKS
from istok.rag.values import Hit


def bounded(hits: Iterable[Hit], limit: int = MAX_CONTEXT_CHUNKS) -> tuple[Hit, ...]:
    """The first distinct hits, up to the limit, and never the whole of a document longer than a note."""
    chosen: dict[str, Hit] = {}
    taken: Counter[str] = Counter()
    for hit in hits:
        if len(chosen) == min(limit, MAX_CONTEXT_CHUNKS):
            break
        completes_document = WHOLE_NOTE_CHUNKS < hit.document_chunks <= taken[hit.document.uri] + 1
        if hit.chunk_id not in chosen and not completes_document:
            chosen[hit.chunk_id] = hit
            taken[hit.document.uri] += 1
    return tuple(chosen.values())
