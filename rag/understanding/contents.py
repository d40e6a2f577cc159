"""What the base holds within a scope: for the reply to «Что ты умеешь?», and for the names in an analysis."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

from istok.rag import uris
from istok.rag.base import KnowledgeBase
from istok.rag.store.access.scopes import MAX_SOURCES, scope_condition
from istok.rag.store.rows import documents_in
from istok.rag.systems.system_map import SystemMap, load_map
from istok.rag.text.sounds import SURE_LOANWORD, loanword_similarity
from istok.rag.text.terms import STOP_WORDS, name_key, stem, tokens
from istok.rag.values import Document, Scope


@dataclass(frozen=True)
class Contents:
    documents: tuple[Document, ...]
    system_map: SystemMap

    @cached_property
    def sources(self) -> dict[str, list[str]]:
        """Each source's name, with the names of its top folders."""
        folders: dict[str, dict[str, None]] = {}
        for document in self.documents:
            top, slash, _ = document.path.partition("/")
            folders.setdefault(document.repository, {}).update({top: None} if slash else {})
        return {name: [top for top in tops if not top.startswith(".")] for name, tops in folders.items()}

    def named_in(self, topic: str) -> tuple[tuple[str, ...], list[str]]:
        """The uri prefixes of the services, folders and files that a topic names, and its other words."""
        words = tokens(topic)
        folders = self._folders()
        files: dict[str, list[str]] = {}
        for document in self.documents:
            files.setdefault(document.name.casefold(), []).append(document.uri)
        sure: dict[str, tuple[str, ...]] = {}
        likely: dict[str, tuple[str, ...]] = {}
        for phrase in [*pairwise(words), *((word,) for word in words if word.lower() not in STOP_WORDS)]:
            name = "-".join(map(self._as_named, phrase))
            services = self.system_map.named(name) or self.system_map.named(f"{name}-service")
            places = [folder for service in services for folder in service.folders]
            if places := places or (files.get(name.casefold(), []) if "." in name else []):
                sure = dict.fromkeys(places, phrase) | sure
            else:
                likely = dict.fromkeys(folders.get(_key(name), ()), phrase) | likely
        # A deeper folder's name is the subject: "the billing api" is not about every folder named `api`.
        top = min(map(_depth, [*sure, *likely]), default=0)
        chosen = sure | {uri: phrase for uri, phrase in likely.items() if _depth(uri) == top}
        if len(chosen) > MAX_SOURCES:
            return (), words
        used = {word for phrase in chosen.values() for word in phrase}
        return tuple(chosen), [word for word in words if word not in used]

    def _as_named(self, word: str) -> str:
        """«биллинга» is `billing`, if a service or a top folder is called so."""
        if word.isascii():
            return word
        names = (
            *(each.name for each in self.system_map.services),
            *self.sources,
            *chain(*self.sources.values()),
        )
        parts = {part for name in names for part in re.findall("[a-z]+", name.lower())}
        return next(
            (each for each in sorted(parts) if loanword_similarity(word.lower(), each) >= SURE_LOANWORD), word
        )

    def _folders(self) -> dict[str, list[str]]:
        """By name, from each source's own folder down."""
        found: dict[str, None] = {}
        for document in self.documents:
            folder = document.uri
            for _ in range(document.path.count("/") + 1):
                if (folder := folder.rpartition("/")[0]) in found:
                    break
                found[folder] = None
        by_name: dict[str, list[str]] = {}
        for folder in filter(uris.is_uri, found):
            by_name.setdefault(_key(uris.decode(folder.rpartition("/")[2])), []).append(folder)
        return by_name


def contents_of(base: KnowledgeBase, scope: Scope) -> Contents:
    with base.database.reading() as connection:
        condition = scope_condition(connection, scope)
        return Contents(tuple(documents_in(connection, condition).values()), load_map(connection, condition))


def _key(name: str) -> str:
    return stem(name_key(name))


def _depth(uri: str) -> int:
    return uri.rstrip("/").count("/")
