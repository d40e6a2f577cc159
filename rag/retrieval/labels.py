"""Each hit's service and date, so that a reader can tell whose it is and which of two sources is newer."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from istok.rag.store.tables import IN_SEARCH, chunks, documents
from istok.rag.systems.system_map import SystemMap
from istok.rag.text.dates import dates_in
from istok.rag.values import Hit

# A document states its own date on a short line near its top. Further down, a date is about something else.
_OPENING_LINES = 6
_LONGEST_DATELINE = 120


def labelled(connection: sa.Connection, system: SystemMap, hits: Sequence[Hit]) -> tuple[Hit, ...]:
    of_prose = {hit.document.uri for hit in hits if hit.chunk.kind == "prose"}
    first_chunks = sa.select(documents.c.uri, chunks.c.text).join(chunks)
    rows = connection.execute(
        first_chunks.where(documents.c.uri.in_(of_prose), IN_SEARCH, chunks.c.position == 0)
    )
    openings = {row.uri: row.text for row in rows}

    def label(hit: Hit) -> Hit:
        service = system.service_of(hit)
        date = _date_of(hit, openings.get(hit.document.uri, ""))
        return replace(hit, service=service.name if service else "", date=date)

    return tuple(map(label, hits))


def _date_of(hit: Hit, opening: str) -> str:
    if hit.chunk.kind == "chat":
        # Each message begins with its date.
        dates = dates_in("\n".join(line[:10] for line in hit.chunk.text.split("\n")))
        return max(dates).isoformat() if dates else ""
    lines = [line for line in opening.split("\n") if line.strip()][:_OPENING_LINES]
    datelines = (line for line in lines if len(line) <= _LONGEST_DATELINE)
    for text in (hit.document.stem, hit.chunk.heading if opening else "", *datelines):
        if dates := dates_in(text):
            return dates[0].isoformat()
    return ""
