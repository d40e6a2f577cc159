"""A Nextcloud folder, or one file, over WebDAV."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from posixpath import basename, dirname
from urllib.parse import quote, urlencode, urlsplit
from xml.etree.ElementTree import Element, ParseError

import httpx
from defusedxml.ElementTree import fromstring

from istok.config import Settings
from istok.config.errors import SourceError
from istok.rag import uris
from istok.rag.readers.signatures import contents_skip, file_skip, folder_skip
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

# The text of an item's properties by their names. It is empty if the server names the item and no more.
Properties = dict[str, str]


class NextcloudSource:
    """Walks every folder on every run, since a folder's ETag does not always change with its contents."""

    def __init__(self, uri: str, settings: Settings, http: httpx.Client) -> None:
        url, login, password = settings.NEXTCLOUD_URL, settings.NEXTCLOUD_USER, settings.NEXTCLOUD_PASSWORD
        require(uri, NEXTCLOUD_URL=url, NEXTCLOUD_USER=login, NEXTCLOUD_PASSWORD=password)
        self._root, self._login, self._settings = uris.decode(uri.removeprefix(_SCHEME)), str(login), settings
        # Nextcloud's settings page offers the WebDAV address to copy, so that is what people paste.
        address = str(url).partition("/remote.php")[0].partition("/index.php")[0]
        advice = "check NEXTCLOUD_USER, and that NEXTCLOUD_PASSWORD is an app password"
        self._server = Server(http, "Nextcloud", address, {"Authorization": basic(login, password)}, advice)
        self._files_path = ""

    def entries(self, known: Collection[Document], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        self._files_path = f"/remote.php/dav/files/{self._user_id()}/"
        items = self._list(self._root)
        itself = items.pop(self._root)
        yield from self._walk(items, wanted) if "collection" in itself else [self._file(self._root, itself)]

    def _walk(self, items: dict[str, Properties], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        for path, properties in sorted(items.items()):
            if not wanted(uri := _SCHEME + uris.encode(path)):
                continue
            if not properties:
                yield Unlisted(uri, "Nextcloud lists it, but cannot describe it")
            elif "collection" not in properties:
                yield self._file(path, properties)
            elif reason := folder_skip(basename(path)):
                yield Skipped(uri, reason)
            elif path.count("/") >= _MAX_DEPTH:
                yield Unlisted(uri, f"folders are nested more than {_MAX_DEPTH} deep")
            else:
                try:
                    children = self._list(path)
                except ServerUnusable:
                    raise
                except SourceError as error:
                    yield Unlisted(uri, str(error))
                    continue
                del children[path]
                reason = contents_skip({*map(basename, children)})
                yield from [Skipped(uri, reason)] if reason else self._walk(children, wanted)

    def _user_id(self) -> str:
        """The name in WebDAV paths. With LDAP, or a login by email, it is not the login."""
        headers = {"OCS-APIRequest": "true", "Accept": "application/json"}
        response = self._server.ask("GET", "/ocs/v1.php/cloud/user?format=json", headers)
        try:
            return str(response.json()["ocs"]["data"]["id"])
        except (ValueError, KeyError, TypeError):
            return self._login

    def _list(self, path: str) -> dict[str, Properties]:
        """The item at `path` and what it holds, by their paths below the user's root."""
        headers = {"Depth": "1", "Content-Type": "application/xml; charset=utf-8"}
        response = self._server.ask("PROPFIND", self._dav_path(path), headers, _PROPFIND)
        if response.status_code == 404:
            raise SourceError(f"Nextcloud has no folder or file /{path} for {self._login} (404)")
        self._server.expect(response, 207)
        try:
            items = dict(map(self._item, fromstring(response.content).findall("{DAV:}response")))
        except (ParseError, ValueError):
            raise SourceError("Nextcloud's listing is cut short or is not WebDAV") from None
        if not items.get(path):
            raise SourceError(f"Nextcloud's listing does not describe /{path}: check the name's spelling")
        return {each: properties for each, properties in items.items() if path in (each, dirname(each))}

    def _item(self, response: Element) -> tuple[str, Properties]:
        href = uris.decode(urlsplit(response.findtext("d:href", "", _NAMESPACES).strip()).path)
        # What precedes the files' root is left aside: a proxy may serve Nextcloud under another sub-path.
        _, root, path = uris.as_folder(href).partition(self._files_path)
        if not root or {".", ".."}.intersection(path.split("/")):
            raise ValueError(href)
        return path.strip("/"), {
            element.tag.rpartition("}")[2]: (element.text or "").strip()
            for group in response.findall("d:propstat", _NAMESPACES)
            if "200" in group.findtext("d:status", "", _NAMESPACES).split()
            for element in group.findall("d:prop//*", _NAMESPACES)
        }

    def _file(self, path: str, properties: Properties) -> Entry:
        uri, name, size = _SCHEME + uris.encode(path), basename(path), properties.get("getcontentlength", "")
        if reason := file_skip(name, is_source=path == self._root):
            return Skipped(uri, reason)
        query = urlencode({"dir": f"/{readable(dirname(path))}", "scrollto": readable(name)}, quote_via=quote)
        # A link by id opens the file for everyone who has access, wherever it is in their tree.
        link = f"f/{quote(properties['fileid'])}" if properties.get("fileid") else f"apps/files/?{query}"
        version = f"{properties.get('getetag') or properties.get('getlastmodified', '')}:{size}"
        relative = readable(path.removeprefix(self._root).lstrip("/") or name)
        document = Document(uri, relative, version, f"{self._server.address}/index.php/{link}")
        fetch = partial(self._server.download, self._dav_path(path), self._settings)
        return File(document, int(size) if size.isdecimal() else 0, fetch)

    def _dav_path(self, path: str) -> str:
        return quote(self._files_path + path, errors="surrogateescape")
