"""The part of Confluence's REST API that Data Center and Cloud share: CQL search and restrictions."""

from base64 import b64encode
from collections.abc import Iterator
from typing import TypeVar
from urllib.parse import urlencode

import httpx
from pydantic import AliasPath, AwareDatetime, BaseModel, Field, ValidationError

from istok.config import Settings
from istok.config.errors import SourceError
from istok.rag.sources.listing import CredentialsRefused
from istok.rag.sources.web import Server

Reply = TypeVar("Reply", bound=BaseModel)

# The most that both editions give with any expansion.
PAGE_SIZE = 50
# Cloud fails a whole search that expands the restrictions of ancestors, if one of those is a draft.
PAGE_FIELDS = (
    "space,version,ancestors,restrictions.read.restrictions.user,restrictions.read.restrictions.group"
)
_ADVICE = "check CONFLUENCE_TOKEN, and for Cloud that CONFLUENCE_USER is the account's e-mail address"


class _Readers(BaseModel):
    user: list[object] = Field(validation_alias=AliasPath("user", "results"))
    group: list[object] = Field(validation_alias=AliasPath("group", "results"))


class _Restriction(BaseModel):
    restrictions: _Readers


class _Reference(BaseModel):
    id: str = Field(pattern=r"^\w+$")


class Content(_Reference):
    """A page, a blog post or an attachment."""

    title: str
    number: int = Field(validation_alias=AliasPath("version", "number"))
    changed: AwareDatetime = Field(validation_alias=AliasPath("version", "when"))
    author: str | None = Field(None, validation_alias=AliasPath("version", "by", "displayName"))
    space: str | None = Field(None, validation_alias=AliasPath("space", "key"))
    ancestors: list[_Reference] = []
    readers: _Readers | None = Field(None, validation_alias=AliasPath("restrictions", "read", "restrictions"))
    body: str | None = Field(None, validation_alias=AliasPath("body", "storage", "value"))
    container: str | int = Field("", validation_alias=AliasPath("container", "id"))
    size: int = Field(0, validation_alias=AliasPath("extensions", "fileSize"))
    link: str = Field(pattern="^/", validation_alias=AliasPath("_links", "webui"))
    download: str = Field("", pattern="^/", validation_alias=AliasPath("_links", "download"))


class _Results(BaseModel):
    results: list[Content]
    next: str | None = Field(None, validation_alias=AliasPath("_links", "next"))


class _User(BaseModel):
    type: str
    # Only Cloud has it.
    account_id: str | None = Field(None, alias="accountId")


class ConfluenceApi:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        token, url = settings.CONFLUENCE_TOKEN, httpx.URL(str(settings.CONFLUENCE_URL))
        basic = b64encode(f"{settings.CONFLUENCE_USER}:{token}".encode()).decode()
        headers = {"Authorization": f"Basic {basic}" if settings.CONFLUENCE_USER else f"Bearer {token}"}
        address = url.join("/wiki") if url.host.endswith(".atlassian.net") else url
        self._server = Server("Confluence", str(address), headers, _ADVICE)
        self.address = self._server.address
        self._restricted: dict[str, bool] = {}
        self._is_cloud = False

    def close(self) -> None:
        self._server.close()

    def check_credentials(self) -> None:
        """Data Center may take a wrong token for no token, and then lists only what is public."""
        response = self._get("user/current", {})
        if response.status_code == 403 or (user := self._parsed(response, _User)).type == "anonymous":
            raise CredentialsRefused(f"Confluence does not accept the credentials: {_ADVICE}")
        self._is_cloud = user.account_id is not None

    def search(self, cql: str, expand: str) -> Iterator[Content]:
        query = {"cql": cql, "expand": expand, "limit": str(PAGE_SIZE)}
        asked: list[dict[str, str]] = []
        while query not in asked:
            asked.append(query)
            response = self._get("content/search", query)
            # How some versions say that there is no such space.
            if response.status_code in (400, 404) and len(asked) == 1 and "space" in response.text.lower():
                return
            page = self._parsed(response, _Results)
            for content in page.results:
                if content.readers:
                    self._restricted[content.id] = bool(content.readers.user or content.readers.group)
            yield from page.results
            # A short or an empty page need not be the last. Only the query of the link is used.
            if not page.next:
                return
            query = query | dict(httpx.QueryParams(page.next.partition("?")[2]))
        raise SourceError("Confluence's listing goes round in a loop")

    def is_restricted(self, page: Content) -> bool:
        """A view restriction is inherited, but Confluence shows it only where it was set."""
        return any(self._has_restriction(content.id) for content in (*page.ancestors, page))

    def download(self, attachment: Content) -> bytes:
        # Cloud takes no API token at the listed link, and Data Center has no other.
        on_cloud = f"/rest/api/content/{attachment.container}/child/attachment/{attachment.id}/download"
        url = self.address + (on_cloud if self._is_cloud else attachment.download)
        return self._server.download(url, self._settings, may_leave=self._is_cloud)

    def _has_restriction(self, content_id: str) -> bool:
        """Asked for what no search has described, such as a folder. What is hidden counts as restricted."""
        if content_id not in self._restricted:
            query = {"expand": "restrictions.user,restrictions.group"}
            response = self._get(f"content/{content_id}/restriction/byOperation/read", query)
            is_hidden = response.status_code in (403, 404)
            readers = None if is_hidden else self._parsed(response, _Restriction).restrictions
            self._restricted[content_id] = readers is None or bool(readers.user or readers.group)
        return self._restricted[content_id]

    def _get(self, route: str, query: dict[str, str]) -> httpx.Response:
        url = f"{self.address}/rest/api/{route}?{urlencode(query)}"
        return self._server.ask("GET", url, {"Accept": "application/json"})

    def _parsed(self, response: httpx.Response, shape: type[Reply]) -> Reply:
        advice = "check that CONFLUENCE_URL is the wiki's base address"
        if response.status_code != 200:
            error = self._server.unexpected(response)
            raise SourceError(f"{error}: {advice}") if response.status_code == 404 else error
        try:
            return shape.model_validate_json(response.content)
        except ValidationError:
            raise SourceError(f"{response.url.path} does not answer as Confluence does: {advice}") from None
