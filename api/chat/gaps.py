"""Rating an answer, and the report of what the base lacks."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from istok.api.auth.access import AdminCaller, CurrentCaller
from istok.api.chat.routes import Store
from istok.api.http.errors import documented
from istok.api.http.schemas import NOT_BLANK, Storable
from istok.config.durations import parse_duration
from istok.config.notices import Messages
from istok.rag.base import open_base
from istok.rag.gaps.report import Gap, GapReport, gap_report
from istok.rag.ingest.uploads import add_note
from istok.rag.store.chats.feedback import Feedback, rate, withdraw
from istok.rag.store.chats.misses import close_misses
from istok.rag.store.chats.sessions import NotFoundError

router = APIRouter(prefix="/api/v1", responses=documented(401, 403, 413, 422, 503), tags=["gaps"])

_MAX_COMMENT_CHARS = 2000
_MAX_NOTE_TITLE_CHARS, _MAX_NOTE_CHARS = 600, 20_000
# Well within a proxy's time-out. What is left is read by the next request.
_READING_SECONDS = 5


Period = Annotated[str, Query(max_length=20)]


class _Problem(Messages):
    NO_SUCH_GAP = (
        "Этот пробел уже закрыт или изменился. Обновите страницу.",
        "This gap is closed already, or has changed. Load the list again.",
    )


class NewNote(BaseModel):
    title: Annotated[str, NOT_BLANK, Field(max_length=_MAX_NOTE_TITLE_CHARS), Storable]
    text: Annotated[str, NOT_BLANK, Field(max_length=_MAX_NOTE_CHARS), Storable]


class Note(BaseModel):
    uri: str


class NewFeedback(BaseModel):
    # A mistyped "comment" must not be lost unnoticed.
    model_config = ConfigDict(extra="forbid")

    helpful: StrictBool
    comment: Annotated[str, Field(max_length=_MAX_COMMENT_CHARS), Storable] | None = None
    keep_comment: StrictBool = Field(False, description="With no `comment`, the saved one stays.")


@router.post("/chat/messages/{message_id}/feedback", responses=documented(404))
def rate_answer(database: Store, caller: CurrentCaller, message_id: str, body: NewFeedback) -> Feedback:
    """Say whether one of your own answers helped. This replaces an earlier rating and its comment."""
    rating = Feedback(helpful=body.helpful, comment=(body.comment or "").strip() or None)
    return rate(database, caller, message_id, rating, keep_comment=body.keep_comment)


@router.delete("/chat/messages/{message_id}/feedback", status_code=204, responses=documented(404))
def withdraw_rating(database: Store, caller: CurrentCaller, message_id: str) -> None:
    """Take back your rating of an answer, with its comment."""
    withdraw(database, caller, message_id)


@router.get("/gaps")
def list_gaps(_: AdminCaller, since: Period = "30d") -> GapReport:
    """For administrators: the refused and badly rated questions of the last `since`, grouped by meaning."""
    return gap_report(open_base(), parse_duration(since), _READING_SECONDS)


@router.delete("/gaps/{gap_id}", status_code=204, responses=documented(404))
def dismiss_gap(_: AdminCaller, database: Store, gap_id: str, since: Period = "30d") -> None:
    """Close a gap of the report for `since`. Its question comes back only if it is refused again."""
    close_misses(database, _gap(gap_id, since).answer_ids)


@router.post("/gaps/{gap_id}/answer", status_code=202, responses=documented(404))
def answer_gap(_: AdminCaller, database: Store, gap_id: str, note: NewNote, since: Period = "30d") -> Note:
    """Close a gap with a note, which is ingested in the background. It replaces a note of the same title."""
    gap = _gap(gap_id, since)
    uri = add_note(open_base(), note.title, note.text)
    close_misses(database, gap.answer_ids)
    return Note(uri=uri)


def _gap(gap_id: str, since: str) -> Gap:
    for gap in gap_report(open_base(), parse_duration(since), seconds=0).gaps:
        if gap.id == gap_id:
            return gap
    raise NotFoundError(_Problem.NO_SUCH_GAP())
