"""Telling a folder that has dropped out of sight, as an unmounted share does, from deleted files."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from istok.rag import uris
from istok.rag.ingest.report import IngestReport
from istok.rag.sources.listing import Unlisted
from istok.rag.sources.overlap import Prefixes
from istok.rag.store.documents.catalog import Catalog, StoredFile
from istok.rag.store.documents.origins import Origin

# A sync removes this many documents of a folder without asking, even if they are all of it.
UNASKED_DELETIONS = 20


def hold_back_losses(
    catalog: Catalog,
    origin: Origin,
    stored: Mapping[str, StoredFile],
    files: Collection[str],
    confirmed: Collection[str],
    report: IngestReport,
) -> dict[str, list[str]]:
    """Finds and reports the deletions that are too large to be made unasked. Gives their uris by folder."""
    allowed = Prefixes([*confirmed, *map(origin.cited_as, confirmed)])
    gone = [uri for uri in stored if stored[uri].chunk_count and uri not in files and uri not in allowed]
    if len(gone) <= UNASKED_DELETIONS:
        return {}
    listed = {uri: file for uri, file in catalog.files([origin.root]).items() if uri in files}
    # Issues that stay must not outweigh the lost files in this count.
    pages = {uri for uri, file in listed.items() if file.document.feature not in (None, "repository")}
    before = {uri: file for uri, file in stored.items() if uri not in pages}
    losses = _mass_losses(origin, before, _not_moved(before, listed, gone))
    for folder, lost in losses.items():
        report.held_back += len(lost)
        report.note(
            folder,
            f"{len(lost):,} of its documents seem gone, and stay in search in case that is an "
            "accident, such as storage that is not mounted. If they are gone for good, run "
            f"`istok sync --confirm-deletion {shlex.quote(folder)}`.",
        )
    return losses


def hold_back_unlisted(
    origin: Origin, absent: Mapping[str, StoredFile], unlisted: Sequence[Unlisted], report: IngestReport
) -> None:
    """A partial listing deletes nothing: a file that seems gone may have moved to the unlisted part."""
    out_of_reach = Prefixes(entry.uri for entry in unlisted)
    if held := sum(file.chunk_count > 0 for uri, file in absent.items() if uri not in out_of_reach):
        report.held_back += held
        report.warnings.append(
            f"Files that seem gone from {origin.root} stay in search ({held}), as it was listed only in "
            "part. Mend what could not be listed, or run `istok forget` on it, and sync again."
        )


def _mass_losses(origin: Origin, before: Mapping[str, StoredFile], lost: list[str]) -> dict[str, list[str]]:
    """The deletions to hold back. `before` is the source before this sync."""
    folders = {uri: list(_folders(origin, file)) for uri, file in before.items() if file.chunk_count}
    totals = Counter(folder for own in folders.values() for folder in own)
    losses = Counter(folder for uri in lost for folder in folders[uri])

    def is_suspect(folder: str) -> bool:
        # A loss stays held when new files come to outnumber it.
        is_most = 2 * losses[folder] > totals[folder] or folder in origin.held
        return is_most and losses[folder] > UNASKED_DELETIONS

    held: dict[str, list[str]] = {}
    for uri in lost:
        if outermost := next(filter(is_suspect, folders[uri]), None):
            held.setdefault(outermost, []).append(uri)
    # Each is named by the innermost folder that holds all of it.
    return {[one for one in folders[part[0]] if losses[one] == len(part)][-1]: part for part in held.values()}


def _not_moved(
    before: Mapping[str, StoredFile], listed: Mapping[str, StoredFile], gone: Collection[str]
) -> list[str]:
    """A file has moved if its bytes are elsewhere in the source, or if a new file has its name."""
    hashes = Counter(file.outcome.content_hash for file in listed.values())
    arrived = {uri: file for uri, file in listed.items() if uri not in before}
    unmatched = []
    for uri in gone:
        content_hash = before[uri].outcome.content_hash
        if content_hash and hashes[content_hash] > 0:
            hashes[content_hash] -= 1
        else:
            unmatched.append(uri)
    # Renaming a package edits each file that it moves.
    names = Counter(file.document.name for file in arrived.values() if hashes[file.outcome.content_hash] > 0)
    lost = []
    for uri in unmatched:
        names[before[uri].document.name] -= 1
        if names[before[uri].document.name] < 0:
            lost.append(uri)
    return lost


def _folders(origin: Origin, file: StoredFile) -> Iterator[str]:
    """The source's folders that hold the file, the outermost first."""
    uri, project = file.document.uri, file.document.project
    if project and origin.location.startswith("gitlab://"):
        # A commit that deletes a folder is no accident. A project's files can all go by one, as when its
        # default branch is switched, so only a project as a whole is watched.
        uri = f"gitlab://{uris.encode(project)}/"
    elif origin.root.startswith("repo://"):
        uri = f"{origin.root}/"
    if uris.within(uri, origin.root):
        yield origin.root
        yield from (uri[:at] for at in range(len(origin.root) + 1, len(uri)) if uri[at] == "/")
