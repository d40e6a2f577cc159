"""Whom to ask about some files: their owners in CODEOWNERS, or else those who have lately changed them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from pathspec import GitIgnoreSpec

from istok.rag import uris
from istok.rag.navigation.view import View
from istok.rag.store.access.scopes import named
from istok.rag.store.browsing.contents import chunk_texts, files_where
from istok.rag.store.documents import commits
from istok.rag.values import Contact, Document, Hit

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


def whom_to_ask(view: View, hits: Sequence[Hit]) -> list[Contact]:
    """`hits` are the closest passages, the best first."""
    files = list(dict.fromkeys(hit.document for hit in hits if hit.chunk.kind != "commit"))[:_FILES]
    rules = {it.document.uri: it for it in files_where(view.connection, view.limit, named("CODEOWNERS"))}

    @cache
    def text_at(uri: str) -> str:
        return "\n".join(text for *_, text in chunk_texts(view.connection, None, [rules[uri]]))

    contacts: dict[str, Contact] = {}
    for file in files:
        if file.feature in (None, "repository") and len(contacts) < _CONTACTS:
            root, place = next((each for each in _places(file) if each[1] in rules), ("", ""))
            owners = [*_owners_in(text_at(place), uris.decode(file.uri[len(root) + 1 :]))] if place else []
            for name in owners or _authors(view, file):
                contacts.setdefault(
                    name, Contact(name=name, role="owner" if owners else "author", uri=file.uri)
                )
    return list(contacts.values())[:_CONTACTS]


def _places(file: Document) -> Iterator[tuple[str, str]]:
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
