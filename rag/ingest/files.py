"""Brings listed files into the catalog, and opens only those that may have changed."""

import hashlib
import logging
import time
from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from operator import countOf

from istok.config.errors import ReadError, SourceError
from istok.rag.base import KnowledgeBase
from istok.rag.formats import dispatch
from istok.rag.formats.isolation import IsolatedReader
from istok.rag.ingest.privacy import KEPT, Privacy, PrivateChat, private_paths, read_by
from istok.rag.ingest.report import IngestReport, one_line
from istok.rag.progress import progress_bar, tracked
from istok.rag.readers.programs import installed_tools
from istok.rag.readers.reading import Reading, lacks_only_pictures
from istok.rag.sources.listing import File, ServerUnusable, Unlisted, Withheld, check_size
from istok.rag.store.database import DiskFull
from istok.rag.store.documents.catalog import Outcome, Revision, StoredFile
from istok.rag.store.index.space import give_back

logger = logging.getLogger(__name__)

# Files wait to be saved together. Until then they are out of search, and a crash loses their reading.
_BATCH_ROWS = 1000
_BATCH_SECONDS = 1.0
_SLOW_FILE_BYTES = 1_000_000
_UNREAD_PICTURES = "Pictures in some files were not read. `istok status` names the files and the remedy."
_PURGED = "purged"
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_MAY_BE_PRIVATE = "its last good version may hold private chats, so it is out of search until it is read"


class FileIntake:
    def __init__(self, base: KnowledgeBase, report: IngestReport, *, retry: bool) -> None:
        """With `retry`, a file that failed before is read again even if nothing has changed."""
        self._base, self._settings, self._report, self._retry = base, base.settings, report, retry
        self.reader, self.privacy = IsolatedReader(), Privacy(base, report)
        self._version = dispatch.reader_version(base.settings)
        # Each with what it is to the report, which counts it only once it is saved.
        self._batch: dict[Revision, str] = {}
        self._rows, self._saved_at = 0, time.monotonic()

    def read_files(
        self, root: str, files: Mapping[str, File], stored: Mapping[str, StoredFile], purged: Collection[str]
    ) -> list[Unlisted]:
        """Gives the files for which there was no room. What was stored of those is taken back."""
        database, full, waiting = self._base.database, None, deque(files.values())
        # SQLite gives the space of a file that did not fit to the next ones. PostgreSQL's log keeps it.
        with progress_bar("Reading", len(files), "files") as bar:
            while waiting and (full is None or (database.has_room() and not database.is_postgres)):
                try:
                    with database.sparing_the_disk():
                        try:
                            while waiting:
                                file = waiting.popleft()
                                self._take(file, stored.get(file.uri), purged)
                                bar.update()
                        finally:
                            self._flush()
                except DiskFull as error:
                    full = error
                    self._base.catalog.sweep()
                    give_back(database)
        stayed = self._base.catalog.files([root]) if full else files
        saved = {(uri, file.document.version) for uri, file in stayed.items()}
        lost = (uri for uri, file in files.items() if (uri, file.document.version) not in saved)
        return [Unlisted(uri, f"There is no room for it. {full}") for uri in lost]

    def keep_unlisted(self, stored: Collection[StoredFile]) -> None:
        """Files that stay in search though they are out of reach must obey today's rules too."""
        old = [one for one in stored if one.chunk_count and read_by(one) != self._version]
        private = private_paths([one.document.uri for one in stored]) if old else set()
        for one in tracked(old, "Masking", "files"):
            if not self._keep_chunks(one, one.document.version, one.outcome, one.document.uri in private):
                self._report.note(one.document.uri, f"It is out of reach ({_MAY_BE_PRIVATE})")
        self._flush()

    def _take(self, file: File, stored: StoredFile | None, purged: Collection[str]) -> None:
        """`purged` are the hashes of content that must not enter the base."""
        settled = stored if stored and self._is_settled(stored.outcome, purged) else None
        if settled and settled.document.version == file.document.version:
            self._keep(file, settled)
            return
        if file.size > _SLOW_FILE_BYTES or dispatch.needs_isolation(file.reader_name):
            # What has been read must not stay out of search while this one takes its time.
            self._flush()
        try:
            check_size(file.size, self._settings)
            data = file.fetch()
        except Withheld as withheld:
            if isinstance(withheld, PrivateChat):
                self.privacy.warn_of_private_chats(withheld.export_uri)
            self.privacy.withdraw(file.uri, in_doubt=isinstance(withheld, PrivateChat) and withheld.in_doubt)
            self._replace(file, stored, Reading(skipped=str(withheld)), None)
            return
        except ServerUnusable:
            raise
        except (ReadError, SourceError) as error:
            # No reader is recorded, so the next sync tries again.
            self._fail(file, stored, Outcome(note=one_line(str(error)), failed=True))
            return
        content_hash = hashlib.sha256(data).hexdigest()
        if settled and settled.outcome.content_hash == content_hash:
            self._keep(file, settled)
            return
        # A copy that was in search before the purge stays; the purge has named it.
        was_here = stored and stored.chunk_count and stored.outcome.content_hash == content_hash
        if content_hash in purged and not was_here:
            self._replace(file, stored, Reading(skipped=_PURGED), content_hash)
            return
        try:
            reading = self._read(file.reader_name, data)
        except ReadError as error:
            outcome = Outcome(content_hash, self._conditions, note=one_line(str(error)), failed=True)
            self._fail(file, stored, outcome)
        else:
            self._replace(file, stored, reading, content_hash)

    def _flush(self) -> None:
        batch, self._batch, self._rows = self._batch, {}, 0
        if batch:
            self._base.catalog.save(list(batch))
        self._report.added += countOf(batch.values(), "added")
        self._report.updated += countOf(batch.values(), "updated")
        self._saved_at = time.monotonic()

    @cached_property
    def _conditions(self) -> str:
        """All that a second try at the same bytes could gain from, as words."""
        settings = self._settings
        limits = f"time={settings.ISTOK_FILE_TIMEOUT:g} unpacked={settings.ISTOK_MAX_UNPACKED_MB:g}"
        return f"{self._version} {limits} {installed_tools()}"

    def _is_settled(self, outcome: Outcome, purged: Collection[str]) -> bool:
        """Whether reading the same bytes again would give nothing better."""
        if outcome.skipped == _PURGED:
            return outcome.content_hash in purged
        if not outcome.reader or (outcome.failed and self._retry):
            return False
        if not outcome.note:
            return self._version in outcome.reader.split()
        # A tool that has gone, as under cron's short PATH, is no reason to read again.
        return set(self._conditions.split()) <= set(outcome.reader.split())

    def _read(self, name: str, data: bytes) -> Reading:
        if data.startswith(_LFS_POINTER) and len(data) < 1024:
            return Reading(skipped="Git LFS pointer")
        try:
            reading = self.reader.read(name, data, self._settings)
        except ReadError:
            raise
        except Exception as error:
            logger.debug("Reading %s failed", name, exc_info=True)
            raise ReadError(f"the reader failed on this file ({type(error).__name__}: {error})") from error
        if not (reading.chunks or reading.skipped or all(map(lacks_only_pictures, reading.notes))):
            raise ReadError("; ".join(reading.notes))
        return reading

    def _keep(self, file: File, stored: StoredFile) -> None:
        if stored.outcome.failed:
            self._fail(file, stored, stored.outcome)
            return
        # The path is in the keyword index, so it changes only together with the chunks.
        document = replace(file.document, path=stored.document.path)
        if document != stored.document:
            self._queue(Revision(document, stored.outcome))
        if stored.outcome.skipped:
            self._report.skip(stored.outcome.skipped)
        else:
            self._report.unchanged += 1
        if stored.outcome.note:
            self._note(file, stored.outcome.note)

    def _replace(
        self, file: File, stored: StoredFile | None, reading: Reading, content_hash: str | None
    ) -> None:
        was_indexed = bool(stored and stored.chunk_count)
        note = None if reading.skipped else one_line("; ".join(reading.notes)) or None
        reader = self._conditions if note else self._version
        chunks = self.privacy.admit(file.uri, stored, reading, content_hash)
        outcome = Outcome(content_hash, reader, reading.skipped, note)
        change = "" if reading.skipped else "updated" if was_indexed else "added"
        self._queue(Revision(file.document, outcome, chunks, reading.facts), change)
        if reading.skipped:
            self._report.skip(reading.skipped)
            self._report.removed += was_indexed
        if note:
            self._note(file, note)

    def _note(self, file: File, note: str) -> None:
        if not lacks_only_pictures(note):
            self._report.note(file.uri, note)
        elif _UNREAD_PICTURES not in self._report.warnings:
            self._report.warnings.append(_UNREAD_PICTURES)

    def _fail(self, file: File, stored: StoredFile | None, outcome: Outcome) -> None:
        fate = ""
        if stored is None:
            self._queue(Revision(file.document, outcome, ()))
        elif not self._keep_chunks(stored, file.document.version, outcome, in_export=False):
            fate = f" ({_MAY_BE_PRIVATE})"
        elif stored.chunk_count:
            fate = " (its last good version stays in the index)"
        self._report.fail(file.uri, f"{outcome.note}{fate}")

    def _keep_chunks(self, stored: StoredFile, version: str, outcome: Outcome, in_export: bool) -> bool:
        """Saves an outcome with the chunks of an earlier reading. False if those have to leave search."""
        chunks, reader = self.privacy.kept_chunks(stored, in_export=in_export), outcome.reader or ""
        if chunks == ():
            self._report.removed += 1
            outcome = replace(outcome, failed=True, note=outcome.note or _MAY_BE_PRIVATE)
        elif stored.chunk_count:
            outcome = replace(outcome, reader=f"{reader.partition(KEPT)[0].strip()} {KEPT}{self._version}")
        # The link stays on the commit that the kept chunks came from.
        if chunks is not None or (stored.document.version, stored.outcome) != (version, outcome):
            self._queue(Revision(replace(stored.document, version=version), outcome, chunks))
        return chunks != ()

    def _queue(self, revision: Revision, change: str = "") -> None:
        self._batch[revision] = change
        self._rows += 1 + len(revision.chunks or ())
        if self._rows >= _BATCH_ROWS or time.monotonic() - self._saved_at >= _BATCH_SECONDS:
            self._flush()
