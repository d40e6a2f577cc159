"""Each hit's service and date, so that a reader can tell whose it is and which of two sources is newer."""

import re
from collections.abc import Sequence
from dataclasses import replace

from istok.rag.base import KnowledgeBase
from istok.rag.retrieval.intents import classify
from istok.rag.store.rows import Connection, openings_of
from istok.rag.systems.system_map import SystemMap
from istok.rag.text.dates import dates_in
from istok.rag.values import Hit

# A document states its own date on a short line near its top. Further down, a date is about something else.
_OPENING_LINES = 6
_LONGEST_DATELINE = 120
_NOTICE_LINES, _SURELY_OUTDATED = 3, 0.3


def labelled(connection: Connection, system: SystemMap, hits: Sequence[Hit]) -> tuple[Hit, ...]:
    openings = openings_of(connection, {hit.document.uri for hit in hits if hit.chunk.kind == "prose"})

    def label(hit: Hit) -> Hit:
        service = system.service_of(hit)
        date = _date_of(hit, openings.get(hit.document.uri, ""))
        return replace(hit, service=service.name if service else "", date=date)

    return tuple(map(label, hits))


def outdated(base: KnowledgeBase, hits: Sequence[Hit]) -> frozenset[str]:
    """The uris of those documents that say at their top that they no longer hold."""
    openings = base.database.read(
        openings_of, {hit.document.uri for hit in hits if hit.chunk.kind == "prose"}
    )
    return frozenset(uri for uri, opening in openings.items() if _says_outdated(base, opening))


def _says_outdated(base: KnowledgeBase, opening: str) -> bool:
    lines = [line for line in _top_lines(opening)[:_NOTICE_LINES] if not line.startswith("#")]
    clauses = re.split(r"[.,:;!\n]", "\n".join(lines))
    return any(each["outdated"] >= _SURELY_OUTDATED for each in classify(base, "notice", clauses))


def _top_lines(opening: str) -> list[str]:
    lines = [line for line in opening.split("\n") if line.strip()][:_OPENING_LINES]
    return [line for line in lines if len(line) <= _LONGEST_DATELINE]


def _date_of(hit: Hit, opening: str) -> str:
    if hit.chunk.kind == "commit":
        return hit.chunk.text[:10]
    if hit.chunk.kind == "chat":
        # Each message begins with its date.
        dates = dates_in("\n".join(line[:10] for line in hit.chunk.text.split("\n")))
        return max(dates).isoformat() if dates else ""
    for text in (hit.document.stem, hit.chunk.heading if opening else "", *_top_lines(opening)):
        if dates := dates_in(text):
            return dates[0].isoformat()
    return ""
