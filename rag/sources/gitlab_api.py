"""GitLab's REST API: finding projects, and reading its lists."""

import re
from collections.abc import Mapping
from functools import partial
from typing import TypeVar
from urllib.parse import quote, urlencode, urlsplit

import httpx
from pydantic import BaseModel

from istok.config.errors import SourceError
from istok.rag import uris
from istok.rag.sources.web import Server, plain_address, same_server
from istok.rag.values import Document, Feature
from istok.rag.web_links import GITLAB, WebPages

M = TypeVar("M")

_PAGE_SIZE = {"per_page": "100"}
# Oldest first, so that a project made during the listing cannot push another onto a page already read.
_LISTING = {"order_by": "id", "sort": "asc"}
# GitLab adds this to the path of a project or a group that awaits deletion.
_DELETION_MARK = re.compile(r"-deletion_scheduled-\d+(?=/|$)")
# Where a renamed project's old path redirects to. Behind a proxy, the redirect names another host.
_PROJECT_BY_ID = re.compile(r"/api/v4/projects/\d+$")
_PART_OF_PROJECT = re.compile(r"projects/\d+/")
_REPORTER = 20
_as_id = partial(quote, safe="", errors="surrogateescape")


class _Role(BaseModel, frozen=True):
    access_level: int


class Project(BaseModel, frozen=True):
    id: int
    path_with_namespace: str
    default_branch: str | None = None
    http_url_to_repo: str | None = None
    empty_repo: bool = False
    repository_access_level: str | None = None
    issues_access_level: str | None = None
    merge_requests_access_level: str | None = None
    wiki_access_level: str | None = None
    marked_for_deletion_on: str | None = None
    # The token's roles in the project and in its group. Lists leave them out.
    permissions: dict[str, _Role | None] | None = None

    @property
    def awaits_deletion(self) -> bool:
        return bool(self.marked_for_deletion_on or _DELETION_MARK.search(self.path_with_namespace))

    def has(self, feature: Feature) -> bool:
        return bool(dict(self)[f"{feature}_access_level"] != "disabled")

    def document(self, feature: Feature) -> Document:
        """What the documents of one feature have in common."""
        return Document(self.uri, "", project=self.path_with_namespace, project_id=self.id, feature=feature)

    @property
    def shows_confidential(self) -> bool:
        return any(role and role.access_level >= _REPORTER for role in (self.permissions or {}).values())

    @property
    def former_uri(self) -> str:
        """Its uri before it was marked for deletion."""
        return _DELETION_MARK.sub("", self.uri)

    @property
    def uri(self) -> str:
        return project_uri(self.path_with_namespace)


class GitLabApi:
    def __init__(self, client: httpx.Client, address: str, token: str | None) -> None:
        headers = {"PRIVATE-TOKEN": token} if token else {}
        advice = "check that GITLAB_TOKEN is set, has not expired and has the read_api scope"
        self._server = Server(client, "GitLab", gitlab_address(address), headers, advice, _PROJECT_BY_ID)
        self.address = self._server.address

    def project(self, path_or_id: str | int) -> Project | None:
        return self.one(f"projects/{_as_id(str(path_or_id))}", Project)

    def namespace_projects(self, path: str) -> list[Project] | None:
        """A group's projects with its subgroups', or a user's own. None when there is no such namespace."""
        group = {**_LISTING, "include_subgroups": "true", "with_shared": "false"}
        projects = self.every(f"groups/{_as_id(path)}/projects", group, list[Project])
        if projects is None and "/" not in path:
            return self.every(f"users/{_as_id(path)}/projects", _LISTING, list[Project])
        return projects

    def clone_url(self, project: Project) -> str:
        # Behind a proxy, GitLab names a host that may be unreachable, and that is not to get the token.
        offered = project.http_url_to_repo or ""
        if same_server(offered, self.address) and "@" not in offered:
            return str(httpx.URL(offered))
        return f"{self.address}/{quote(project.path_with_namespace)}.git"

    def one(self, route: str, model: type[M]) -> M | None:
        """None, here and for lists, when there is no such thing or the token may not see it."""
        response = self._get(route)
        return self._server.parsed(response, model) if response else None

    def first_page(
        self, route: str, parameters: Mapping[str, str], model: type[list[M]]
    ) -> tuple[list[M], int | None] | None:
        """With the length of the whole list, if GitLab tells it."""
        response = self._get(f"{route}?{urlencode({**parameters, **_PAGE_SIZE})}")
        if response is None:
            return None
        total = response.headers.get("X-Total", "")
        return self._server.parsed(response, model), int(total) if total.isdecimal() else None

    def every(self, route: str, parameters: Mapping[str, str], model: type[list[M]]) -> list[M] | None:
        found: list[M] = []
        asked: set[str] = set()
        parameters = {**_PAGE_SIZE, **parameters}
        query = urlencode(parameters)
        while query:
            if query in asked:
                raise SourceError("GitLab's list runs in a loop")
            response = self._get(f"{route}?{query}")
            if response is None:
                if asked:
                    raise SourceError("GitLab answered 403 or 404 in the middle of a list")
                return None
            asked.add(query)
            found += self._server.parsed(response, model)
            # Only the link's query is taken, so that the token stays here whatever host the link names.
            query = urlsplit(response.links.get("next", {}).get("url", "")).query
            if not query and (page := response.headers.get("X-Next-Page")):
                query = urlencode({**parameters, "page": page})
        return found

    def _get(self, route: str) -> httpx.Response | None:
        response = self._server.ask("GET", f"/api/v4/{route}", {})
        # Within a project that the token has read, 403 is about one part of it.
        if response.status_code == 403 and not _PART_OF_PROJECT.match(route):
            raise SourceError("GitLab answered 403 Forbidden: GITLAB_TOKEN needs the read_api scope")
        # A 404 makes a project leave the base, so it must be GitLab's own and not a proxy's.
        if response.status_code == 404 and not response.content.startswith(b"{"):
            raise SourceError(f"{self.address} answered 404, but not as GitLab does: check GITLAB_URL")
        self._server.expect(response, 200, 403, 404)
        return response if response.status_code == 200 else None


def gitlab_address(setting: str) -> str:
    return plain_address(setting).removesuffix("/api/v4")


def project_uri(path: str) -> str:
    return "gitlab://" + uris.encode(path)


def project_pages(address: str, project: str) -> WebPages:
    return WebPages(f"{gitlab_address(address)}/{quote(project)}", GITLAB)
