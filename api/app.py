"""The web application: the gate, the routes, the page, the health check and the metrics."""

import asyncio
import mimetypes
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial
from importlib.metadata import version
from pathlib import Path

import anyio.to_thread
import prometheus_client as prometheus
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from istok.api.auth import routes as account_routes
from istok.api.auth.access import AdminCaller, Gate, Store
from istok.api.auth.sign_in import SignIn
from istok.api.chat import reading, routes
from istok.api.http import Workload, failures, problem_response
from istok.api.mcp.server import Endpoint
from istok.api.openai import routes as openai
from istok.api.sources import routes as sources
from istok.config.errors import IstokError, StoreError
from istok.config.metrics import REGISTRY
from istok.rag.base import open_base
from istok.rag.store.access.callers import Tokens
from istok.rag.store.documents.origins import load_origins

_STATIC = Path(__file__).parent / "static"
_HEALTH_SECONDS = 3

router = APIRouter()


def create_app(sync_every: timedelta | None = None) -> FastAPI:
    base, mcp = open_base(), Endpoint()
    settings, tokens = base.settings, Tokens(base.database)
    sign_in = SignIn(base.database, settings) if settings.has_sign_in else None

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        syncing = asyncio.create_task(sources.keep_syncing(base, sync_every))
        try:
            async with mcp.sessions.run():
                yield
        finally:
            syncing.cancel()
            with suppress(asyncio.CancelledError):
                await syncing
        if sign_in:
            await sign_in.finish_checks()

    app = FastAPI(
        title="Istok",
        version=version("istok"),
        summary="Cited, checked answers from a team's documents, code and chats.",
        # FastAPI's documentation pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        lifespan=lifespan,
        responses=failures(),
    )
    app.state.database, app.state.sync_every, app.state.sign_in = base.database, sync_every, sign_in
    app.state.workload = Workload(settings.ISTOK_MAX_CONCURRENT, settings.ISTOK_RATE_LIMIT)
    # Threads of its own: the check must not queue behind questions.
    app.state.health_threads = anyio.CapacityLimiter(2)
    app.add_middleware(Gate, tokens=tokens, token_required=tokens.ever_made(), sign_in=sign_in)
    for kind in (HTTPException, RequestValidationError, IstokError, Exception):
        app.add_exception_handler(kind, problem_response)
    for module in (routes, reading, account_routes, sources, openai):
        app.include_router(module.router)
    app.include_router(sources.gaps_router)
    app.include_router(router)
    app.add_route("/mcp", mcp, methods=["POST"], name="mcp", include_in_schema=False)  # type: ignore[arg-type]
    # Windows takes media types from its registry, where scripts are often plain text.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=_STATIC))
    return app


@router.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
async def page() -> FileResponse:
    return FileResponse(_STATIC / "index.html")


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", tags=["access"])
async def health(request: Request, database: Store) -> dict[str, str]:
    """200 while the database answers and has room. Without Chroma the service works by keyword."""
    with anyio.move_on_after(_HEALTH_SECONDS):
        threads = request.app.state.health_threads
        await anyio.to_thread.run_sync(database.check_health, limiter=threads, abandon_on_cancel=True)
        return {"status": "ok"}
    raise StoreError(f"The database did not answer in {_HEALTH_SECONDS} seconds.")


@router.get("/metrics", response_class=PlainTextResponse, tags=["operation"])
def read_metrics(database: Store, _: AdminCaller) -> Response:
    """This process's counters and the state of each source's sync, for administrators."""
    now = prometheus.CollectorRegistry()
    prometheus.ProcessCollector(registry=now)
    gauge = partial(prometheus.Gauge, labelnames=["source"], registry=now)
    age = gauge("istok_sync_age_seconds", "The time since a source's last finished sync.")
    failed = gauge("istok_sync_incomplete", "1 when a source's last sync failed or is under way.")
    for origin in load_origins(database):
        if not origin.forgotten:
            # A source that has never synced is older than any alert's limit.
            synced = origin.synced_at.timestamp() if origin.synced_at else float("-inf")
            age.labels(origin.root).set(time.time() - synced)
            failed.labels(origin.root).set(origin.error is not None)
    text = prometheus.generate_latest(REGISTRY) + prometheus.generate_latest(now)
    return Response(text, media_type=prometheus.CONTENT_TYPE_PLAIN_0_0_4)
