"""A folder or a file on this machine, less what git ignores; its history; a clone under its GitLab name."""

import logging
import os
import re
import stat
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from istok.config import Settings
from istok.config.errors import ReadError, SourceError
from istok.rag import uris
from istok.rag.readers.signatures import contents_skip, file_skip, folder_skip
from istok.rag.sources.git import Git, find_address
from istok.rag.sources.gitlab_api import project_pages
from istok.rag.sources.listing import IF_GONE, Entry, File, History, Skipped, Unlisted, check_size, readable
from istok.rag.values import Document

# pathspec lets a rule for a folder match all that lies below it, so `!docs` would bring back `docs/a.log`.
# Git tests each path alone. This mark, which no name can hold, ends both rule and path to the same effect.
_END = "\0"
# Git knows these inside brackets, and pathspec does not.
_CLASSES = {
    "digit": "0-9",
    "alpha": "a-zA-Z",
    "alnum": "a-zA-Z0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
    "space": " \t",
}
_CLASS = re.compile(rf"\[:({'|'.join(_CLASSES)}):\]")
_TRAILING_SPACES = re.compile(r"(?<!\\) +$")
# A link or a FIFO may take a file's place between the listing and the reading.
_OPEN_FLAGS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
_JUNCTION = getattr(stat, "IO_REPARSE_TAG_MOUNT_POINT", -1)
logger = logging.getLogger(__name__)

# The source's root, or a mount point below it. Unmounted, it is an empty folder with another inode.
Volume = tuple[Path, os.stat_result]


@dataclass(frozen=True, slots=True)
class _Rule:
    # The folder that the pattern is relative to, with a slash at its end.
    base: str
    pattern: re.Pattern[str]
    folders_only: bool
    ignores: bool


class IgnoreRules:
    """A folder's `.gitignore` rules, and its repository's. The last match wins; deeper files come later."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.rules_in = folder, cache(self._read)
        self._top = repository_around(folder) or folder
        # Whoever names a folder that its repository ignores wants it read.
        if self.ignore(folder, is_folder=True):
            self._top, self.rules_in = folder, cache(self._read)

    def ignore(self, name: Path | str, *, is_folder: bool = False) -> bool:
        """It may be relative, and need not exist. Raises SourceError for rules that cannot be read."""
        path = self._folder / name
        rules, text = () if path == self._top else self.rules_in(path.parent), path.as_posix() + _END
        for rule in reversed(rules or ()):
            if (is_folder or not rule.folders_only) and rule.pattern.search(text[len(rule.base) :]):
                return rule.ignores
        return rules is None

    def _read(self, folder: Path) -> tuple[_Rule, ...] | None:
        """None for an ignored folder."""
        if self.ignore(folder, is_folder=True):
            return None
        outer = () if folder == self._top else self.rules_in(folder.parent)
        lines = _lines(folder / ".git" / "info" / "exclude") + _lines(folder / ".gitignore")
        return (outer or ()) + tuple(rule for line in lines if (rule := _rule(folder, line)))


def repository_around(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None)


def _lines(path: Path) -> list[str]:
    if not os.path.isfile(path) or path.is_symlink():  # noqa: PTH113 - Path.is_file raises in a closed .git
        return []
    try:
        data = path.read_bytes()
    except OSError as error:
        raise SourceError(
            f"{path} cannot be read ({(error.strerror or str(error)).lower()}), so it is not known which "
            "files to leave out: make it readable, or remove it"
        ) from None
    # Windows PowerShell writes UTF-16. Git cannot read that, but its author meant the files to be left out.
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = data.decode("utf-16", "replace") if is_wide else data.decode("utf-8-sig", "surrogateescape")
    return re.split(r"\r?\n", text)


def _rule(folder: Path, line: str) -> _Rule | None:
    line = _CLASS.sub(lambda match: _CLASSES[match[1]], _TRAILING_SPACES.sub("", line))
    glob = line.removesuffix("/")
    if glob in ("", "!"):
        return None
    try:
        parsed = GitIgnoreSpecPattern(glob + ("/*" if glob.endswith("/**") else "") + _END)
    except (ValueError, re.error):
        # Git passes over a malformed rule too.
        return None
    base = folder.as_posix().rstrip("/") + "/"
    return parsed.regex and _Rule(base, parsed.regex, folders_only=glob != line, ignores=bool(parsed.include))


class LocalSource:
    """Lists `root` under the name `uri`. Links are never followed, so none leads out and none loops."""

    def __init__(self, root: Path, uri: str, settings: Settings) -> None:
        self._root, self._uri, self._settings = root, uri, settings
        self._own_folders = dict.fromkeys((settings.ISTOK_HOME, settings.ISTOK_CACHE), "knowledge base")

    def entries(self, known: Collection[Document], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        known_uris, repositories, rule_files = {document.uri for document in known}, set(), []
        replaced: set[str] = set()
        for entry in self._walk(wanted, _volume_inodes(known), replaced):
            # A bare mount point may hold a marker such as `.keep`, which is no sign of life.
            if isinstance(entry, File) and (entry.uri in known_uris or entry.document.name[0] != "."):
                replaced -= {uri for uri in replaced if uris.within(entry.uri, uri)}
            if isinstance(entry, Skipped) and entry.uri.endswith("/.git"):
                repositories.add(entry.uri.removesuffix("/.git"))
            elif isinstance(entry, File) and entry.document.name == ".gitignore":
                rule_files.append(entry.document.version)
            yield entry
        reason = f"the folder is empty and is not the one indexed before: is it mounted? {IF_GONE}"
        yield from (Unlisted(uri, reason) for uri in sorted(replaced))
        if self._root.is_dir() and repository_around(self._root.parent):
            repositories.add(self._uri)
        for uri in sorted(repositories) if self._settings.ISTOK_HISTORY_COMMITS else ():
            folder = self._root / uris.decode(uri.removeprefix(self._uri)).lstrip("/")
            git = Git(folder)
            try:
                git.run("rev-parse", "--git-dir")
                origin = find_address(git.run("config", "--default=", "remote.origin.url"))
            except SourceError as error:
                level = logging.WARNING if "dubious ownership" in str(error) else logging.INFO
                logger.log(level, "No history for %s: %s", folder, error)
                continue
            rules, pages = IgnoreRules(folder), origin.known_pages() if origin else None
            version = repr((rule_files, rules.rules_in(folder)))
            yield History(Document(uri, ""), git.log, pages, rules.ignore, version)

    def _walk(
        self, wanted: Callable[[str], bool], old_inodes: dict[str, int], replaced: set[str]
    ) -> Iterator[Entry]:
        """Adds to `replaced` each volume that is not the folder it was, before anything in it is given."""
        try:
            status = self._root.stat()
            rules = IgnoreRules(self._root) if stat.S_ISDIR(status.st_mode) else None
        except FileNotFoundError:
            raise SourceError(f"{self._root} is missing: is its disk mounted? {IF_GONE}") from None
        except OSError as error:
            raise SourceError(f"{self._root} cannot be read: {_cause(error)}") from None
        volume = (self._root, status)
        if rules is None:
            yield self._file(self._root, self._uri, status, volume)
            return
        pending = [(self._root, self._uri, volume)]
        while pending:
            folder, uri, volume = pending.pop()
            try:
                names = sorted(os.listdir(folder))  # noqa: PTH208 - Path.iterdir is lazy about its errors
                status = folder.stat()
                rules.rules_in(folder)
            except SourceError as error:
                yield Unlisted(uri, str(error))
                continue
            except OSError as error:
                yield Unlisted(uri, f"the folder cannot be read: {_cause(error)}")
                continue
            if status.st_dev != volume[1].st_dev:
                volume = (folder, status)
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
                    pending.append((path, child, volume))

    def _entry(self, path: Path, uri: str, rules: IgnoreRules, volume: Volume) -> Entry | None:
        """None stands for a folder to enter."""
        try:
            status = path.lstat()
        except FileNotFoundError:
            return Skipped(uri, "temporary file")
        except OSError as error:
            return Unlisted(uri, f"it cannot be read: {_cause(error)}")
        is_folder = stat.S_ISDIR(status.st_mode)
        if is_folder and (reason := self._own_folders.get(path) or folder_skip(path.name)):
            return Skipped(uri, reason)
        if rules.ignore(path, is_folder=is_folder):
            return Skipped(uri, "gitignore")
        # Windows links folders by junctions, and reports those as plain folders.
        if stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION:
            return Skipped(uri, "link")
        return None if is_folder else self._file(path, uri, status, volume)

    def _file(self, path: Path, uri: str, status: os.stat_result, volume: Volume) -> Entry:
        if reason := file_skip(path.name, is_source=path == self._root):
            return Skipped(uri, reason)
        if not stat.S_ISREG(status.st_mode):
            return Skipped(uri, "not a regular file")
        # ctime gives away an edit that puts size and mtime back. What follows "@" is for `_volume_inodes`.
        depth, inode = len(path.parts) - len(volume[0].parts), volume[1].st_ino
        version = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}@{depth}:{inode}"
        relative = readable("/".join(path.parts[len(self._root.parts) :]) or path.name)
        return File(Document(uri, relative, version), status.st_size, partial(_read, path, self._settings))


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


def _cause(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


class CloneSource(LocalSource):
    """A file gets a permalink only while it matches HEAD, since otherwise the link would show other lines."""

    def entries(self, known: Collection[Document], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        project = uris.decode(self._uri.removeprefix("gitlab://"))
        pages = project_pages(self._settings.GITLAB_URL, project) if self._settings.GITLAB_URL else None
        commit, committed = _committed_files(Git(self._root))
        for entry in super().entries(known, wanted):
            if isinstance(entry, History):
                repository = replace(entry.repository, project=project, feature="repository")
                entry = replace(entry, repository=repository, pages=pages if entry.uri == self._uri else None)
            elif isinstance(entry, File):
                document = replace(entry.document, project=project, feature="repository")
                if document.path in committed:
                    url = pages.file(commit, document.path) if pages else None
                    document = replace(document, commit=commit, url=url)
                entry = replace(entry, document=document)
            yield entry


def _committed_files(git: Git) -> tuple[str, set[str]]:
    """HEAD, and the paths that are as it has them. Nothing for a folder that is not the top of a clone."""
    try:
        below_top, _, commit = git.run("rev-parse", "--show-prefix", "HEAD").rstrip().rpartition("\n")
        if not below_top:
            # Without the first option, git would write to the clone.
            status = ("--no-optional-locks", "status", "--porcelain", "-z", "--untracked-files=no")
            changes = git.run(*status, "--no-renames", "--ignore-submodules").split("\0")
            return commit, git.tree(commit).keys() - {line[3:] for line in changes}
    except SourceError as error:
        logger.info("No permalinks for %s: %s", git.folder, error)
    return "", set()
