"""Repositories on a server, read through bare, shallow copies. With one, a fetch brings only what changed."""

import os
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import httpx

from istok.config import Settings
from istok.config.errors import ReadError, SourceError
from istok.rag import uris
from istok.rag.providers.network import STALL_SECONDS, http_client
from istok.rag.readers.signatures import contents_skip, file_skip, folder_skip
from istok.rag.sources import listing
from istok.rag.sources.git import Git, GitAddress, GitFailed, find_address
from istok.rag.sources.listing import Entry, File, History, Log, NoSuchSource, ServerUnusable, Skipped
from istok.rag.sources.web import Temporary, basic, patiently
from istok.rag.store.documents.origins import Origin, with_folders
from istok.rag.values import Document
from istok.rag.web_links import GITEA, WebPages

T = TypeVar("T")

_BRANCH = "refs/istok/indexed"
_CONFIG = {
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": str(STALL_SECONDS),
    "gc.autoDetach": "false",
    "maintenance.autoDetach": "false",
    "fetch.recurseSubmodules": "false",
}
# GITLAB_TOKEN goes to its own server alone, and nothing of the user's stands in for it.
_TOKEN_ONLY = {"http.followRedirects": "false", "credential.helper": "", "core.askPass": ""}
_SSH = f"ssh -o ConnectTimeout={STALL_SECONDS} -o ServerAliveInterval={STALL_SECONDS // 3}"
# Marks a mirror that was fetched with no credentials.
_PUBLIC = "public"
_TEMPORARY = ("error: 5", "HTTP 5", "early EOF", "Connection reset", "Empty reply", "transfer closed")
_REFUSED = ("could not read Username", "could not read Password", "Authentication failed", "error: 403")
_SKIPPED_MODES = {"120000": "link", "160000": "submodule"}
# A repository may have a folder named `-`, and its files must not pass for issues or commits.
_RESERVED = ("-/issues", "-/merge_requests", "-/wikis", "-/commit", "-/blob")
_PROBE_SECONDS = 10
_OWN_ADVICE = "check the address, and that `git ls-remote` reads it for this user without asking anything"
_TOKEN_ADVICE = "GITLAB_TOKEN needs read_repository and the Reporter role"


class NoSuchRef(SourceError):
    pass


class Blobs:
    """Reads the mirrors' files. They come repository by repository, so one git process at a time will do."""

    _folder: Path | None = None
    _process: subprocess.Popen[bytes] | None = None

    def read(self, git: Git, object_id: str) -> bytes:
        if self._process is None or self._folder != git.folder:
            self.close()
            self._folder, self._process = git.folder, git.start("cat-file", "--batch")
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        with suppress(OSError, ValueError):
            requests.write(f"{object_id}\n".encode())
            requests.flush()
            _, _, size = replies.readline().split()
            data = replies.read(int(size))
            if replies.read(1) == b"\n":
                return data
        self.close()
        (git.folder / "description").unlink(missing_ok=True)
        raise ReadError("its copy in the git cache is damaged; the next sync fetches it again")

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


class Mirror:
    """`repository` has the uri, and the rights that the files take. A GitLab project is fetched with the
    token or with nothing, and any other repository with the user's own credentials.
    """

    def __init__(self, repository: Document, url: str, settings: Settings, token: str | None = None) -> None:
        self._repository, self._size_limit = repository, listing.size_limit(settings)
        self._name = uris.decode(repository.uri.partition("://")[2])
        self._folder = _folder_of(repository.uri, settings)
        self._url, self._as_user = url, repository.project_id is None
        self._is_public = not (token or self._as_user)
        self._config = _CONFIG | {"remote.origin.url": url} | ({} if self._as_user else _TOKEN_ONLY)
        if token:
            self._config[f"http.{url}.extraHeader"] = f"Authorization: {basic('oauth2', token)}"
        if not url.startswith(("http://", "https://")) and "GIT_SSH" not in os.environ:
            own = Git(Path(os.sep), is_bare=True, as_user=True).run("config", "--default=", "core.sshCommand")
            self._config["core.sshCommand"] = own.strip() or _SSH

    def entries(self, ref: str, pages: WebPages | None, blobs: Blobs) -> list[Entry]:
        """Fetches `ref`, and lists its files and its history."""
        # Under another size limit, the server would take for granted files that it never sent.
        # With another id, the path has passed to another project.
        label = f"{self._name}\n{self._size_limit}\n{self._repository.project_id}"
        return _in_mirror(self._folder, label, partial(self._entries, ref, pages, blobs))

    def _entries(self, ref: str, pages: WebPages | None, blobs: Blobs, git: Git) -> list[Entry]:
        root = self._repository.uri
        try:
            self._fetch(git, ref, 1, f"blob:limit={self._size_limit + 1}")
        except NoSuchRef:
            if not self._ask_server(git, "ls-remote", "origin").strip():
                return [Skipped(root, "empty repository")]
            name = ref.removeprefix("refs/heads/")
            raise NoSuchRef(f"{self._name} has no branch, tag or commit named {name}") from None
        if self._is_public:
            (self._folder / _PUBLIC).touch()
        commit = git.run("rev-parse", f"{_BRANCH}^{{commit}}").strip()
        # `ls-tree --long` would fetch the oversized files to measure them.
        objects = git.run("cat-file", "--batch-check", "--batch-all-objects", "--unordered").splitlines()
        sizes = {fields[0]: int(fields[2]) for fields in map(str.split, objects) if len(fields) == 3}
        items, at_commit = git.tree(commit), replace(self._repository, commit=commit)
        skipped = _skipped_folders(items)
        entries: list[Entry] = [Skipped(file_uri(root, path), why) for path, why in skipped.items()]
        entries.append(History(self._repository, partial(self._log, ref, commit), pages))
        for path, (mode, _, blob) in items.items():
            if not skipped.keys().isdisjoint(with_folders(path)):
                continue
            uri, url = file_uri(root, path), pages.file(commit, path) if pages else None
            if reason := _SKIPPED_MODES.get(mode) or file_skip(path.rpartition("/")[2]):
                entries.append(Skipped(uri, reason))
                continue
            file = replace(at_commit, uri=uri, path=listing.readable(path), version=blob, url=url)
            # One that was too large to be fetched counts as just over the limit.
            entries.append(File(file, sizes.get(blob, self._size_limit + 1), partial(blobs.read, git, blob)))
        return entries

    def _log(self, ref: str, commit: str, count: int, known: Container[str]) -> Log:
        """The history is a repository of its own, with no files. In one, old files would pass for fetched."""

        def read(git: Git) -> Log:
            if git.run("rev-list", "--ignore-missing", "-1", _BRANCH, "--").strip() != commit:
                # The last one only serves to tell what the one after it changed.
                self._fetch(git, ref, count + 1, "blob:none")
            return git.log(count, known, _BRANCH)

        return _in_mirror(self._folder / "history", str(count), read)

    def _fetch(self, git: Git, ref: str, depth: int, objects: str) -> None:
        options = ("--quiet", "--no-tags", f"--depth={depth}", f"--filter={objects}")
        self._ask_server(git, "fetch", *options, "origin", f"+{ref}:{_BRANCH}")

    @patiently
    def _ask_server(self, git: Git, *arguments: str) -> str:
        try:
            return replace(git, config=self._config, server=self._url, as_user=self._as_user).run(*arguments)
        except GitFailed as error:
            raise _classified(error, alone=self._as_user) from None


class GitServerSource:
    """One repository on any git server."""

    def __init__(self, origin: Origin, settings: Settings, blobs: Blobs) -> None:
        self._origin, self._settings, self._blobs = origin, settings, blobs

    def entries(self, known: Collection[Document], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        if (address := find_address(self._origin.location)) is None:
            raise NoSuchSource("no repository was added under this name: give its HTTPS or SSH address")
        mirror = Mirror(Document(self._origin.root, ""), address.url, self._settings)
        pages = address.known_pages() or _gitea_pages(address, known)
        entries = mirror.entries(self._origin.ref or "HEAD", pages, self._blobs)
        yield from (entry for entry in entries if wanted(entry.uri))


def drop_mirrors(prefix: str, settings: Settings) -> None:
    """Delete the mirrors that hold anything at or below the uri `prefix`."""
    for scheme in ("gitlab", "repo"):
        for folder in (settings.ISTOK_HOME / scheme).glob("*"):
            name = _label_of(folder).partition("\n")[0]
            uri = f"{scheme}://{uris.encode(name)}"
            if not name or uris.within(uri, prefix) or uris.within(prefix, uri):
                shutil.rmtree(folder, ignore_errors=True)


def was_public(uri: str, settings: Settings) -> bool:
    return (_folder_of(uri, settings) / _PUBLIC).exists()


def _in_mirror(folder: Path, label: str, action: Callable[[Git], T]) -> T:
    """The folder is made anew if it has another label, and after a failure that may be its own."""

    def attempt(afresh: bool) -> T:
        git = Git(folder, is_bare=True)
        if afresh:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "description").write_text(label, encoding="utf-8")
            git.run("init", "--bare", "--quiet", "--template=")
        return action(git)

    try:
        # A killed run may have left a lock or half a pack.
        with suppress(GitFailed):
            return attempt(afresh=_label_of(folder) != label)
        return attempt(afresh=True)
    except OSError as error:
        raise SourceError(f"{folder} cannot be written: {error.strerror}") from None


def _classified(error: GitFailed, alone: bool) -> SourceError:
    """GitFailed stays only for what may be the mirror's own fault."""
    output = error.output
    if "couldn't find remote ref" in output or "not our ref" in output:
        return NoSuchRef()
    if "error: 429" in output or "HTTP 429" in output:
        return Temporary(str(error), throttled=True)
    if any(sign in output for sign in _TEMPORARY):
        return Temporary(str(error))
    # One project's failure must not stop its group, whereas a repository by itself is the whole source.
    advice = _OWN_ADVICE if alone else _TOKEN_ADVICE
    if "Host key verification failed" in output:
        return ServerUnusable("ssh does not trust the server's key: connect to it once by hand, to check it")
    if any(sign in output for sign in (*_REFUSED, "Permission denied (")):
        kind = listing.CredentialsRefused if alone else SourceError
        return kind(f"the server refused the fetch: {advice}")
    if "unable to access" in output or "ssh: " in output:
        return (ServerUnusable if alone else SourceError)(str(error))
    if any(sign in output for sign in ("' not found", "not read from remote", "is this a git repository")):
        return NoSuchSource(f"the server shows no repository at this address: {advice}")
    return error


def _label_of(folder: Path) -> str:
    try:
        return (folder / "description").read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def _folder_of(uri: str, settings: Settings) -> Path:
    scheme, _, name = uri.partition("://")
    digest = sha256(uris.decode(name).encode(errors="surrogateescape")).hexdigest()
    return settings.ISTOK_HOME / scheme / digest[:24]


def file_uri(repository: str, path: str) -> str:
    is_reserved = any(uris.within(path, folder) for folder in _RESERVED)
    return f"{repository}/{'-/blob/' if is_reserved else ''}{uris.encode(path)}"


def _skipped_folders(paths: Iterable[str]) -> dict[str, str]:
    """The outermost folders that are not for indexing, each with its reason."""
    contents = defaultdict(set)
    for path in paths:
        for inner, folder in pairwise(with_folders(path)):
            contents[folder].add(inner.rpartition("/")[2])
    skipped: dict[str, str] = {}
    for folder, names in sorted(contents.items()):
        reason = folder_skip(folder.rpartition("/")[2]) or contents_skip(names)
        if reason and skipped.keys().isdisjoint(with_folders(folder)):
            skipped[folder] = reason
    return skipped


def _gitea_pages(address: GitAddress, known: Collection[Document]) -> WebPages | None:
    """Gitea and Forgejo are told by their health check, which is open even where signing in is required."""
    if not address.url.startswith(("http://", "https://")) or "/" not in address.path:
        return None
    pages = WebPages(address.url.removesuffix(".git"), GITEA)
    if any((document.url or "").startswith(f"{pages.address}/") for document in known):
        return pages
    with suppress(httpx.HTTPError, httpx.InvalidURL), http_client(_PROBE_SECONDS) as client:
        if '"database:ping"' in client.get(pages.address.rsplit("/", 2)[0] + "/api/healthz").text:
            return pages
    return None
