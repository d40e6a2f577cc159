"""One repository on any git server, read with the user's own git credentials."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

import httpx

from istok.config import Settings
from istok.rag.providers.network import http_client
from istok.rag.sources.git_address import GitAddress, find_address
from istok.rag.sources.listing import Entry, NoSuchSource
from istok.rag.sources.mirror import Mirror, Remote
from istok.rag.sources.snapshot import snapshot_entries
from istok.rag.store.documents.origins import Origin
from istok.rag.values import Document
from istok.rag.web_links import GITEA, WebPages

_PROBE_SECONDS = 10
_ADVICE = "check the address, and that `git ls-remote` reads it for this user without asking anything"


class GitServerSource:
    def __init__(self, origin: Origin, settings: Settings) -> None:
        self._origin, self._settings = origin, settings
        self._mirror: Mirror | None = None

    def entries(self, known: Collection[Document], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        uri, address = self._origin.root, find_address(self._origin.location)
        if address is None:
            raise NoSuchSource("no repository was added under this name: give its HTTPS or SSH address")
        self._mirror = Mirror(Remote(uri, address.url, _ADVICE, uses_own_credentials=True), self._settings)
        snapshot = self._mirror.update(self._origin.ref or "HEAD")
        pages = address.known_pages() or _gitea_pages(address, known)
        entries = snapshot_entries(Document(uri, ""), snapshot, self._mirror.read, pages)
        yield from (entry for entry in entries if wanted(entry.uri))

    def close(self) -> None:
        if self._mirror:
            self._mirror.close()


def _gitea_pages(address: GitAddress, known: Collection[Document]) -> WebPages | None:
    """Gitea and Forgejo are told by their health check, which is open even where signing in is required."""
    if not address.is_web or "/" not in address.path:
        return None
    pages = WebPages(address.url.removesuffix(".git"), GITEA)
    if any((document.url or "").startswith(f"{pages.address}/") for document in known):
        return pages
    with suppress(httpx.HTTPError, httpx.InvalidURL), http_client(_PROBE_SECONDS) as client:
        if '"database:ping"' in client.get(pages.address.rsplit("/", 2)[0] + "/api/healthz").text:
            return pages
    return None
