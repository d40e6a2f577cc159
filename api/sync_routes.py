"""GitLab's webhook, and how each source's last sync went."""

import secrets
from datetime import datetime
from typing import Annotated, Literal

import sqlalchemy as sa
from fastapi import APIRouter, Header, Request
from fastapi.routing import APIRoute
from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import Receive, Scope, Send

from istok.api.access import CurrentCaller
from istok.api.errors import documented
from istok.api.syncing import syncing
from istok.config.environment import current_settings
from istok.rag.store.browsing import readable
from istok.rag.store.origins import UNFINISHED, Origin, read_origins
from istok.rag.store.rows import Condition, uri_filter
from istok.rag.store.tables import documents

# A push event lists every file of up to 20 commits.
MAX_EVENT_BYTES = 25 * 2**20
_PROBLEMS_SHOWN = 20


class _Event(BaseModel):
    """A system hook, and a group's event about a project, name it at the top level."""

    id: int | None = Field(
        None, gt=0, lt=2**63, validation_alias=AliasChoices(AliasPath("project", "id"), "project_id")
    )
    path: str | None = Field(
        None,
        max_length=2000,
        validation_alias=AliasChoices(AliasPath("project", "path_with_namespace"), "path_with_namespace"),
    )


class Receipt(BaseModel):
    # False for an event that is about no project.
    queued: bool


class FileProblem(BaseModel):
    uri: str
    reason: str


class SourceSync(BaseModel):
    uri: str
    documents: int
    synced_at: datetime | None
    # A sync is `unfinished` while it runs, and after it was interrupted.
    state: Literal["synced", "unfinished", "failed"]
    # It may name any project, so it is only for a caller who reads everything.
    error: str | None
    problem_count: int
    problems: list[FileProblem]


class SyncList(BaseModel):
    every_seconds: int | None
    sources: list[SourceSync]


class _RoomyRoute(APIRoute):
    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await RequestBodyLimitMiddleware(super().handle, MAX_EVENT_BYTES)(scope, receive, send)


router = APIRouter(prefix="/api/v1", tags=["sources"], lifespan=syncing)


async def gitlab_hook(request: Request, x_gitlab_token: Annotated[str, Header()] = "") -> Receipt:
    """Queues a sync of the project that GitLab's event is about. The body is the event."""
    if not (secret := current_settings().GITLAB_WEBHOOK_SECRET):
        raise HTTPException(404, "The webhook is off: set GITLAB_WEBHOOK_SECRET.")
    if not secrets.compare_digest(x_gitlab_token.encode("latin-1"), secret.encode()):
        raise HTTPException(401, "X-Gitlab-Token is not GITLAB_WEBHOOK_SECRET.")
    try:
        event = _Event.model_validate_json(await request.body())
    except ValidationError:
        raise HTTPException(422, "The body is not an event from GitLab.") from None
    if not (event.id and event.path):
        return Receipt(queued=False)
    request.app.state.syncer.queue(event.id, event.path)
    return Receipt(queued=True)


router.add_api_route(
    "/hooks/gitlab",
    gitlab_hook,
    methods=["POST"],
    status_code=202,
    responses=documented(401, 403, 404, 413, 422),
    route_class_override=_RoomyRoute,
)


@router.get("/sync", responses=documented(401, 403, 503))
def list_syncs(request: Request, caller: CurrentCaller) -> SyncList:
    """When each source in which you may read something last synced, and what failed."""
    reads_all, every = caller.limit is None, request.app.state.sync_every
    with request.app.state.database.reading() as connection:
        origins = [origin for origin in read_origins(connection) if not origin.forgotten]
        found = [_source_sync(connection, origin, readable(caller), reads_all) for origin in origins]
    return SyncList(
        every_seconds=every and int(every.total_seconds()),
        sources=[source for source in found if reads_all or source.documents or source.problems],
    )


def _source_sync(connection: sa.Connection, origin: Origin, scope: Condition, reads_all: bool) -> SourceSync:
    own = (documents.c.current, uri_filter([origin.root]), scope)
    counts = sa.select(sa.func.count().filter(documents.c.chunk_count > 0), sa.func.count(documents.c.note))
    in_search, troubled = connection.execute(counts.where(*own)).one()
    notes = sa.select(documents.c.uri, documents.c.note).where(*own, documents.c.note.is_not(None))
    rows = connection.execute(notes.order_by(documents.c.uri).limit(_PROBLEMS_SHOWN if troubled else 0))
    is_unfinished = origin.error == UNFINISHED
    return SourceSync(
        uri=origin.root,
        documents=in_search,
        synced_at=origin.synced_at,
        state="unfinished" if is_unfinished else "failed" if origin.error else "synced",
        error=origin.error if reads_all and not is_unfinished else None,
        problem_count=troubled,
        problems=[FileProblem(uri=row.uri, reason=row.note) for row in rows],
    )
