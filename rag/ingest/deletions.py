"""Telling a folder that has dropped out of sight, as an unmounted share does, from deleted files."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from istok.rag import uris
from istok.rag.store.catalog import StoredFile
from istok.rag.store.origins import Origin

# A sync removes this many documents of a folder without asking, even if they are all of it.
UNASKED_DELETIONS = 20


@dataclass(frozen=True, slots=True)
class Loss:
    folder: str
    gone: list[str]


def mass_losses(
    origin: Origin, before: Mapping[str, StoredFile], listed: Mapping[str, StoredFile], gone: Collection[str]
) -> list[Loss]:
    """The deletions to hold back. `before` is the source before this sync, and `listed` what it has now."""
    lost = _not_moved(before, listed, gone)
    totals = Counter(
        folder for file in before.values() if file.chunk_count for folder in _folders(origin, file)
    )
    losses = Counter(folder for uri in lost for folder in _folders(origin, before[uri]))
    # A loss stays held when new files come to outnumber it.
    suspect = {
        folder
        for folder, count in losses.items()
        if count > UNASKED_DELETIONS and (2 * count > totals[folder] or folder in origin.held)
    }
    held: dict[str, list[str]] = {}
    for uri in lost:
        if folders := suspect.intersection(_folders(origin, before[uri])):
            held.setdefault(min(folders, key=len), []).append(uri)
    return [
        # Named by the innermost folder that holds all of it.
        Loss(
            max((one for one in _folders(origin, before[part[0]]) if losses[one] == len(part)), key=len), part
        )
        for part in held.values()
    ]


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
    """The source's folders that hold the file."""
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
