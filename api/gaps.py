"""Rating an answer, and the report of what the base lacks."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from istok.agents.routing import Router
from istok.api.access import AdminCaller, CurrentCaller
from istok.api.errors import documented
from istok.api.routes import Store
from istok.api.schemas import Storable
from istok.config.durations import parse_duration
from istok.rag.base import open_base
from istok.rag.gaps.report import GapReport, gap_report
from istok.rag.store.feedback import Feedback, rate, withdraw

router = APIRouter(prefix="/api/v1", responses=documented(401, 403, 413, 422, 503), tags=["gaps"])

_MAX_COMMENT_CHARS = 2000
# Well within a proxy's time-out. What is left is read by the next request.
_READING_SECONDS = 5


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
def list_gaps(_: AdminCaller, since: Annotated[str, Query(max_length=20)] = "30d") -> GapReport:
    """For administrators: the refused and badly rated questions of the last `since`, grouped by meaning."""
    base = open_base()
    return gap_report(base, Router(base), parse_duration(since), _READING_SECONDS)
