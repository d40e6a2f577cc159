"""A local folder with the history of the repositories in and around it, and a clone under its GitLab name."""

import logging
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from istok.config.errors import SourceError
from istok.rag import uris
from istok.rag.sources.git import parse_tree, run_git
from istok.rag.sources.git_address import find_address
from istok.rag.sources.git_log import read_log
from istok.rag.sources.gitignore import IgnoreRules, rules_above
from istok.rag.sources.listing import Entry, File, History, Skipped
from istok.rag.sources.local import LocalSource
from istok.rag.values import Document
from istok.rag.web_links import WebPages

logger = logging.getLogger(__name__)


class FolderSource(LocalSource):
    def entries(self, known: Collection[Document], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        repositories, rule_files = set(), []
        for entry in super().entries(known, wanted):
            if isinstance(entry, Skipped) and entry.uri.endswith("/.git"):
                repositories.add(entry.uri.removesuffix("/.git"))
            elif isinstance(entry, File) and entry.document.name == ".gitignore":
                rule_files.append(entry.document.version)
            yield entry
        if self._root.is_dir() and any(os.path.lexists(folder / ".git") for folder in self._root.parents):
            repositories.add(self._uri)
        for uri in sorted(repositories) if self._settings.ISTOK_HISTORY_COMMITS else ():
            folder = self._root / uris.decode(uri.removeprefix(self._uri)).lstrip("/")
            try:
                pages = _origin_pages(folder)
            except SourceError as error:
                level = logging.WARNING if "dubious ownership" in str(error) else logging.INFO
                logger.log(level, "No history for %s: %s", folder, error)
                continue
            above = rules_above(folder)
            rules = repr((rule_files, above.entering(folder)))
            yield History(
                Document(uri, ""), partial(read_log, folder), pages, _ignoring(folder, above), rules
            )


class CloneSource(FolderSource):
    """A file gets a permalink only while it matches HEAD, since otherwise the link would show other lines."""

    def entries(self, known: Collection[Document], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        from istok.rag.sources.gitlab_api import project_pages

        project = uris.decode(self._uri.removeprefix("gitlab://"))
        pages = project_pages(self._settings.GITLAB_URL, project) if self._settings.GITLAB_URL else None
        commit, committed = _committed_files(self._root)
        for entry in super().entries(known, wanted):
            if isinstance(entry, History):
                repository = replace(entry.repository, project=project, feature="repository")
                yield replace(entry, repository=repository, pages=pages if entry.uri == self._uri else None)
            elif isinstance(entry, File):
                document = replace(entry.document, project=project, feature="repository")
                if document.path in committed:
                    url = pages.file(commit, document.path) if pages else None
                    document = replace(document, commit=commit, url=url)
                yield replace(entry, document=document)
            else:
                yield entry


def _origin_pages(folder: Path) -> WebPages | None:
    """Raises SourceError where git reads no repository."""
    run_git(folder, "rev-parse", "--git-dir")
    address = find_address(run_git(folder, "config", "--default=", "remote.origin.url"))
    return address.known_pages() if address else None


def _ignoring(top: Path, above: IgnoreRules) -> Callable[[str], bool]:
    """The test also holds for a path that is no longer on the disk."""

    @cache
    def rules_in(folder: Path) -> IgnoreRules | None:
        """None for an ignored folder."""
        outer = above if folder == top else rules_in(folder.parent)
        is_ignored = outer is None or (folder != top and outer.ignore(folder, is_folder=True))
        return outer.entering(folder) if outer and not is_ignored else None

    def ignores(path: str) -> bool:
        rules = rules_in((top / path).parent)
        return rules is None or rules.ignore(top / path, is_folder=False)

    return ignores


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
