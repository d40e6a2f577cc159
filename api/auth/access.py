"""Who gets in. Every request passes this gate before its body is read."""

import asyncio
import re
import time
from dataclasses import replace
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer
from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from istok.api.auth.sign_in import SignIn
from istok.api.http import WEBHOOK_PATH, body_limit, problem_response
from istok.config.errors import Code, IstokError, Notice
from istok.rag.store.access.callers import Caller, Tokens, digest_of, subject_of
from istok.rag.store.database import Database

# Everyone, until the first token is made or sign-in is set up.
LOCAL_CALLER = Caller("default_user", admin=True)
_SIGNING_IN = ("/auth/provider", "/auth/login", "/auth/callback", "/auth/logout")
# These and the page's files hold no data, or prove themselves. Every other path needs a caller.
OPEN_PATHS = frozenset(("/", "/healthz", "/openapi.json", WEBHOOK_PATH, *_SIGNING_IN))

_LOOPBACK_HOST = re.compile(r"(?:localhost|127(?:\.[0-9]{1,3}){3}|\[::1\])(?::[0-9]+)?")
_RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class Gate:
    def __init__(self, app: ASGIApp, tokens: Tokens, token_required: bool, sign_in: SignIn | None) -> None:
        self._app = app
        self._tokens = tokens
        self._sign_in = sign_in
        # Never goes back to False, even if the database is swapped for one without tokens.
        self._token_required = token_required or sign_in is not None
        # By a token's digest, the minute in which its use was last written down.
        self._used: dict[str, float] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        request = Request(scope)
        try:
            await self._admit(request, scope["path"])
            if int(request.headers.get("content-length", 0)) > (limit := body_limit(scope["path"])):
                raise HTTPException(413)
            # This counts the bytes of a body that declares no length.
            app: ASGIApp = RequestBodyLimitMiddleware(self._app, limit)
        except (HTTPException, IstokError) as error:
            app = await problem_response(request, error)
        await app(scope, receive, send_guarded)

    async def _admit(self, request: Request, path: str) -> None:
        if not _is_local(request) and not await self._needs_token():
            detail = Code.LOCAL_ONLY(
                "Without tokens the service answers only on localhost, to its own page, and not through a "
                "proxy. Make a token with `istok token create USER`."
            )
            raise HTTPException(403, detail)
        if path not in OPEN_PATHS and not path.startswith("/static/"):
            request.state.has_session = False
            request.state.caller = await self._caller(request) if await self._needs_token() else LOCAL_CALLER

    async def _needs_token(self) -> bool:
        if not self._token_required and await run_in_threadpool(self._tokens.ever_made):
            self._token_required = True
        return self._token_required

    async def _caller(self, request: Request) -> Caller:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return await self._bearer(token.strip())
        if self._sign_in is None:
            raise _refusal(Code.TOKEN_NEEDED("A token is needed: send `Authorization: Bearer TOKEN`."))
        if secret := request.cookies.get(self._sign_in.session_cookie):
            check_site(request, self._sign_in)
            user = await run_in_threadpool(self._sign_in.accounts.user_of_session, secret)
            # A tab says whom it was opened for, and so never acts as someone who has signed in since.
            meant = request.headers.get("x-istok-subject")
            is_meant = user and (meant is None or unquote(meant) == subject_of(user))
            if user and is_meant and (caller := await self._sign_in.caller(user)):
                request.state.has_session = True
                return caller
        raise _refusal(Code.SIGN_IN_NEEDED("Sign in on the page, or send `Authorization: Bearer TOKEN`."))

    async def _bearer(self, token: str) -> Caller:
        caller = await run_in_threadpool(self._tokens.caller, token)
        if caller is None:
            raise _refusal(Code.TOKEN_INVALID())
        if self._used.get(digest := digest_of(token)) != (minute := time.time() // 60):
            self._used[digest] = minute
            # Not awaited: the request must not queue behind an ingest's writes.
            asyncio.get_running_loop().run_in_executor(None, self._tokens.note_use, token)
        if subject_of(caller.user) is None:
            return caller
        if self._sign_in and (signed_in := await self._sign_in.caller(caller.user)):
            # Such a token is pasted into editors and front ends, which only ask.
            return replace(signed_in, admin=False)
        raise _refusal(Code.SIGN_IN_NEEDED("This token works again once its owner signs in on the page."))


def _refusal(detail: Notice) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def check_site(request: Request, sign_in: SignIn) -> None:
    """SameSite is not enough: a browser adds the cookie for other hosts of the same domain too."""
    # Browsers name the origin of every request that is not a GET or a HEAD.
    origin = request.headers.get("origin", sign_in.origin if request.method in ("GET", "HEAD") else None)
    if origin != sign_in.origin or _is_from_another_site(request):
        raise HTTPException(403, Code.OTHER_SITE(address=sign_in.address))


def _is_from_another_site(request: Request) -> bool:
    return request.headers.get("sec-fetch-site") in ("cross-site", "same-site")


def _is_local(request: Request) -> bool:
    """False for another site's page, for a name rebound to this machine, and for what a proxy relays."""
    headers = request.headers
    host = headers.get("host", "").lower()
    return (
        _LOOPBACK_HOST.fullmatch(host) is not None
        and headers.get("origin", f"http://{host}").lower() == f"http://{host}"
        # A link from another site may open the page, and do nothing else.
        and (request.scope["path"] == "/" or not _is_from_another_site(request))
        and not any(name in headers for name in ("forwarded", "x-forwarded-for", "x-real-ip"))
    )


# The gate has already checked the token; HTTPBearer only puts the scheme into the OpenAPI description.
async def _caller(request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]) -> Caller:
    caller: Caller = request.state.caller
    return caller


CurrentCaller = Annotated[Caller, Depends(_caller)]


async def _admin(caller: CurrentCaller) -> Caller:
    """An --admin token, a session of someone in ISTOK_ADMINS, or the local user when there are no tokens."""
    if not caller.admin:
        raise HTTPException(403, Code.ADMIN_ONLY())
    return caller


AdminCaller = Annotated[Caller, Depends(_admin)]


async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


Store = Annotated[Database, Depends(_database)]
