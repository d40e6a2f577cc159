"""Signed-in users as callers: their rights are kept fresh, and when they cannot be, access closes."""

import asyncio
import logging
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from weakref import WeakSet

import anyio.from_thread
import httpx
from fastapi import HTTPException
from fastapi.concurrency import run_in_threadpool

from istok.api.auth.gitlab_rights import read_rights
from istok.api.auth.oidc import Credentials, Person, Provider, RefusedError
from istok.config.environment import Settings
from istok.config.errors import Code, IstokError, StoreError
from istok.rag.store.access.callers import (
    ADMINISTRATION,
    OTHER_SOURCES,
    Account,
    Accounts,
    Caller,
    Right,
    account_key,
    stored_projects,
)
from istok.rag.store.database import Database
from istok.rag.values import Rights

logger = logging.getLogger(__name__)

_WAIT_SECONDS = 45
_POLL_SECONDS = 0.1
_SHUTDOWN_SECONDS = 10


class SignIn:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.provider = Provider(settings)
        self.accounts = Accounts(database)
        self.address = str(settings.ISTOK_PUBLIC_URL)
        url = httpx.URL(self.address)
        self.origin = f"{url.scheme}://{url.netloc.decode()}"
        self.is_secure = url.scheme == "https"
        # With this prefix, a browser lets no other host of the same domain set the cookie.
        prefix = "__Host-" if self.is_secure else ""
        self.session_cookie, self.attempt_cookie = f"{prefix}istok_session", f"{prefix}istok_sign_in"
        self._database = database
        self._validity = timedelta(minutes=settings.ISTOK_RIGHTS_MINUTES)
        holders = {OTHER_SOURCES: settings.ISTOK_OTHER_SOURCES, ADMINISTRATION: settings.ISTOK_ADMINS}
        self._holders = {right: set(map(str.strip, names.split(","))) for right, names in holders.items()}
        self._checks: WeakSet[threading.Thread] = WeakSet()
        if settings.GITLAB_URL and not self.provider.is_gitlab:
            logger.warning("ISTOK_OIDC_ISSUER is not GITLAB_URL, so signed-in users read no GitLab project.")

    def open_session(self, person: Person, credentials: Credentials) -> str:
        """Called in a worker thread. The first check is made now, so that a refusal fails the sign-in."""
        user = account_key(self.provider.issuer, person.subject)
        session = self.accounts.sign_in(user, person.name, self.provider.seal(credentials.model_dump()))
        # If GitLab is only down, the page says so.
        with suppress(HTTPException):
            if anyio.from_thread.run(self.caller, user) is None:
                raise RefusedError(f"{self.provider.issuer} refuses the access token that it has just given.")
        return session

    async def finish_checks(self) -> None:
        """One that is cut off keeps its user waiting, and may lose a refresh token that works only once."""
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        while any(check.is_alive() for check in self._checks) and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)

    async def caller(self, user: str) -> Caller | None:
        """None when they must sign in again. Waits for a check only if their rights are out of date."""
        if not user.startswith(account_key(self.provider.issuer, "")):
            return None
        deadline = time.monotonic() + _WAIT_SECONDS
        while time.monotonic() < deadline:
            account = await run_in_threadpool(self.accounts.get, user)
            if account is None or account.credentials is None:
                return None
            now = datetime.now(UTC)
            age = now - account.checked_at if account.checked_at else timedelta.max
            is_busy = account.busy_until > now
            # Halfway, so that someone who keeps working never waits, and a short outage passes unnoticed.
            if age > self._validity / 2 and not is_busy:
                check = threading.Thread(target=self._check, args=(account,), daemon=True)
                check.start()
                self._checks.add(check)
            if age < self._validity:
                return Caller(user, Rights(user, account.rights_version), account.admin, account.name)
            if account.failed and is_busy:
                break
            await asyncio.sleep(_POLL_SECONDS)
        raise HTTPException(503, Code.RIGHTS_UNKNOWN())

    def _check(self, account: Account) -> None:
        # Without the database, the user's own request fails and says so.
        with suppress(StoreError):
            if self.accounts.begin_check(account):
                self._refresh(account)

    def _refresh(self, account: Account) -> None:
        began = datetime.now(UTC)
        try:
            stored = self.provider.unseal(account.credentials or "")
            if stored is None:
                raise RefusedError("ISTOK_OIDC_CLIENT_SECRET has changed.")
            credentials, held = Credentials.model_validate(stored), None
            # Groups that come in the ID token, as Entra ID's do, are only as fresh as that token.
            needs_id_token = account.checked_at and not self.provider.is_gitlab
            if not ((credentials.are_stale or needs_id_token) and credentials.refresh_token):
                # An access token may end before its time, or have no stated time.
                with suppress(RefusedError):
                    held = self._rights(account.user_id, credentials)
            if held is None:
                credentials = self.provider.renew(credentials)
                sealed = self.provider.seal(credentials.model_dump())
                account = self.accounts.replace_credentials(account, sealed)
                held = self._rights(account.user_id, credentials)
        except RefusedError as error:
            logger.warning("%s must sign in again: %s", account.name, error)
            self.accounts.close(account)
        except IstokError as error:
            logger.warning("The rights of %s cannot be checked: %s", account.name, error)
            self.accounts.fail_check(account)
        else:
            self.accounts.finish_check(account, began, held)

    def _rights(self, user: str, credentials: Credentials) -> set[Right]:
        person = self.provider.person(credentials)
        names = {"everyone", f"subject:{person.subject}", *(f"group:{group}" for group in person.groups)}
        held = {right for right, holders in self._holders.items() if names & holders}
        if self.provider.is_gitlab:
            with self._database.reading() as connection:
                wanted = stored_projects(connection, user)
            held |= read_rights(self.provider.issuer, credentials.access_token, wanted)
        return held
