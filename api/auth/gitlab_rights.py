"""Which parts of the base's projects GitLab lets a user read, asked with that user's own access token.

GitLab lists a project even to a user whom external authorization, a ban or an IP restriction keeps out of it.
Two things show a grant: it names the default branch only to those who may read the code, and it gives a
project by its id only to those who may read the project.
"""

import posixpath
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from enum import IntEnum
from functools import partial
from itertools import count
from typing import TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError

from istok.api.auth.oidc import PROVIDER_SECONDS, ProviderError, RefusedError
from istok.rag.providers.network import http_client
from istok.rag.store.access.callers import Right, StoredProject
from istok.rag.values import Feature

T = TypeVar("T")

_PAGE_SIZE = 100
_PARALLEL_REQUESTS = 4
_DENIED = (403, 404)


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
        for found, unreached in pool.map(partial(_in_namespace, client), _by_namespace(others)):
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


def _by_namespace(paths: Mapping[int, str | None]) -> Iterable[dict[int, str]]:
    groups: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for number, path in paths.items():
        if path:
            groups[path.partition("/")[0]][number] = path
    return groups.values()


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
