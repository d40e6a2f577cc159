"""Keeping the base's commits in step with their repositories."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from posixpath import commonpath

from istok.config.errors import SourceError
from istok.rag import uris
from istok.rag.base import KnowledgeBase
from istok.rag.formats.dispatch import reader_version
from istok.rag.ingest.commit_text import commit_chunks
from istok.rag.ingest.report import IngestReport, one_line
from istok.rag.progress import tracked
from istok.rag.readers.skips import file_skip, folder_skip
from istok.rag.sources.listing import Commit, Entry, History, Skipped
from istok.rag.sources.overlap import Overlap, Prefixes
from istok.rag.store.chats.erasure import erase_history
from istok.rag.store.database import batches
from istok.rag.store.documents.commits import (
    FOLDER,
    CommitRevision,
    commits_about,
    save_commits,
    stored_commits,
)

_SHORT_HASH = 8
# SQLite limits the depth of an expression.
_PREFIXES_AT_ONCE = 100

# The version and the content hash of each commit, by its hash.
Stored = Mapping[str, tuple[str, str]]


def update_history(
    base: KnowledgeBase,
    entries: Sequence[Entry],
    overlap: Overlap,
    kept: Collection[str],
    report: IngestReport,
) -> None:
    """`kept` are the files that seem gone and stay for now. Their repositories' commits stay with them."""
    foreign = overlap.foreign()
    stored: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
    for uri, state in stored_commits(base.database, overlap.areas).items():
        if uri not in foreign:
            repository, _, commit = uri.rpartition(FOLDER)
            stored[repository][commit] = state
    left_out = [entry.uri for entry in entries if isinstance(entry, Skipped)]
    for history in (entry for entry in entries if isinstance(entry, History)):
        try:
            report.commits += _update(base, history, stored.pop(history.uri, {}), left_out, overlap)
        except SourceError as error:
            report.warnings.append(one_line(f"The history of {history.uri} is not up to date: {error}"))
    for repository, commits in stored.items():
        if not any(uris.within(uri, repository) for uri in kept):
            base.catalog.remove(repository + FOLDER + commit for commit in commits)


def forget_commits(base: KnowledgeBase, places: Collection[str], *, purge: bool) -> None:
    """A commit that also touched other paths returns with the next sync, and then names those alone."""
    found = [uri for place in places for uri in commits_about(base.database, place)]
    for batch in batches(found if purge else (), _PREFIXES_AT_ONCE):
        erase_history(base.database, batch)
    base.catalog.remove(found)


def _update(
    base: KnowledgeBase, history: History, stored: Stored, left_out: Collection[str], overlap: Overlap
) -> int:
    """Gives the number of new commits."""
    skipped = sorted(uri for uri in left_out if uris.within(uri, history.uri))
    places = (uri for one in overlap.inner for uri in (one.root, one.location))
    apart = sorted(uri for uri in places if uris.within(uri, history.uri))
    # A commit is read again only when something that decides its text or its link has changed.
    stamp = _digest(
        reader_version(base.settings), history.repository, history.pages, history.rules, skipped, apart
    )
    known = {commit for commit, (version, _) in stored.items() if version.endswith(stamp)}
    count = base.settings.ISTOK_HISTORY_COMMITS
    log = history.read(count, known) if count else {}
    hidden = Prefixes(skipped)

    def is_shown(path: str) -> bool:
        *folders, name = path.split("/")
        uri = f"{history.uri}/{uris.encode(path)}"
        is_skipped = file_skip(name) or any(map(folder_skip, folders)) or uri in hidden or "\n" in path
        return not is_skipped and overlap.wanted(uri) and not history.ignores(path)

    new = [commit for commit in reversed([*log.values()]) if commit]
    new = [commit for commit in new if overlap.wanted(history.uri + FOLDER + commit.hash)]
    commits = list(_narrowed(new, is_shown, is_whole=not apart))
    staying = {commit.hash for commit in commits} | (known & log.keys())
    base.catalog.remove(history.uri + FOLDER + commit for commit in stored.keys() - staying)
    for batch in batches(tracked(commits, "Reading history", "commits")):
        revisions, outdated = [], []
        for commit in batch:
            revision = _revision(base, history, commit, stamp)
            state = stored.get(commit.hash)
            if state and state[1] != revision.content_hash:
                outdated.append(revision.document.uri)
            elif state:
                revision = replace(revision, chunks=())
            if state != (revision.document.version, revision.content_hash):
                revisions.append(revision)
        if outdated:
            base.catalog.remove(outdated)
        if revisions:
            save_commits(base.database, revisions)
    return len(staying - stored.keys())


def _narrowed(commits: list[Commit], is_shown: Callable[[str], bool], *, is_whole: bool) -> Iterator[Commit]:
    """One with no paths, as at the end of a shallow clone, may be about a part that is left out."""
    shown = set(filter(is_shown, {path for commit in commits for path in commit.changes}))
    for commit in commits:
        changes = {path: verb for path, verb in commit.changes.items() if path in shown}
        if changes or (is_whole and not commit.changes):
            # Its message may speak of the paths that are left out, so those count for its folder too.
            yield replace(commit, changes=changes, folder=uris.encode(commonpath([*commit.changes] or [""])))


def _revision(base: KnowledgeBase, history: History, commit: Commit, stamp: str) -> CommitRevision:
    chunks = commit_chunks(commit, base.settings)
    document = replace(
        history.repository,
        uri=history.uri + FOLDER + commit.hash,
        path=FOLDER[1:] + commit.hash[:_SHORT_HASH],
        # With no stamp it is read at each sync, since a deeper clone would have its paths.
        version=f"{commit.folder}/ {stamp}" if commit.changes else "",
        url=history.pages.commit(commit.hash) if history.pages else None,
        commit=commit.hash,
    )
    return CommitRevision(document, commit.time, _digest(chunks), chunks)


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:32]
