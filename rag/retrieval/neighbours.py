"""The chunks around a hit, so that a list or a procedure that spans several arrives whole."""

import re
from functools import partial
from itertools import takewhile

import sqlalchemy as sa

from istok.rag.limits import MAX_CONTEXT_CHUNKS
from istok.rag.store.rows import HIT_ROWS, hit_of
from istok.rag.store.tables import IN_SEARCH, chunks, documents
from istok.rag.values import Hit

_NUMBERED_TITLE = re.compile(r"(?:(?:шаг|этап|step|stage) *)?\d+\b", re.IGNORECASE)
# With no headings to go by, how far a passage is followed each way.
_BLIND_REACH = 1
_LIST_ITEM = re.compile(r"^\s*(?:\d+[.)]|[-*+•]|(?:шаг|step) \d+\W?) ", re.IGNORECASE | re.MULTILINE)


def rest_of_section(connection: sa.Connection, hit: Hit) -> list[Hit]:
    """The other chunks of the hit's section, those after it first."""
    others = _between(connection, hit, -MAX_CONTEXT_CHUNKS, MAX_CONTEXT_CHUNKS)
    belongs = partial(is_in_section, hit)
    after = takewhile(belongs, (other for other in others if other.position > hit.position))
    before = takewhile(belongs, (other for other in reversed(others) if other.position < hit.position))
    return [*after, *before]


def is_in_section(hit: Hit, other: Hit) -> bool:
    if not hit.chunk.heading:
        goes_on = other.chunk.kind == "table" or _LIST_ITEM.search(other.chunk.text) is not None
        return goes_on or abs(other.position - hit.position) <= _BLIND_REACH
    parent, _, title = hit.chunk.heading.rpartition(" > ")
    # "Step 3" is a section of its own, but the procedure is the section above it.
    section, heading = parent if _NUMBERED_TITLE.match(title) else hit.chunk.heading, other.chunk.heading
    if not section:
        return _NUMBERED_TITLE.match(heading) is not None
    return heading == section or heading.startswith((f"{section} > ", f"{section}."))


def around(connection: sa.Connection, hit: Hit, reach: int) -> list[Hit]:
    return [other for other in _between(connection, hit, -reach, reach) if other.position != hit.position]


def next_chunk(connection: sa.Connection, hit: Hit) -> list[Hit]:
    return _between(connection, hit, 1, 1)


def head_of_definition(connection: sa.Connection, hit: Hit) -> list[Hit]:
    """The first chunk of a function or class that is too long for one, if the hit is a later one."""
    symbol = hit.chunk.heading.partition(", ")[0]
    before = _between(connection, hit, -MAX_CONTEXT_CHUNKS, -1) if symbol else []
    own = takewhile(lambda other: symbol in other.chunk.heading.split(", "), reversed(before))
    return list(own)[-1:]


def _between(connection: sa.Connection, hit: Hit, first: int, last: int) -> list[Hit]:
    """The chunks of the hit's document at these distances from it."""
    near = chunks.c.position.between(hit.position + first, hit.position + last)
    rows = HIT_ROWS.where(documents.c.uri == hit.document.uri, IN_SEARCH, near)
    return [hit_of(row) for row in connection.execute(rows.order_by(chunks.c.position))]
