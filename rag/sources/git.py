"""Running git, and reading a commit's tree."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from istok.config.errors import SourceError
from istok.rag.providers.network import git_environment
from istok.rag.sources.listing import ServerUnusable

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


class GitFailed(SourceError):
    def __init__(self, output: str) -> None:
        lines = [line for line in output.splitlines() if line.startswith(("fatal: ", "error: ", "ssh: "))]
        super().__init__(
            "git failed: " + (lines[0].partition(": ")[2] if lines else " ".join(output.split()))
        )
        self.output = output


@dataclass(frozen=True, slots=True)
class TreeItem:
    mode: str
    object_id: str
    path: str


def start_git(
    folder: Path,
    *arguments: str,
    config: Mapping[str, str] | None = None,
    server: str | None = None,
    as_user: bool = False,
) -> subprocess.Popen[bytes]:
    """`config` travels in the environment, so that a secret in it is in no file and no process list.

    `server` is the address that the command will call; without one, git can reach no server.
    """
    inherited = (*_INHERITED, *(_SIGNING_IN if as_user else ()))
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(inherited)
    }
    environment |= _NO_QUESTIONS | {"LC_ALL": "C", "GIT_ALLOW_PROTOCOL": "http:https:ssh" if server else ""}
    if server and server.startswith(("http://", "https://")):
        environment |= git_environment(server)
    given = environment.get("GIT_CONFIG_COUNT", "")
    for index, (key, value) in enumerate((config or {}).items(), int(given) if given.isdecimal() else 0):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        environment["GIT_CONFIG_COUNT"] = str(index + 1)
    pipe = subprocess.PIPE
    try:
        command = ["git", "-C", str(folder), *arguments]
        return subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, stderr=pipe)
    except OSError as error:
        raise ServerUnusable(f"git cannot be run ({error.strerror}): install git 2.31 or newer") from None


def run_git(
    folder: Path,
    *arguments: str,
    config: Mapping[str, str] | None = None,
    server: str | None = None,
    as_user: bool = False,
    lines: Iterable[str] = (),
) -> str:
    with start_git(folder, *arguments, config=config, server=server, as_user=as_user) as process:
        output, errors = process.communicate("".join(f"{line}\n" for line in lines).encode())
    if process.returncode < 0:
        # Ctrl-C reaches git too, and must not pass for a damaged mirror.
        raise SourceError(f"git was stopped by signal {-process.returncode}")
    if process.returncode:
        raise GitFailed(errors.decode(errors="replace"))
    return output.decode(errors="surrogateescape")


def parse_tree(listing: str) -> list[TreeItem]:
    """The output of `git ls-tree -r -z`."""
    items = []
    for line in filter(None, listing.split("\0")):
        details, _, path = line.partition("\t")
        mode, _, object_id = details.split()
        items.append(TreeItem(mode, object_id, path))
    return items
