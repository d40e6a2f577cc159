"""Signing in and out, who the caller is, and a signed-in user's own tokens."""

import logging
import secrets
import time
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from istok.api.auth.access import LOCAL_CALLER, CurrentCaller, Store, check_site
from istok.api.auth.oidc import ProviderError
from istok.api.auth.sign_in import SignIn
from istok.config.environment import parse_duration
from istok.config.errors import Code, UsageError
from istok.rag.store.access.callers import SESSION_LIFETIME, Token, Tokens, subject_of

logger = logging.getLogger(__name__)

_ATTEMPT_SECONDS = 600
_MOST_TOKENS = 20
_LONGEST_TOKEN_DAYS = 366


router = APIRouter(tags=["access"])


class Identity(BaseModel):
    user: str
    subject: str | None = Field(description="A signed-in user's id at the provider. Their rights limit them.")
    sources: list[str] | None = Field(description="The token's prefixes; null when it has none.")
    token_required: bool
    admin: bool


class NewToken(BaseModel, extra="forbid"):
    name: str = Field("", description="What it is for.")
    expires: str = Field("90d", description=f"Such as 12h or 90d; at most {_LONGEST_TOKEN_DAYS}d.")


class MadeToken(Token):
    token: str = Field(description="Shown this once.")


class TokenList(BaseModel):
    tokens: list[Token]


async def _sign_in(request: Request) -> SignIn:
    sign_in: SignIn | None = request.app.state.sign_in
    if sign_in is None:
        raise HTTPException(404, "This service has no sign-in.")
    return sign_in


Configured = Annotated[SignIn, Depends(_sign_in)]


@router.get("/auth/provider", include_in_schema=False)
async def provider(request: Request) -> dict[str, str] | None:
    """Where the page's button leads: to the public address, under which the cookies must be set."""
    sign_in: SignIn | None = request.app.state.sign_in
    return {"name": sign_in.provider.name, "url": f"{sign_in.address}/auth/login"} if sign_in else None


@router.get("/auth/login", include_in_schema=False)
def log_in(sign_in: Configured) -> Response:
    try:
        started = sign_in.provider.start()
    except ProviderError as error:
        return _failed(sign_in, str(error))
    response = RedirectResponse(started.pop("url"), 303)
    attempt = sign_in.provider.seal(started | {"until": time.time() + _ATTEMPT_SECONDS})
    _set_cookie(response, sign_in, sign_in.attempt_cookie, attempt, _ATTEMPT_SECONDS)
    return response


@router.get("/auth/callback", include_in_schema=False)
def come_back(
    request: Request, sign_in: Configured, state: str = "", code: str = "", error: str = ""
) -> Response:
    started = sign_in.provider.unseal(request.cookies.get(sign_in.attempt_cookie, "")) or {}
    is_recent = started.get("until", 0) >= time.time()
    if not (is_recent and secrets.compare_digest(state.encode(), started["state"].encode())):
        return _failed(sign_in, "This browser began no such attempt in the last ten minutes.")
    if not code:
        return _failed(sign_in, f"The provider answered {error[:100]!r}.")
    try:
        person, credentials = sign_in.provider.finish(code, started)
        session = sign_in.open_session(person, credentials)
    except ProviderError as failure:
        return _failed(sign_in, str(failure))
    if earlier := request.cookies.get(sign_in.session_cookie):
        sign_in.accounts.sign_out(earlier)
    response = RedirectResponse(f"{sign_in.address}/", 303)
    _set_cookie(response, sign_in, sign_in.session_cookie, session, int(SESSION_LIFETIME.total_seconds()))
    _set_cookie(response, sign_in, sign_in.attempt_cookie, "", 0)
    return response


# Outside the gate, so that it works while the provider is down.
@router.post("/auth/logout", status_code=204, include_in_schema=False)
def log_out(request: Request, response: Response, sign_in: Configured) -> None:
    check_site(request, sign_in)
    sign_in.accounts.sign_out(request.cookies.get(sign_in.session_cookie, ""))
    _set_cookie(response, sign_in, sign_in.session_cookie, "", 0)


def _failed(sign_in: SignIn, reason: str) -> Response:
    logger.warning("A sign-in failed. %s", reason)
    return RedirectResponse(f"{sign_in.address}/?sign-in=failed", 303)


def _set_cookie(response: Response, sign_in: SignIn, name: str, value: str, seconds: int) -> None:
    # Lax, since the way back from the provider is a navigation from another site.
    response.set_cookie(name, value, seconds, httponly=True, secure=sign_in.is_secure, samesite="lax")


@router.get("/api/v1/me")
async def identify(caller: CurrentCaller) -> Identity:
    """Who you are, and your token's limit."""
    return Identity(
        user=caller.name or caller.user,
        subject=subject_of(caller.user),
        sources=None if caller.prefixes is None else list(caller.prefixes),
        token_required=caller is not LOCAL_CALLER,
        admin=caller.admin,
    )


async def _own_tokens(request: Request, database: Store, _: CurrentCaller) -> Tokens:
    # A token that could make another would never expire.
    if not request.state.has_session:
        raise HTTPException(403, Code.PAGE_ONLY())
    return Tokens(database)


OwnTokens = Annotated[Tokens, Depends(_own_tokens)]


@router.get("/api/v1/tokens")
def list_tokens(tokens: OwnTokens, caller: CurrentCaller) -> TokenList:
    """Your own tokens that are in force. These routes take the page's session, and no token."""
    return TokenList(tokens=[token for token in tokens.all(caller.user) if token.state == "active"])


@router.post("/api/v1/tokens", status_code=201)
def create_token(tokens: OwnTokens, caller: CurrentCaller, asked: NewToken | None = None) -> MadeToken:
    """Make a token that follows your rights."""
    asked = asked or NewToken()
    lifetime = parse_duration(asked.expires)
    if lifetime.days > _LONGEST_TOKEN_DAYS:
        raise UsageError(f"A token of your own lasts at most {_LONGEST_TOKEN_DAYS} days.")
    if len(list_tokens(tokens, caller).tokens) >= _MOST_TOKENS:
        raise UsageError(Code.TOO_MANY_TOKENS(limit=_MOST_TOKENS))
    token, value = tokens.create_personal(caller.user, lifetime, asked.name)
    return MadeToken(**dict(token), token=value)


@router.delete("/api/v1/tokens/{token_id}", status_code=204)
def revoke_token(tokens: OwnTokens, caller: CurrentCaller, token_id: str) -> None:
    """Revoke a token of your own."""
    if token_id not in {token.id for token in tokens.all(caller.user)}:
        raise HTTPException(404, "You have no such token.")
    tokens.revoke(token_id)
