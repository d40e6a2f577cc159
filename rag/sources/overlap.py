"""Sources inside sources. Each file has one owner, so that no two syncs undo each other's work."""

from collections.abc import Iterable, Sequence

from istok.rag import uris
from istok.rag.sources.listing import Entry, Skipped
from istok.rag.store.origins import Origin


class Prefixes:
    """`uri in prefixes` is `uris.within` for many prefixes at once, in time that depends on the uri alone."""

    def __init__(self, prefixes: Iterable[str]) -> None:
        self._prefixes = {prefix.removesuffix("/") for prefix in prefixes}

    def __contains__(self, uri: str) -> bool:
        while uri and self._prefixes:
            if uri in self._prefixes:
                return True
            uri = uri.rpartition("/")[0]
        return False


class Overlap:
    """How one source stands to the others."""

    def __init__(self, origin: Origin, everyone: Iterable[Origin]) -> None:
        self._origin = origin
        others = [other for other in everyone if other.root != origin.root]
        # The same folder under an earlier `--as` name, or none.
        self.renamed = [other for other in others if other.location == origin.location]
        # Where this source's documents are, or were under another name.
        self.areas = [origin.root, origin.location, *(other.root for other in self.renamed)]
        within = Prefixes(self.areas)
        self.inner = [
            other
            for other in others
            if other not in self.renamed and (other.root in within or other.location in within)
        ]
        # An inner source that asks for nothing different can be merged into this one.
        self._alike = [
            other
            for other in self.inner
            if other.root == other.location
            and uris.within(other.root, origin.location)
            and origin.root == origin.location
            and other.ref == origin.ref
            and not other.forgotten
        ]
        self._apart = self._territory([other for other in self.inner if other not in self._alike])

    def wanted(self, uri: str) -> bool:
        return uri not in self._apart

    def merge(self, entries: Sequence[Entry], stored_uris: Iterable[str]) -> list[Origin]:
        """The inner sources that this listing takes over. One that it would skip, such as a git-ignored
        folder that was ingested by name, stays a source of its own and is no longer `wanted`.
        """
        if not self._alike:
            return []
        skipped = Prefixes(entry.uri for entry in entries if isinstance(entry, Skipped))
        at_risk = [uri for uri in (*stored_uris, *(other.root for other in self._alike)) if uri in skipped]
        merged = [other for other in self._alike if not any(uris.within(uri, other.root) for uri in at_risk)]
        self.inner = [other for other in self.inner if other not in merged]
        self._apart = self._territory(self.inner)
        return merged

    def foreign(self) -> Prefixes:
        """Where the stored documents are another source's."""
        return Prefixes(other.root for other in self.inner if not other.forgotten)

    def _territory(self, others: Iterable[Origin]) -> Prefixes:
        return Prefixes(
            self._origin.cited_as(uri) for other in others for uri in (other.root, other.location)
        )
