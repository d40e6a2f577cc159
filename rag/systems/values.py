"""The one resolver: what a `${name}` stands for, by the constants, settings and calls of other files."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice, product
from typing import NamedTuple

from more_itertools import ilen, longest_common_prefix, map_reduce

from istok.rag.facts import Fact, StoredFact
from istok.rag.systems.code.routing import MISSING, UNKNOWN
from istok.rag.systems.layout import folder_name, is_code, parent
from istok.rag.systems.owners import Owners
from istok.rag.systems.services import Service
from istok.rag.text.terms import name_key, name_words

_PARAMETER = re.compile(r"(?:.*\.)?(\w+)\((\d+),(\w+)\)")
# Fields that say too little to be looked up without their owner.
_VAGUE = frozenset(("name", "id", "value", "type", "key", "data", "text", "url", "uri", "host", "address"))
_MESSAGING = re.compile(r"(?i)publish|produce|consume|subscribe|broker|kafka|mq|(?:bus|events|queue)\.")
_MAX_VALUES = 64
_MAX_STEPS = 10
_MAX_CHARS = 500


class Value(NamedTuple):
    text: str
    # The call or the subclass that supplied it to shared code, and so the place that really uses it.
    supplier: StoredFact | None = None


class Values:
    """Names are followed by their words and not by type, within a service and the libraries of its system."""

    def __init__(self, owners: Owners) -> None:
        self._owners = owners
        # By service, and by the last word of their names.
        self._settings = {
            service: map_reduce(owners.facts(service, "setting"), lambda each: _backwards(each.fact.name)[:1])
            for service in (*owners.services, None)
        }
        self._known: dict[tuple[str, str, Service | None], list[Value]] = {}

    def one(self, text: str, stated: StoredFact, service: Service | None) -> str:
        """A part that has no value, or several, is written as missing."""

        def value(unknown: re.Match[str]) -> str:
            found = self.all(unknown[0], stated, service)
            texts = {each.text for each in found if each.supplier} or {each.text for each in found}
            return texts.pop() if len(texts) == 1 else MISSING

        return UNKNOWN.sub(value, text)

    def all(self, text: str, stated: StoredFact, service: Service | None, steps: int = 0) -> list[Value]:
        choices = [
            self._values(part, stated, service, steps) or [Value(MISSING)] if index % 2 else [Value(part)]
            for index, part in enumerate(UNKNOWN.split(text))
        ]
        joined = (zip(*parts, strict=True) for parts in islice(product(*choices), _MAX_VALUES))
        return [Value("".join(texts)[:_MAX_CHARS], next(filter(None, by), None)) for texts, by in joined]

    def users(self, shared: StoredFact, steps: int = 0) -> Iterator[tuple[Service, StoredFact]]:
        """The services whose code calls the library function, or makes the type, that holds a fact."""
        holder, _, function = shared.fact.owner.rpartition(".")
        names = [name for name in (function, holder, f"New{holder}") if name_words(name)[1:] and steps < 2]
        for call in (call for name in names for call in self._owners.facts_named("call", name)):
            if call.fact.name in names and self._owners.in_one_system(call, shared):
                if user := self._owners.holder_of(call):
                    yield user, call
                elif call.fact.owner != shared.fact.owner:
                    yield from self.users(call, steps + 1)

    def _values(self, name: str, stated: StoredFact, service: Service | None, steps: int) -> list[Value]:
        key = name, stated.document.uri, service
        if key not in self._known and steps < _MAX_STEPS:
            # This also ends a cycle.
            self._known[key] = []
            name, has_default, default = name.partition(":")
            found: list[Value] = []
            # Unlike a chain of fields, a setting's key with its default is written out in full.
            least = len(name_words(name)) if has_default and name.count(".") > 1 else 1
            for sources in self._sources(name, least, stated, service):
                found = found or [
                    Value(value.text, value.supplier or (source if supplies else None))
                    for text, source, supplies in sources
                    for value in self.all(text, source, service or self._owners.holder_of(source), steps + 1)
                    if value.text != MISSING
                ]
            fallback = [Value(default.removeprefix("-"))] if has_default else []
            self._known[key] = [*dict.fromkeys(found)] or fallback
        return self._known.get(key, [])

    def _sources(
        self, name: str, least: int, stated: StoredFact, service: Service | None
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
        ending = _backwards(name)[:1]
        # A system's sample .env file lies in no service's folder.
        common = [each for each in self._settings[None].get(ending, ()) if each.fact.is_variable]
        candidates = (*constants, *self._settings[service].get(ending, ()), *common) if ending else ()
        ranks = map_reduce(candidates, lambda each: self._rank(name, each, stated, service))
        for rank in sorted((each for each in ranks if each >= (least,)), reverse=True):
            yield [(each.fact.value, each, False) for each in ranks[rank]]

    def _rank(
        self, name: str, found: StoredFact, stated: StoredFact, service: Service | None
    ) -> tuple[int, ...]:
        """By how alike the ends of the two full names are, and then by nearness. Empty if it cannot be."""
        fact, uri, owners = found.fact, found.document.uri, self._owners
        holder, _, own_name = name.rpartition(".")
        is_vague = own_name.lower() in _VAGUE and (holder or name_key(name) != name_key(fact.name))
        least = len(name_words(own_name)) + bool(is_vague)
        places = [fact.owner] if fact.owner else [found.document.stem, folder_name(parent(uri))]
        names = [f"{place}.{fact.name}" for place in places] if fact.kind == "constant" else [fact.name]
        shared = max(ilen(longest_common_prefix([_backwards(name), _backwards(each)])) for each in names)
        is_own = owners.holder_of(found) is service or bool(fact.service or fact.config_maps)
        # Another repository's library counts only where the name says whose it is.
        is_in_reach = owners.in_one_system(found, stated) or is_own or (is_code(found) and shared > least)
        is_empty = fact.value == f"${{{name}}}" or (fact.kind == "setting" and not fact.value)
        if shared < least or not is_in_reach or is_empty or not (service or is_own):
            return ()
        # A library's defaults and the options that replace them lie in the files of one package.
        near = stated.document.uri
        is_near = uri == near if owners.holder_of(stated) else parent(uri) == parent(near)
        overlap = len({*name_words(holder)}.intersection(name_words(" ".join(names))))
        # What a deployment sets overrides the code's default.
        return shared, is_own, overlap, name_key(name) == name_key(fact.name), bool(fact.service), is_near


def _may_call(call: Fact, function: StoredFact, namesakes: Sequence[StoredFact]) -> bool:
    """The receiver tells namesakes apart. For a name as short as `send`, it must say what it is."""

    def likeness(stored: StoredFact) -> int:
        about = f"{stored.fact.owner} {stored.document.stem} {folder_name(parent(stored.document.uri))}"
        return len(set(name_words(about)) & set(name_words(call.value)))

    # A definition of one line is an interface's.
    rivals = (each for each in namesakes if each.fact.lines[0] < each.fact.lines[1])
    if any(likeness(each) > likeness(function) for each in rivals):
        return False
    is_own = call.value in ("", "this", "self") or len(call.value) == 1
    is_messaging = _MESSAGING.search(f"{call.value}.{call.name}") is not None
    return len(name_words(call.name)) > 1 or is_own or is_messaging or likeness(function) > 0


def _backwards(name: str) -> tuple[str, ...]:
    """A name's words from the last, without the index of a list's item."""
    return tuple(dropwhile(str.isdigit, reversed(name_words(name))))
