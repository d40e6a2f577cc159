"""Ingest and sync: list a source, read what changed, remove what is gone, then fill in the vectors."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from more_itertools import side_effect

from istok.config.errors import IstokError, SettingsError, SourceError, UsageError
from istok.rag import uris
from istok.rag.base import KnowledgeBase
from istok.rag.ingest.deletions import hold_back_losses, hold_back_unlisted
from istok.rag.ingest.files import FileIntake
from istok.rag.ingest.history import update_history
from istok.rag.ingest.privacy import with_exports
from istok.rag.ingest.report import IngestReport, cause_of, one_line
from istok.rag.ingest.uploads import follow_uploads
from istok.rag.progress import progress_bar, work
from istok.rag.sources import listing
from istok.rag.sources.gitlab_api import project_uri
from istok.rag.sources.listing import Entry, File, Gone, Renamed, Skipped, Source, Unlisted, readable
from istok.rag.sources.locations import location_uri, open_source, requested_origins
from istok.rag.sources.mirror import drop_mirrors
from istok.rag.sources.overlap import Overlap, Prefixes
from istok.rag.store.chats import redaction
from istok.rag.store.database import DiskFull
from istok.rag.store.documents import origins as remembered
from istok.rag.store.documents.catalog import StoredFile
from istok.rag.store.documents.origins import UNFINISHED, Origin, innermost, load_origins, save_origins
from istok.rag.store.index.space import give_back
from istok.rag.store.index.vectors import VectorReport
from istok.rag.store.index.vocabulary import add_new_words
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
        run = _Run(base, by_name=True)
        return run.update([as_remembered(origin, load_origins(base.database)) for origin in requested])


def sync(base: KnowledgeBase, confirmed: Sequence[str] = ()) -> IngestReport:
    """Update every remembered source. At or below a `confirmed` path or uri, no deletion is held back."""
    places = [location_uri(location) for location in confirmed]
    with base.ingesting():
        run = _Run(base, confirmed=places)
        report = run.update([origin for origin in load_origins(base.database) if not origin.forgotten])
    if not report.sources:
        report.warnings.append("There are no sources yet: add one with `istok ingest SOURCE`.")
    return report


def refresh(
    base: KnowledgeBase,
    projects: Mapping[int, str],
    older_than: timedelta | None,
    named: Collection[str] = (),
    confirmed: Collection[str] = (),
) -> IngestReport:
    """Update GitLab `projects`, given as paths by id, and the sources that are `named` by a uri in them,
    unfinished, or last synced `older_than` ago. At or below a `confirmed` uri no deletion is held back.
    """
    with base.ingesting():
        run = _Run(base, confirmed=confirmed)
        origins = load_origins(base.database)
        # A renamed project is in the base under its old path.
        old_places = remembered.stored_project_uris(base.database, projects)
        only = defaultdict(list)
        for place in sorted(old_places.union(map(project_uri, projects.values()))):
            around = [origin for origin in origins if uris.within(place, origin.root)]
            if around and around[-1].location.startswith("gitlab://"):
                only[around[-1].root].append(place)
        # Judged under the lock, since another process may have just done the work.
        limit = older_than and datetime.now(UTC) - older_than
        whole = {one.root for one in origins if limit and not (one.synced_at and one.synced_at > limit)}
        whole |= {one.root for one in origins if one.error == UNFINISHED}
        whole |= {one.root for uri in named if (one := innermost(origins, uri))}
        whole |= {root for root, parts in only.items() if root in parts}
        due = [one for one in origins if not one.forgotten and (one.root in whole or one.root in only)]
        return run.update(due, {root: parts for root, parts in only.items() if root not in whole})


def check_request(base: KnowledgeBase, origin: Origin) -> None:
    if not origin.location.startswith("file://"):
        with open_source(origin, base.settings, Overlap(origin, ())):
            pass
    elif not os.path.lexists(path := uris.local_path(origin.location)):
        # A remembered folder that is missing is a failure for the report, and no mistake of the caller's.
        known = [one.location for one in load_origins(base.database) if not one.forgotten]
        if origin.location not in known:
            raise UsageError(f"{readable(str(path))} does not exist or is closed to you: check the path.")


def follow_links(base: KnowledgeBase) -> list[str]:
    """Point each source at where its name leads now. Gives a warning for each that is cited differently."""
    follow_uploads(base)
    warnings = []
    # A new root changes the sources inside it too, so they are loaded again after each.
    while stale := next((one for one in load_origins(base.database) if one.followed() != one), None):
        fresh = stale.followed()
        if fresh.root != stale.root:
            base.catalog.rename(stale.root, fresh.root)
            warnings.append(f"A link has changed, so {stale.root} is now cited as {fresh.root}.")
        moved = replace(stale.renamed(stale.root, fresh.root), location=fresh.location)
        save_origins(base.database, put=[moved])
    return warnings


def as_remembered(requested: Origin, known: Sequence[Origin]) -> Origin:
    """A folder that the base already holds keeps its uris, by whatever path it is named this time."""
    local = (other for other in known if other.is_local and not other.forgotten)
    around = [other for other in local if uris.within(requested.location, other.location)]
    if not (requested.is_local and around):
        return requested
    nearest = max(around, key=lambda other: (len(other.location), other.named == requested.named))
    root = nearest.cited_as(requested.location)
    named = requested.named or (nearest.named if root == nearest.root else None)
    return replace(requested, root=root, named=named)


class _Run:
    """One pass over some sources, under the ingest lock. It begins by following their links."""

    def __init__(self, base: KnowledgeBase, confirmed: Collection[str] = (), by_name: bool = False) -> None:
        """`by_name`: the user has named the sources, so what failed or was forgotten is read again."""
        self._base, self._database, self._by_name, self._confirmed = base, base.database, by_name, confirmed
        self._report = IngestReport(warnings=follow_links(base))
        self._intake = FileIntake(base, self._report, retry=by_name)
        self._old_names: set[str] = set()
        # By scheme, or by root for a git address, the reason why a server is not to be asked again.
        self._refusals: dict[str, str] = {}

    def update(self, origins: Sequence[Origin], only: Mapping[str, list[str]] | None = None) -> IngestReport:
        """`only` has, by root, the projects to update of the sources that are not to be updated whole."""
        self._pending, self._only = {origin.root: origin for origin in origins}, dict(only or {})
        redaction.withhold_departed_issues(self._database)
        with self._intake.reader:
            while self._pending:
                # An outer source sorts first, and may take over the inner ones.
                self._update(self._pending.pop(min(self._pending)))
        # Before the vectors, which may take hours and be interrupted.
        self._intake.privacy.finish()
        try:
            if not self._database.has_room():
                give_back(self._database)
            with self._database.sparing_the_disk():
                add_new_words(self._database)
                vectors = self._base.vectors.update()
        except DiskFull as error:
            vectors = VectorReport(error=f"{error} Until then the new documents are searched by keyword.")
        self._report.chunks_embedded = vectors.embedded
        self._report.warnings += vectors.warnings
        if vectors.error:
            self._report.note("chunk://", vectors.error)
            sound = {one.root for one in load_origins(self._database) if not one.error}
            synced = sound.intersection(self._report.sources)
            remembered.mark_failed(self._database, synced, one_line(vectors.error), "vectors")
        return self._report

    def _update(self, origin: Origin) -> None:
        self._report.sources.append(origin.root)
        work.source = origin.root
        server = origin.root if origin.root.startswith("repo://") else origin.location.partition(":")[0]
        known = {other.root: other for other in load_origins(self._database)}
        if before := known.get(origin.root):
            origin = replace(origin, held=before.held, features={**before.features, **origin.features})
            if origin.location.startswith("repo://"):
                # A remembered repository may be named by its uri.
                origin = replace(origin, location=before.location)
        overlap = Overlap(origin, (known | self._pending).values(), self._only.pop(origin.root, ()))
        try:
            if server in self._refusals:
                raise listing.CredentialsRefused(self._refusals[server])
            with open_source(origin, self._base.settings, overlap) as source:
                self._mirror(origin, source, overlap)
        except listing.Rearranged:
            self._report.sources.remove(origin.root)
            self._pending[origin.root] = origin
        except (SourceError, SettingsError, DiskFull) as error:
            if isinstance(error, listing.NoSuchSource) and self._take_back(origin.root, known.values()):
                return
            # A source that was typed under an old name, and is not in the base yet, gets the error.
            new_uris = error.new_uris if isinstance(error, Renamed) else {}
            if new_uris and (before or origin.root not in new_uris) and self._old_names.isdisjoint(new_uris):
                self._follow(origin, new_uris)
                return
            if isinstance(error, listing.CredentialsRefused):
                self._refusals[server] = str(error)
            self._fail(origin.root, error, overlap)
        for inner in () if overlap.only else overlap.inner:
            if not inner.forgotten and inner.root not in self._report.sources:
                self._pending.setdefault(inner.root, inner)

    def _fail(self, root: str, error: IstokError, overlap: Overlap) -> None:
        if not self._database.has_room():
            # git words a full disk in its own way, and keeps what it had fetched.
            drop_mirrors(root, self._base.settings)
            error = DiskFull(f"The disk that holds {self._base.settings.ISTOK_HOME} is full ({error}).")
        self._report.fail(root, str(error))
        self._report.failures[root] = reason, cause = one_line(str(error)), cause_of(error)
        remembered.mark_failed(self._database, [root], reason, cause)
        if not isinstance(error, DiskFull):
            stored = self._base.catalog.files(overlap.areas)
            self._intake.keep_unlisted([file for uri, file in stored.items() if overlap.wanted(uri)])

    def _take_back(self, part: str, known: Collection[Origin]) -> bool:
        """A forgotten file or issue of a project is no source by itself, so the one around it reads it."""
        holes = [one for one in known if one.forgotten and one.root in uris.spellings(part)]
        around = [one for one in known if not one.forgotten and uris.within(part, one.root)]
        if not (holes and around):
            return False
        save_origins(self._database, drop=holes)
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
        for old, new in _in_safe_order(new_uris):
            self._base.catalog.rename(old, new)
            drop_mirrors(old, self._base.settings)
            pending = [other.renamed(old, new) for other in pending]
        for old, new in new_uris.items():
            self._old_names.add(old)
            self._report.warnings.append(f"{old} has been renamed, and is now cited as {new}.")
        self._pending = {other.root: other for other in pending}

    def _mirror(self, origin: Origin, source: Source, overlap: Overlap) -> None:
        stored = self._base.catalog.files(overlap.areas)
        known = [file.document for uri, file in stored.items() if overlap.wanted(uri)]
        with progress_bar("Listing", None, "files") as bar:
            entries = list(side_effect(lambda _: bar.update(), source.entries(known, overlap.wanted)))
        entries = with_exports(entries, self._base.settings)
        if whole := [entry for entry in entries if isinstance(entry, Unlisted) and entry.uri == origin.root]:
            # An issue that has become confidential must not wait until the code can be fetched.
            self._remove_departed(entries, stored, ())
            raise SourceError(whole[0].reason)
        merged = overlap.merge(entries, stored)
        entries = [entry for entry in entries if overlap.wanted(entry.uri)]
        unlisted = [entry for entry in entries if isinstance(entry, Unlisted)]
        if unlisted and overlap.renamed:
            # The documents under the old name would go, and not all would come back under the new one.
            first = unlisted[0]
            raise SourceError(f"it keeps its old name until {first.uri} is listed: {first.reason}")
        for other in (*merged, *overlap.renamed):
            self._pending.pop(other.root, None)
        # Remembered before the reading, so that `sync` can finish an interrupted ingest.
        save_origins(self._database, put=[replace(origin, error=UNFINISHED)], drop=merged)
        if self._by_name:
            still_out = [one.root for one in overlap.inner if one.forgotten]
            remembered.readmit(self._database, origin.root, still_out)

        files = {entry.uri: entry for entry in entries if isinstance(entry, File)}
        foreign = overlap.foreign()
        stored = {uri: file for uri, file in stored.items() if uri not in foreign}
        self._remove_departed(entries, stored, overlap.areas)
        # A file that is a source by itself was asked for by name.
        purged = set() if origin.root in files else remembered.purged_hashes(self._database, origin.root)
        unsaved = self._intake.read_files(origin.root, files, stored, purged)
        unread = [(entry.uri, (entry.reason, False)) for entry in entries if isinstance(entry, Skipped)]
        unread += [(entry.uri, (one_line(entry.reason), True)) for entry in (*unlisted, *unsaved)]
        for uri, (reason, failed) in unread:
            self._report.fail(uri, reason) if failed else self._report.skip(reason)
        is_listed = overlap.wanted if overlap.only else lambda uri: True
        remembered.save_unread(self._database, origin.root, dict(unread), is_listed)

        absent = {uri: file for uri, file in stored.items() if uri not in files}
        # An update of a part leaves the rest of the source as old, and with the same troubles, as before.
        finished = origin
        if not overlap.only:
            finished = replace(origin, synced_at=datetime.now(UTC), error=None, cause=None)
        if unlisted:
            hold_back_unlisted(origin, absent, unlisted, self._report)
            kept = set(absent)
        else:
            own = {uri: file for uri, file in stored.items() if overlap.wanted(uri)}
            losses = hold_back_losses(self._base.catalog, origin, own, files, self._confirmed, self._report)
            held = {*losses, *origin.held} if overlap.only else losses
            finished = replace(finished, held=tuple(sorted(held)))
            if kept := {uri for lost in losses.values() for uri in lost}:
                error = f"the deletion of {len(kept):,} documents awaits confirmation; see `istok sync`"
                finished = replace(finished, error=error, cause="held")
        for first in (unsaved or unlisted)[:1]:
            error = one_line(f"{first.uri}: {first.reason}")
            finished = replace(finished, error=error, cause="disk" if unsaved else "partial")
        if unsaved and not self._database.has_room():
            drop_mirrors(origin.root, self._base.settings)
        leaving = [uri for uri in absent if uri not in kept]
        self._base.catalog.remove(leaving)
        self._report.removed += sum(absent[uri].chunk_count > 0 for uri in leaving)
        redaction.show_returned(self._database, overlap.areas)
        self._intake.keep_unlisted([absent[uri] for uri in kept])
        update_history(self._base, entries, overlap, kept, self._report)
        save_origins(self._database, put=[finished], drop=overlap.renamed)

    def _remove_departed(
        self, entries: Sequence[Entry], stored: dict[str, StoredFile], areas: Collection[str]
    ) -> None:
        """Removes what has left for certain, from `stored` too, before anything is read in its place."""
        gone = [entry for entry in entries if isinstance(entry, Gone)]
        redaction.withhold(self._database, [entry.uri for entry in gone if entry.in_doubt])
        for entry in gone:
            if entry.withheld:
                self._intake.privacy.withdraw(entry.uri)
        left = Prefixes(entry.uri for entry in entries if isinstance(entry, Skipped) and entry.has_left)
        departed = {uri for uri in stored if uri in left} | (stored.keys() & {entry.uri for entry in gone})
        self._base.catalog.remove(departed)
        arriving = {entry.uri: entry.document for entry in entries if isinstance(entry, File)}
        departed.update(self._base.catalog.vacate(areas, arriving))
        self._report.removed += sum(stored.pop(uri).chunk_count > 0 for uri in departed & stored.keys())


def _in_safe_order(new_uris: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The renames as steps, none of which takes a uri that a later one gives up."""
    pending = dict(new_uris)
    while pending:
        if free := next((old for old, new in pending.items() if new not in pending), None):
            yield free, pending.pop(free)
        else:
            # Projects have swapped names. No path in GitLab has a tilde.
            old, new = pending.popitem()
            pending[f"{old}~"] = new
            yield old, f"{old}~"
