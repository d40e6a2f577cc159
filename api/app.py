"""The web application: the gate, the routes, the page and the health check."""

import mimetypes
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path

import anyio.to_thread
from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from istok.api import metrics
from istok.api.auth import routes as account_routes
from istok.api.auth.access import Gate
from istok.api.auth.sign_in import SignIn
from istok.api.chat import gaps, routes, services
from istok.api.http.errors import documented, handle_errors
from istok.api.http.limits import MAX_BODY_BYTES, Workload
from istok.api.http.schemas import Health
from istok.api.mcp import server as mcp_server
from istok.api.openai import routes as openai_routes
from istok.api.sources import routes as source_routes
from istok.api.sources import sync_routes
from istok.config.environment import current_settings
from istok.config.errors import StoreError
from istok.rag.base import open_base
from istok.rag.store.access.tokens import Tokens

_STATIC = Path(__file__).parent / "static"
_HEALTH_SECONDS = 3


def create_app(sync_every: timedelta | None = None) -> FastAPI:
    database = open_base().database
    settings, tokens = current_settings(), Tokens(database)
    app = FastAPI(
        title="Istok",
        version=version("istok"),
        summary="Cited, checked answers from a team's documents, code and chats.",
        # FastAPI's documentation pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.database = database
    app.state.sync_every = sync_every
    app.state.workload = Workload(settings.ISTOK_MAX_CONCURRENT, settings.ISTOK_RATE_LIMIT)
    app.state.sign_in = SignIn(database, settings) if settings.has_sign_in else None
    # This counts the bytes of a chunked body. The gate, which runs first, refuses a declared length in JSON.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(Gate, tokens=tokens, token_required=tokens.ever_made(), sign_in=app.state.sign_in)
    handle_errors(app)
    for module in (
        routes,
        account_routes,
        services,
        source_routes,
        sync_routes,
        openai_routes,
        mcp_server,
        metrics,
        gaps,
    ):
        app.include_router(module.router)
    app.include_router(source_routes.uploads_router)
    # Windows takes media types from its registry, where scripts are often plain text.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    # Threads of its own: the check must not queue behind questions.
    health_threads = anyio.CapacityLimiter(2)

    @app.head("/healthz", include_in_schema=False)
    @app.get("/healthz", responses=documented(403, 503), tags=["access"])
    async def health() -> Health:
        """200 while the database answers and has room. Without Chroma the service works by keyword."""
        with anyio.move_on_after(_HEALTH_SECONDS):
            await anyio.to_thread.run_sync(
                database.check_health, limiter=health_threads, abandon_on_cancel=True
            )
            return Health()
        raise StoreError(f"The database did not answer in {_HEALTH_SECONDS} seconds.")

    return app
