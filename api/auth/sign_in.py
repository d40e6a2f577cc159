"""Signed-in users as callers: their rights are kept fresh, and when they cannot be, access closes.

GitLab is asked for them with the user's own access token. It lists a project even to a user whom external
authorization, a ban or an IP restriction keeps out of it. Two things show a grant: it names the default
branch only to those who may read the code, and it gives a project by its id only to those who may read it.
"""

import asyncio
import logging
import posixpath
import threading
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from functools import partial
from itertools import count
from typing import TypeVar
from urllib.parse import quote
from weakref import WeakSet

import anyio.from_thread
import httpx
from fastapi import HTTPException
from fastapi.concurrency import run_in_threadpool
from more_itertools import map_reduce
from pydantic import BaseModel, TypeAdapter, ValidationError

from istok.api.auth.oidc import PROVIDER_SECONDS, Credentials, Person, Provider, ProviderError, RefusedError
from istok.config.environment import Settings
from istok.config.errors import Code, IstokError, StoreError
from istok.rag.providers.network import http_client
from istok.rag.store.access.callers import (
    ADMINISTRATION,
    OTHER_SOURCES,
    Account,
    Accounts,
    Caller,
    Right,
    StoredProject,
    account_key,
    stored_projects,
)
from istok.rag.store.database import Database
from istok.rag.values import Feature, Rights

T = TypeVar("T")
logger = logging.getLogger(__name__)

_WAIT_SECONDS = 45
_POLL_SECONDS = 0.1
_SHUTDOWN_SECONDS = 10

_PAGE_SIZE = 100
_PARALLEL_REQUESTS = 4
_DENIED = (403, 404)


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
            wanted = self._database.read(stored_projects, user)
            held |= read_rights(self.provider.issuer, credentials.access_token, wanted)
        return held


class Role(IntEnum):
    NONE = 0
    GUEST = 10
    PLANNER = 15
    REPORTER = 20


class _User(BaseModel):
    external: bool


class _Project(BaseModel):
    """What GitLab leaves out opens nothing."""

    id: int
    visibility: str = "private"
    default_branch: str | None = None
    repository_access_level: str | None = None
    issues_access_level: str | None = None
    merge_requests_access_level: str | None = None
    wiki_access_level: str | None = None
    # For this user. Nothing else tells that an auditor reads a part that is limited to members.
    issues_enabled: bool = False
    merge_requests_enabled: bool = False
    wiki_enabled: bool = False


def read_rights(address: str, access_token: str, stored: Mapping[int, StoredProject]) -> set[Right]:
    """Which parts of the base's projects GitLab lets the token's owner read."""
    headers = {"Authorization": f"Bearer {access_token}"}
    with (
        http_client(PROVIDER_SECONDS, base_url=f"{address}/api/v4/", headers=headers) as client,
        ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool,
    ):
        user = _parsed(_get(client, "user"), _User)
        # A project's own `permissions` leave out the roles that come from sharing it with a group.
        joined = _joined(client, stored, Role.GUEST)
        reporter = _joined(client, joined, Role.REPORTER, simple=True)
        planner = _joined(client, joined.keys() - reporter.keys(), Role.PLANNER, simple=True)
        others = {number: stored[number].path for number in stored.keys() - joined.keys()}
        listed = dict(joined)
        doubtful = {number for number, path in others.items() if path is None}
        named = ((number, path) for number, path in others.items() if path)
        namespaces = map_reduce(named, lambda project: project[1].partition("/")[0], None, dict).values()
        for found, unreached in pool.map(partial(_in_namespace, client), namespaces):
            listed |= found
            doubtful |= unreached
        granted = [project for project in listed.values() if project.default_branch]
        doubtful |= {n for n, project in listed.items() if not project.default_branch and stored[n].has_pages}
        granted += filter(None, pool.map(partial(_granted, client), doubtful))
    # The highest role comes last.
    holders = {Role.GUEST: joined, Role.PLANNER: planner, Role.REPORTER: reporter}
    roles = {number: role for role, projects in holders.items() for number in projects}
    return {
        (project.id, feature)
        for project in granted
        for feature in _features(project, roles.get(project.id, Role.NONE), user)
    }


def _features(project: _Project, role: Role, user: _User) -> Iterator[Feature]:
    """Of a project that GitLab lets the user into."""

    def is_on(level: str | None, for_user: bool = False, least: Role = Role.GUEST) -> bool:
        """The level `private` is shown in GitLab as "Only Project Members"."""
        return level == "enabled" or (level == "private" and (for_user or role >= least))

    if project.default_branch:
        yield "repository"
    if is_on(project.issues_access_level, project.issues_enabled):
        yield "issues"
    if is_on(project.wiki_access_level, project.wiki_enabled):
        yield "wiki"
    is_open = project.visibility == "public" or (project.visibility == "internal" and not user.external)
    # A custom role may show a Guest the code and nothing more, and older versions show a Planner no code.
    with_code = project.default_branch and (is_open or role != Role.GUEST)
    as_planner = role == Role.PLANNER and is_on(project.repository_access_level)
    if (with_code or as_planner) and is_on(
        project.merge_requests_access_level, project.merge_requests_enabled, Role.REPORTER
    ):
        yield "merge_requests"


def _joined(client: httpx.Client, wanted: Iterable[int], least: Role, **options: bool) -> dict[int, _Project]:
    """Those in which the user has that role or a higher one. Each page starts at a wanted id."""
    ids = sorted(wanted)
    found: dict[int, _Project] = {}
    place = 0
    while place < len(ids):
        query = {"id_after": ids[place] - 1, "id_before": ids[-1] + 1, "min_access_level": least, **options}
        response = _get(client, "projects", order_by="id", sort="asc", per_page=_PAGE_SIZE, **query)
        # A version from before the Planner role refuses its number.
        if response.status_code == 400 and least == Role.PLANNER:
            break
        page = _parsed(response, list[_Project])
        found |= {project.id: project for project in page}
        if len(page) < _PAGE_SIZE:
            break
        place = max(bisect_right(ids, page[-1].id), place + 1)
    return {project_id: found[project_id] for project_id in ids if project_id in found}


def _in_namespace(client: httpx.Client, paths: Mapping[int, str]) -> tuple[dict[int, _Project], set[int]]:
    """The projects that their group lists, and those that it is cheaper to ask for one by one."""
    namespace = quote(posixpath.commonpath(map(posixpath.dirname, paths.values())), safe="")
    query = {"include_subgroups": "true", "with_shared": "false", "order_by": "id", "sort": "asc"}
    kind, missing = "groups", set(paths)
    found: dict[int, _Project] = {}
    for page in count(1) if len(missing) > 1 else ():
        response = _get(client, f"{kind}/{namespace}/projects", per_page=_PAGE_SIZE, page=page, **query)
        if response.status_code == 404 and page == 1:
            kind = "users"
            response = _get(client, f"{kind}/{namespace}/projects", per_page=_PAGE_SIZE, **query)
        if response.status_code in _DENIED:
            return found, set()
        projects = _parsed(response, list[_Project])
        found |= {project.id: project for project in projects if project.id in missing}
        missing -= found.keys()
        if not missing or len(projects) < _PAGE_SIZE or projects[-1].id > max(missing):
            return found, set()
        # GitLab does not count a list of more than 10,000.
        if int(response.headers.get("X-Total-Pages") or 10_000 // _PAGE_SIZE) - page > len(missing):
            break
    return found, missing


def _granted(client: httpx.Client, project_id: int) -> _Project | None:
    response = _get(client, f"projects/{project_id}")
    # This route has a rate limit of its own, and reaching it must not cost a user their other projects.
    return None if response.status_code in (*_DENIED, 429) else _parsed(response, _Project)


def _get(client: httpx.Client, path: str, **query: str | int) -> httpx.Response:
    try:
        return client.get(path, params=query)
    except httpx.HTTPError as error:
        raise ProviderError(f"GitLab cannot be reached: {str(error) or type(error).__name__}") from None


def _parsed(response: httpx.Response, shape: type[T]) -> T:
    if response.status_code != 200:
        kind = RefusedError if response.status_code in (401, 403) else ProviderError
        raise kind(f"GitLab answered {response.status_code} for {response.url.path}.")
    try:
        return TypeAdapter(shape).validate_json(response.content)
    except ValidationError:
        raise ProviderError(f"{response.url.path} does not answer as GitLab does.") from None
