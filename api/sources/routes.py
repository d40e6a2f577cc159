"""Keeping the base up: adding, syncing and removing sources, uploads, GitLab's webhook, and the gaps.

A route that changes the sources only queues a job. `keep_syncing` runs what is asked for, due or left over.
"""

import asyncio
import logging
import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from istok.api.auth.access import AdminCaller, CurrentCaller, Store
from istok.api.http import MAX_SOURCE_CHARS, NOT_BLANK, Problem, Storable, explain
from istok.config.environment import current_settings, parse_duration
from istok.config.errors import Code, Messages, SettingsError, StoreError, UsageError
from istok.rag import uris
from istok.rag.base import KnowledgeBase, open_base
from istok.rag.gaps.report import Gap, GapReport, gap_report
from istok.rag.ingest.sync import as_remembered, check_request
from istok.rag.ingest.upkeep import SourceState, source_states, vectors_to_make
from istok.rag.ingest.uploads import (
    FilesExist,
    add_example,
    add_note,
    example_folder,
    store_uploads,
    uploads_folder,
)
from istok.rag.processes import module_command
from istok.rag.sources.gitlab_api import project_uri
from istok.rag.sources.listing import size_limit
from istok.rag.sources.locations import location_uri, requested_origins
from istok.rag.store.chats.misses import close_misses
from istok.rag.store.chats.sessions import NotFoundError
from istok.rag.store.database import write_error
from istok.rag.store.documents.jobs import LEASE, Job, load_jobs, next_jobs, queue_job, update_jobs
from istok.rag.store.documents.origins import UNFINISHED, innermost, load_origins

logger = logging.getLogger(__name__)

_MOST_FILES = 500

Address = Annotated[str, Field(min_length=1, max_length=MAX_SOURCE_CHARS, pattern=r"^[^\x00-\x1f]*$")]
_FILES = {"properties": {"files": {"type": "array", "items": {"type": "string", "format": "binary"}}}}
_FORM = {"requestBody": {"content": {"multipart/form-data": {"schema": {"type": "object", **_FILES}}}}}
# The events about a project that come within this time are one sync.
GATHERING = timedelta(seconds=2)

# The queue is polled, since any process may add to it.
_POLL_SECONDS = 0.5
# Half of a busy service's share of the processor. At the usual 10, a tenth, a sync starves under load.
_NICENESS = 3


async def keep_syncing(base: KnowledgeBase, every: timedelta | None) -> None:
    has_resumed, due = False, time.monotonic()
    while True:
        pause = _POLL_SECONDS
        try:
            has_resumed = has_resumed or await asyncio.to_thread(_resume, base)
            if is_due := every and time.monotonic() >= due:
                # What another service has synced meanwhile is passed over.
                timed = Job("due", options={"seconds": every.total_seconds() / 2})
                await asyncio.to_thread(queue_job, base.database, timed)
            if next_jobs(await asyncio.to_thread(load_jobs, base.database)) and not await _work_in_child():
                pause = LEASE.total_seconds()
            if every and is_due:
                due = time.monotonic() + every.total_seconds()
        except StoreError as error:
            logger.error("Syncs wait for the database. %s", error)
            pause = LEASE.total_seconds()
        await asyncio.sleep(pause)


_MAX_NOTE_TITLE_CHARS, _MAX_NOTE_CHARS = 600, 20_000
# Well within a proxy's time-out. What is left is read by the next request.
_READING_SECONDS = 5

Period = Annotated[str, Query(max_length=20)]


class SourceMessage(Messages):
    BAD_ADDRESS = (
        "Это не адрес источника. Вставьте адрес git-репозитория без пароля, gitlab://группа, "
        "confluence://ПРОСТРАНСТВО, nextcloud://папка или путь к папке, которая есть на сервере.",
        "This is not a source's address. Paste a git repository's address with no password in it, "
        "gitlab://group, confluence://SPACE, nextcloud://folder or the path of a folder that the server has.",
    )
    SERVER_NOT_SET = (
        "Адрес этого сервера и доступ к нему не заданы. Укажите их в настройках Istok и перезапустите его.",
        "This server's address and credentials are not set. Put them in Istok's settings and restart it.",
    )
    PATH_NOT_ALLOWED = (
        "Папку на сервере может добавить только администратор с доступом ко всем источникам.",
        "Only an administrator who reads every source may add a folder on the server.",
    )
    UNKNOWN_SOURCE = ("Такого источника в базе нет.", "The base has no such source.")
    BAD_UPLOAD = (
        "Файлы дошли не полностью. Загрузите их ещё раз.",
        "The files did not arrive whole. Upload them again.",
    )


class NewSource(BaseModel, extra="forbid"):
    address: Address
    ref: Address | None = None


class SyncRequest(BaseModel, extra="forbid"):
    uri: Address
    # Remove the documents that are gone from at or below `uri`, however many they are.
    confirm_deletion: bool = False


class Queued(BaseModel):
    uri: str


class Uploaded(Queued):
    files: list[str]


class Conflict(Problem):
    names: list[str]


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


class _Parser(MultiPartParser):
    # Beyond this a part goes to a temporary file with no name, which nothing can leave behind.
    spool_max_size = 2**16
    is_whole = False

    def on_end(self) -> None:
        self.is_whole = True


router = APIRouter(prefix="/api/v1", tags=["sources"])
gaps_router = APIRouter(prefix="/api/v1", tags=["gaps"])
_TAKEN: dict[int | str, dict[str, object]] = {409: {"model": Conflict}}


@router.post("/sources", status_code=202)
def add_source(source: NewSource, caller: AdminCaller) -> Queued:
    """Queues an ingest. `GET /sync` shows its progress."""
    base, address = open_base(), source.address.strip()
    try:
        if caller.limit is not None and location_uri(address).startswith("file://"):
            raise HTTPException(403, SourceMessage.PATH_NOT_ALLOWED())
        [origin] = requested_origins([address], source.ref, None, {}, base.settings)
        check_request(base, origin)
    except UsageError as error:
        raise HTTPException(422, SourceMessage.BAD_ADDRESS(str(error))) from None
    except SettingsError as error:
        raise HTTPException(422, SourceMessage.SERVER_NOT_SET(str(error))) from None
    root = as_remembered(origin, load_origins(base.database)).root
    options = {"address": origin.named or origin.location, "ref": source.ref}
    queue_job(base.database, Job("add", root, options))
    return Queued(uri=root)


@router.post("/sources/example", status_code=202)
def add_example_base(_: AdminCaller) -> Queued:
    """Queues an ingest of the small example base that comes with Istok."""
    return Queued(uri=add_example(open_base()))


@router.post("/sync", status_code=202)
def sync_source(wanted: SyncRequest, _: AdminCaller) -> Queued:
    """Queues a sync of the source that holds `uri`, or tries again to add one that failed."""
    database, uri = open_base().database, _known(wanted.uri)
    failed = [Job("add", uri, job.options) for job in load_jobs(database) if job.error and job.source == uri]
    queue_job(database, failed[0] if failed else Job("sync", uri, {"confirmed": wanted.confirm_deletion}))
    return Queued(uri=uri)


@router.delete("/sources", status_code=202)
def remove_source(uri: Annotated[Address, Query()], _: AdminCaller) -> Queued:
    """Calls off the jobs of a source, or of a part of one, and queues its removal. Uploads are deleted."""
    job = Job("forget", _known(uri))
    queue_job(open_base().database, job)
    return Queued(uri=job.source)


@router.post("/uploads", status_code=202, response_model=Uploaded, responses=_TAKEN, openapi_extra=_FORM)
async def upload_files(request: Request, _: AdminCaller, replace: bool = False) -> Uploaded | JSONResponse:
    """Stores the files of the field `files`, all or none, and queues their ingest."""
    base = open_base()
    advice = f"Send 1 to {_MOST_FILES} whole files with different names in the multipart field `files`."
    bad = HTTPException(422, SourceMessage.BAD_UPLOAD(advice))
    if "content-type" not in request.headers:
        raise bad
    parser = _Parser(request.headers, request.stream(), max_files=_MOST_FILES)
    try:
        form = await parser.parse()
    except (MultiPartException, ClientDisconnect):
        raise bad from None
    except OSError as error:
        raise write_error("the temporary folder", error) from error
    try:
        parts = [part for part in form.getlist("files") if isinstance(part, UploadFile)]
        # This is how browsers write a quotation mark in a name.
        files = {(part.filename or "").replace("%22", '"'): part.file for part in parts}
        if not (parser.is_whole and 0 < len(files) == len(form.getlist("files"))):
            raise bad
        if any((part.size or 0) > size_limit(base.settings) for part in parts):
            raise HTTPException(413)
        stored = await run_in_threadpool(store_uploads, base, files, replace=replace)
        return Uploaded(uri=uris.named_uri(uploads_folder(base.settings)), files=stored)
    except FilesExist as error:
        return JSONResponse(Conflict(**dict(explain(error)[1]), names=error.names).model_dump(), 409)
    finally:
        await form.close()


@router.post("/hooks/gitlab", status_code=202)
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


@router.get("/sync")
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


def _known(text: str) -> str:
    """The uri of a source, of a part of one, or of one that is being added."""
    database = open_base().database
    uri = uris.canonical(text) if uris.is_uri(text) else location_uri(text)
    is_known = innermost(load_origins(database), uri) or any(job.source == uri for job in load_jobs(database))
    if not is_known or not {".", ".."}.isdisjoint(uri.split("/")):
        raise HTTPException(404, SourceMessage.UNKNOWN_SOURCE())
    return uri


def _resume(base: KnowledgeBase) -> bool:
    """Queues what an interrupted ingest has left. False while one runs, since that may yet finish it."""
    with base.database.ingest_lock() as held:
        if not held:
            return False
        if tried := [job for job in load_jobs(base.database) if job.attempts > 1]:
            # They were stopped with the service, through no fault of theirs.
            update_jobs(base.database, tried, attempts=1)
        if any(origin.error == UNFINISHED for origin in load_origins(base.database)) or vectors_to_make(base):
            queue_job(base.database, Job("due"))
    return True


async def _work_in_child() -> bool:
    """False if it failed. It is a process, since a thread would take the GIL from chats."""
    command, variables = module_command("istok.rag.ingest.worker")
    try:
        # Not the event loop's own call: under uvloop that forks the whole service, and has no process groups.
        child = subprocess.Popen(
            command, stdin=subprocess.PIPE, env={**variables, "TQDM_DISABLE": "1"}, process_group=0
        )
    except OSError as error:
        logger.error("The sync could not start: %s", error)
        return False
    assert child.stdin
    try:
        # A child that has died already is reported below.
        with suppress(OSError):
            if sys.platform != "win32":
                os.setpriority(os.PRIO_PROCESS, child.pid, os.nice(0) + _NICENESS)
        await asyncio.to_thread(child.wait)
    finally:
        # This tells a child that is still at work to stop.
        child.stdin.close()
        status = await asyncio.to_thread(child.wait)
    if status:
        logger.warning("The sync ended with status %d. What is left in the queue is taken up again.", status)
    # A killed worker's jobs wait out their lease, or were called off, so no pause is needed.
    return status <= 0


class NewNote(BaseModel):
    title: Annotated[str, NOT_BLANK, Field(max_length=_MAX_NOTE_TITLE_CHARS), Storable]
    text: Annotated[str, NOT_BLANK, Field(max_length=_MAX_NOTE_CHARS), Storable]


@gaps_router.get("/gaps")
def list_gaps(_: AdminCaller, since: Period = "30d") -> GapReport:
    """For administrators: the refused and badly rated questions of the last `since`, grouped by meaning."""
    return gap_report(open_base(), parse_duration(since), _READING_SECONDS)


@gaps_router.delete("/gaps/{gap_id}", status_code=204)
def dismiss_gap(_: AdminCaller, database: Store, gap_id: str, since: Period = "30d") -> None:
    """Close a gap of the report for `since`. Its question comes back only if it is refused again."""
    close_misses(database, _gap(gap_id, since).answer_ids)


@gaps_router.post("/gaps/{gap_id}/answer", status_code=202)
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
