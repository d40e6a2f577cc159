"""A Nextcloud folder, or one file, over WebDAV."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote, urlencode, urlsplit
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from istok.config import Settings
from istok.config.errors import SourceError
from istok.rag import uris
from istok.rag.readers.skips import contents_skip, file_skip, folder_skip
from istok.rag.sources.listing import Entry, File, ServerUnusable, Skipped, Unlisted, readable
from istok.rag.sources.web import Server, basic, require
from istok.rag.values import Document

_SCHEME = "nextcloud://"
_NAMESPACES = {"d": "DAV:", "oc": "http://owncloud.org/ns"}
_PROPFIND = (
    '<?xml version="1.0"?><d:propfind xmlns:d="DAV:" xmlns:oc="http://owncloud.org/ns"><d:prop>'
    "<d:resourcetype/><d:getetag/><d:getlastmodified/><d:getcontentlength/><oc:fileid/></d:prop></d:propfind>"
)
# External storage can hold links that loop, and WebDAV shows them as folders.
_MAX_DEPTH = 64


@dataclass(frozen=True, slots=True)
class _Item:
    # Below the user's root, decoded, with no slash at either end.
    path: str
    name: str
    uri: str
    # False when the server names the item but gives none of its properties.
    described: bool
    is_folder: bool
    version: str
    size: int
    file_id: str


class NextcloudSource:
    """Walks every folder on every run, since a folder's ETag does not always change with its contents."""

    def __init__(self, uri: str, settings: Settings) -> None:
        url, login, password = settings.NEXTCLOUD_URL, settings.NEXTCLOUD_USER, settings.NEXTCLOUD_PASSWORD
        require(uri, NEXTCLOUD_URL=url, NEXTCLOUD_USER=login, NEXTCLOUD_PASSWORD=password)
        self._root, self._login, self._settings = uris.decode(uri.removeprefix(_SCHEME)), str(login), settings
        # Nextcloud's settings page offers the WebDAV address to copy, so that is what people paste.
        address = str(url).partition("/remote.php")[0].partition("/index.php")[0]
        advice = "check NEXTCLOUD_USER, and that NEXTCLOUD_PASSWORD is an app password"
        self._server = Server("Nextcloud", address, {"Authorization": basic(login, password)}, advice)
        self._files_path = ""

    def entries(self, known: Collection[Document], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        self._files_path = f"/remote.php/dav/files/{self._user_id()}/"
        root, pending = self._list(self._root)
        if not root.is_folder:
            yield self._file_entry(root)
            return
        while pending:
            item = pending.pop()
            if not wanted(item.uri):
                continue
            if not item.described:
                yield Unlisted(item.uri, "Nextcloud lists it, but cannot describe it")
            elif not item.is_folder:
                yield self._file_entry(item)
            elif reason := folder_skip(item.name):
                yield Skipped(item.uri, reason)
            else:
                yield from self._enter(item, pending)

    def close(self) -> None:
        self._server.close()

    def _enter(self, folder: _Item, pending: list[_Item]) -> Iterator[Entry]:
        try:
            if folder.path.count("/") >= _MAX_DEPTH:
                raise SourceError(f"folders are nested more than {_MAX_DEPTH} deep")
            _, children = self._list(folder.path)
        except ServerUnusable:
            raise
        except SourceError as error:
            yield Unlisted(folder.uri, str(error))
            return
        if reason := contents_skip({child.name for child in children}):
            yield Skipped(folder.uri, reason)
        else:
            pending += children

    def _user_id(self) -> str:
        """The name in WebDAV paths. With LDAP, or a login by email, it is not the login."""
        headers = {"OCS-APIRequest": "true", "Accept": "application/json"}
        response = self._server.ask("GET", "/ocs/v1.php/cloud/user?format=json", headers)
        try:
            return str(response.json()["ocs"]["data"]["id"])
        except (ValueError, KeyError, TypeError):
            return self._login

    def _list(self, path: str) -> tuple[_Item, list[_Item]]:
        """The item at `path`, and what it holds in reverse order of names."""
        headers = {"Depth": "1", "Content-Type": "application/xml; charset=utf-8"}
        response = self._server.ask("PROPFIND", self._dav_path(path), headers, _PROPFIND)
        if response.status_code == 404:
            raise SourceError(f"Nextcloud has no folder or file /{path} for {self._login} (404)")
        self._server.expect(response, 207)
        try:
            items = [self._item(part) for part in fromstring(response.content).findall("{DAV:}response")]
        except (ParseError, ValueError):
            raise SourceError("Nextcloud's listing is cut short or is not WebDAV") from None
        itself = next((item for item in items if item.path == path and item.described), None)
        if itself is None:
            raise SourceError(f"Nextcloud's listing does not describe /{path}: check the name's spelling")
        children = [item for item in items if item.path != path and item.path.rpartition("/")[0] == path]
        return itself, sorted(children, key=lambda item: item.path, reverse=True)

    def _item(self, response: Element) -> _Item:
        href = uris.decode(urlsplit(response.findtext("d:href", "", _NAMESPACES).strip()).path)
        # What precedes the files' root is left aside: a proxy may serve Nextcloud under another sub-path.
        _, root, path = uris.as_folder(href).partition(self._files_path)
        if not root or {".", ".."}.intersection(path.split("/")):
            raise ValueError(href)
        found = {
            element.tag.rpartition("}")[2]: element
            for group in response.findall("d:propstat", _NAMESPACES)
            if "200" in group.findtext("d:status", "", _NAMESPACES).split()
            for element in group.findall("d:prop/*", _NAMESPACES)
        }
        values = {name: (element.text or "").strip() for name, element in found.items()}
        path, size = path.strip("/"), values.get("getcontentlength", "")
        return _Item(
            path=path,
            name=path.rpartition("/")[2],
            uri=_SCHEME + uris.encode(path),
            described=bool(found),
            is_folder=len(found.get("resourcetype", ())) > 0,
            version=f"{values.get('getetag') or values.get('getlastmodified', '')}:{size}",
            size=int(size) if size.isdecimal() else 0,
            file_id=values.get("fileid", ""),
        )

    def _file_entry(self, item: _Item) -> Entry:
        if reason := file_skip(item.name, is_source=item.path == self._root):
            return Skipped(item.uri, reason)
        relative = item.path.removeprefix(self._root).lstrip("/") or item.name
        document = Document(item.uri, readable(relative), item.version, url=self._web_link(item))
        return File(
            document, item.size, partial(self._server.download, self._dav_path(item.path), self._settings)
        )

    def _web_link(self, item: _Item) -> str:
        if item.file_id.isdecimal():
            # The internal link opens the file for everyone who has access, wherever it is in their tree.
            return f"{self._server.address}/index.php/f/{item.file_id}"
        folder, _, name = readable(item.path).rpartition("/")
        query = urlencode({"dir": f"/{folder}", "scrollto": name}, quote_via=quote)
        return f"{self._server.address}/index.php/apps/files/?{query}"

    def _dav_path(self, path: str) -> str:
        return quote(self._files_path + path, errors="surrogateescape")
