"""Bare, shallow copies of GitLab projects. They are a cache: with one, a fetch brings only what changed."""

import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from istok.config import Settings
from istok.config.errors import ReadError, SourceError
from istok.rag import uris
from istok.rag.providers.network import STALL_SECONDS
from istok.rag.sources.git import GitFailed, TreeItem, parse_tree, run_git, start_git
from istok.rag.sources.gitlab_api import Project, project_uri
from istok.rag.sources.listing import size_limit
from istok.rag.sources.web import Temporary, patiently

_BRANCH = "refs/istok/indexed"
# Naming the folder keeps git from looking for a repository above a damaged mirror.
_BARE = "--git-dir=."
_CONFIG = {
    "http.followRedirects": "false",
    "credential.helper": "",
    "core.askPass": "",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": str(STALL_SECONDS),
    "gc.autoDetach": "false",
    "maintenance.autoDetach": "false",
    "fetch.recurseSubmodules": "false",
}
_TEMPORARY = ("error: 5", "HTTP 5", "early EOF", "Connection reset", "Empty reply", "transfer closed")


class NoSuchRef(SourceError):
    pass


@dataclass(frozen=True, slots=True)
class Snapshot:
    commit: str
    items: list[TreeItem]
    # By object id. A file over the size limit was not fetched, and is not here.
    sizes: Mapping[str, int]


class Mirror:
    def __init__(self, project: Project, url: str, authorization: str | None, settings: Settings) -> None:
        self._size_limit = size_limit(settings)
        self._project, self._url = project.path_with_namespace, url
        # Under another size limit, the server would take for granted files that it never sent.
        # With another id, the path has passed to another project.
        self._label = f"{self._project}\n{self._size_limit}\n{project.id}"
        self._folder = _mirrors_folder(settings) / sha256(self._project.encode()).hexdigest()[:24]
        self._remote = {**_CONFIG, "remote.origin.url": url}
        if authorization:
            self._remote[f"http.{url}.extraHeader"] = f"Authorization: {authorization}"
        self._reader: subprocess.Popen[bytes] | None = None

    def update(self, ref: str) -> Snapshot | None:
        """Fetch `ref`. None means that the repository has no commits."""
        try:
            try:
                return self._update(ref)
            except GitFailed:
                # A lock or half a pack, left by a killed run.
                shutil.rmtree(self._folder, ignore_errors=True)
                return self._update(ref)
        except OSError as error:
            raise SourceError(f"{self._folder} cannot be written: {error.strerror}") from None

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
        if _label_of(self._folder) != self._label:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / "description").write_text(self._label, encoding="utf-8")
            run_git(self._folder, _BARE, "init", "--bare", "--quiet", "--template=")
        options = ("--quiet", "--no-tags", "--depth=1", f"--filter=blob:limit={self._size_limit + 1}")
        try:
            self._ask_server("fetch", *options, "origin", f"+{ref}:{_BRANCH}")
        except NoSuchRef:
            if self._ask_server("ls-remote", "origin").strip():
                name = ref.removeprefix("refs/heads/")
                raise NoSuchRef(f"{self._project} has no branch, tag or commit named {name}") from None
            return None
        commit = run_git(self._folder, _BARE, "rev-parse", f"{_BRANCH}^{{commit}}").strip()
        items = parse_tree(run_git(self._folder, _BARE, "ls-tree", "-r", "-z", commit))
        # `ls-tree --long` would fetch the oversized files to measure them.
        objects = run_git(
            self._folder, _BARE, "cat-file", "--batch-check", "--batch-all-objects", "--unordered"
        )
        sizes = {
            fields[0]: int(fields[2]) for fields in map(str.split, objects.splitlines()) if len(fields) == 3
        }
        return Snapshot(commit, items, sizes)

    def _ask_server(self, *arguments: str) -> str:
        def attempt() -> str:
            try:
                return run_git(self._folder, _BARE, *arguments, config=self._remote, server=self._url)
            except GitFailed as error:
                raise _classified(error) from None

        return patiently(attempt)


def drop_mirrors(prefix: str, settings: Settings) -> None:
    """Delete the mirrors that hold anything at or below the uri `prefix`."""
    for folder in _mirrors_folder(settings).glob("*"):
        project = _label_of(folder).partition("\n")[0]
        uri = project_uri(project)
        if not project or uris.within(uri, prefix) or uris.within(prefix, uri):
            shutil.rmtree(folder, ignore_errors=True)


def _classified(error: GitFailed) -> SourceError:
    """GitFailed stays only for what may be the mirror's own fault."""
    output = error.output
    if "couldn't find remote ref" in output or "not our ref" in output:
        return NoSuchRef()
    if "error: 429" in output or "HTTP 429" in output:
        return Temporary(str(error), throttled=True)
    if any(sign in output for sign in _TEMPORARY):
        return Temporary(str(error))
    if any(sign in output for sign in ("could not read Username", "Authentication failed", "error: 403")):
        return SourceError(
            "GitLab refused the fetch: GITLAB_TOKEN needs read_repository and the Reporter role"
        )
    if "unable to access" in output or "' not found" in output:
        return SourceError(str(error))
    return error


def _label_of(folder: Path) -> str:
    try:
        return (folder / "description").read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def _mirrors_folder(settings: Settings) -> Path:
    return settings.ISTOK_HOME / "gitlab"
