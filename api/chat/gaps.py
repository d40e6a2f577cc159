"""The report of what the base lacks, for administrators."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from istok.api.auth.access import AdminCaller, Store
from istok.api.http import NOT_BLANK, Storable
from istok.api.sources import Queued
from istok.config.environment import parse_duration
from istok.config.errors import Code
from istok.rag.base import open_base
from istok.rag.gaps.report import Gap, GapReport, gap_report
from istok.rag.ingest.uploads import add_note
from istok.rag.store.chats.misses import close_misses
from istok.rag.store.chats.sessions import NotFoundError

router = APIRouter(prefix="/api/v1", tags=["gaps"])

_MAX_NOTE_TITLE_CHARS, _MAX_NOTE_CHARS = 600, 20_000
# Well within a proxy's time-out. What is left is read by the next request.
_READING_SECONDS = 5

Period = Annotated[str, Query(max_length=20)]


class NewNote(BaseModel):
    title: Annotated[str, NOT_BLANK, Field(max_length=_MAX_NOTE_TITLE_CHARS), Storable]
    text: Annotated[str, NOT_BLANK, Field(max_length=_MAX_NOTE_CHARS), Storable]


@router.get("/gaps")
def list_gaps(_: AdminCaller, since: Period = "30d") -> GapReport:
    """For administrators: the refused and badly rated questions of the last `since`, grouped by meaning."""
    return gap_report(open_base(), parse_duration(since), _READING_SECONDS)


@router.delete("/gaps/{gap_id}", status_code=204)
def dismiss_gap(_: AdminCaller, database: Store, gap_id: str, since: Period = "30d") -> None:
    """Close a gap of the report for `since`. Its question comes back only if it is refused again."""
    close_misses(database, _gap(gap_id, since).answer_ids)


@router.post("/gaps/{gap_id}/answer", status_code=202)
def answer_gap(_: AdminCaller, database: Store, gap_id: str, note: NewNote, since: Period = "30d") -> Queued:
    """Close a gap with a note, which is ingested in the background. It replaces a note of the same title."""
    gap = _gap(gap_id, since)
    uri = add_note(open_base(), note.title, note.text)
    close_misses(database, gap.answer_ids)
    return Queued(uri=uri)


def _gap(gap_id: str, since: str) -> Gap:
    for gap in gap_report(open_base(), parse_duration(since), seconds=0).gaps:
        if gap.id == gap_id:
            return gap
    raise NotFoundError(Code.NO_SUCH_GAP())
