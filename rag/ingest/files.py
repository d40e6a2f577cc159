"""Brings listed files into the catalog, and opens only those that may have changed."""

import hashlib
import logging
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from istok.config import Settings
from istok.config.errors import ReadError, SourceError
from istok.rag.chunking.spool import spooled
from istok.rag.formats import dispatch
from istok.rag.formats.isolation import IsolatedReader
from istok.rag.ingest.exports import PrivateChat, private_test
from istok.rag.ingest.report import IngestReport, one_line
from istok.rag.readers.programs import installed_tools
from istok.rag.readers.reading import Reading
from istok.rag.sources.listing import File, ServerUnusable, Withheld, check_size
from istok.rag.store.chats import redaction
from istok.rag.store.documents.catalog import Catalog, Outcome, Revision, StoredFile
from istok.rag.values import Chunk

logger = logging.getLogger(__name__)

# Files wait to be saved together. Until then they are out of search, and a crash loses their reading.
_BATCH_ROWS = 1000
_BATCH_SECONDS = 1.0
_SLOW_FILE_BYTES = 1_000_000
_PURGED = "purged"
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class FileIntake:
    def __init__(
        self,
        catalog: Catalog,
        reader: IsolatedReader,
        report: IngestReport,
        settings: Settings,
        *,
        retry: bool,
    ) -> None:
        """With `retry`, a file that failed before is read again even if nothing has changed."""
        self._catalog, self._reader, self._report, self._retry = catalog, reader, report, retry
        self._settings = settings
        self._batch: list[Revision] = []
        self._rows = 0
        self._version = dispatch.reader_version(settings)
        # Whether text that must not be seen has left the base: unmasked secrets, or what is withheld.
        self._left_traces = False
        self._saved_at = time.monotonic()

    def take(self, file: File, stored: StoredFile | None, purged: Collection[str]) -> None:
        """`purged` are the hashes of content that must not enter the base."""
        settled = stored if stored and self._is_settled(stored.outcome, purged) else None
        if settled and settled.document.version == file.document.version:
            self._keep(file, settled)
            return
        if file.size > _SLOW_FILE_BYTES or dispatch.needs_isolation(file.reader_name):
            # What has been read must not stay out of search while this one takes its time.
            self.flush()
        try:
            check_size(file.size, self._settings)
            data = file.fetch()
        except Withheld as withheld:
            self._withhold(file, stored, withheld)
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

    def withdraw(self, withheld: Iterable[str]) -> None:
        """Take out of old answers the documents that are about to be removed as not for the base's users."""
        self._left_traces |= redaction.withdraw_departed_issues(self._catalog.database)
        for uri in withheld:
            self._left_traces |= redaction.withdraw(self._catalog.database, uri)

    def clean_history(self) -> bool:
        """Call it last: masks the text that only old answers keep.

        Gives whether text that must not be seen may linger in the database's files.
        """
        if self._settings.ISTOK_MASK_SECRETS:
            database = self._catalog.database
            self._left_traces |= redaction.mask_history(database, self._version, dispatch.secrets_in)
        return self._left_traces

    def flush(self) -> None:
        batch, self._batch, self._rows = self._batch, [], 0
        if batch:
            self._catalog.save(batch)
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
            reading = self._reader.read(name, data, self._settings)
        except ReadError:
            raise
        except Exception as error:
            logger.debug("Reading %s failed", name, exc_info=True)
            raise ReadError(f"the reader failed on this file ({type(error).__name__}: {error})") from error
        if reading.notes and not reading.chunks and not reading.skipped:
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
            self._report.note(file.uri, stored.outcome.note)

    def _withhold(self, file: File, stored: StoredFile | None, withheld: Withheld) -> None:
        self._left_traces |= redaction.withdraw(self._catalog.database, file.uri)
        if isinstance(withheld, PrivateChat):
            self._warn_of_private_chats(withheld.export_uri)
        self._replace(file, stored, Reading(skipped=str(withheld)), None)

    def _public_chunks(self, file: File, stored: StoredFile | None, reading: Reading) -> Sequence[Chunk]:
        public = spooled(chunk for chunk in reading.chunks if chunk.places[0] not in reading.private_places)
        is_withheld = private_test(reading, public, was_read_otherwise=self._was_read_otherwise(stored))
        self._left_traces |= redaction.withdraw(self._catalog.database, file.uri, is_withheld)
        self._warn_of_private_chats(file.uri)
        return public

    def _warn_of_private_chats(self, export_uri: str) -> None:
        warning = (
            f"The private chats in {export_uri} are left out, as is any that cannot be told to be a group. "
            "ISTOK_PRIVATE_CHATS=true indexes them."
        )
        if warning not in self._report.warnings:
            self._report.warnings.append(warning)

    def _was_read_otherwise(self, stored: StoredFile | None) -> bool:
        if not (stored and stored.chunk_count):
            return False
        return stored.outcome.failed or self._version not in (stored.outcome.reader or "").split()

    def _replace(
        self, file: File, stored: StoredFile | None, reading: Reading, content_hash: str | None
    ) -> None:
        was_indexed = bool(stored and stored.chunk_count)
        note = None if reading.skipped else one_line("; ".join(reading.notes)) or None
        reader = self._conditions if note else self._version
        chunks = () if reading.skipped else reading.chunks
        if reading.private_places and not self._settings.ISTOK_PRIVATE_CHATS:
            chunks = self._public_chunks(file, stored, reading)
        if reading.secrets:
            self._report.with_secrets.append(file.uri)
            self._left_traces |= self._was_read_otherwise(stored)
            self._left_traces |= redaction.mask_cited(
                self._catalog.database, file.uri, reading.secrets, chunks
            )
        outcome = Outcome(content_hash, reader, reading.skipped, note)
        self._queue(Revision(file.document, outcome, chunks, reading.facts))
        if reading.skipped:
            self._report.skip(reading.skipped)
            self._report.removed += was_indexed
        elif was_indexed:
            self._report.updated += 1
        else:
            self._report.added += 1
        if note:
            self._report.note(file.uri, note)

    def _fail(self, file: File, stored: StoredFile | None, outcome: Outcome) -> None:
        if stored is None:
            self._queue(Revision(file.document, outcome, ()))
        elif (stored.document.version, stored.outcome) != (file.document.version, outcome):
            # The link stays on the commit that the kept chunks came from.
            self._queue(Revision(replace(stored.document, version=file.document.version), outcome))
        kept = " (its last good version stays in the index)" if stored and stored.chunk_count else ""
        self._report.fail(file.uri, f"{outcome.note}{kept}")

    def _queue(self, revision: Revision) -> None:
        self._batch.append(revision)
        self._rows += 1 + len(revision.chunks or ())
        if self._rows >= _BATCH_ROWS or time.monotonic() - self._saved_at >= _BATCH_SECONDS:
            self.flush()
