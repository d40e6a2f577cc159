"""GitLab's webhook, and how each source's last sync went."""

import secrets
from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException

from istok.api.auth.access import CurrentCaller
from istok.api.http.errors import documented
from istok.api.sources.syncing import syncing
from istok.config.environment import current_settings
from istok.rag import uris
from istok.rag.ingest.upkeep import SourceState, source_states
from istok.rag.ingest.uploads import example_folder, uploads_folder
from istok.rag.sources.gitlab_api import project_uri
from istok.rag.sources.listing import size_limit
from istok.rag.store.documents.jobs import Job, queue_job

# A push event lists every file of up to 20 commits.
MAX_EVENT_BYTES = 25 * 2**20
# The events about a project that come within this time are one sync.
GATHERING = timedelta(seconds=2)


class _Event(BaseModel):
    """A system hook, and a group's event about a project, name it at the top level."""

    id: int | None = Field(
        None, gt=0, lt=2**63, validation_alias=AliasChoices(AliasPath("project", "id"), "project_id")
    )
    path: str | None = Field(
        None,
        pattern=r"^[^\x00]*$",
        max_length=2000,
        validation_alias=AliasChoices(AliasPath("project", "path_with_namespace"), "path_with_namespace"),
    )


class Receipt(BaseModel):
    # False for an event that is about no project.
    queued: bool


class SyncList(BaseModel):
    every_seconds: int | None
    sources: list[SourceState]
    max_file_bytes: int
    # For administrators: the uris that the uploads and the example base have, or will have.
    uploads: str | None
    example: str | None


router = APIRouter(prefix="/api/v1", tags=["sources"], lifespan=syncing, max_body_size=MAX_EVENT_BYTES)


@router.post("/hooks/gitlab", status_code=202, responses=documented(401, 403, 404, 413, 422, 503))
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
    due_at = datetime.now(UTC) + GATHERING
    job = Job("project", project_uri(event.path), event.model_dump(), due_at=due_at)
    await run_in_threadpool(queue_job, request.app.state.database, job)
    return Receipt(queued=True)


@router.get("/sync", responses=documented(401, 403, 422, 503))
def list_syncs(
    request: Request, caller: CurrentCaller, files: Annotated[int | None, Query(ge=0)] = None
) -> SyncList:
    """How each source stands in which you may read something. `files` cuts its lists of files short."""
    settings, every = current_settings(), request.app.state.sync_every
    sources = source_states(request.app.state.database, caller, files)
    return SyncList(
        every_seconds=every and int(every.total_seconds()),
        sources=[one if one.state == "failed" else one.model_copy(update={"error": None}) for one in sources],
        max_file_bytes=size_limit(settings),
        uploads=uris.named_uri(uploads_folder(settings)) if caller.admin else None,
        example=uris.named_uri(example_folder(settings)) if caller.admin else None,
    )
