"""Keeping the base's commits in step with their repositories."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from posixpath import commonpath
from textwrap import wrap

from istok.config import Settings
from istok.config.errors import SourceError
from istok.rag import uris
from istok.rag.base import KnowledgeBase
from istok.rag.formats.dispatch import read_file, reader_version
from istok.rag.ingest.report import IngestReport, one_line
from istok.rag.limits import MAX_CHUNK_CHARS
from istok.rag.progress import tracked
from istok.rag.readers.signatures import file_skip, folder_skip
from istok.rag.sources.listing import Commit, Entry, History, Skipped, readable
from istok.rag.sources.overlap import Overlap, Prefixes
from istok.rag.store.database import batches
from istok.rag.store.documents.catalog import Outcome, Revision, StoredFile
from istok.rag.store.documents.commits import BULLET, FOLDER
from istok.rag.values import Chunk

_SHORT_HASH = 8
_LONGEST_NAME, _LONGEST_SUBJECT, _LONGEST_LINE, _LONGEST_MESSAGE = 80, 200, 1100, 20_000
_EMAIL = re.compile(
    r" ?<?(?<![\w.+-])[\w.+\[\]-]{1,100}@[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2,}\b(?!:\w)>?|<[\w.+-]+@[\w.()-]+>"
)


def update_history(
    base: KnowledgeBase,
    entries: Sequence[Entry],
    overlap: Overlap,
    kept: Collection[str],
    report: IngestReport,
) -> None:
    """`kept` are the files that seem gone and stay for now. Their repositories' commits stay with them."""
    foreign = overlap.foreign()
    stored: dict[str, dict[str, StoredFile]] = defaultdict(dict)
    for uri, state in base.catalog.files(overlap.areas, commits=True).items():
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


def _update(
    base: KnowledgeBase,
    history: History,
    stored: Mapping[str, StoredFile],
    left_out: Collection[str],
    overlap: Overlap,
) -> int:
    """Gives the number of new commits."""
    skipped = sorted(uri for uri in left_out if uris.within(uri, history.uri))
    places = (uri for one in overlap.inner for uri in (one.root, one.location))
    apart = sorted(uri for uri in places if uris.within(uri, history.uri))
    # A commit is read again only when something that decides its text or its link has changed.
    stamp = _digest(
        reader_version(base.settings), history.repository, history.pages, history.rules, skipped, apart
    )
    known = {commit for commit, one in stored.items() if one.document.version.endswith(stamp)}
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
        pairs = ((_revision(base, history, commit, stamp), stored.get(commit.hash)) for commit in batch)
        if changed := [new for new, old in pairs if old != StoredFile(new.document, new.outcome, 0)]:
            base.catalog.save(changed)
    return len(staying - stored.keys())


def _narrowed(commits: list[Commit], is_shown: Callable[[str], bool], *, is_whole: bool) -> Iterator[Commit]:
    """One with no paths, as at the end of a shallow clone, may be about a part that is left out."""
    shown = set(filter(is_shown, {path for commit in commits for path in commit.changes}))
    for commit in commits:
        changes = {path: verb for path, verb in commit.changes.items() if path in shown}
        if changes or (is_whole and not commit.changes):
            # Its message may speak of the paths that are left out, so those count for its folder too.
            yield replace(commit, changes=changes, folder=uris.encode(commonpath([*commit.changes] or [""])))


def _revision(base: KnowledgeBase, history: History, commit: Commit, stamp: str) -> Revision:
    chunks = _commit_chunks(commit, base.settings)
    document = replace(
        history.repository,
        uri=history.uri + FOLDER + commit.hash,
        path=FOLDER[1:] + commit.hash[:_SHORT_HASH],
        # With no stamp it is read at each sync, since a deeper clone would have its paths.
        version=f"{commit.folder}/ {stamp}" if commit.changes else "",
        url=history.pages.commit(commit.hash) if history.pages else None,
        commit=commit.hash,
    )
    return Revision(document, Outcome(_digest(chunks), reader="commit"), chunks, time=commit.time)


def _commit_chunks(commit: Commit, settings: Settings) -> list[Chunk]:
    """A line with its date, author and subject, which opens each chunk, then its message, then its paths."""
    message, author = readable(commit.message), readable(commit.author)
    masked = read_file("message.txt", message[:_LONGEST_MESSAGE].encode(), settings).chunks
    text = _EMAIL.sub("", "\n".join(chunk.text for chunk in masked)).replace(BULLET, "- ")
    first, _, body = text.strip().partition("\n")
    subject, *rest = wrap(first, _LONGEST_SUBJECT) or [""]
    # Some give their address as their name.
    name = " ".join(_EMAIL.sub("", author).split()) or author.partition("@")[0]
    opening = f"{commit.day} {name.replace(':', '').replace(BULLET, '')[:_LONGEST_NAME]}: {subject}"
    lines = [part for line in (*rest, *body.strip().split("\n")) for part in wrap(line, _LONGEST_LINE)]
    lines += (f"{BULLET}{readable(path)[:_LONGEST_LINE]} ({verb})" for path, verb in commit.changes.items())
    parts = [opening]
    for line in lines:
        if len(parts[-1]) + 1 + len(line) > MAX_CHUNK_CHARS:
            parts.append(opening)
        parts[-1] += f"\n{line}"
    return [
        Chunk(part, ("",) * (part.count("\n") + 1), subject, "commit", header_lines=min(position, 1))
        for position, part in enumerate(parts)
    ]


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:32]
