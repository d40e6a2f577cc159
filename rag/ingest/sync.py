"""Ingest and sync: list a source, read what changed, remove what is gone, then fill in the vectors."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

from istok.config.errors import SettingsError, SourceError, StoreError, UsageError
from istok.rag.base import KnowledgeBase
from istok.rag.ingest.files import FileIntake
from istok.rag.ingest.report import IngestReport, one_line
from istok.rag.progress import progress_bar
from istok.rag.readers.isolation import IsolatedReader
from istok.rag.sources.listing import CredentialsRefused, File, Skipped, Source, Unlisted, readable
from istok.rag.sources.locations import local_path, open_source, requested_origins
from istok.rag.sources.overlap import Overlap, Prefixes
from istok.rag.store.catalog import StoredFile
from istok.rag.store.erasure import scrub
from istok.rag.store.origins import Origin, load_origins, save_origins


def ingest(
    base: KnowledgeBase, locations: Sequence[str], *, ref: str | None = None, alias: str | None = None
) -> IngestReport:
    """Add or update sources, and remember them for `sync`. A wrong request is refused before any work."""
    requested = requested_origins(locations, ref, alias, base.settings)
    for origin in requested:
        _check_request(base, origin)
    with base.ingesting():
        return _Run(base, requested, retry=True).finish()


def sync(base: KnowledgeBase) -> IngestReport:
    """Update every remembered source."""
    with base.ingesting():
        origins = [origin for origin in load_origins(base.database) if not origin.forgotten]
        report = _Run(base, origins, retry=False).finish()
    if not origins:
        report.warnings.append("There are no sources yet: add one with `istok ingest SOURCE`.")
    return report


def _check_request(base: KnowledgeBase, origin: Origin) -> None:
    if not origin.location.startswith("file://"):
        open_source(origin, base.settings).close()
    elif not os.path.lexists(path := local_path(origin.location)):
        # A remembered folder that is missing is a failure for the report, and no mistake of the caller's.
        remembered = (other.location for other in load_origins(base.database) if not other.forgotten)
        if origin.location not in remembered:
            raise UsageError(f"{readable(str(path))} does not exist or is closed to you: check the path.")


class _Run:
    """One pass over some sources, under the ingest lock."""

    def __init__(self, base: KnowledgeBase, origins: Sequence[Origin], *, retry: bool) -> None:
        self._base = base
        self._report = IngestReport()
        self._reader = IsolatedReader()
        self._intake = FileIntake(base.catalog, self._reader, self._report, base.settings, retry=retry)
        self._pending = {origin.root: origin for origin in origins}
        # By scheme, the reason why a server is not to be asked again.
        self._refusals: dict[str, str] = {}

    def finish(self) -> IngestReport:
        with self._reader:
            while self._pending:
                # An outer source sorts first, and may take over the inner ones.
                self._update(self._pending.pop(min(self._pending)))
        vectors = self._base.vectors.update()
        if self._intake.replaced_secrets:
            self._erase_secrets()
        self._report.chunks_embedded = vectors.embedded
        self._report.warnings += vectors.warnings
        if vectors.error:
            self._report.note("chunk://", vectors.error)
        return self._report

    def _erase_secrets(self) -> None:
        """Replaced text lingers in the indexes and in the database file's free space."""
        try:
            scrub(self._base.database)
        except StoreError:
            self._report.warnings.append(
                "Another program is reading the base, so its log holds the old secrets until it ends."
            )

    def _update(self, origin: Origin) -> None:
        self._report.sources.append(origin.root)
        scheme = origin.location.partition(":")[0]
        remembered = {other.root: other for other in load_origins(self._base.database)}
        overlap = Overlap(origin, (remembered | self._pending).values())
        try:
            if scheme in self._refusals:
                raise CredentialsRefused(self._refusals[scheme])
            with closing(open_source(origin, self._base.settings)) as source:
                self._mirror(origin, source, overlap)
        except (SourceError, SettingsError) as error:
            if isinstance(error, CredentialsRefused):
                self._refusals[scheme] = str(error)
            self._report.fail(origin.root, str(error))
            # A source that has never been listed is not remembered, so a typo does not haunt every sync.
            stored = [other for other in load_origins(self._base.database) if other.root == origin.root]
            save_origins(
                self._base.database, put=[replace(one, error=one_line(str(error))) for one in stored]
            )
        for inner in overlap.inner:
            if not inner.forgotten and inner.root not in self._report.sources:
                self._pending.setdefault(inner.root, inner)

    def _mirror(self, origin: Origin, source: Source, overlap: Overlap) -> None:
        stored = self._base.catalog.files(overlap.areas)
        known = [file.document for uri, file in stored.items() if overlap.wanted(uri)]
        entries = []
        with progress_bar("Listing", None, "files") as bar:
            for entry in source.entries(known, overlap.wanted):
                if isinstance(entry, Unlisted) and entry.uri == origin.root:
                    raise SourceError(entry.reason)
                entries.append(entry)
                bar.update()
        merged = overlap.merge(entries, stored)
        entries = [entry for entry in entries if overlap.wanted(entry.uri)]
        unlisted = [entry for entry in entries if isinstance(entry, Unlisted)]
        if unlisted and overlap.renamed:
            # The documents under the old name would go, and not all would come back under the new one.
            raise SourceError(
                f"it keeps its old name until {unlisted[0].uri} is listed: {unlisted[0].reason}"
            )
        for other in (*merged, *overlap.renamed):
            self._pending.pop(other.root, None)
        # Remembered before the reading, so that `sync` can finish an interrupted ingest.
        unfinished = replace(origin, error="the last sync has not finished")
        save_origins(self._base.database, put=[unfinished], drop=merged)

        for entry in entries:
            if isinstance(entry, Skipped):
                self._report.skip(entry.reason)
            elif isinstance(entry, Unlisted):
                self._report.fail(entry.uri, entry.reason)

        files = {entry.uri: entry for entry in entries if isinstance(entry, File)}
        try:
            with progress_bar("Reading", len(files), "files") as bar:
                for uri, file in files.items():
                    self._intake.take(file, stored.get(uri))
                    bar.update()
        finally:
            self._intake.flush()
        foreign = overlap.foreign()
        absent = {uri: file for uri, file in stored.items() if uri not in files and uri not in foreign}
        if unlisted:
            self._hold_back(origin, absent, unlisted)
        else:
            self._base.catalog.remove(absent)
            self._report.removed += sum(file.chunk_count > 0 for file in absent.values())

        error = one_line(f"{unlisted[0].uri}: {unlisted[0].reason}") if unlisted else None
        finished = replace(origin, synced_at=datetime.now(UTC), error=error)
        save_origins(self._base.database, put=[finished], drop=overlap.renamed)

    def _hold_back(
        self, origin: Origin, absent: Mapping[str, StoredFile], unlisted: Sequence[Unlisted]
    ) -> None:
        """A partial listing deletes nothing: a file that seems gone may have moved to the unlisted part."""
        out_of_reach = Prefixes(entry.uri for entry in unlisted)
        if held := sum(file.chunk_count > 0 for uri, file in absent.items() if uri not in out_of_reach):
            self._report.warnings.append(
                f"Files that seem gone from {origin.root} stay in search ({held}), as it was listed only in "
                "part. Mend what could not be listed, or run `istok forget` on it, and sync again."
            )
