"""A folder, or one file, on this machine."""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from istok.config import Settings
from istok.config.errors import ReadError, SourceError
from istok.rag import uris
from istok.rag.readers.skips import contents_skip, file_skip, folder_skip
from istok.rag.sources.gitignore import IgnoreRules, rules_above
from istok.rag.sources.listing import IF_GONE, Entry, File, Skipped, Unlisted, check_size, readable
from istok.rag.values import Document

# A link or a FIFO may take a file's place between the listing and the reading.
_OPEN_FLAGS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


@dataclass(frozen=True, slots=True)
class _Volume:
    """The source's root, or a mount point below it. Unmounted, it is an empty folder with another inode."""

    path: Path
    device: int
    inode: int


class LocalSource:
    """Lists `root` under the name `uri`. Links are never followed, so none leads out and none loops."""

    def __init__(self, root: Path, uri: str, settings: Settings) -> None:
        self._root = root
        self._uri = uri
        self._settings = settings
        self._own_folders = {settings.ISTOK_HOME, settings.ISTOK_CACHE}

    def entries(self, known: Collection[Document], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        known_uris = {document.uri for document in known}
        replaced: set[str] = set()
        for entry in self._walk(wanted, _volume_inodes(known), replaced):
            # A bare mount point may hold a marker such as `.keep`, which is no sign of life.
            if isinstance(entry, File) and (entry.uri in known_uris or entry.document.name[0] != "."):
                replaced -= {uri for uri in replaced if uris.within(entry.uri, uri)}
            yield entry
        for uri in sorted(replaced):
            yield Unlisted(
                uri, f"the folder is empty and is not the one indexed before: is it mounted? {IF_GONE}"
            )

    def close(self) -> None:
        pass

    def _walk(
        self, wanted: Callable[[str], bool], old_inodes: dict[str, int], replaced: set[str]
    ) -> Iterator[Entry]:
        """Adds to `replaced` each volume that is not the folder it was, before anything in it is given."""
        try:
            status = self._root.stat()
            rules = rules_above(self._root) if stat.S_ISDIR(status.st_mode) else None
        except FileNotFoundError:
            raise SourceError(f"{self._root} is missing: is its disk mounted? {IF_GONE}") from None
        except OSError as error:
            raise SourceError(f"{self._root} cannot be read: {_cause(error)}") from None
        volume = _Volume(self._root, status.st_dev, status.st_ino)
        if rules is None:
            yield self._file_entry(self._root, self._uri, self._root.name, status, volume)
            return
        pending = [(self._root, self._uri, rules, volume)]
        while pending:
            folder, uri, rules, volume = pending.pop()
            try:
                names = sorted(os.listdir(folder))  # noqa: PTH208 - Path.iterdir is lazy about its errors
                status = folder.stat()
                rules = rules.entering(folder)
            except SourceError as error:
                yield Unlisted(uri, str(error))
                continue
            except OSError as error:
                yield Unlisted(uri, f"the folder cannot be read: {_cause(error)}")
                continue
            if status.st_dev != volume.device:
                volume = _Volume(folder, status.st_dev, status.st_ino)
            if old_inodes.get(uri, status.st_ino) != status.st_ino:
                replaced.add(uri)
            if folder != self._root and (reason := contents_skip(names)):
                yield Skipped(uri, reason)
                continue
            for name in names:
                path, child = folder / name, uris.as_folder(uri) + uris.encode(name)
                if not wanted(child):
                    continue
                if entry := self._entry(path, child, rules, volume):
                    yield entry
                else:
                    pending.append((path, child, rules, volume))

    def _entry(self, path: Path, uri: str, rules: IgnoreRules, volume: _Volume) -> Entry | None:
        """None stands for a folder to enter."""
        try:
            status = path.lstat()
        except FileNotFoundError:
            return Skipped(uri, "temporary file")
        except OSError as error:
            return Unlisted(uri, f"it cannot be read: {_cause(error)}")
        is_folder = stat.S_ISDIR(status.st_mode)
        if is_folder and (
            reason := "knowledge base" if path in self._own_folders else folder_skip(path.name)
        ):
            return Skipped(uri, reason)
        if rules.ignore(path, is_folder=is_folder):
            return Skipped(uri, "gitignore")
        if stat.S_ISLNK(status.st_mode) or _is_junction(status):
            return Skipped(uri, "link")
        if is_folder:
            return None
        return self._file_entry(path, uri, "/".join(path.parts[len(self._root.parts) :]), status, volume)

    def _file_entry(
        self, path: Path, uri: str, relative: str, status: os.stat_result, volume: _Volume
    ) -> Entry:
        if reason := file_skip(path.name, is_source=path == volume.path):
            return Skipped(uri, reason)
        if not stat.S_ISREG(status.st_mode):
            return Skipped(uri, "not a regular file")
        # ctime gives away an edit that puts size and mtime back. What follows "@" is for `_volume_inodes`.
        depth = len(path.parts) - len(volume.path.parts)
        version = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}@{depth}:{volume.inode}"
        return File(
            Document(uri, readable(relative), version), status.st_size, partial(_read, path, self._settings)
        )


def volume_of_folder(file_version: str) -> str:
    """The end of a local file's version, as its folder would have it. Other sources' versions give ""."""
    found = re.search(r"@(\d+):(\d+)$", file_version)
    return f"@{int(found[1]) - 1}:{found[2]}" if found else ""


def _volume_inodes(known: Collection[Document]) -> dict[str, int]:
    """The inode that each volume had when its files were last seen, by the volume's uri."""
    inodes = {}
    for document in known:
        depth, _, inode = document.version.partition("@")[2].partition(":")
        if depth.isdecimal() and inode.isdecimal():
            inodes[document.uri.rsplit("/", int(depth))[0]] = int(inode)
    return inodes


def _read(path: Path, settings: Settings) -> bytes:
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | _OPEN_FLAGS)) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise ReadError("it is no longer a regular file")
            check_size(status.st_size, settings)
            return file.read()
    except OSError as error:
        raise ReadError(f"the file cannot be read: {_cause(error)}") from None


def _is_junction(status: os.stat_result) -> bool:
    # Windows links folders this way, and reports them as plain folders.
    return getattr(status, "st_reparse_tag", 0) == getattr(stat, "IO_REPARSE_TAG_MOUNT_POINT", -1)


def _cause(error: OSError) -> str:
    return (error.strerror or str(error)).lower()
