"""A Confluence space: its pages and blog posts with their comments, and their attachments."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache, partial
from hashlib import sha256
from html import escape
from urllib.parse import urlencode

import httpx
from pydantic import AliasPath, AwareDatetime, BaseModel, Field

from istok.config import Settings
from istok.config.errors import SourceError
from istok.rag import uris
from istok.rag.readers.signatures import file_skip
from istok.rag.sources import listing
from istok.rag.sources.listing import IF_GONE, Entry, File, Gone, NoSuchSource, Skipped, Unlisted
from istok.rag.sources.web import Server, basic, require
from istok.rag.values import Document

# The most that both editions give with any expansion.
_PAGE_SIZE = 50
# Cloud fails a whole search that expands the restrictions of ancestors, if one of those is a draft.
_READERS = "restrictions.read.restrictions.user,restrictions.read.restrictions.group"
_PAGE_FIELDS = f"space,version,ancestors,{_READERS}"
_ADVICE = "check CONFLUENCE_TOKEN, and for Cloud that CONFLUENCE_USER is the account's e-mail address"
_SCHEME = "confluence://"
# The storage format names a person only by an id.
_MENTION = re.compile(r'<ri:user\s[^<>]*?ri:(userkey|username|account-id)="([^"]+)"[^<>]*>')
_USER_QUERIES = {"userkey": "key", "username": "username", "account-id": "accountId"}
_READ_AS = "page.confluence.html"
# A personal space's key is a tilde and a login or an account's id.
_SPACE_KEY = re.compile(r"~?[\w@.:-]+")


class _Readers(BaseModel):
    users: list[object] = Field(validation_alias=AliasPath("restrictions", "user", "results"))
    groups: list[object] = Field(validation_alias=AliasPath("restrictions", "group", "results"))


class _Reference(BaseModel):
    id: str = Field(pattern=r"^\w+$")


class _Content(_Reference):
    """A page, a blog post, a comment or an attachment."""

    type: str
    title: str
    number: int = Field(validation_alias=AliasPath("version", "number"))
    changed: AwareDatetime = Field(validation_alias=AliasPath("version", "when"))
    author: str | None = Field(None, validation_alias=AliasPath("version", "by", "displayName"))
    space: str | None = Field(None, validation_alias=AliasPath("space", "key"))
    ancestors: list[_Reference] = []
    readers: _Readers | None = Field(None, validation_alias=AliasPath("restrictions", "read"))
    body: str | None = Field(None, validation_alias=AliasPath("body", "storage", "value"))
    container: str | int = Field("", validation_alias=AliasPath("container", "id"))
    size: int = Field(0, validation_alias=AliasPath("extensions", "fileSize"))
    link: str = Field(pattern="^/", validation_alias=AliasPath("_links", "webui"))
    download: str = Field("", pattern="^/", validation_alias=AliasPath("_links", "download"))

    def signed(self, verb: str) -> str:
        byline = ", ".join(filter(None, (f"{verb} {self.changed:%Y-%m-%d}", self.author)))
        return f"<p>{escape(byline)}</p>{self.body}"


class _Results(BaseModel):
    results: list[_Content]
    next: str | None = Field(None, validation_alias=AliasPath("_links", "next"))


class _User(BaseModel):
    type: str
    name: str = Field("", alias="displayName")
    # Only Cloud has it.
    account_id: str | None = Field(None, alias="accountId")


class ConfluenceSource:
    """Lists the whole space on every run, since a restriction or a move changes no page's version.

    It reads through CQL search and the restrictions, which Data Center and Cloud have alike.
    """

    def __init__(self, uri: str, settings: Settings, http: httpx.Client) -> None:
        user, token = settings.CONFLUENCE_USER, settings.CONFLUENCE_TOKEN
        require(uri, CONFLUENCE_URL=settings.CONFLUENCE_URL, CONFLUENCE_TOKEN=token)
        self._root, self._key, self._settings = uri, uris.decode(uri.removeprefix(_SCHEME)), settings
        url = httpx.URL(str(settings.CONFLUENCE_URL))
        address = url.join("/wiki") if url.host.endswith(".atlassian.net") else url
        credentials = {"Authorization": basic(user, token) if user else f"Bearer {token}"}
        self._server = Server(http, "Confluence", str(address), credentials, _ADVICE)
        self._restricted: dict[str, bool] = {}
        self._is_cloud = False
        self._name_of = cache(self._ask_name)

    def entries(self, known: Collection[Document], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        if not _SPACE_KEY.fullmatch(self._key):
            raise NoSuchSource("name a whole space by its key, as in confluence://DEV")
        self._check_credentials()
        attached = [document for document in known if document.path.count("/") > 1]
        pages = self._list("page,blogpost", _PAGE_FIELDS, {*known}.difference(attached))
        if not pages:
            reason = f"Confluence shows this account no page in a space with the key {self._key}."
            raise NoSuchSource(f"{reason} {IF_GONE}" if known else reason)
        if (key := next(iter(pages.values())).space) not in (None, self._key):
            raise SourceError(f"Confluence spells this space's key {key}: ingest {_SCHEME}{key}")
        closed = {page.id for page in pages.values() if self._is_restricted(page)}
        # Without its title, which is restricted too.
        yield from (Skipped(f"{self._root}/{page_id}", "view restriction") for page_id in closed)
        stored = {each.path.partition("/")[0] for each in known}
        hidden = self._out_of_view(sorted(stored - pages.keys()))
        leaving = closed | hidden
        yield from (Gone(each.uri) for each in known if each.path.partition("/")[0] in leaving)
        # Old answers may cite a page under any of its earlier titles.
        yield from (Gone(f"{self._root}/{page_id}", withheld=True) for page_id in closed & stored)
        yield from (Gone(f"{self._root}/{page_id}", in_doubt=True) for page_id in hidden)
        try:
            parts = self._list("attachment,comment", "version,container", attached)
        except SourceError as error:
            # Restricted pages leave all the same.
            yield Unlisted(self._root, str(error))
            return
        comments: dict[str, list[_Content]] = {page_id: [] for page_id in pages if page_id not in closed}
        entries: dict[str, File | Skipped] = {}
        for part in (part for part in parts.values() if str(part.container) in comments):
            if part.type == "comment":
                comments[str(part.container)].append(part)
            else:
                entries[part.id] = self._attachment(part)
        entries = {page_id: self._page(pages[page_id], own) for page_id, own in comments.items()} | entries
        yield from (entry for entry in entries.values() if wanted(entry.uri))
        # A new title or a move is no loss, however many there are.
        present = {entry.uri for entry in entries.values()}
        yield from (Gone(each.uri) for each in known if _id_of(each) in entries and each.uri not in present)

    def _check_credentials(self) -> None:
        """Data Center may take a wrong token for no token, and then lists only what is public."""
        response = self._get("rest/api/user/current")
        if response.status_code == 403 or (user := self._server.parsed(response, _User)).type == "anonymous":
            raise listing.CredentialsRefused(f"Confluence does not accept the credentials: {_ADVICE}")
        self._is_cloud = user.account_id is not None

    def _list(self, types: str, expand: str, known: Collection[Document]) -> dict[str, _Content]:
        cql = f'space="{self._key}" and type in ({types})'
        found = {each.id: each for each in self._search(f"{cql} order by created", expand)}
        # Pages of results shift when something is deleted during the listing.
        missing = sorted(_id_of(each).removeprefix("att") for each in known if _id_of(each) not in found)
        return found | {each.id: each for each in self._by_ids(missing, expand, f"{cql} and ")}

    def _page(self, page: _Content, comments: list[_Content]) -> File:
        document = self._document(page.id, page)
        if comments:
            # A comment changes no page's version.
            digest = sha256(repr([(each.id, each.number) for each in comments]).encode()).hexdigest()
            document = replace(document, version=f"{document.version} {digest}")
        return File(document, 0, partial(self._read, page.id, [each.id for each in comments]), _READ_AS)

    def _attachment(self, file: _Content) -> File | Skipped:
        document = self._document(f"{file.container}/attachments", file)
        if reason := file_skip(document.name):
            return Skipped(document.uri, reason)
        # Cloud takes no API token at the listed link, and Data Center has no other.
        on_cloud = f"/rest/api/content/{file.container}/child/attachment/{file.id}/download"
        link = on_cloud if self._is_cloud else file.download
        fetch = partial(self._server.download, link, self._settings, may_leave=self._is_cloud)
        return File(document, file.size, fetch)

    def _document(self, folder: str, content: _Content) -> Document:
        # A title such as CI/CD is one name, so it gets the division slash.
        path = f"{folder}/{content.title.replace('/', '∕')}"
        version = f"{content.id} {content.number} {content.changed.isoformat()}"
        return Document(
            f"{self._root}/{uris.encode(path)}", path, version, self._server.address + content.link
        )

    def _read(self, page_id: str, comment_ids: list[str]) -> bytes:
        """The storage format, since a rendered page may include the text of restricted ones."""
        page = next(self._by_ids([page_id], f"{_PAGE_FIELDS},body.storage"), None)
        # A long sync reads a page well after it was listed.
        if page is None or page.body is None or self._is_restricted(page):
            raise SourceError("the page was deleted or restricted during the sync")
        comments = sorted(self._by_ids(comment_ids, "version,body.storage"), key=lambda each: int(each.id))
        if not (page.body.strip() or comments):
            return b""
        head = f'<head><meta charset="utf-8"><title>{escape(page.title)}</title></head>'
        discussion = "".join(each.signed("Comment of") for each in comments if each.body)
        text = f"{head}{page.signed('Updated')}{discussion and '<h1>Comments</h1>'}{discussion}"
        return _MENTION.sub(lambda found: escape(self._name_of(*found.groups())), text).encode()

    def _ask_name(self, kind: str, user_id: str) -> str:
        response = self._get("rest/api/user", **{_USER_QUERIES[kind]: user_id})
        # The person may be deleted, or the account may not see profiles.
        return "@" + (self._server.parsed(response, _User).name if response.is_success else "unknown")

    def _is_restricted(self, page: _Content) -> bool:
        """A view restriction is inherited, but Confluence shows it only where it was set."""
        return any(self._has_restriction(content.id) for content in (*page.ancestors, page))

    def _has_restriction(self, content_id: str) -> bool:
        """Asked for what no search has described, such as a folder. What is hidden counts as restricted."""
        if content_id not in self._restricted:
            route = f"rest/api/content/{content_id}/restriction/byOperation/read"
            response = self._get(route, expand="restrictions.user,restrictions.group")
            is_hidden = response.status_code in (403, 404)
            readers = None if is_hidden else self._server.parsed(response, _Readers)
            self._restricted[content_id] = readers is None or bool(readers.users or readers.groups)
        return self._restricted[content_id]

    def _out_of_view(self, page_ids: list[str]) -> set[str]:
        """Of the pages that the space no longer lists, those that were moved or are hidden from the account.

        Confluence still gives the rest by their ids: they are in the trash, or missing from its search index.
        """
        routes = ["api/v2/pages", "api/v2/blogposts"] if self._is_cloud else ["rest/api/content"]
        statuses = ["current", "archived", "trashed"] if self._is_cloud else ["any"]
        found = {page.id for page in self._by_ids(page_ids, "space,version") if page.space != self._key}
        for page_id in set(page_ids) - found:
            replies = (self._get(f"{route}/{page_id}", status=statuses) for route in routes)
            # A proxy's refusal, which is no JSON, says nothing of the page.
            if all(each.status_code in (403, 404) and each.content.startswith(b"{") for each in replies):
                found.add(page_id)
        return found

    def _by_ids(self, ids: list[str], expand: str, within: str = "") -> Iterator[_Content]:
        for start in range(0, len(ids), _PAGE_SIZE):
            yield from self._search(f"{within}id in ({','.join(ids[start : start + _PAGE_SIZE])})", expand)

    def _search(self, cql: str, expand: str) -> Iterator[_Content]:
        query = {"cql": cql, "expand": expand, "limit": str(_PAGE_SIZE)}
        asked: list[dict[str, str]] = []
        while query not in asked:
            asked.append(query)
            response = self._get("rest/api/content/search", **query)
            # How some versions say that there is no such space.
            if response.status_code in (400, 404) and len(asked) == 1 and "space" in response.text.lower():
                return
            page = self._server.parsed(response, _Results)
            for content in page.results:
                if content.readers:
                    self._restricted[content.id] = bool(content.readers.users or content.readers.groups)
            yield from page.results
            # A short or an empty page need not be the last. Only the query of the link is used.
            if not page.next:
                return
            query = query | dict(httpx.QueryParams(page.next.partition("?")[2]))
        raise SourceError("Confluence's listing goes round in a loop")

    def _get(self, route: str, **query: str | list[str]) -> httpx.Response:
        return self._server.ask("GET", f"/{route}?{urlencode(query, True)}", {"Accept": "application/json"})


def _id_of(document: Document) -> str:
    return document.version.partition(" ")[0]
