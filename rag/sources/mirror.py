"""Bare, shallow copies of repositories. They are a cache: with one, a fetch brings only what changed."""

import os
import shutil
import subprocess
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

from istok.config import Settings
from istok.config.errors import ReadError, SourceError
from istok.rag import uris
from istok.rag.providers.network import STALL_SECONDS
from istok.rag.sources.git import GitFailed, TreeItem, parse_tree, run_git, start_git
from istok.rag.sources.git_log import read_log
from istok.rag.sources.listing import CredentialsRefused, Log, NoSuchSource, ServerUnusable, size_limit
from istok.rag.sources.web import Temporary, patiently

T = TypeVar("T")

_BRANCH = "refs/istok/indexed"
# Naming the folder keeps git from looking for a repository above a damaged mirror.
_BARE = "--git-dir=."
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
_SCHEMES = ("gitlab", "repo")
# Marks a mirror that was fetched with no credentials.
_PUBLIC = "public"
_TEMPORARY = ("error: 5", "HTTP 5", "early EOF", "Connection reset", "Empty reply", "transfer closed")
_REFUSED = ("could not read Username", "could not read Password", "Authentication failed", "error: 403")


class NoSuchRef(SourceError):
    pass


@dataclass(frozen=True, slots=True)
class Snapshot:
    commit: str
    items: list[TreeItem]
    # By object id. A file that was too large to be fetched counts as just over the limit.
    sizes: Mapping[str, int]
    read_log: Callable[[int, Container[str]], Log]


@dataclass(frozen=True, slots=True)
class Remote:
    uri: str
    url: str
    # What to do when the server refuses the fetch.
    advice: str
    # GitLab's id. With another one, the path has passed to another project.
    number: int | None = None
    authorization: str | None = None
    uses_own_credentials: bool = False


class Mirror:
    def __init__(self, remote: Remote, settings: Settings) -> None:
        self._remote = remote
        self._size_limit = size_limit(settings)
        self._name = _name_of(remote.uri)
        # Under another size limit, the server would take for granted files that it never sent.
        self._label = f"{self._name}\n{self._size_limit}\n{remote.number}"
        self._folder = _folder_of(remote.uri, settings)
        self._config = _CONFIG | {"remote.origin.url": remote.url}
        if not remote.uses_own_credentials:
            self._config |= _TOKEN_ONLY
        elif not (remote.url.startswith(("http://", "https://")) or _has_own_ssh()):
            self._config["core.sshCommand"] = _SSH
        if remote.authorization:
            self._config[f"http.{remote.url}.extraHeader"] = f"Authorization: {remote.authorization}"
        self._reader: subprocess.Popen[bytes] | None = None

    def update(self, ref: str) -> Snapshot | None:
        """Fetch `ref`. None means that the repository has no commits."""
        return _afresh_if_damaged(self._folder, partial(self._update, ref))

    def read(self, object_id: str) -> bytes:
        self._reader = self._reader or start_git(self._folder, _BARE, "cat-file", "--batch")
        requests, replies = self._reader.stdin, self._reader.stdout
        assert requests and replies
        with suppress(OSError, ValueError):
            requests.write(f"{object_id}\n".encode())
            requests.flush()
            _, _, size = replies.readline().split()
            data = replies.read(int(size))
            if replies.read(1) == b"\n":
                return data
        self.close()
        (self._folder / "description").unlink(missing_ok=True)
        raise ReadError("its copy in the git cache is damaged; the next sync fetches it again")

    def close(self) -> None:
        reader, self._reader = self._reader, None
        if reader:
            with suppress(OSError), reader:
                reader.kill()

    def _update(self, ref: str) -> Snapshot | None:
        _prepare(self._folder, self._label)
        try:
            self._fetch(self._folder, ref, 1, f"blob:limit={self._size_limit + 1}")
        except NoSuchRef:
            if self._ask_server(self._folder, "ls-remote", "origin").strip():
                name = ref.removeprefix("refs/heads/")
                raise NoSuchRef(f"{self._name} has no branch, tag or commit named {name}") from None
            return None
        if not (self._remote.authorization or self._remote.uses_own_credentials):
            (self._folder / _PUBLIC).touch()
        commit = run_git(self._folder, _BARE, "rev-parse", f"{_BRANCH}^{{commit}}").strip()
        items = parse_tree(run_git(self._folder, _BARE, "ls-tree", "-r", "-z", commit))
        # `ls-tree --long` would fetch the oversized files to measure them.
        objects = run_git(
            self._folder, _BARE, "cat-file", "--batch-check", "--batch-all-objects", "--unordered"
        )
        sizes = {item.object_id: self._size_limit + 1 for item in items} | {
            fields[0]: int(fields[2]) for fields in map(str.split, objects.splitlines()) if len(fields) == 3
        }
        return Snapshot(commit, items, sizes, partial(self._read_log, ref, commit))

    def _read_log(self, ref: str, commit: str, count: int, known: Container[str]) -> Log:
        """The history is a repository of its own, with no files. In one, old files would pass for fetched."""
        folder = self._folder / "history"

        def read() -> Log:
            _prepare(folder, str(count))
            if run_git(folder, _BARE, "rev-list", "--ignore-missing", "-1", _BRANCH, "--").strip() != commit:
                # The last one only serves to tell what the one after it changed.
                self._fetch(folder, ref, count + 1, "blob:none")
            return read_log(folder, count, known, _BARE, head=_BRANCH)

        return _afresh_if_damaged(folder, read)

    def _fetch(self, folder: Path, ref: str, depth: int, objects: str) -> None:
        options = ("--quiet", "--no-tags", f"--depth={depth}", f"--filter={objects}")
        self._ask_server(folder, "fetch", *options, "origin", f"+{ref}:{_BRANCH}")

    def _ask_server(self, folder: Path, *arguments: str) -> str:
        url, as_user = self._remote.url, self._remote.uses_own_credentials

        def attempt() -> str:
            try:
                return run_git(folder, _BARE, *arguments, config=self._config, server=url, as_user=as_user)
            except GitFailed as error:
                raise _classified(error, self._remote) from None

        return patiently(attempt)


def drop_mirrors(prefix: str, settings: Settings) -> None:
    """Delete the mirrors that hold anything at or below the uri `prefix`."""
    for scheme in _SCHEMES:
        for folder in (settings.ISTOK_HOME / scheme).glob("*"):
            name = _label_of(folder).partition("\n")[0]
            uri = f"{scheme}://{uris.encode(name)}"
            if not name or uris.within(uri, prefix) or uris.within(prefix, uri):
                shutil.rmtree(folder, ignore_errors=True)


def was_public(uri: str, settings: Settings) -> bool:
    return (_folder_of(uri, settings) / _PUBLIC).exists()


def _prepare(folder: Path, label: str) -> None:
    if _label_of(folder) != label:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "description").write_text(label, encoding="utf-8")
        run_git(folder, _BARE, "init", "--bare", "--quiet", "--template=")


def _afresh_if_damaged(folder: Path, action: Callable[[], T]) -> T:
    try:
        try:
            return action()
        except GitFailed:
            # A lock or half a pack, left by a killed run.
            shutil.rmtree(folder, ignore_errors=True)
            return action()
    except OSError as error:
        raise SourceError(f"{folder} cannot be written: {error.strerror}") from None


def _classified(error: GitFailed, remote: Remote) -> SourceError:
    """GitFailed stays only for what may be the mirror's own fault."""
    output = error.output
    if "couldn't find remote ref" in output or "not our ref" in output:
        return NoSuchRef()
    if "error: 429" in output or "HTTP 429" in output:
        return Temporary(str(error), throttled=True)
    if any(sign in output for sign in _TEMPORARY):
        return Temporary(str(error))
    # One project's failure must not stop its group, whereas a repository by itself is the whole source.
    alone = remote.uses_own_credentials
    if "Host key verification failed" in output:
        return ServerUnusable("ssh does not trust the server's key: connect to it once by hand, to check it")
    if any(sign in output for sign in (*_REFUSED, "Permission denied (")):
        return (CredentialsRefused if alone else SourceError)(
            f"the server refused the fetch: {remote.advice}"
        )
    if "unable to access" in output or "ssh: " in output:
        return (ServerUnusable if alone else SourceError)(str(error))
    if any(sign in output for sign in ("' not found", "not read from remote", "is this a git repository")):
        return NoSuchSource(f"the server shows no repository at this address: {remote.advice}")
    return error


def _has_own_ssh() -> bool:
    asked = ("config", "--default=", "core.sshCommand")
    return "GIT_SSH" in os.environ or bool(run_git(Path(os.sep), _BARE, *asked, as_user=True).strip())


def _label_of(folder: Path) -> str:
    try:
        return (folder / "description").read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def _name_of(uri: str) -> str:
    return uris.decode(uri.partition("://")[2])


def _folder_of(uri: str, settings: Settings) -> Path:
    digest = sha256(_name_of(uri).encode(errors="surrogateescape")).hexdigest()
    return settings.ISTOK_HOME / uri.partition(":")[0] / digest[:24]
