"""Zip archives, whose members are cited by their paths."""

import posixpath
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import BytesIO
from zipfile import BadZipFile, ZipFile, ZipInfo

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.readers.exports import find_exports
from istok.rag.readers.reading import OUTERMOST, Reading, combined, decode_text, read_inner, within
from istok.rag.readers.signatures import ENCRYPTED, check_unpacked_size, contents_skip, file_skip, folder_skip
from istok.rag.readers.slack import read_slack
from istok.rag.uris import locator

MAX_DEPTH = 3
_UTF8_NAME = 0x800
# The Windows archivers of Russian users write names in this code page, and do not say so.
_OLD_NAMES = "cp866"


def read(_kind: str, data: bytes, settings: Settings) -> Reading:
    archive = ZipFile(BytesIO(data))
    entries = {_path(entry): entry for entry in archive.infolist() if not entry.is_dir()}

    def load(path: str) -> str:
        with suppress(ReadError):
            return decode_text(_unpacked(archive, entries[path], settings)) or ""
        return ""

    def member(path: str) -> Reading:
        try:
            return read_inner(posixpath.basename(path), _unpacked(archive, entries[path], settings), settings)
        except ReadError as error:
            return Reading(notes=(str(error),))

    wanted = _wanted(entries)
    # A channel may have the name of a folder that is skipped, such as "node_modules".
    paths = {path for path in entries if not file_skip(posixpath.basename(path))}
    exports = find_exports(paths, load)
    workspaces = [export.workspace for export in exports if export.workspace]
    days = {day for workspace in workspaces for chat in workspace.days.values() for day in chat}
    with archive, unpacking(sum(entries[path].file_size for path in wanted | days), settings):
        private = {path for export in exports for path in export.private()} - days
        unread = days.union(*(export.unread for export in exports))
        unread |= set() if settings.ISTOK_PRIVATE_CHATS else private
        wanted -= unread
        parts = [within(member(path), "member", path) for path in entries if path in wanted]
        left_out = Reading(private_places=frozenset(locator(member=path) for path in private))
        reading = combined([read_slack(workspaces), *parts, left_out])
    return reading if reading.chunks or reading.notes or private else replace(reading, skipped="binary")


@contextmanager
def unpacking(size: int, settings: Settings) -> Iterator[None]:
    outer = OUTERMOST.get()
    if outer.archive_depth >= MAX_DEPTH:
        raise ReadError(f"archives are nested more than {MAX_DEPTH} deep")
    check_unpacked_size(outer.unpacked_bytes + size, settings)
    outer.unpacked_bytes, outer.archive_depth = outer.unpacked_bytes + size, outer.archive_depth + 1
    try:
        yield
    finally:
        outer.archive_depth -= 1


def _path(entry: ZipInfo) -> str:
    old = not entry.flag_bits & _UTF8_NAME and decode_text(entry.orig_filename.encode("cp437"), _OLD_NAMES)
    return (old or entry.filename).replace("\\", "/").removeprefix("./")


def _wanted(members: Collection[str]) -> set[str]:
    """Those that would not be skipped in a folder."""
    marked = {posixpath.dirname(path) for path in members if contents_skip([posixpath.basename(path)])}

    def is_skipped(path: str) -> bool:
        *folders, name = path.split("/")
        above = {"/".join(folders[:count]) for count in range(1, len(folders) + 1)}
        return bool(file_skip(name) or any(map(folder_skip, folders)) or above & marked)

    return {path for path in members if not is_skipped(path)}


def _unpacked(archive: ZipFile, entry: ZipInfo, settings: Settings) -> bytes:
    limit = settings.ISTOK_MAX_FILE_MB
    if entry.file_size > limit * 2**20:
        raise ReadError(f"it is over the limit of {limit:g} MB (ISTOK_MAX_FILE_MB)")
    if entry.flag_bits & 1:
        raise ReadError(ENCRYPTED)
    try:
        return archive.read(entry)
    except (BadZipFile, zlib.error, EOFError, OSError, NotImplementedError) as error:
        raise ReadError(f"it cannot be unpacked ({error})") from error
