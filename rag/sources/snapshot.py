"""The files of a mirrored commit as a source's entries."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from istok.rag import uris
from istok.rag.readers.skips import contents_skip, file_skip, folder_skip
from istok.rag.sources.git import TreeItem
from istok.rag.sources.listing import Entry, File, History, Skipped, readable
from istok.rag.sources.mirror import Snapshot
from istok.rag.values import Document
from istok.rag.web_links import WebPages

_SKIPPED_MODES = {"120000": "link", "160000": "submodule"}
# A repository may have a folder named `-`, and its files must not pass for issues or commits.
_RESERVED = ("-/issues", "-/merge_requests", "-/wikis", "-/commit", "-/blob")


def snapshot_entries(
    repository: Document, snapshot: Snapshot | None, read: Callable[[str], bytes], pages: WebPages | None
) -> list[Entry]:
    """`repository` has its uri, and the rights that its files take. `read` takes an object's id."""
    if snapshot is None:
        return [Skipped(repository.uri, "empty repository")]
    skipped = _skipped_folders(snapshot.items)
    entries: list[Entry] = [Skipped(file_uri(repository.uri, path), why) for path, why in skipped.items()]
    entries.append(History(repository, snapshot.read_log, pages))
    for item in snapshot.items:
        if not skipped.keys().isdisjoint(_folders_above(item.path)):
            continue
        uri = file_uri(repository.uri, item.path)
        if reason := _SKIPPED_MODES.get(item.mode) or file_skip(item.path.rpartition("/")[2]):
            entries.append(Skipped(uri, reason))
            continue
        document = replace(
            repository,
            uri=uri,
            path=readable(item.path),
            version=item.object_id,
            url=pages.file(snapshot.commit, item.path) if pages else None,
            commit=snapshot.commit,
        )
        entries.append(File(document, snapshot.sizes[item.object_id], partial(read, item.object_id)))
    return entries


def file_uri(repository: str, path: str) -> str:
    is_reserved = any(uris.within(path, folder) for folder in _RESERVED)
    return f"{repository}/{'-/blob/' if is_reserved else ''}{uris.encode(path)}"


def _folders_above(path: str) -> list[str]:
    return [path[:index] for index, character in enumerate(path) if character == "/"]


def _skipped_folders(items: list[TreeItem]) -> dict[str, str]:
    """The outermost folders that are not for indexing, each with its reason."""
    contents = defaultdict(set)
    for item in items:
        for folder, name in zip(_folders_above(item.path), item.path.split("/")[1:], strict=True):
            contents[folder].add(name)
    skipped: dict[str, str] = {}
    for folder, names in contents.items():
        reason = folder_skip(folder.rpartition("/")[2]) or contents_skip(names)
        if reason and skipped.keys().isdisjoint(_folders_above(folder)):
            skipped[folder] = reason
    return skipped
