"""The chunks around a hit, so that a list or a procedure that spans several arrives whole."""

import re
from itertools import takewhile

import sqlalchemy as sa

from istok.rag.limits import MAX_CONTEXT_CHUNKS
from istok.rag.store.rows import HIT_ROWS, hit_of
from istok.rag.store.tables import chunks, documents
from istok.rag.values import Hit

_NUMBERED_TITLE = re.compile(r"(?:(?:шаг|этап|step|stage) *)?\d+\b", re.IGNORECASE)
# With no headings to go by, how far a passage is followed each way.
_BLIND_REACH = 1
_LIST_ITEM = re.compile(r"^\s*(?:\d+[.)]|[-*+•]|(?:шаг|step) \d+\W?) ", re.IGNORECASE | re.MULTILINE)


def rest_of_section(connection: sa.Connection, hit: Hit) -> list[Hit]:
    """The other chunks of the hit's section, those after it first."""
    near = chunks.c.position.between(hit.position - MAX_CONTEXT_CHUNKS, hit.position + MAX_CONTEXT_CHUNKS)
    rows = HIT_ROWS.where(documents.c.uri == hit.document.uri, chunks.c.current, near).order_by(
        chunks.c.position
    )
    others = [hit_of(row) for row in connection.execute(rows)]
    parent, _, title = hit.chunk.heading.rpartition(" > ")
    # "Step 3" is a section of its own, but the procedure is the section above it.
    section = parent if _NUMBERED_TITLE.match(title) else hit.chunk.heading

    def belongs(other: Hit) -> bool:
        heading = other.chunk.heading
        if not hit.chunk.heading:
            goes_on = other.chunk.kind == "table" or _LIST_ITEM.search(other.chunk.text) is not None
            return goes_on or abs(other.position - hit.position) <= _BLIND_REACH
        if not section:
            return _NUMBERED_TITLE.match(heading) is not None
        return heading == section or heading.startswith((f"{section} > ", f"{section}."))

    after = takewhile(belongs, (other for other in others if other.position > hit.position))
    before = takewhile(belongs, (other for other in reversed(others) if other.position < hit.position))
    return [*after, *before]
