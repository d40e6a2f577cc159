"""Lists from the map: endpoints, their contracts, variables, tables, callers, dependencies and queues."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from istok.rag.facts import StoredFact
from istok.rag.retrieval.intents import asking_terms
from istok.rag.retrieval.mentions import spelled_out
from istok.rag.retrieval.ranking import Ranking
from istok.rag.retrieval.symbols import Symbols
from istok.rag.store.rows import Condition, Connection
from istok.rag.systems.services import Link, Message, Service
from istok.rag.text.names import name_key, name_words
from istok.rag.text.terms import terms, token_terms, tokens
from istok.rag.values import Detail, Entry, Place

# Far more than a context holds, and few enough to look up quickly.
_MOST_ENTRIES = 60
_PLACES_A_LINK = 2
_SIGNATURE_LINES = 3
_SURE_MATCH = 0.5
_Item = TypeVar("_Item")
_CONJUNCTION = re.compile(r"[\s,/&]*(?:and|or|и|или)?\s*")


class Listing(NamedTuple):
    entries: list[Entry]
    # Whether the map holds more of the kind than the entries, or knows that it misses some.
    is_partial: bool


def map_list(connection: Connection, ranking: Ranking, scope: Condition | None, label: str) -> Listing:
    """No entries when the map has no such list for what the question names."""
    lister = _Lister(connection, ranking, scope, label)
    entries = [entry for entry in _LISTERS[label](lister) if entry.places]
    return Listing(
        entries[:_MOST_ENTRIES], bool(entries) and (lister.is_partial or len(entries) > _MOST_ENTRIES)
    )


class _Lister:
    def __init__(self, connection: Connection, ranking: Ranking, scope: Condition | None, label: str) -> None:
        self._ranking, self._candidates = ranking, ranking.candidates
        self._system = self._candidates.system
        self._symbols = Symbols(connection, scope)
        self._services = [service for service, _ in self._candidates.services]
        self._spelled_out = spelled_out(ranking.query, self._candidates.keywords, self._system.services)
        # What is left of the question without its asking and its services: «по заказам», `pets`, `GetQuote`.
        self._subject = set(self._candidates.terms_beside_services()) - asking_terms(label)
        self.is_partial = False

    def endpoints(self) -> list[Entry]:
        found = self._narrowed(
            self._facts("endpoint", _endpoints), lambda each: f"{each.fact.name} {each.fact.value}"
        )
        return list(map(self._endpoint, _distinct(found, lambda each: each.fact.name)))

    def contract(self) -> list[Entry]:
        """The one endpoint that is meant, with the types that it takes, or else those that it returns."""
        scores = {int(each.candidate.hit.chunk_id): each.score for each in self._ranking.best_first}

        def fit(each: StoredFact) -> float:
            fact = each.fact
            described = " ".join([fact.name, fact.value, *fact.takes])
            held = self._candidates.keywords.matched(set(terms(described)))
            words = sum(self._candidates.keywords.worth(term) * share for term, share in held.items())
            return words + scores[each.chunk_id] + bool(fact.takes)

        best = max(
            (each for each in self._facts("endpoint", _endpoints) if each.chunk_id in scores),
            key=fit,
            default=None,
        )
        if best is None:
            return []
        types = self._symbols.definitions(best.fact.takes or best.fact.returns, near=best)
        shown = [
            Entry(each.fact.name, self._places(each, each.fact.lines), shows_lines=True) for each in types
        ]
        return [self._endpoint(best), *shown] if shown else []

    def variables(self) -> list[Entry]:
        settings = self._facts("setting", self._settings)
        found = self._narrowed([each for each in settings if each.fact.is_variable] or settings, _name)
        stating_values = sorted(found, key=lambda each: "{{" in each.fact.value)
        return [
            Entry(
                "=".join(filter(None, (each.fact.name, each.fact.value))), self._places(each, each.fact.lines)
            )
            for each in _distinct(stating_values, _name)
        ]

    def tables(self) -> list[Entry]:
        tables = self._facts("table", lambda service: service.tables)
        found = self._narrowed(tables, _name)
        # Where a table is declared for several databases, the file that the ranking prefers is taken.
        order = list(dict.fromkeys(each.candidate.hit.document.uri for each in self._ranking.best_first))
        found.sort(key=lambda each: [*order, each.document.uri].index(each.document.uri))
        created = _distinct([each for each in found if each.fact.value != "alter"], _name)
        shown = len(created) <= 2
        return [
            Entry(each.fact.name, self._places(each, each.fact.lines), () if shown else _details(each), shown)
            for each in created
        ]

    def callers(self) -> list[Entry]:
        query = self._ranking.query
        named = self._subject.intersection((*query.identifiers, *query.names))
        symbols = [
            token.rpartition(".")[2] for token in tokens(query.text) if named & {*token_terms(token)[:1]}
        ]
        if calls := self._symbols.calls(symbols):
            return [
                Entry(each.fact.owner or each.document.name, self._places(each), shows_lines=True)
                for each in calls[: _MOST_ENTRIES + 1]
            ]
        return self._links(self._of_named(lambda service: service.callers))

    def dependencies(self) -> list[Entry]:
        return self._links(self._of_named(lambda service: (*service.calls, *service.outside)))

    def queues(self) -> list[Entry]:
        """Both ends of the topics that the question names, or else of those of the services that it names."""
        ends = {
            each.stated: service.name
            for service in self._system.services
            for each in _messages(service)
            if each.stated.fact.value != "periodic task"
        }
        asked = name_key(self._ranking.query.text)
        named = {
            name
            for each in ends
            if (name := each.fact.name) and name_words(name)[1:] and name_key(name) in asked
        }
        # Of `order.paid` and `order.paid.retry`, the question may hold the one only as a part of the other.
        named = {name for name in named if not any(name != other and name in other for other in named)}
        found = [each for each in ends if each.fact.name in named]
        if not found:
            own = [each.stated for each in self._of_named(_messages) if each.stated in ends]
            self._services = self._services if own or self._spelled_out else []
            found = self._narrowed(own if self._services else list(ends), _name)
        peers = {each.stated: each.peers for service in self._system.services for each in _messages(service)}
        both = {
            each: ends[each]
            for own in found
            for each in (own, *(peer for _, peer in peers[own]))
            if each in ends
        }
        self.is_partial |= any(
            gap.fact.value in ("publishes", "consumes") for each in self._system.services for gap in each.gaps
        )
        return self._arrows(
            (
                f"{name} → {each.fact.name}"
                if each.fact.kind == "publishes"
                else f"{each.fact.name} → {name}",
                each,
            )
            for each, name in both.items()
        )

    def schedules(self) -> list[Entry]:
        def timers(service: Service) -> list[StoredFact]:
            in_code = (
                each.stated for each in _messages(service) if each.stated.fact.value == "periodic task"
            )
            return [*in_code, *(each for each in service.settings if each.fact.name == "schedule")]

        found = self._facts("publishes", timers)
        return [
            Entry(each.fact.service or each.fact.name, self._places(each, each.fact.lines), shows_lines=True)
            for each in found
        ]

    def _settings(self, service: Service) -> list[StoredFact]:
        shared = (each for each in self._system.shared if each.fact.config_maps[0] in service.config_maps)
        return [*service.settings, *shared]

    def _links(self, links: Sequence[Link]) -> list[Entry]:
        return self._arrows((f"{link.source} → {link.target}", link.stated) for link in links)

    def _arrows(self, arrows: Iterable[tuple[str, StoredFact]]) -> list[Entry]:
        by_pair: dict[str, list[StoredFact]] = {}
        for pair, stated in arrows:
            by_pair.setdefault(pair, []).append(stated)
        return [
            Entry(
                pair,
                tuple(
                    place
                    for each in _distinct(stated, lambda each: each.fact.value)[:_PLACES_A_LINK]
                    for place in self._places(each)
                ),
                shows_lines=True,
            )
            for pair, stated in list(by_pair.items())[: _MOST_ENTRIES + 1]
        ]

    def _facts(self, kind: str, of: Callable[[Service], Sequence[StoredFact]]) -> list[StoredFact]:
        """Those of the named services. If these have none, as a database has no endpoints, those of all."""
        written = self._written_services()
        if written[1:] and not self._are_conjoined(written):
            # In "the endpoints of mailer for orders", one name is the owner and the other the subject.
            about = {
                owner: [
                    each
                    for each in of(owner)
                    if any(
                        name_key(other.name) in name_key(each.fact.name)
                        for other in written
                        if other is not owner
                    )
                ]
                for owner in written
            }
            lists = [facts for facts in about.values() if facts]
            self.is_partial = True
            return lists[0] if len(lists) == 1 else []
        if any(service.folders for service in written):
            # Only a database's tables may be those of the service that it is named after.
            servers = [each for each in self._services if not each.folders and kind == "table"]
            self._spelled_out, self._services = [*written], [*written, *servers]
            return self._of_named(of)
        if own := self._of_named(of):
            return own
        self._services = []
        unowned = (each for each in self._system.unowned if each.fact.kind == kind)
        return [*(each for service in self._system.services for each in of(service)), *unowned]

    def _written_services(self) -> list[Service]:
        words = set(re.findall(r"\w+(?:[-./]\w+)*", self._ranking.query.text.casefold()))
        return [each for each in self._spelled_out if each.name.casefold() in words and each.kind == "own"]

    def _are_conjoined(self, services: Sequence[Service]) -> bool:
        names = "|".join(re.escape(each.name) for each in sorted(services, key=lambda each: -len(each.name)))
        between = re.split(names, self._ranking.query.text, flags=re.IGNORECASE)[1:-1]
        return all(map(_CONJUNCTION.fullmatch, between))

    def _of_named(self, of: Callable[[Service], Sequence[_Item]]) -> list[_Item]:
        """Similar names count only if the very one has none, as when `orders-db` holds the tables."""
        for services in (self._spelled_out, self._services):
            if found := [each for service in services for each in of(service)]:
                self.is_partial |= any(
                    gap.fact.value not in ("publishes", "consumes") for each in services for gap in each.gaps
                )
                return found
        return []

    def _narrowed(self, facts: list[StoredFact], text_of: Callable[[StoredFact], str]) -> list[StoredFact]:
        """Those that have most of the subject. A subject that none has must at least come with a service."""

        def fit(each: StoredFact) -> int:
            matched = self._candidates.keywords.matched(set(terms(text_of(each))))
            return sum(matched.get(term, 0.0) >= _SURE_MATCH for term in self._subject)

        fits = [fit(each) for each in facts] if self._subject else []
        if best := max(fits, default=0):
            self.is_partial |= min(fits) < best
            return [each for each, own in zip(facts, fits, strict=True) if own == best]
        return facts if self._services or not (self._subject or self._candidates.services) else []

    def _endpoint(self, stored: StoredFact) -> Entry:
        fact = stored.fact
        # Other than a handler's whole body, a gateway's route is short, and all of it counts.
        last = fact.lines[1] if fact.owner == "gateway" else min(fact.lines[1], fact.line + _SIGNATURE_LINES)
        prefixes = (place for line in fact.context_lines for place in self._places(stored, (line, line)))
        return Entry(fact.name, (*self._places(stored, (fact.line, last)), *prefixes), _details(stored))

    def _places(self, stored: StoredFact, lines: tuple[int, int] | None = None) -> tuple[Place, ...]:
        first, last = lines or (stored.fact.line, stored.fact.line)
        return tuple(Place(str(each), (first, last)) for each in self._symbols.chunks(stored, first, last))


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


def _endpoints(service: Service) -> Sequence[StoredFact]:
    return service.endpoints


def _messages(service: Service) -> Sequence[Message]:
    return (*service.publishes, *service.consumes)


def _name(stored: StoredFact) -> str:
    return stored.fact.name


def _distinct(facts: Iterable[StoredFact], key: Callable[[StoredFact], str]) -> list[StoredFact]:
    first: dict[str, StoredFact] = {}
    for each in facts:
        first.setdefault(key(each), each)
    return list(first.values())[: _MOST_ENTRIES + 1]


def _details(stored: StoredFact) -> tuple[tuple[Detail, str], ...]:
    fact = stored.fact
    if fact.kind == "table":
        return (("columns", ", ".join(fact.members)),) if fact.members else ()
    details: tuple[tuple[Detail, str], ...] = (
        ("handler", "" if fact.name.endswith(f"/{fact.value}") else fact.value),
        ("takes", ", ".join(fact.takes)),
        ("returns", ", ".join(fact.returns)),
    )
    return tuple(detail for detail in details if detail[1])
