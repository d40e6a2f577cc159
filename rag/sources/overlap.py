"""Sources inside sources. Each file has one owner, so that no two syncs undo each other's work."""

from collections.abc import Collection, Iterable, Sequence

from istok.rag import uris
from istok.rag.sources.listing import Entry, Skipped
from istok.rag.store.documents.origins import Origin, with_folders


class Prefixes:
    """`uri in prefixes` is `uris.within` for many prefixes at once, in time that depends on the uri alone."""

    def __init__(self, prefixes: Iterable[str]) -> None:
        self._prefixes = {prefix.removesuffix("/") for prefix in prefixes}

    def __contains__(self, uri: str) -> bool:
        return bool(self._prefixes) and not self._prefixes.isdisjoint(with_folders(uri))


class Overlap:
    """How one source stands to the others."""

    def __init__(self, origin: Origin, everyone: Collection[Origin], only: Collection[str] = ()) -> None:
        """`only` are the parts of the source to update, if not all of it."""
        self._origin = origin
        self.only, self.features = only, origin.features_among(everyone)
        self._parts = Prefixes(only)
        # Two links that have come to lead to one folder stay two sources, since they may part again.
        others = [
            other
            for other in everyone
            if other.root != origin.root
            and not (other.location == origin.location and other.is_local and origin.is_local)
        ]
        # The same folder under an earlier `--as` name, or none.
        self.renamed = [other for other in others if other.location == origin.location]
        # Where this source's documents are, or were under another name.
        own = [origin.root] if origin.is_local else [origin.root, origin.location]
        self.areas = [*own, *(other.root for other in self.renamed)]
        within = Prefixes([origin.location, *self.areas])
        self.inner = [
            other
            for other in others
            if other not in self.renamed and (other.root in within or other.location in within)
        ]
        if only:
            self.areas = list(only)
        # An inner source that asks for nothing different can be merged into this one.
        self._alike = [
            other
            for other in self.inner
            if (origin.is_local or origin.root == origin.location)
            and uris.within(other.location, origin.location)
            and other.root == origin.cited_as(other.location)
            and other.named in (None, uris.moved(other.root, origin.root, origin.named or origin.root))
            and other.ref == origin.ref
            and other.features.items() <= origin.features.items()
            and not (other.forgotten or only)
        ]
        self._apart = self._territory([other for other in self.inner if other not in self._alike])

    def wanted(self, uri: str) -> bool:
        return uri not in self._apart and (not self.only or uri in self._parts)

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
        return Prefixes(self._origin.cited_as(uri) for one in others for uri in (one.root, one.location))
