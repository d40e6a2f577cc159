"""Which parts of the base's projects GitLab lets a user read, asked with that user's own access token."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import TypeVar

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError

from istok.api.oidc import PROVIDER_SECONDS, ProviderError, RefusedError
from istok.rag.providers.network import http_client
from istok.rag.store.rights import Right
from istok.rag.values import Feature

T = TypeVar("T")

_PAGE_SIZE = 100


class Role(IntEnum):
    NONE = 0
    GUEST = 10
    PLANNER = 15
    REPORTER = 20


class _User(BaseModel):
    external: bool
    is_admin: bool = False
    is_auditor: bool = False


class _Project(BaseModel):
    """What GitLab leaves out opens nothing."""

    id: int
    visibility: str = "private"
    default_branch: str | None = None
    repository_access_level: str | None = None
    issues_access_level: str | None = None
    merge_requests_access_level: str | None = None
    wiki_access_level: str | None = None


_USER = TypeAdapter(_User)
_PROJECTS = TypeAdapter(list[_Project])


def read_rights(address: str, access_token: str, project_ids: set[int]) -> set[Right]:
    headers = {"Authorization": f"Bearer {access_token}"}
    with http_client(PROVIDER_SECONDS, base_url=f"{address}/api/v4/", headers=headers) as client:
        user = _parsed(_get(client, "user"), _USER)
        # A project's own `permissions` leave out the roles that come from sharing it with a group.
        joined = _visible(client, project_ids, min_access_level=Role.GUEST)
        reporter = _visible(client, joined, min_access_level=Role.REPORTER, simple=True)
        planner = _visible(
            client, joined.keys() - reporter.keys(), min_access_level=Role.PLANNER, simple=True
        )
        others = _visible(client, project_ids - joined.keys())
    roles = (
        dict.fromkeys(joined, Role.GUEST)
        | dict.fromkeys(planner, Role.PLANNER)
        | dict.fromkeys(reporter, Role.REPORTER)
    )
    # Under Admin Mode an administrator's token has no special powers, and lists no one else's project.
    reads_all = (user.is_admin or user.is_auditor) and any(
        each.visibility == "private" for each in others.values()
    )
    return {
        (project.id, feature)
        for project in (joined | others).values()
        for feature in _features(
            project, Role.REPORTER if reads_all else roles.get(project.id, Role.NONE), user
        )
    }


def _features(project: _Project, role: Role, user: _User) -> Iterator[Feature]:
    is_open = project.visibility == "public" or (project.visibility == "internal" and not user.external)

    def is_on(level: str | None, least: Role = Role.GUEST) -> bool:
        """The level `private` is shown in GitLab as "Only Project Members"."""
        return level == "enabled" or (level == "private" and role >= least)

    if is_open or role >= Role.GUEST:
        if is_on(project.issues_access_level):
            yield "issues"
        if is_on(project.wiki_access_level):
            yield "wiki"
    if not is_on(project.repository_access_level):
        return
    # Only recent versions show Planners the code, and GitLab names the default branch only to its readers.
    if is_open or role >= Role.REPORTER or (role == Role.PLANNER and project.default_branch):
        yield "repository"
    if (is_open or role >= Role.PLANNER) and is_on(project.merge_requests_access_level, Role.REPORTER):
        yield "merge_requests"


def _visible(client: httpx.Client, wanted: Iterable[int], **filters: int) -> dict[int, _Project]:
    """Those that the list has. Each page starts at a wanted id, since a server may have millions."""
    ids = sorted(wanted)
    found: dict[int, _Project] = {}
    place = 0
    while place < len(ids):
        bounds = {"id_after": ids[place] - 1, "id_before": ids[-1] + 1, "per_page": _PAGE_SIZE}
        response = _get(client, "projects", order_by="id", sort="asc", **bounds, **filters)
        # A version from before the Planner role refuses its number.
        if response.status_code == 400 and filters.get("min_access_level") == Role.PLANNER:
            break
        page = _parsed(response, _PROJECTS)
        found |= {project.id: project for project in page}
        if len(page) < _PAGE_SIZE:
            break
        place = max(bisect_right(ids, page[-1].id), place + 1)
    return {project_id: found[project_id] for project_id in ids if project_id in found}


def _get(client: httpx.Client, path: str, **query: str | int) -> httpx.Response:
    try:
        return client.get(path, params=query)
    except httpx.HTTPError as error:
        raise ProviderError(f"GitLab cannot be reached: {str(error) or type(error).__name__}") from None


def _parsed(response: httpx.Response, shape: TypeAdapter[T]) -> T:
    if response.status_code != 200:
        kind = RefusedError if response.status_code in (401, 403) else ProviderError
        raise kind(f"GitLab answered {response.status_code} for {response.url.path}.")
    try:
        return shape.validate_json(response.content)
    except ValidationError:
        raise ProviderError(f"{response.url.path} does not answer as GitLab does.") from None
