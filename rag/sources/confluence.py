"""A Confluence space: its pages and blog posts, and their attachments."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from html import escape

from istok.config import Settings
from istok.config.errors import SettingsError, SourceError
from istok.rag import uris
from istok.rag.readers.skips import file_skip
from istok.rag.sources.confluence_api import PAGE_FIELDS, PAGE_SIZE, ConfluenceApi, Content
from istok.rag.sources.listing import IF_GONE, Entry, File, Gone, NoSuchSource, Skipped, Unlisted
from istok.rag.values import Document

_SCHEME = "confluence://"
# A personal space's key is a tilde and a login or an account's id.
_SPACE_KEY = re.compile(r"~?[\w@.:-]+")


class ConfluenceSource:
    """Lists the whole space on every run, since a restriction or a move changes no page's version."""

    def __init__(self, uri: str, settings: Settings) -> None:
        if missing := [
            name for name in ("CONFLUENCE_URL", "CONFLUENCE_TOKEN") if not getattr(settings, name)
        ]:
            raise SettingsError(f"To read {uri}, set {', '.join(missing)} in the environment or .env.")
        self._root = uri
        self._key = uris.decode(uri.removeprefix(_SCHEME))
        self._api = ConfluenceApi(settings)

    def entries(self, known: Collection[Document], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        if not _SPACE_KEY.fullmatch(self._key):
            raise NoSuchSource("name a whole space by its key, as in confluence://DEV")
        self._api.check_credentials()
        attached = [document for document in known if document.path.count("/") > 1]
        pages = self._list("page,blogpost", PAGE_FIELDS, {*known}.difference(attached))
        if not pages:
            reason = f"Confluence shows this account no page in a space with the key {self._key}."
            raise NoSuchSource(f"{reason} {IF_GONE}" if known else reason)
        if (key := next(iter(pages.values())).space) not in (None, self._key):
            raise SourceError(f"Confluence spells this space's key {key}: ingest {_SCHEME}{key}")
        closed = {page.id for page in pages.values() if self._api.is_restricted(page)}
        # Without its title, which is restricted too.
        yield from (Skipped(f"{self._root}/{page_id}", "view restriction") for page_id in closed)
        leaving = [each.uri for each in known if each.path.partition("/")[0] in closed]
        yield from map(Gone, leaving)
        yield from (Gone(folder, withheld=True) for folder in page_folders(leaving))
        try:
            attachments = self._list("attachment", "version,container", attached)
        except SourceError as error:
            # Restricted pages leave all the same.
            yield Unlisted(self._root, str(error))
            return
        entries: dict[str, File | Skipped] = {
            page.id: self._page(page) for page in pages.values() if page.id not in closed
        }
        for attachment in attachments.values():
            if (page_id := str(attachment.container)) in pages and page_id not in closed:
                entries[attachment.id] = self._attachment(attachment)
        yield from (entry for entry in entries.values() if wanted(entry.uri))
        # A new title or a move is no loss, however many there are.
        present = {entry.uri for entry in entries.values()}
        yield from (Gone(each.uri) for each in known if _id_of(each) in entries and each.uri not in present)

    def close(self) -> None:
        self._api.close()

    def _list(self, types: str, expand: str, known: Collection[Document]) -> dict[str, Content]:
        cql = f'space="{self._key}" and type in ({types})'
        found = {each.id: each for each in self._api.search(f"{cql} order by created", expand)}
        # Pages of results shift when something is deleted during the listing.
        missing = sorted(_id_of(each).removeprefix("att") for each in known if _id_of(each) not in found)
        for start in range(0, len(missing), PAGE_SIZE):
            ids = ",".join(missing[start : start + PAGE_SIZE])
            found |= {each.id: each for each in self._api.search(f"{cql} and id in ({ids})", expand)}
        return found

    def _page(self, page: Content) -> File:
        return File(self._document(page.id, page), 0, partial(self._read, page.id), "page.confluence.html")

    def _attachment(self, attachment: Content) -> File | Skipped:
        document = self._document(f"{attachment.container}/attachments", attachment)
        if reason := file_skip(document.name):
            return Skipped(document.uri, reason)
        return File(document, attachment.size, partial(self._api.download, attachment))

    def _document(self, folder: str, content: Content) -> Document:
        # A title such as CI/CD is one name, so it gets the division slash.
        path = f"{folder}/{content.title.replace('/', '∕')}"
        version = f"{content.id} {content.number} {content.changed.isoformat()}"
        return Document(f"{self._root}/{uris.encode(path)}", path, version, self._api.address + content.link)

    def _read(self, page_id: str) -> bytes:
        """The storage format, since a rendered page may include the text of restricted ones."""
        page = next(self._api.search(f"id in ({page_id})", f"{PAGE_FIELDS},body.storage"), None)
        # A long sync reads a page well after it was listed.
        if page is None or page.body is None or self._api.is_restricted(page):
            raise SourceError("the page was deleted or restricted during the sync")
        if not page.body.strip():
            return b""
        byline = escape(", ".join(filter(None, (f"Updated {page.changed:%Y-%m-%d}", page.author))))
        head = f'<head><meta charset="utf-8"><title>{escape(page.title)}</title></head>'
        return f"{head}<p>{byline}</p>{page.body}".encode()


def page_folders(document_uris: Iterable[str]) -> set[str]:
    """The prefixes of the Confluence pages among them, which hold their earlier titles and attachments."""
    folders = (uri.rpartition("/")[0] for uri in document_uris if uri.startswith(_SCHEME))
    return {folder for folder in folders if not folder.endswith("/attachments")}


def _id_of(document: Document) -> str:
    return document.version.partition(" ")[0]
