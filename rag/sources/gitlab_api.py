"""Finding projects through GitLab's REST API."""

import re
from urllib.parse import quote, urlencode, urlsplit

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError

from istok.config.errors import SourceError
from istok.rag import uris
from istok.rag.sources.web import Server, plain_address, same_server

# Oldest first, so that a project made during the listing cannot push another onto a page already read.
_LISTING = {"per_page": "100", "order_by": "id", "sort": "asc"}
# GitLab adds this to the path of a project or a group that awaits deletion.
_DELETION_MARK = re.compile(r"-deletion_scheduled-\d+(?=/|$)")
# Where a renamed project's old path redirects to. Behind a proxy, the redirect names another host.
_PROJECT_BY_ID = re.compile(r"/api/v4/projects/\d+$")


class Project(BaseModel, frozen=True):
    id: int
    path_with_namespace: str
    default_branch: str | None = None
    http_url_to_repo: str | None = None
    empty_repo: bool = False
    repository_access_level: str | None = None
    marked_for_deletion_on: str | None = None

    @property
    def awaits_deletion(self) -> bool:
        return bool(self.marked_for_deletion_on or _DELETION_MARK.search(self.path_with_namespace))

    @property
    def former_uri(self) -> str:
        """Its uri before it was marked for deletion."""
        return _DELETION_MARK.sub("", self.uri)

    @property
    def uri(self) -> str:
        return project_uri(self.path_with_namespace)


_PROJECTS = TypeAdapter(list[Project])


class GitLabApi:
    def __init__(self, address: str, token: str | None) -> None:
        headers = {"PRIVATE-TOKEN": token} if token else {}
        advice = "check that GITLAB_TOKEN is set, has not expired and has the read_api scope"
        self._server = Server("GitLab", gitlab_address(address), headers, advice, _PROJECT_BY_ID)
        self.address = self._server.address

    def project(self, path_or_id: str | int) -> Project | None:
        response = self._get(self._url("projects", str(path_or_id)))
        try:
            return Project.model_validate_json(response.content) if response else None
        except ValidationError:
            raise self._not_gitlab() from None

    def namespace_projects(self, path: str) -> list[Project] | None:
        """A group's projects with its subgroups', or a user's own. None when there is no such namespace."""
        group = {**_LISTING, "include_subgroups": "true", "with_shared": "false"}
        projects = self._pages(self._url("groups", path) + "/projects", group)
        if projects is None and "/" not in path:
            return self._pages(self._url("users", path) + "/projects", _LISTING)
        return projects

    def clone_url(self, project: Project) -> str:
        # Behind a proxy, GitLab names a host that may be unreachable, and that is not to get the token.
        offered = project.http_url_to_repo or ""
        if same_server(offered, self.address) and "@" not in offered:
            return str(httpx.URL(offered))
        return f"{self.address}/{quote(project.path_with_namespace)}.git"

    def close(self) -> None:
        self._server.close()

    def _pages(self, url: str, parameters: dict[str, str]) -> list[Project] | None:
        projects: list[Project] = []
        asked: set[str] = set()
        query = urlencode(parameters)
        while query:
            if query in asked:
                raise SourceError("GitLab's list of projects runs in a loop")
            response = self._get(f"{url}?{query}")
            if response is None:
                if asked:
                    raise SourceError("GitLab answered 404 in the middle of the list of projects")
                return None
            asked.add(query)
            try:
                projects += _PROJECTS.validate_json(response.content)
            except ValidationError:
                raise self._not_gitlab() from None
            # Only the link's query is taken, so that the token stays here whatever host the link names.
            query = urlsplit(response.links.get("next", {}).get("url", "")).query
            if not query and (page := response.headers.get("X-Next-Page")):
                query = urlencode({**parameters, "page": page})
        return projects

    def _get(self, url: str) -> httpx.Response | None:
        response = self._server.ask("GET", url)
        if response.status_code == 403:
            raise SourceError("GitLab answered 403 Forbidden: GITLAB_TOKEN needs the read_api scope")
        if response.status_code not in (200, 404):
            raise self._server.unexpected(response)
        return response if response.status_code == 200 else None

    def _url(self, kind: str, path: str) -> str:
        return f"{self.address}/api/v4/{kind}/{quote(path, safe='', errors='surrogateescape')}"

    def _not_gitlab(self) -> SourceError:
        return SourceError(f"{self.address} does not answer as GitLab does: check GITLAB_URL")


def gitlab_address(setting: str) -> str:
    return plain_address(setting).removesuffix("/api/v4")


def project_uri(path: str) -> str:
    return "gitlab://" + uris.encode(path)


def permalink(address: str, project: str, commit: str, path: str) -> str:
    return f"{address}/{quote(project)}/-/blob/{commit}/{quote(path, errors='surrogateescape')}"
