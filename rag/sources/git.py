"""Git: a repository's address, running a command, and reading a commit's tree and the history."""

import os
import re
import subprocess
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from subprocess import PIPE
from urllib.parse import quote

from istok.config.errors import SourceError, UsageError
from istok.rag import uris
from istok.rag.providers.network import git_environment
from istok.rag.sources.listing import Commit, Log, ServerUnusable
from istok.rag.web_links import FORMS_BY_HOST, WebPages

# No part may begin with a dash, which git or ssh would take for an option.
_USER = r"(?P<user>\w[\w.+-]*)"
_HOST = r"(?P<host>[a-z0-9][\w.-]*|\[[0-9a-f:]+\])"
_PATH = r"(?P<path>(?!-)[^\s?#\\@\x00-\x1f\x7f\ud800-\udfff]+)"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        # The name before a web address's host is left out, since it is as often a token as a user's name.
        rf"(?P<server>https?://)(?:[^/@:]*@)?(?P<rest>{_HOST}(?::\d{{1,5}})?/{_PATH})",
        rf"(?P<server>ssh://)(?P<rest>(?:{_USER}@)?{_HOST}(?::\d{{1,5}})?/{_PATH})",
        rf"(?P<server>)(?P<rest>{_USER}@{_HOST}:(?!:){_PATH})",
    )
]
_PASSWORD = re.compile(r"(?:\w+://)?[^/:@]*:(?!//).*@")
# Other GIT_ variables point at another repository (in a hook) or write requests, token and all, to a trace.
_INHERITED = (
    "GIT_SSL_",
    "GIT_PROXY_SSL_",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_EXEC_PATH",
)
# How the user's own git signs in.
_SIGNING_IN = ("GIT_SSH", "GIT_ASKPASS", "GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_")
# Nobody is there to answer, so ssh's questions go to a program that declines them.
_NO_QUESTIONS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "force",
}
_FORMAT = "--format=%H%x00%aN%x00%at%x00%as%x00%B"
_SHOW = ("diff-tree", "--stdin", "--root", "--always", "-z", "--encoding=UTF-8", _FORMAT)
_CHANGES = ("-r", "--name-status", "--no-renames", "--relative")
_VERBS = {"A": "added", "D": "deleted"}
# The year 3000. A commit may state any date.
_LATEST = 32_503_680_000


@dataclass(frozen=True, slots=True)
class GitAddress:
    """Taken apart, so that git gets nothing that was not checked."""

    # What git is given, and what is remembered.
    url: str
    host: str
    path: str

    @property
    def uri(self) -> str:
        """The same for a repository's HTTPS and SSH addresses."""
        return f"repo://{self.host}/{uris.encode(self.path)}"

    def known_pages(self) -> WebPages | None:
        form = FORMS_BY_HOST.get(self.host)
        return WebPages(f"https://{self.host}/{quote(self.path)}", form) if form else None


def find_address(text: str) -> GitAddress | None:
    found = next(filter(None, (form.fullmatch(text.strip().rstrip("/")) for form in _FORMS)), None)
    if not found:
        return None
    parts = [part for part in uris.decode(found["path"]).removesuffix(".git").split("/") if part]
    if not parts or any(part in (".", "..") or not part.isprintable() for part in parts):
        return None
    return GitAddress(found["server"].lower() + found["rest"], found["host"].lower(), "/".join(parts))


def parse_address(text: str) -> GitAddress:
    """No error repeats the address, as it may hold a password."""
    if address := find_address(text):
        return address
    if _PASSWORD.match(text.strip()):
        raise UsageError(
            "The address holds a password, which would have to be stored. Leave it out: git's credential "
            "helper or your SSH key is used, as for `git clone`."
        )
    raise UsageError(
        "A repository's address is https://host/team/repo.git, ssh://git@host/team/repo.git or "
        "git@host:team/repo.git."
    )


class GitFailed(SourceError):
    def __init__(self, output: str) -> None:
        lines = [line for line in output.splitlines() if line.startswith(("fatal: ", "error: ", "ssh: "))]
        cause = lines[0].partition(": ")[2] if lines else " ".join(output.split())
        super().__init__(f"git failed: {cause}")
        self.output = output


@dataclass(frozen=True, slots=True)
class Git:
    folder: Path
    is_bare: bool = False
    # It travels in the environment, so that a secret in it is in no file and no process list.
    config: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The address that a command will call. Without one, git can reach no server.
    server: str = ""
    # Whether the user's own means of signing in are passed on.
    as_user: bool = False

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        inherited = (*_INHERITED, *(_SIGNING_IN if self.as_user else ()))
        names = [name for name in os.environ if not name.startswith("GIT_") or name.startswith(inherited)]
        environment = {name: os.environ[name] for name in names} | _NO_QUESTIONS
        environment |= {"LC_ALL": "C", "GIT_ALLOW_PROTOCOL": "http:https:ssh" if self.server else ""}
        if self.server.startswith(("http://", "https://")):
            environment |= git_environment(self.server)
        given = environment.get("GIT_CONFIG_COUNT", "")
        # A clone may name a program to run as its monitor.
        config = {"core.fsmonitor": "false", **self.config}
        for index, (key, value) in enumerate(config.items(), int(given) if given.isdecimal() else 0):
            environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
            environment["GIT_CONFIG_COUNT"] = str(index + 1)
        # Naming the folder keeps git from looking for a repository above a damaged mirror.
        command = ["git", "-C", str(self.folder), *(["--git-dir=."] if self.is_bare else []), *arguments]
        try:
            return subprocess.Popen(command, env=environment, stdin=PIPE, stdout=PIPE, stderr=PIPE)
        except OSError as error:
            raise ServerUnusable(f"git cannot be run ({error.strerror}): install git 2.31 or newer") from None

    def run(self, *arguments: str, lines: Iterable[str] = ()) -> str:
        with self.start(*arguments) as process:
            output, errors = process.communicate("".join(f"{line}\n" for line in lines).encode())
        if process.returncode < 0:
            # Ctrl-C reaches git too, and must not pass for a damaged mirror.
            raise SourceError(f"git was stopped by signal {-process.returncode}")
        if process.returncode:
            raise GitFailed(errors.decode(errors="replace"))
        return output.decode(errors="surrogateescape")

    def tree(self, commit: str) -> dict[str, list[str]]:
        """Each file's mode, type and object id, by its path."""
        rows = (line.split("\t", 1) for line in self.run("ls-tree", "-r", "-z", commit).split("\0") if line)
        return {path: details.split() for details, path in rows}

    def log(self, count: int, known: Container[str], head: str = "HEAD") -> Log:
        """The last `count` commits that touched the folder. Plumbing runs no program that a clone names.

        No file's content is looked at, so a clone without any will do.
        """
        prefix, shallow = self.run("rev-parse", "--show-prefix", "--git-path", "shallow").split("\n")[-3:-1]
        paths = ("--", ".") if prefix else ("--",)
        hashes = self.run("rev-list", "--no-merges", "--ignore-missing", f"-{count}", head, *paths).split()
        # Where a shallow clone ends, git takes every file for a new one.
        ends = self.folder / shallow
        cut_off = set(ends.read_text().split()) if ends.is_file() else set()
        new = [each for each in hashes if each not in known]
        output = self.run(*_SHOW, *_CHANGES, lines=[each for each in new if each not in cut_off])
        if not prefix and (last := cut_off.intersection(new)):
            output += self.run(*_SHOW, "--no-patch", lines=last)
        commits = {commit.hash: commit for commit in _parsed(output)}
        return {each: commits.get(each) for each in hashes if each in known or each in commits}


def _parsed(output: str) -> Iterator[Commit]:
    """Each commit's five fields are followed by pairs of a letter and a path."""
    fields = iter(output.split("\0"))
    changes: dict[str, str] = {}
    for first in filter(None, map(str.strip, fields)):
        if len(first) == 1:
            changes[next(fields)] = _VERBS.get(first, "changed")
            continue
        author, seconds, day, message = (next(fields) for _ in range(4))
        time = datetime.fromtimestamp(min(int(seconds) if seconds.isdecimal() else 0, _LATEST), UTC)
        day, changes = day if len(day) == 10 else time.date().isoformat(), {}
        yield Commit(first, author, time, day, message, changes)
