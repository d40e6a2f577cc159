"""Reading a repository's commits. No file's content is looked at, so a clone without any will do."""

from collections.abc import Container, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from istok.rag.sources.git import run_git
from istok.rag.sources.listing import Commit, Log

_FORMAT = "--format=%H%x00%aN%x00%at%x00%as%x00%B"
_SHOW = ("diff-tree", "--stdin", "--root", "--always", "-z", "--encoding=UTF-8", _FORMAT)
_CHANGES = ("-r", "--name-status", "--no-renames", "--relative")
_VERBS = {"A": "added", "D": "deleted"}
# The year 3000. A commit may state any date.
_LATEST = 32_503_680_000


def read_log(folder: Path, count: int, known: Container[str], *options: str, head: str = "HEAD") -> Log:
    """The last `count` commits that touched `folder`. Plumbing commands run no program that a clone names."""
    git = partial(run_git, folder, *options, config={"core.fsmonitor": "false"})
    prefix, shallow = git("rev-parse", "--show-prefix", "--git-path", "shallow").split("\n")[-3:-1]
    paths = ("--", ".") if prefix else ("--",)
    hashes = git("rev-list", "--no-merges", "--ignore-missing", f"--max-count={count}", head, *paths).split()
    # Where a shallow clone ends, git takes every file for a new one.
    cut_off = set((folder / shallow).read_text().split()) if (folder / shallow).is_file() else set()
    new = [each for each in hashes if each not in known]
    output = git(*_SHOW, *_CHANGES, lines=[each for each in new if each not in cut_off])
    if not prefix and (last := cut_off.intersection(new)):
        output += git(*_SHOW, "--no-patch", lines=last)
    commits = {commit.hash: commit for commit in _parsed(output)}
    return {each: commits.get(each) for each in hashes if each in known or each in commits}


def _parsed(output: str) -> Iterator[Commit]:
    """Each commit's five fields are followed by pairs of a letter and a path."""
    fields = iter(output.split("\0"))
    changes: dict[str, str] = {}
    for field in filter(None, map(str.strip, fields)):
        if len(field) == 1:
            changes[next(fields)] = _VERBS.get(field, "changed")
            continue
        author, seconds, day, message = (next(fields) for _ in range(4))
        time = datetime.fromtimestamp(min(int(seconds) if seconds.isdecimal() else 0, _LATEST), UTC)
        changes = {}
        yield Commit(
            field, author, time, day if len(day) == 10 else time.date().isoformat(), message, changes
        )
