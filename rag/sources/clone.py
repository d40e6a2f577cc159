"""A local clone, cited under its GitLab name."""

import logging
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path

from istok.config.errors import SourceError
from istok.rag import uris
from istok.rag.sources.git import parse_tree, run_git
from istok.rag.sources.gitlab_api import project_pages
from istok.rag.sources.listing import Entry, File
from istok.rag.sources.local import LocalSource
from istok.rag.values import Document

logger = logging.getLogger(__name__)


class CloneSource(LocalSource):
    """A file gets a permalink only while it matches HEAD, since otherwise the link would show other lines."""

    def entries(self, known: Collection[Document], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        project = uris.decode(self._uri.removeprefix("gitlab://"))
        address = self._settings.GITLAB_URL
        commit, committed = _committed_files(self._root)
        for entry in super().entries(known, wanted):
            if not isinstance(entry, File):
                yield entry
                continue
            document = replace(entry.document, project=project, feature="repository")
            if document.path in committed:
                url = address and project_pages(address, project).file(commit, document.path)
                document = replace(document, commit=commit, url=url)
            yield replace(entry, document=document)


def _committed_files(folder: Path) -> tuple[str, set[str]]:
    """HEAD, and the paths that are as it has them. Nothing for a folder that is not the top of a clone."""
    try:
        below_top, _, commit = run_git(folder, "rev-parse", "--show-prefix", "HEAD").rstrip().rpartition("\n")
        if below_top:
            return "", set()
        tracked = {item.path for item in parse_tree(run_git(folder, "ls-tree", "-r", "-z", commit))}
        # With these settings git neither writes to the clone nor starts a daemon for it.
        changes = (
            "--no-optional-locks",
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=no",
        )
        changed = run_git(folder, *changes, "--ignore-submodules", config={"core.fsmonitor": "false"})
    except SourceError as error:
        logger.info("No permalinks for %s: %s", folder, error)
        return "", set()
    return commit, tracked - {line[3:] for line in changed.split("\0")}
