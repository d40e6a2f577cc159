"""What a source is: something that lists its files, each with a version that changes with the content."""

from collections.abc import Callable, Collection, Container, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from istok.config import Settings
from istok.config.errors import ReadError, SourceError
from istok.rag.values import Document
from istok.rag.web_links import WebPages

IF_GONE = "Nothing was removed; if it is gone for good, run `istok forget` on it."


class ServerUnusable(SourceError):
    """No other file or folder of this source can be had either."""


class CredentialsRefused(ServerUnusable):
    """No other source on this server may be tried either."""


class NoSuchSource(SourceError):
    """The server has no source of that name, though it may have a file of that name in one."""


class Renamed(SourceError):
    """The source, or projects in it, have new uris. It can be listed once the base has taken those."""

    def __init__(self, new_uris: Mapping[str, str]) -> None:
        super().__init__(f"GitLab now calls it {next(iter(new_uris.values()))}: ingest it under that name")
        self.new_uris = new_uris


class Withheld(Exception):
    """Raised by `File.fetch`: the content is not for the base's users, so old answers lose it too.

    The message is the reason to skip it, in fixed words.
    """


class Rearranged(Exception):
    """A project that was to be synced by itself has moved or gone. It takes the whole source to tell how."""


@dataclass(frozen=True, slots=True)
class File:
    document: Document
    size: int
    # Raises ReadError or SourceError.
    fetch: Callable[[], bytes]
    # A file name that chooses the reader, for a document whose own name does not, such as an issue.
    read_as: str | None = None

    @property
    def uri(self) -> str:
        return self.document.uri

    @property
    def reader_name(self) -> str:
        return self.read_as or self.document.name


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file, or a whole folder, that is not for indexing."""

    uri: str
    reason: str
    # The server says that it has left the source, so its documents go however many they are.
    has_left: bool = False


@dataclass(frozen=True, slots=True)
class Unlisted:
    """A part of the source that could not be listed. While there is one, nothing is deleted."""

    uri: str
    reason: str


@dataclass(frozen=True, slots=True)
class Gone:
    """A known document that is certainly no part of the source now, so its removal is never held back."""

    uri: str
    # It still exists but is not for the base's users, so old answers lose it too.
    withheld: bool = False
    # It may have been deleted or hidden, so old answers that cite it are kept out of view until it returns.
    in_doubt: bool = False


@dataclass(frozen=True, slots=True)
class Commit:
    hash: str
    author: str
    time: datetime
    # In the author's own time zone, as 2026-09-14.
    day: str
    message: str
    # "added", "changed" or "deleted", by path.
    changes: Mapping[str, str]
    # The innermost path that holds all of them, as in a uri.
    folder: str = ""


# By hash, the newest first. A commit that was known is not read again.
Log = Mapping[str, Commit | None]


@dataclass(frozen=True, slots=True)
class History:
    """The commits of a repository, or of the folder of one that is the source."""

    # Its uri, and the rights that its commits take.
    repository: Document
    # Takes the number of commits and the known hashes. Raises SourceError.
    read: Callable[[int, Container[str]], Log]
    pages: WebPages | None
    ignores: Callable[[str], bool] = lambda path: False
    # Changes when `ignores` does.
    rules: str = ""

    @property
    def uri(self) -> str:
        return self.repository.uri


Entry = File | Skipped | Unlisted | Gone | History


class Source(Protocol):
    def entries(self, known: Collection[Document], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        """Everything in the source now. Raises SourceError when the listing cannot go on.

        `known` is what earlier runs indexed, for telling "deleted" from "out of reach". A uri for which
        `wanted` is false is another source's business: it is neither entered nor listed.
        """


def size_limit(settings: Settings) -> int:
    return int(settings.ISTOK_MAX_FILE_MB * 1024 * 1024)


def check_size(size: int, settings: Settings) -> None:
    if size > size_limit(settings):
        limit = settings.ISTOK_MAX_FILE_MB
        raise ReadError(f"the file is too large: the limit is {limit:g} MB (ISTOK_MAX_FILE_MB)")


def readable(path: str) -> str:
    """A path as text that can be stored and shown. Its uri keeps the bytes of a name that is not UTF-8."""
    return path.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
