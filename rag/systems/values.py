"""The one resolver: what a `${name}` stands for, by the constants, settings and calls of other files."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import dropwhile, islice, product, takewhile
from typing import NamedTuple

from istok.rag.facts import Fact, StoredFact
from istok.rag.systems.code.routing import MISSING, UNKNOWN
from istok.rag.systems.frameworks import FRAMEWORKS
from istok.rag.systems.layout import folder_name, parent
from istok.rag.systems.owners import Owners
from istok.rag.systems.projects import Draft
from istok.rag.text.names import name_words

_PARAMETER = re.compile(r"(?:.*\.)?(\w+)\((\d+),(\w+)\)")
_MAX_VALUES = 64
_MAX_STEPS = 10
_MAX_CHARS = 500


class Value(NamedTuple):
    text: str
    # The call or the subclass that supplied it to shared code, and so the place that really uses it.
    supplier: StoredFact | None = None


class Values:
    """Names are followed by their words and not by type, within a service and the libraries of its system."""

    def __init__(self, owners: Owners, settings: Callable[[Draft | None], Iterable[StoredFact]]) -> None:
        self._owners, self._settings_of = owners, settings
        self._settings: dict[Draft | None, dict[str, list[StoredFact]]] = {}
        self._known: dict[tuple[str, str, Draft | None], list[Value]] = {}

    def one(self, text: str, stated: StoredFact, service: Draft | None) -> str:
        """A part that has no value, or several, is written as missing."""

        def value(unknown: re.Match[str]) -> str:
            found = self.all(unknown[0], stated, service)
            texts = {each.text for each in found if each.supplier} or {each.text for each in found}
            return texts.pop() if len(texts) == 1 else MISSING

        return UNKNOWN.sub(value, text)

    def all(self, text: str, stated: StoredFact, service: Draft | None, steps: int = 0) -> list[Value]:
        choices = [
            self._values(part, stated, service, steps) or [Value(MISSING)] if index % 2 else [Value(part)]
            for index, part in enumerate(UNKNOWN.split(text))
        ]
        return [
            Value(
                "".join(part.text for part in parts)[:_MAX_CHARS],
                next(filter(None, (part.supplier for part in parts)), None),
            )
            for parts in islice(product(*choices), _MAX_VALUES)
        ]

    def users(self, shared: StoredFact, steps: int = 0) -> Iterator[tuple[Draft, StoredFact]]:
        """The services whose code calls the library function, or makes the type, that holds a fact."""
        holder, _, function = shared.fact.owner.rpartition(".")
        names = [name for name in (function, holder, f"New{holder}") if len(name_words(name)) > 1]
        for name in names if steps < 2 else ():
            for call in self._owners.facts_named("call", name):
                if not self._owners.in_one_system(call, shared) or call.fact.name != name:
                    continue
                if user := self._owners.holder_of(call.document.uri):
                    yield user, call
                elif call.fact.owner != shared.fact.owner:
                    yield from self.users(call, steps + 1)

    def _values(self, name: str, stated: StoredFact, service: Draft | None, steps: int) -> list[Value]:
        key = name, stated.document.uri, service
        if key not in self._known and steps < _MAX_STEPS:
            # This also ends a cycle.
            self._known[key] = []
            name, has_default, default = name.partition(":")
            found: list[Value] = []
            for sources in self._sources(name, stated, service):
                found = found or [
                    Value(value.text, value.supplier or (source if supplies else None))
                    for text, source, supplies in sources
                    for value in self.all(text, source, self._holder(source, service), steps + 1)
                    if value.text != MISSING
                ]
            self._known[key] = list(dict.fromkeys(found)) or [Value(default.removeprefix("-"))] * bool(
                has_default
            )
        return self._known.get(key, [])

    def _holder(self, stored: StoredFact, service: Draft | None) -> Draft | None:
        return service or self._owners.holder_of(stored.document.uri)

    def _sources(
        self, name: str, stated: StoredFact, service: Draft | None
    ) -> Iterator[list[tuple[str, StoredFact, bool]]]:
        """Texts, where they stand and whether they are supplied there, in groups with the likeliest first."""
        if parameter := _PARAMETER.fullmatch(name):
            function, *keys = parameter.groups("")
            namesakes = self._owners.facts_named("definition", function, service)
            yield [
                (text, call, True)
                for call in self._owners.facts_named("call", function, service)
                if _may_call(call.fact, stated, namesakes) and self._owners.in_one_system(call, stated)
                for key, _, text in (each.partition("=") for each in call.fact.members)
                if key in keys
            ]
            return
        holder, _, own_name = name.rpartition(".")
        constants = self._owners.facts_named("constant", own_name, service) if own_name else []
        yield [(each.fact.value, each, True) for each in constants if holder in each.fact.members]
        for likest in self._likest(name, constants, stated, service):
            yield [(each.fact.value, each, False) for each in likest]

    def _likest(
        self, name: str, constants: Sequence[StoredFact], stated: StoredFact, service: Draft | None
    ) -> list[list[StoredFact]]:
        """Constants and settings, by how alike the ends of their full names are, and then by nearness."""
        holder, _, own_name = name.rpartition(".")
        words = name_words(name)
        least = len(name_words(own_name)) + bool(holder and own_name.lower() in FRAMEWORKS.names.vague)
        is_shared = self._owners.holder_of(stated.document.uri) is None
        ranks: defaultdict[tuple[int, ...], list[StoredFact]] = defaultdict(list)
        for each in (*constants, *self._settings_ending(words[-1], service)) if words else ():
            fact, document = each.fact, each.document
            if fact.kind == "constant":
                places = [fact.owner] if fact.owner else [document.stem, folder_name(parent(document.uri))]
                shared = max(_shared_ending(words, name_words(f"{place}.{fact.name}")) for place in places)
                is_own = self._owners.holder_of(document.uri) is service
                # Another repository's library counts only where the name says whose it is.
                if not (self._owners.in_one_system(each, stated) or shared > least):
                    continue
                if service is None and not is_own:
                    continue
            else:
                shared, is_own = _shared_ending(words, name_words(fact.name)), True
            if shared >= least and fact.value != f"${{{name}}}":
                # What a deployment sets overrides the code's default.
                # A library's defaults and the options that replace them lie in the files of one package.
                is_near = (
                    parent(document.uri) == parent(stated.document.uri)
                    if is_shared
                    else document == stated.document
                )
                ranks[shared, is_own, bool(fact.service), is_near].append(each)
        return [ranks[rank] for rank in sorted(ranks, reverse=True)]

    def _settings_ending(self, word: str, service: Draft | None) -> list[StoredFact]:
        if service not in self._settings:
            by_ending = self._settings[service] = defaultdict[str, list[StoredFact]](list)
            for each in self._settings_of(service):
                if each.fact.value:
                    by_ending["".join(name_words(re.sub(r"\[\d+\]$", "", each.fact.name))[-1:])].append(each)
        return self._settings[service].get(word, [])


def _may_call(call: Fact, function: StoredFact, namesakes: Sequence[StoredFact]) -> bool:
    """The receiver tells namesakes apart. For a name as short as `send`, it must be named like the owner."""

    def likeness(stored: StoredFact) -> int:
        about = f"{stored.fact.owner} {stored.document.stem} {folder_name(parent(stored.document.uri))}"
        return len(set(name_words(about)) & set(name_words(call.value)))

    # A definition of one line is an interface's.
    rivals = (each for each in namesakes if each.fact.lines[0] < each.fact.lines[1])
    if any(likeness(each) > likeness(function) for each in rivals):
        return False
    is_own = call.value in ("", "this", "self") or len(call.value) == 1
    return len(name_words(call.name)) > 1 or is_own or likeness(function) > 0


def _shared_ending(words: Sequence[str], others: Sequence[str]) -> int:
    pairs = zip(reversed(words), dropwhile(str.isdigit, reversed(others)), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
