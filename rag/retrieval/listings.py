"""What the map tells of a question: a name's definition and calls, and lists such as endpoints."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import permutations
from typing import NamedTuple, TypeVar

from more_itertools import map_reduce, take, unique_everseen
from rapidfuzz.distance import Prefix

from istok.rag.chunking.roles import is_source
from istok.rag.facts import ROLES, StoredFact
from istok.rag.retrieval.intents import asking_terms
from istok.rag.retrieval.mentions import spelled_out
from istok.rag.retrieval.ranking import Ranking
from istok.rag.store.browsing import chunks_at
from istok.rag.store.index.map_facts import facts_named
from istok.rag.store.rows import Condition, Connection
from istok.rag.systems.services import Link, Message, Service
from istok.rag.text.terms import name_key, name_words, terms, token_terms, tokens
from istok.rag.values import Detail, Entry, Place

_MOST_FACTS = 300
# Far more than a context holds, and few enough to look up quickly.
_MOST_ENTRIES = 60
_PLACES_A_LINK = 2
_SIGNATURE_LINES = 3
_MOST_QUOTED_TABLES = 2
_SURE_MATCH = 0.5
_Item = TypeVar("_Item")
_CONJUNCTION = re.compile(r"[\s,/&]*(?:and|or|и|или)?\s*")


class Symbols(NamedTuple):
    connection: Connection
    scope: Condition | None

    def definitions(self, names: Iterable[str], near: StoredFact) -> list[StoredFact]:
        """For each name, the definition that lies closest to `near` in its repository."""
        wanted = dict.fromkeys(name.rpartition(".")[2] for name in names)
        found = facts_named(self.connection, "definition", wanted, self.scope, _MOST_FACTS)
        found.sort(key=lambda it: (not is_source(it), -Prefix.similarity(it.document.uri, near.document.uri)))
        best = {it.fact.name: it for it in found[::-1] if it.document.repository == near.document.repository}
        return [best[name] for name in wanted if name in best]

    def calls(self, names: Iterable[str]) -> list[StoredFact]:
        """Calls from tests and generated code count only where there are no others."""
        found = facts_named(self.connection, "call", names, self.scope, _MOST_FACTS)
        return list(filter(is_source, found)) or found


def map_list(
    connection: Connection, ranking: Ranking, scope: Condition | None, label: str
) -> tuple[list[Entry], bool]:
    """The entries, if the map has such a list for what the question names, and whether it may be partial."""
    lister = _Lister(Symbols(connection, scope), ranking, label)
    entries = take(_MOST_ENTRIES + 1, (entry for entry in _LISTERS[label](lister) if entry.places))
    return entries[:_MOST_ENTRIES], bool(entries and (lister.is_partial or entries[_MOST_ENTRIES:]))


class _Lister:
    def __init__(self, symbols: Symbols, ranking: Ranking, label: str) -> None:
        self._symbols, self._ranking, self._candidates = symbols, ranking, ranking.candidates
        self._system = self._candidates.system
        self._services = self._candidates.services
        self._spelled_out = spelled_out(ranking.query, self._candidates.keywords, self._system.services)
        # What is left of the question without its asking and its services: «по заказам», `pets`, `GetQuote`.
        self._subject = set(self._candidates.terms_beside_services()) - asking_terms(label)
        self.is_partial = False

    def endpoints(self) -> Iterable[Entry]:
        found = self._narrowed(self._facts("endpoint", lambda service: service.endpoints))
        return map(self._endpoint, unique_everseen(found, _name))

    def contract(self) -> Iterable[Entry]:
        """The one endpoint that is meant, with the types that it takes, or else those that it returns."""
        scores = {int(each.candidate.hit.chunk_id): each.score for each in self._ranking.best_first}
        keywords = self._candidates.keywords

        def fit(each: StoredFact) -> float:
            held = keywords.matched(set(terms(" ".join([each.fact.name, each.fact.value, *each.fact.takes]))))
            words = sum(keywords.worth(term) * share for term, share in held.items())
            return words + scores[each.chunk_id] + bool(each.fact.takes)

        endpoints = self._facts("endpoint", lambda service: service.endpoints)
        best = max((each for each in endpoints if each.chunk_id in scores), key=fit, default=None)
        types = self._symbols.definitions(best.fact.takes or best.fact.returns, near=best) if best else []
        return [self._endpoint(best), *map(self._quoted, types)] if best and types else []

    def variables(self) -> Iterable[Entry]:
        settings = self._facts("setting", lambda it: (*it.settings, *self._system.given_to(it)))
        found = self._narrowed([each for each in settings if each.fact.is_variable] or settings)
        for each in unique_everseen(sorted(found, key=lambda each: "{{" in each.fact.value), _name):
            yield Entry("=".join(filter(None, (each.fact.name, each.fact.value))), self._places(each))

    def tables(self) -> Iterable[Entry]:
        found = self._narrowed(self._facts("table", lambda service: service.tables))
        # Where a table is declared for several databases, the file that the ranking prefers is taken.
        order = [each.candidate.hit.document.uri for each in self._ranking.best_first]
        found.sort(key=lambda each: [*order, each.document.uri].index(each.document.uri))
        created = list(unique_everseen((each for each in found if each.fact.value != "alter"), _name))
        if len(created) <= _MOST_QUOTED_TABLES:
            return map(self._quoted, created)
        return (Entry(_name(it), self._places(it), _details({"columns": it.fact.members})) for it in created)

    def callers(self) -> Iterable[Entry]:
        query = self._ranking.query
        named = self._subject.intersection((*query.identifiers, *query.names))
        symbols = [it.rpartition(".")[2] for it in tokens(query.text) if named & {*token_terms(it)[:1]}]
        if calls := self._symbols.calls(symbols):
            return (self._lines(each.fact.owner or each.document.name, [each]) for each in calls)
        return self._arrows(self._of_named(lambda service: service.callers))

    def dependencies(self) -> Iterable[Entry]:
        return self._arrows(self._of_named(lambda service: (*service.calls, *service.outside)))

    def queues(self) -> Iterable[Entry]:
        """Both ends of the topics that the question names, or else of those of the services that it names."""
        services, asked = self._system.services, name_key(self._ranking.query.text)
        ends = {at: (it.name, peers) for it in services for at, peers in _messages(it) if not _is_timer(at)}
        named = {name for name in map(_name, ends) if name_words(name)[1:] and name_key(name) in asked}
        # Of `order.paid` and `order.paid.retry`, the question may hold the one only as a part of the other.
        named -= {name for name in named for other in named if name != other and name in other}
        if not (found := [each for each in ends if each.fact.name in named]):
            own = [each for each, _ in self._of_named(_messages) if each in ends]
            self._services = self._services if own or self._spelled_out else []
            found = self._narrowed(own if self._services else list(ends))
        self.is_partial |= any(gap.fact.value in ROLES for each in services for gap in each.gaps)
        both = (pair for it in found for pair in ((ends[it][0], it), *ends[it][1]) if pair[1] in ends)
        return self._arrows(
            Link(name, it.fact.name, it) if it.fact.kind == "publishes" else Link(it.fact.name, name, it)
            for name, it in both
        )

    def schedules(self) -> Iterable[Entry]:
        def timers(service: Service) -> list[StoredFact]:
            return list(filter(_is_timer, (*(each for each, _ in _messages(service)), *service.settings)))

        return (self._quoted(each, each.fact.service) for each in self._facts("publishes", timers))

    def _facts(self, kind: str, of: Callable[[Service], Sequence[StoredFact]]) -> list[StoredFact]:
        """Those of the named services. If these have none, as a database has no endpoints, those of all."""
        text = self._ranking.query.text.casefold()
        words = set(re.findall(r"\w+(?:[-./]\w+)*", text))
        written = [each for each in self._spelled_out if each.name.casefold() in words and each.kind == "own"]
        names = sorted((re.escape(each.name.casefold()) for each in written), key=len, reverse=True)
        if written[1:] and not all(map(_CONJUNCTION.fullmatch, re.split("|".join(names), text)[1:-1])):
            # In "the endpoints of mailer for orders", one name is the owner and the other the subject.
            about = (
                (owner, each)
                for owner, other in permutations(written, 2)
                for each in of(owner)
                if name_key(other.name) in name_key(each.fact.name)
            )
            self.is_partial, lists = True, map_reduce(about, lambda pair: pair[0], lambda pair: pair[1])
            return lists.popitem()[1] if len(lists) == 1 else []
        if has_code := any(service.folders for service in written):
            # Only a database's tables may be those of the service that it is named after.
            servers = [each for each in self._services if not each.folders and kind == "table"]
            self._spelled_out, self._services = written, written + servers
        if (own := self._of_named(of)) or has_code:
            return own
        self._services = []
        unowned = (each for each in self._system.unowned if each.fact.kind == kind)
        return [*(each for service in self._system.services for each in of(service)), *unowned]

    def _of_named(self, of: Callable[[Service], Sequence[_Item]]) -> list[_Item]:
        """Similar names count only if the very one has none, as when `orders-db` holds the tables."""
        for services in (self._spelled_out, self._services):
            if found := [each for service in services for each in of(service)]:
                self.is_partial |= any(gap.fact.value not in ROLES for each in services for gap in each.gaps)
                return found
        return []

    def _narrowed(self, facts: list[StoredFact]) -> list[StoredFact]:
        """Those that have most of the subject. A subject that none has must at least come with a service."""

        def fit(each: StoredFact) -> int:
            handler = each.fact.value if each.fact.kind == "endpoint" else ""
            matched = self._candidates.keywords.matched(set(terms(f"{each.fact.name} {handler}")))
            return sum(matched.get(term, 0.0) >= _SURE_MATCH for term in self._subject)

        fits = map_reduce(facts if self._subject else (), fit)
        if best := max(fits, default=0):
            self.is_partial |= len(fits) > 1
            return fits[best]
        return facts if self._services or not (self._subject or self._candidates.services) else []

    def _arrows(self, links: Iterable[Link]) -> Iterable[Entry]:
        pairs = map_reduce(links, lambda link: f"{link.source} → {link.target}", lambda link: link.stated)
        for pair, stated in pairs.items():
            yield self._lines(pair, take(_PLACES_A_LINK, unique_everseen(stated, lambda it: it.fact.value)))

    def _endpoint(self, stored: StoredFact) -> Entry:
        fact = stored.fact
        # Other than a handler's whole body, a gateway's route is short, and all of it counts.
        last = fact.lines[1] if fact.owner == "gateway" else min(fact.lines[1], fact.line + _SIGNATURE_LINES)
        places = self._places(stored, (fact.line, last), *((line, line) for line in fact.context_lines))
        handler = [] if fact.name.endswith(f"/{fact.value}") else [fact.value]
        details = _details({"handler": handler, "takes": fact.takes, "returns": fact.returns})
        return Entry(fact.name, places, details)

    def _quoted(self, stored: StoredFact, name: str = "") -> Entry:
        return Entry(name or stored.fact.name, self._places(stored), shows_lines=True)

    def _lines(self, name: str, stated: Iterable[StoredFact]) -> Entry:
        places = tuple(Place(str(each.chunk_id), (each.fact.line, each.fact.line)) for each in stated)
        return Entry(name, places, shows_lines=True)

    def _places(self, stored: StoredFact, *spans: tuple[int, int]) -> tuple[Place, ...]:
        """By default, all the lines of its declaration."""
        spans = spans or (stored.fact.lines,)
        holding = partial(chunks_at, self._symbols.connection, stored.document.uri)
        # A very long line is cut into several chunks, and the fact knows its own.
        ids = {span: [stored.chunk_id] if {*span} == {stored.fact.line} else holding(*span) for span in spans}
        return tuple(Place(str(each), span) for span in spans for each in ids[span])


_LISTERS = {
    "endpoints": _Lister.endpoints,
    "contract": _Lister.contract,
    "variables": _Lister.variables,
    "tables": _Lister.tables,
    "callers": _Lister.callers,
    "dependencies": _Lister.dependencies,
    "queues": _Lister.queues,
    "schedules": _Lister.schedules,
}
LISTS = tuple(_LISTERS)


def _messages(service: Service) -> Sequence[Message]:
    return (*service.publishes, *service.consumes)


def _is_timer(stored: StoredFact) -> bool:
    fact = stored.fact
    return fact.name == "schedule" if fact.kind == "setting" else fact.value == "periodic task"


def _name(stored: StoredFact) -> str:
    return stored.fact.name


def _details(names: Mapping[Detail, Sequence[str]]) -> tuple[tuple[Detail, str], ...]:
    return tuple((detail, text) for detail, own in names.items() if (text := ", ".join(own)))
