"""Who gets in. Every request passes this gate before its body is read."""

import ipaddress
import re
from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from istok.api.errors import problem_response
from istok.api.limits import body_limit
from istok.config.errors import IstokError
from istok.config.notices import Code
from istok.rag.store.tokens import Caller, Tokens

# Everyone, until the first token is made.
LOCAL_CALLER = Caller("default_user", admin=True)
_GUARDED = ("/api/", "/v1/", "/mcp", "/metrics")
# It proves itself with a secret of its own, and has its own limit on a body.
_WEBHOOK = "/api/v1/hooks/gitlab"

_HOST_HEADER = re.compile(r"(?:\[(?P<bracketed>[^\]]+)\]|(?P<plain>[^:]+))(?::[0-9]+)?")
_RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Gate:
    def __init__(self, app: ASGIApp, tokens: Tokens, token_required: bool) -> None:
        self._app = app
        self._tokens = tokens
        # Never goes back to False, even if the database is swapped for one without tokens.
        self._token_required = token_required

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        try:
            await self._admit(scope)
        except (HTTPException, IstokError) as error:
            await problem_response(error, scope["path"])(scope, receive, send_guarded)
        else:
            await self._app(scope, receive, send_guarded)

    async def _admit(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        if not _is_local(headers) and not await self._needs_token():
            detail = Code.LOCAL_ONLY(
                "Without tokens the service answers only on localhost, to its own page, and not through a "
                "proxy. Make a token with `istok token create USER`."
            )
            raise HTTPException(403, detail)
        if scope["path"].startswith(_GUARDED) and scope["path"] != _WEBHOOK:
            caller = await self._bearer(headers) if await self._needs_token() else LOCAL_CALLER
            scope.setdefault("state", {})["caller"] = caller
        if scope["path"] != _WEBHOOK and int(headers.get("content-length", 0)) > body_limit(scope["path"]):
            raise HTTPException(413)

    async def _needs_token(self) -> bool:
        if not self._token_required and await run_in_threadpool(self._tokens.ever_made):
            self._token_required = True
        return self._token_required

    async def _bearer(self, headers: Headers) -> Caller:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            detail = Code.TOKEN_NEEDED("This service needs a token: send `Authorization: Bearer TOKEN`.")
        elif caller := await run_in_threadpool(self._tokens.caller, token.strip()):
            return caller
        else:
            detail = Code.TOKEN_INVALID()
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _is_local(headers: Headers) -> bool:
    """False for another site's page, for a name rebound to this machine, and for what a proxy relays."""
    host = headers.get("host", "").lower()
    parts = _HOST_HEADER.fullmatch(host)
    return (
        parts is not None
        and is_loopback(parts["bracketed"] or parts["plain"])
        and headers.get("origin", f"http://{host}").lower() == f"http://{host}"
        and not any(name in headers for name in ("forwarded", "x-forwarded-for", "x-real-ip"))
    )


# The gate has already checked the token; HTTPBearer only puts the scheme into the OpenAPI description.
async def _caller(request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]) -> Caller:
    caller: Caller = request.state.caller
    return caller


CurrentCaller = Annotated[Caller, Depends(_caller)]


async def _admin(caller: CurrentCaller) -> Caller:
    if not caller.admin:
        raise HTTPException(403, Code.ADMIN_ONLY())
    return caller


AdminCaller = Annotated[Caller, Depends(_admin)]
