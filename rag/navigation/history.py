"""The commits that touched a file or a folder, and whom to ask about it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from more_itertools import take, unique_everseen
from pathspec import GitIgnoreSpec

from istok.rag import uris
from istok.rag.navigation.view import MAX_BROUGHT, Findings, Pointer, View, typed_path
from istok.rag.store.access.scopes import named
from istok.rag.store.browsing import FileRow, chunk_texts, files_where
from istok.rag.store.documents import commits
from istok.rag.values import Contact, Document, Hit

_LISTED = 30
_MOST_PLACES = 50
_LONGEST_LABEL = 120
# A commit's uri, a pointer to one, or its hash alone.
_COMMIT = re.compile(rf"(?:.*{commits.FOLDER})?([0-9a-f]{{7,64}})")
_FILES = 3
_CONTACTS = 3
_RECENT_COMMITS = 10
# Where GitHub, GitLab and Bitbucket look for it. The first that exists is the only one read.
_FOLDERS = (".github/", "", "docs/", ".gitlab/", ".bitbucket/")
# GitLab's sections, each of which has its own last match: `^[Name][2] @default-owner`.
_SECTION = re.compile(r"\^?\[[^\]]+\](?:\[\d+\])?(?=\s|$)")
_WORD = re.compile(r"(?:\\.|[^\s\\])+")
# A pattern becomes one of Python's own regular expressions, whose time grows with each wildcard.
_MOST_WILDCARDS = 6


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
    others = ((each.document, each.chunk.text.partition("\n")[0]) for each in found[MAX_BROUGHT:_LISTED])
    pointers = (Pointer(it.full_path, label=opening[:_LONGEST_LABEL], uri=it.uri) for it, opening in others)
    return Findings(note, tuple(found[:MAX_BROUGHT]), tuple(pointers))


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


def whom_to_ask(view: View, hits: Sequence[Hit]) -> list[Contact]:
    """`hits` are the closest passages, the best first."""
    files = list(dict.fromkeys(hit.document for hit in hits if hit.chunk.kind != "commit"))[:_FILES]
    rules = {it.document.uri: it for it in files_where(view.connection, view.limit, named("CODEOWNERS"))}
    contacts: list[Contact] = []
    for file in (each for each in files if each.feature in (None, "repository")):
        root, place = next((each for each in _owners_files(file) if each[1] in rules), ("", ""))
        rows = chunk_texts(view.connection, None, [rules[place]]) if place else ()
        text, path = "\n".join(row[-1] for row in rows), uris.decode(file.uri[len(root) + 1 :])
        owners = [Contact(name=name, role="owner", uri=file.uri) for name in _owners_in(text, path)]
        contacts += owners or (Contact(name=it, role="author", uri=file.uri) for it in _authors(view, file))
    return take(_CONTACTS, unique_everseen(contacts, lambda each: each.name))


def _owners_files(file: Document) -> Iterator[tuple[str, str]]:
    """Each folder above the file, and its CODEOWNERS. The nearest is first: repositories may be nested."""
    for depth in range(1, file.path.count("/") + 2):
        root = file.uri.rsplit("/", depth)[0]
        # One in `docs` belongs to the folder above, and is found from there.
        folders = (each for each in _FOLDERS if each or f"{root.rpartition('/')[2]}/" not in _FOLDERS)
        yield from ((root, f"{root}/{folder}CODEOWNERS") for folder in folders)


def _owners_in(text: str, path: str) -> Iterator[str]:
    owners: list[str] = []
    default: list[str] = []
    for line in text.split("\n"):
        words = _WORD.findall(re.sub(r"(?:^|\s)#.*", "", line))
        named = [word for word in words[1:] if "@" in word]
        if _SECTION.match(line.strip()):
            yield from owners
            owners, default = [], named
        elif words and _matches(words[0].removeprefix("!"), path):
            owners = [] if words[0].startswith("!") else named or default
    yield from owners


def _matches(pattern: str, path: str) -> bool:
    try:
        return pattern.count("*") <= _MOST_WILDCARDS and GitIgnoreSpec.from_lines([pattern]).match_file(path)
    except (ValueError, re.error):
        return False


def _authors(view: View, file: Document) -> list[str]:
    touched = commits.touching(view.connection, [file.uri])
    weights: Counter[str] = Counter()
    for commit in commits.newest_commits(view.connection, _RECENT_COMMITS, view.limit, touched):
        # Whoever reformats a thousand files has learnt little of this one.
        weights[commits.author_of(commit)] += 100 // commit.document_chunks
    return [name for name, _ in weights.most_common() if name and not name.lower().endswith("[bot]")][:2]
