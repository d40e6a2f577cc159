"""The commits that touched a file or a folder."""

import re
from collections.abc import Sequence

from istok.rag import uris
from istok.rag.navigation.findings import MAX_BROUGHT, Findings, Pointer
from istok.rag.navigation.view import View, typed_path
from istok.rag.store.browsing.contents import FileRow
from istok.rag.store.documents import commits
from istok.rag.values import Hit

_LISTED = 30
_MOST_PLACES = 50
_LONGEST_LABEL = 120
# A commit's uri, a pointer to one, or its hash alone.
_COMMIT = re.compile(rf"(?:.*{commits.FOLDER})?([0-9a-f]{{7,64}})")


def history(view: View, path: str) -> Findings:
    """The newest first. Given a commit in place of a path, it opens that commit."""
    path = typed_path(path) if path.strip("./ ") else ""
    if named := _COMMIT.fullmatch(path):
        this = commits.with_hash(named[1])
        if parts := commits.newest_commits(view.connection, MAX_BROUGHT, view.limit, this, whole=True):
            return Findings("The commit.", tuple(parts))
    files = (view.at(path) if path else []) or view.files(path)
    if len(places := _places(files, path)) > _MOST_PLACES:
        return Findings(f"{len(places)} files match. Name one of them, or a folder.")
    if files:
        conditions = view.limit, commits.touching(view.connection, places)
    elif uris.is_uri(path):
        conditions = view.scope, commits.touching(view.connection, [uris.canonical(path)])
    else:
        # It may have been deleted.
        conditions = view.scope, commits.naming(path.rpartition("/")[2])
    found = commits.newest_commits(view.connection, _LISTED + 1, *conditions)
    if not found:
        if not files:
            raise view.missing(path)
        return Findings("The base holds no commits that touched it. That does not mean that there were none.")
    count = f"over {_LISTED}" if len(found) > _LISTED else len(found)
    note = f"Commits in the base: {count}, the newest first. Give `history` a commit's path to open it."
    return Findings(note, tuple(found[:MAX_BROUGHT]), tuple(map(_pointer, found[MAX_BROUGHT:_LISTED])))


def _places(files: Sequence[FileRow], path: str) -> set[str]:
    """The uri of each folder that `path` names, since it also covers deleted files, or else of each file."""
    if uris.is_uri(path) and "*" not in path:
        return uris.spellings(uris.canonical(path))
    folder = re.compile(rf"(?i)(.*?/{re.escape(uris.encode(path.strip('/')))})/")
    places = set()
    for uri, own in ((file.document.uri, file.document.path) for file in files):
        root = uri.rsplit("/", own.count("/") + 1)[0]
        # A name within the source comes before the same name on the way to it.
        found = folder.match(f"{uri}/", len(root)) or folder.match(f"{uri}/")
        places.add(root if not path else uri[: found.end(1)] if found else uri)
    return places


def _pointer(commit: Hit) -> Pointer:
    opening = commit.chunk.text.partition("\n")[0]
    return Pointer(commit.document.full_path, label=opening[:_LONGEST_LABEL], uri=commit.document.uri)
