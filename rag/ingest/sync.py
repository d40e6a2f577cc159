"""Ingest and sync: list a source, read what changed, remove what is gone, then fill in the vectors."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

from istok.config.errors import IstokError, SettingsError, SourceError, StoreError, UsageError
from istok.rag import uris
from istok.rag.base import KnowledgeBase
from istok.rag.formats.isolation import IsolatedReader
from istok.rag.ingest.deletions import hold_back_losses, hold_back_unlisted
from istok.rag.ingest.exports import with_exports
from istok.rag.ingest.files import FileIntake
from istok.rag.ingest.history import update_history
from istok.rag.ingest.links import as_remembered, follow_links
from istok.rag.ingest.reading import read_files
from istok.rag.ingest.report import IngestReport, cause_of, one_line
from istok.rag.progress import progress_bar, working_on
from istok.rag.sources.confluence import page_folders
from istok.rag.sources.listing import (
    CredentialsRefused,
    Entry,
    Extent,
    File,
    Gone,
    NoSuchSource,
    Rearranged,
    Renamed,
    Skipped,
    Source,
    Unlisted,
    readable,
)
from istok.rag.sources.locations import location_uri, open_source, requested_origins
from istok.rag.sources.mirror import drop_mirrors
from istok.rag.sources.overlap import Overlap, Prefixes
from istok.rag.store.browsing.file_states import Unread, save_unread
from istok.rag.store.chats.erasure import scrub
from istok.rag.store.database import DiskFull
from istok.rag.store.documents.catalog import StoredFile
from istok.rag.store.documents.forgotten import purged_hashes, readmit
from istok.rag.store.documents.origins import UNFINISHED, Cause, Origin, load_origins, save_origins
from istok.rag.store.documents.renaming import in_safe_order, rename_prefix, vacate
from istok.rag.store.index.embeddings import drop_unused_vectors
from istok.rag.store.index.space import give_back
from istok.rag.store.index.vectors import VectorReport
from istok.rag.store.index.vocabulary import add_new_words, drop_unused_words
from istok.rag.values import Feature


def ingest(
    base: KnowledgeBase,
    locations: Sequence[str],
    *,
    ref: str | None = None,
    alias: str | None = None,
    features: Mapping[Feature, bool] | None = None,
) -> IngestReport:
    """Add or update sources, and remember them for `sync`. A wrong request is refused before any work.

    `features` turns issues, merge requests and wikis on or off. Those that it omits stay as they were.
    """
    requested = requested_origins(locations, ref, alias, features or {}, base.settings)
    for origin in requested:
        check_request(base, origin)
    with base.ingesting():
        report = IngestReport(warnings=follow_links(base.database))
        remembered = load_origins(base.database)
        origins = [as_remembered(origin, remembered) for origin in requested]
        return Run(base, origins, report, by_name=True).finish()


def sync(base: KnowledgeBase, confirmed: Sequence[str] = ()) -> IngestReport:
    """Update every remembered source. At or below a `confirmed` path or uri, no deletion is held back."""
    places = [location_uri(location) for location in confirmed]
    with base.ingesting():
        report = IngestReport(warnings=follow_links(base.database))
        origins = [origin for origin in load_origins(base.database) if not origin.forgotten]
        Run(base, origins, report, by_name=False, confirmed=places).finish()
    if not origins:
        report.warnings.append("There are no sources yet: add one with `istok ingest SOURCE`.")
    return report


def check_request(base: KnowledgeBase, origin: Origin) -> None:
    if not origin.location.startswith("file://"):
        open_source(origin, base.settings, Extent(origin.features_among(()))).close()
    elif not os.path.lexists(path := uris.local_path(origin.location)):
        # A remembered folder that is missing is a failure for the report, and no mistake of the caller's.
        remembered = (other.location for other in load_origins(base.database) if not other.forgotten)
        if origin.location not in remembered:
            raise UsageError(f"{readable(str(path))} does not exist or is closed to you: check the path.")


class Run:
    """One pass over some sources, under the ingest lock."""

    def __init__(
        self,
        base: KnowledgeBase,
        origins: Sequence[Origin],
        report: IngestReport,
        *,
        by_name: bool,
        confirmed: Collection[str] = (),
        only: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        """`by_name`: the user has named these sources, so what failed or was forgotten is read again.

        `only` has, by root, the projects to update of the sources that are not to be updated whole.
        """
        self._only = dict(only or {})
        self._base = base
        self._report = report
        self._by_name = by_name
        self._confirmed = confirmed
        self._old_names: set[str] = set()
        self._reader = IsolatedReader()
        self._intake = FileIntake(base.catalog, self._reader, self._report, base.settings, retry=by_name)
        self._pending = {origin.root: origin for origin in origins}
        # By scheme, or by root for a git address, the reason why a server is not to be asked again.
        self._refusals: dict[str, str] = {}

    def finish(self) -> IngestReport:
        with self._reader:
            while self._pending:
                # An outer source sorts first, and may take over the inner ones.
                self._update(self._pending.pop(min(self._pending)))
        # Before the vectors, which may take hours and be interrupted.
        if self._intake.clean_history():
            self._erase_secrets()
        try:
            if not self._base.database.has_room():
                give_back(self._base.database)
            with self._base.database.sparing_the_disk():
                add_new_words(self._base.database)
                vectors = self._base.vectors.update()
        except DiskFull as error:
            vectors = VectorReport(error=f"{error} Until then the new documents are searched by keyword.")
        self._report.chunks_embedded = vectors.embedded
        self._report.warnings += vectors.warnings
        if vectors.error:
            self._report.note("chunk://", vectors.error)
            synced = [one for one in load_origins(self._base.database) if one.root in self._report.sources]
            marked = [
                replace(one, error=one_line(vectors.error), cause="vectors")
                for one in synced
                if not one.error
            ]
            save_origins(self._base.database, put=marked)
        return self._report

    def _erase_secrets(self) -> None:
        """Replaced text lingers in the indexes and in the database file's free space."""
        drop_unused_words(self._base.database)
        drop_unused_vectors(self._base.database)
        try:
            scrub(self._base.database)
        except StoreError:
            self._report.warnings.append(
                "Another program is reading the base, so its log holds the old secrets until it ends."
            )

    def _update(self, origin: Origin) -> None:
        self._report.sources.append(origin.root)
        working_on(origin.root)
        server = origin.root if origin.root.startswith("repo://") else origin.location.partition(":")[0]
        remembered = {other.root: other for other in load_origins(self._base.database)}
        if origin.root in remembered:
            before = remembered[origin.root]
            origin = replace(origin, held=before.held, features={**before.features, **origin.features})
            if origin.location.startswith("repo://"):
                # A remembered repository may be named by its uri.
                origin = replace(origin, location=before.location)
        everyone = (remembered | self._pending).values()
        overlap = Overlap(origin, everyone, self._only.pop(origin.root, ()))
        extent = Extent(origin.features_among(everyone), [one.root for one in overlap.inner], overlap.only)
        try:
            if server in self._refusals:
                raise CredentialsRefused(self._refusals[server])
            with closing(open_source(origin, self._base.settings, extent)) as source:
                self._mirror(origin, source, overlap)
        except Rearranged:
            self._report.sources.remove(origin.root)
            self._pending[origin.root] = origin
        except (SourceError, SettingsError, DiskFull) as error:
            if isinstance(error, NoSuchSource) and self._take_back(origin.root, remembered.values()):
                return
            # A source that was typed under an old name, and is not in the base yet, gets the error.
            is_known = isinstance(error, Renamed) and (
                origin.root in remembered or origin.root not in error.new_uris
            )
            if isinstance(error, Renamed) and is_known and self._old_names.isdisjoint(error.new_uris):
                self._follow(origin, error.new_uris)
                return
            if isinstance(error, CredentialsRefused):
                self._refusals[server] = str(error)
            self._fail(origin.root, error)
        for inner in () if overlap.only else overlap.inner:
            if not inner.forgotten and inner.root not in self._report.sources:
                self._pending.setdefault(inner.root, inner)

    def _fail(self, root: str, error: IstokError) -> None:
        if not self._base.database.has_room():
            # git words a full disk in its own way, and keeps what it had fetched.
            drop_mirrors(root, self._base.settings)
            error = DiskFull(f"The disk that holds {self._base.settings.ISTOK_HOME} is full ({error}).")
        self._report.fail(root, str(error))
        self._report.failures[root] = reason, cause = one_line(str(error)), cause_of(error)
        # A source that has never been listed is not remembered, so a typo does not haunt every sync.
        stored = [origin for origin in load_origins(self._base.database) if origin.root == root]
        save_origins(self._base.database, put=[replace(one, error=reason, cause=cause) for one in stored])

    def _take_back(self, part: str, remembered: Collection[Origin]) -> bool:
        """A forgotten file or issue of a project is no source by itself, so the one around it reads it."""
        holes = [one for one in remembered if one.forgotten and one.root in uris.spellings(part)]
        around = [one for one in remembered if not one.forgotten and uris.within(part, one.root)]
        if not (holes and around):
            return False
        save_origins(self._base.database, drop=holes)
        outer = around[-1]
        self._report.sources = [root for root in self._report.sources if root not in (part, outer.root)]
        self._report.warnings.append(f"{part} is no longer left out of {outer.root}.")
        self._pending.setdefault(outer.root, outer)
        return True

    def _follow(self, origin: Origin, new_uris: Mapping[str, str]) -> None:
        """Take the new names, and queue the source to be listed again."""
        self._report.sources.remove(origin.root)
        # A source that has one of these names in the base may have been renamed as well.
        for new in new_uris.values():
            if new in self._pending:
                self._update(self._pending.pop(new))
        pending = [origin, *self._pending.values()]
        for old, new in in_safe_order(new_uris):
            rename_prefix(self._base.database, old, new)
            drop_mirrors(old, self._base.settings)
            pending = [other.renamed(old, new) for other in pending]
        for old, new in new_uris.items():
            self._old_names.add(old)
            self._report.warnings.append(f"{old} has been renamed, and is now cited as {new}.")
        self._pending = {other.root: other for other in pending}

    def _mirror(self, origin: Origin, source: Source, overlap: Overlap) -> None:
        stored = self._base.catalog.files(overlap.areas)
        known = [file.document for uri, file in stored.items() if overlap.wanted(uri)]
        entries = []
        with progress_bar("Listing", None, "files") as bar:
            for entry in source.entries(known, overlap.wanted):
                entries.append(entry)
                bar.update()
        entries = with_exports(entries, self._base.settings)
        for entry in entries:
            if isinstance(entry, Unlisted) and entry.uri == origin.root:
                # An issue that has become confidential must not wait until the code can be fetched.
                self._remove_departed(entries, stored, ())
                raise SourceError(entry.reason)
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
        save_origins(self._base.database, put=[replace(origin, error=UNFINISHED)], drop=merged)
        if self._by_name:
            readmit(self._base.database, origin.root, [one.root for one in overlap.inner if one.forgotten])

        files = {entry.uri: entry for entry in entries if isinstance(entry, File)}
        foreign = overlap.foreign()
        stored = {uri: file for uri, file in stored.items() if uri not in foreign}
        self._remove_departed(entries, stored, overlap.areas)
        # A file that is a source by itself was asked for by name.
        purged = set() if origin.root in files else purged_hashes(self._base.database, origin.root)
        unsaved = read_files(self._base, self._intake, self._report, origin.root, files, stored, purged)
        unread = [Unread(entry.uri, entry.reason, False) for entry in entries if isinstance(entry, Skipped)]
        unread += [Unread(entry.uri, one_line(entry.reason), True) for entry in (*unlisted, *unsaved)]
        for one in unread:
            self._report.fail(one.uri, one.reason) if one.failed else self._report.skip(one.reason)
        save_unread(
            self._base.database, origin.root, unread, lambda uri: not overlap.only or overlap.wanted(uri)
        )
        absent = {uri: file for uri, file in stored.items() if uri not in files}
        if unlisted:
            hold_back_unlisted(origin, absent, unlisted, self._report)
            kept, held = set(absent), origin.held
            error: str | None = one_line(f"{unlisted[0].uri}: {unlisted[0].reason}")
            cause: Cause | None = "partial"
        else:
            # Issues that stay must not outweigh the lost files in this count.
            own = {
                uri: file
                for uri, file in stored.items()
                if overlap.wanted(uri) and (file.document.feature in (None, "repository") or uri in absent)
            }
            losses = hold_back_losses(self._base.catalog, origin, own, files, self._confirmed, self._report)
            kept, held = {uri for loss in losses for uri in loss.gone}, tuple(loss.folder for loss in losses)
            error = (
                f"the deletion of {len(kept):,} documents awaits confirmation; see `istok sync`"
                if kept
                else None
            )
            cause = "held" if kept else None
        if unsaved:
            error, cause = one_line(f"{unsaved[0].uri}: {unsaved[0].reason}"), "disk"
            if not self._base.database.has_room():
                drop_mirrors(origin.root, self._base.settings)
        leaving = [uri for uri in absent if uri not in kept]
        # A Confluence page that is now hidden from the account looks the same as a deleted one.
        self._intake.withdraw(page_folders(leaving))
        self._base.catalog.remove(leaving)
        self._report.removed += sum(absent[uri].chunk_count > 0 for uri in leaving)
        update_history(self._base, entries, overlap, kept, self._report)

        if overlap.only:
            # The rest of the source is as old, and has the same troubles, as before.
            error, cause = (error, cause) if error else (origin.error, origin.cause)
            finished = replace(origin, error=error, cause=cause, held=tuple({*origin.held, *held}))
        else:
            finished = replace(origin, synced_at=datetime.now(UTC), error=error, cause=cause, held=held)
        save_origins(self._base.database, put=[finished], drop=overlap.renamed)

    def _remove_departed(
        self, entries: Sequence[Entry], stored: dict[str, StoredFile], areas: Collection[str]
    ) -> None:
        """Removes what has left for certain, from `stored` too, before anything is read in its place."""
        self._intake.withdraw(entry.uri for entry in entries if isinstance(entry, Gone) and entry.withheld)
        left = Prefixes(entry.uri for entry in entries if isinstance(entry, Skipped) and entry.has_left)
        gone = {entry.uri for entry in entries if isinstance(entry, Gone)}
        departed = {uri for uri in stored if uri in left or uri in gone}
        self._base.catalog.remove(departed)
        arriving = {entry.uri: entry.document for entry in entries if isinstance(entry, File)}
        departed.update(vacate(self._base.database, areas, arriving))
        self._report.removed += sum(stored.pop(uri).chunk_count > 0 for uri in departed & stored.keys())
