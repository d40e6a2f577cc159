"""Keeps passwords and private chats out of search and out of old answers, whichever release stored them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256

from istok.config import Settings
from istok.config.errors import StoreError
from istok.rag import uris
from istok.rag.base import KnowledgeBase
from istok.rag.chunking.spool import spooled
from istok.rag.formats.dispatch import reader_version, secrets_in
from istok.rag.ingest.report import IngestReport
from istok.rag.readers.exports import Export, find_exports
from istok.rag.readers.reading import Reading, decode_text
from istok.rag.readers.signatures import check_unpacked_size
from istok.rag.readers.slack import Workspace
from istok.rag.sources.listing import Entry, File, Gone, Unlisted, Withheld, check_size, size_limit
from istok.rag.sources.local import volume_of_folder
from istok.rag.store.browsing import PRIVATE_CHAT
from istok.rag.store.chats import redaction
from istok.rag.store.documents.catalog import StoredFile
from istok.rag.store.index.space import scrub
from istok.rag.values import Chunk

# Among the words of an unread file's `reader`, it stands before the version whose rules its chunks now obey.
KEPT = "kept="
# From this version on, the readers know every kind of export, and name its chats as they do today.
_KNOWS_EXPORTS = 5


class PrivateChat(Withheld):
    def __init__(self, export_uri: str, *, in_doubt: bool) -> None:
        super().__init__(PRIVATE_CHAT)
        self.export_uri, self.in_doubt = export_uri, in_doubt


def with_exports(entries: Sequence[Entry], settings: Settings) -> list[Entry]:
    """A Slack chat's days become one file, and fetching a private chat's file raises `PrivateChat`.

    Such a file's version follows its export's lists, so they are opened only when something has changed.
    """
    files = {
        f"{entry.document.repository}/{entry.document.path}": entry
        for entry in entries
        if isinstance(entry, File) and not entry.read_as
    }

    def load(path: str) -> str:
        return "" if files[path].size > size_limit(settings) else decode_text(files[path].fetch()) or ""

    unlisted = [entry.uri for entry in entries if isinstance(entry, Unlisted)]
    changed: dict[str, Entry | None] = {}
    for export in find_exports(files, load):
        paths = [*export.files, *export.unread]
        if paths and any(uris.within(uri, _folder_uri(export, paths[0], files)) for uri in unlisted):
            # A list may be out of reach. The files stay as they are until the export is listed whole.
            changed |= {files[path].uri: None for path in paths}
            continue
        changed |= {entry.uri: entry for entry in _entries(export, files, changed, settings)}
    kept = [entry for entry in entries if entry.uri not in changed]
    return [*kept, *filter(None, changed.values())]


def _entries(
    export: Export, files: Mapping[str, File], changed: Mapping[str, Entry | None], settings: Settings
) -> Iterator[Entry]:
    # What a list that is over the limit says becomes known when the limit is raised.
    lists = _digest([str(size_limit(settings)), *(files[path].document.version for path in export.lists)])
    chats = export.workspace.days if export.workspace else {}
    days = {day for chat in chats.values() for day in chat}

    def guarded(file: File, path: str) -> File:
        def fetch() -> bytes:
            if not settings.ISTOK_PRIVATE_CHATS and path in export.private():
                # Lists that are missing or damaged make all files seem private.
                in_doubt = len(export.private()) >= len(export.files)
                raise PrivateChat(_folder_uri(export, path, files), in_doubt=in_doubt)
            check_size(file.size, settings)
            return file.fetch()

        document = replace(file.document, version=f"{lists} {file.document.version}")
        return replace(file, document=document, fetch=fetch, size=min(file.size, size_limit(settings)))

    for path in export.files:
        # One export may lie within another, and each has its say.
        if path not in days and isinstance(file := changed.get(files[path].uri, files[path]), File):
            yield guarded(file, path)
    for folder, chat in chats.items():
        assert export.workspace
        yield guarded(_slack_chat(export.workspace, folder, [files[day] for day in chat], settings), chat[0])
    withheld = export.workspace.private_lists if export.workspace and not settings.ISTOK_PRIVATE_CHATS else ()
    yield from (Gone(files[path].uri, withheld=path in withheld) for path in (*days, *export.unread))


def _slack_chat(workspace: Workspace, folder: str, days: Sequence[File], settings: Settings) -> File:
    """It goes by its folder's uri."""

    def fetch() -> bytes:
        check_unpacked_size(sum(day.size for day in days), settings)
        return workspace.alone(folder)

    day = days[0].document
    document = replace(
        day,
        uri=day.uri.rpartition("/")[0],
        path=day.path.rpartition("/")[0] or folder,
        version=_digest([f"{each.uri} {each.document.version}" for each in days])
        + volume_of_folder(day.version),
        url=day.url.removesuffix(f"/{day.name}") if day.url else None,
    )
    return File(document, max(each.size for each in days), fetch, "chat.zip")


def _folder_uri(export: Export, path: str, files: Mapping[str, File]) -> str:
    return files[path].uri.rsplit("/", path.removeprefix(export.root).count("/") + 1)[0]


def _digest(versions: Sequence[str]) -> str:
    return sha256("\n".join(sorted(versions)).encode()).hexdigest()[:16]


class Privacy:
    def __init__(self, base: KnowledgeBase, report: IngestReport) -> None:
        self._base, self._database, self._settings, self._report = base, base.database, base.settings, report
        self._version, self._masks = reader_version(base.settings), base.settings.ISTOK_MASK_SECRETS
        # Whether text that must not be seen has left the base, and may linger in the database's files.
        self._left_traces = False

    def withdraw(self, uri: str, *, in_doubt: bool = False) -> None:
        """Take out of old answers what is about to be removed as not for the base's users."""
        if in_doubt:
            redaction.withhold(self._database, [uri])
        else:
            self._left_traces |= redaction.withdraw(self._database, uri)

    def warn_of_private_chats(self, export_uri: str) -> None:
        warning = (
            f"The private chats in {export_uri} are left out, as is any that cannot be told to be a group. "
            "ISTOK_PRIVATE_CHATS=true indexes them."
        )
        if warning not in self._report.warnings:
            self._report.warnings.append(warning)

    def admit(
        self, uri: str, stored: StoredFile | None, reading: Reading, content_hash: str | None
    ) -> Sequence[Chunk]:
        """The chunks of a reading that may enter search. Old answers lose what it shows to be secret."""
        chunks = () if reading.skipped else reading.chunks
        if reading.private_places and not self._settings.ISTOK_PRIVATE_CHATS:
            chunks = spooled(chunk for chunk in chunks if chunk.places[0] not in reading.private_places)
            # Older readers named chats otherwise. What matches no group is private, unless it has left since.
            otherwise: bool | None = False
            if stored and not _knew_exports(stored):
                is_unchanged = stored.outcome.content_hash == content_hash and not stored.outcome.failed
                otherwise = True if is_unchanged else None
            is_private = _private_test(reading, chunks, otherwise)
            self._left_traces |= redaction.withdraw(self._database, uri, is_private)
            self.warn_of_private_chats(uri)
        if reading.secrets:
            self._mask_answers(uri, stored, reading.secrets, chunks)
        return chunks

    def kept_chunks(self, stored: StoredFile, *, in_export: bool) -> Sequence[Chunk] | None:
        """What may stay in search of a file that cannot be read now. None means all of it, as it is."""
        uri, version = stored.document.uri, read_by(stored)
        if not stored.chunk_count or version == self._version:
            return None
        chunks = spooled(self._base.catalog.chunks(uri))
        was_checked = _knew_exports(stored) and "+private" not in version
        if not (was_checked or self._settings.ISTOK_PRIVATE_CHATS) and (in_export or _holds_chats(chunks)):
            self.withdraw(uri, in_doubt=True)
            self._left_traces = True
            return ()
        secrets: set[str] = set()
        masked = spooled(_masked(stored.document.name, chunks, secrets)) if self._masks else ()
        if secrets:
            self._mask_answers(uri, stored, secrets, masked)
        return masked if secrets else None

    def finish(self) -> None:
        """Masks the text that only old answers keep, and erases all traces."""
        if self._masks:
            self._left_traces |= redaction.mask_history(self._database, self._version, secrets_in)
        try:
            is_clean = not self._left_traces or scrub(self._database)
        except StoreError:
            is_clean = False
        if not is_clean:
            warning = "Another program is reading the base, so its log holds the old secrets until it ends."
            self._report.warnings.append(warning)

    def _mask_answers(
        self, uri: str, stored: StoredFile | None, secrets: Collection[str], shown: Sequence[Chunk]
    ) -> None:
        self._report.with_secrets.append(uri)
        self._left_traces |= bool(stored and stored.chunk_count and read_by(stored) != self._version)
        self._left_traces |= redaction.mask_cited(self._database, uri, secrets, shown)


def private_paths(paths: Collection[str]) -> set[str]:
    """Those that may belong to a private chat, as far as the names alone can tell."""
    exports = find_exports(paths, lambda _: "")
    return {path for export in exports for path in (*export.private(), *export.unread)}


def read_by(stored: StoredFile) -> str:
    """The version of the readers whose rules the file's stored chunks obey, if that is known."""
    reader = stored.outcome.reader or ""
    return reader.partition(KEPT)[2] or ("" if stored.outcome.failed else reader.partition(" ")[0])


def _knew_exports(stored: StoredFile) -> bool:
    number = read_by(stored).partition("+")[0]
    return number.isdigit() and int(number) >= _KNOWS_EXPORTS


def _member(place: str) -> str:
    return place.partition("&")[0] if place.startswith("member=") else ""


def _holds_chats(chunks: Sequence[Chunk]) -> bool:
    members = {uris.decode(_member(chunk.places[0]).removeprefix("member=")) for chunk in chunks}
    return any(chunk.kind == "chat" for chunk in chunks) or bool(private_paths(members))


def _masked(name: str, chunks: Sequence[Chunk], found: set[str]) -> Iterator[Chunk]:
    """Adds the secrets to `found`. One's cue may end the chunk before."""
    before = ""
    for chunk in chunks:
        after_cue = redaction.unlike_words(secrets_in(name, f"{before}\n{chunk.text}"))
        secrets = secrets_in(name, chunk.text) | after_cue
        found |= secrets
        yield redaction.masked_chunk(chunk, secrets)
        before = chunk.text


def _private_test(
    reading: Reading, public: Sequence[Chunk], otherwise: bool | None
) -> Callable[[Chunk], bool | None]:
    """Tells the stored chunks of an export's file that are private from those that are only outdated.

    A heading names its chat. A chunk that matches neither kind of chat gets `otherwise`.
    """
    kept = {chunk.heading for chunk in public}
    left_out = {chunk.heading for chunk in reading.chunks} - kept
    texts = {hash(chunk.text) for chunk in public}
    members = {_member(chunk.places[0]) for chunk in public} - {"", *map(_member, reading.private_places)}

    def is_private(old: Chunk) -> bool | None:
        member = old.places[0].partition("&")[0]
        if old.heading in kept or hash(old.text) in texts or member in members:
            return False
        return old.heading in left_out or member in reading.private_places or otherwise

    return is_private
