import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from istok.config.environment import current_settings
from istok.rag.sources.listing import File
from istok.rag.sources.local import LocalSource
from tests.support.gitlab_server import git

FILES = ["a", "x.log", "#x", "a b", "doc/a", "doc/x.log", "doc/doc/x.md", "doc/b/a/x.log", "b/doc", "b/я1.md"]
FOLDERS = ["", "doc/", "doc/b/"]

segments = st.sampled_from(
    [
        "a",
        "b",
        "doc",
        "*",
        "**",
        "*.log",
        "x.*",
        "?",
        "[a-b]",
        "[!a]",
        "\\#x",
        "a\\ b",
        "*[[:digit:]].md",
        "[a",
    ]
)
rules = st.builds(
    lambda negation, anchor, parts, end: negation + anchor + "/".join(parts) + end,
    st.sampled_from(["", "", "!"]),
    st.sampled_from(["", "", "/"]),
    st.lists(segments, min_size=1, max_size=3),
    st.sampled_from(["", "", "/", "  ", "\r"]),
)


def listed(folder):
    entries = LocalSource(folder, "file:///kb", current_settings()).entries((), lambda uri: True)
    return {entry.document.path for entry in entries if isinstance(entry, File)}


@given(st.tuples(*[st.lists(rules, max_size=4)] * len(FOLDERS)))
@example((["*", "!*/", "!*.md"], [], []))
@example((["*.log"], ["!doc", "!b/"], []))
@example((["*.log"], ["!x.log"], ["x.log"]))
@example((["doc/**", "!doc/a"], [], []))
@example((["doc/**/"], [], []))
@example((["doc/", "!doc/a"], ["!a"], []))
@example((["*[[:digit:]].md"], [], []))
def test_the_listing_agrees_with_git(tmp_path, rule_lists):
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    git(folder, "init", "--template=")
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    for place, lines in zip(FOLDERS, rule_lists, strict=True):
        (folder / place / ".gitignore").write_bytes("".join(f"{line}\n" for line in lines).encode())

    by_git = git(
        folder, "-c", f"core.excludesFile={os.devnull}", "ls-files", "-z", "--others", "--exclude-standard"
    )

    assert listed(folder) == set(filter(None, by_git.split("\0")))


def test_rules_above_the_folder_count_only_inside_a_repository(write_files):
    top = write_files(
        {".gitignore": "*.log\n/docs/draft.md", "docs/a.log": "", "docs/draft.md": "", "docs/mine": ""}
    )
    assert listed(top / "docs") == {"a.log", "draft.md", "mine"}
    write_files({".git/info/exclude": "mine"})
    assert listed(top / "docs") == set()


def test_an_ignored_folder_is_read_when_it_is_named(write_files):
    top = write_files({".git/HEAD": "", ".gitignore": "*", "data/notes/a.md": ""})
    assert listed(top / "data" / "notes") == {"a.md"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_rules_saved_on_windows_hold(write_files, encoding):
    top = write_files(
        {".gitignore": "тайна.md\r\n.gitignore\r\n".encode(encoding), "тайна.md": "", "a.md": ""}
    )
    assert listed(top) == {"a.md"}
