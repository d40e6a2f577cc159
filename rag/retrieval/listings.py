"""Lists that come from the map: endpoints, their contracts, variables, tables, callers and dependencies."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from istok.rag.facts import StoredFact
from istok.rag.retrieval.intents import asking_terms
from istok.rag.retrieval.mentions import spelled_out
from istok.rag.retrieval.ranking import Ranking
from istok.rag.retrieval.symbols import Symbols
from istok.rag.store.rows import Condition
from istok.rag.systems.system_map import Link, Service
from istok.rag.text.terms import terms, token_terms, tokens
from istok.rag.values import Detail, Entry, Place

LISTS = ("endpoints", "contract", "variables", "tables", "callers", "dependencies")

# Far more than a context holds, and few enough to look up quickly.
_MOST_ENTRIES = 60
_PLACES_A_LINK = 2
_SIGNATURE_LINES = 3
_SURE_MATCH = 0.5


def listing_of(
    connection: sa.Connection, ranking: Ranking, scope: Condition | None, label: str
) -> list[Entry]:
    """Nothing when the map has no such list for what the question names."""
    lister = _Lister(connection, ranking, scope, label)
    entries: list[Entry] = getattr(lister, label)()
    return [entry for entry in entries if entry.places]


class _Lister:
    def __init__(
        self, connection: sa.Connection, ranking: Ranking, scope: Condition | None, label: str
    ) -> None:
        self._ranking, self._candidates = ranking, ranking.candidates
        self._system = self._candidates.system
        self._symbols = Symbols(connection, scope)
        self._services = [service for service, _ in self._candidates.services]
        self._spelled_out = spelled_out(ranking.query, self._candidates.keywords, self._system.services)
        # What is left of the question without its asking and its services: «по заказам», `pets`, `GetQuote`.
        self._subject = set(self._candidates.terms_beside_services()) - asking_terms(label)

    def endpoints(self) -> list[Entry]:
        found = self._narrowed(self._facts("endpoint"), lambda each: f"{each.fact.name} {each.fact.value}")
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
            (each for each in self._facts("endpoint") if each.chunk_id in scores), key=fit, default=None
        )
        if best is None:
            return []
        types = self._symbols.definitions(best.fact.takes or best.fact.returns, near=best)
        shown = [
            Entry(each.fact.name, self._places(each, each.fact.lines), shows_lines=True) for each in types
        ]
        return [self._endpoint(best), *shown] if shown else []

    def variables(self) -> list[Entry]:
        settings = self._facts("setting")
        found = self._narrowed([each for each in settings if each.fact.is_variable] or settings, _name)
        stating_values = sorted(found, key=lambda each: "{{" in each.fact.value)
        return [
            Entry(
                "=".join(filter(None, (each.fact.name, each.fact.value))), self._places(each, each.fact.lines)
            )
            for each in _distinct(stating_values, _name)
        ]

    def tables(self) -> list[Entry]:
        tables = self._facts("table")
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
                for each in calls[:_MOST_ENTRIES]
            ]
        return self._links(self._of_named("callers"))

    def dependencies(self) -> list[Entry]:
        return self._links(self._of_named("calls"))

    def _links(self, links: Sequence[Link]) -> list[Entry]:
        by_pair: dict[str, list[StoredFact]] = {}
        for link in links:
            by_pair.setdefault(f"{link.source} → {link.target}", []).append(link.stated)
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
            for pair, stated in list(by_pair.items())[:_MOST_ENTRIES]
        ]

    def _facts(self, kind: str) -> list[StoredFact]:
        """Those of the named services. If these have none, as a database has no endpoints, those of all."""
        unowned = [each for each in self._system.unowned if each.fact.kind == kind]
        if own := self._of_named(f"{kind}s"):
            return own
        self._services = []
        return [*_gathered(self._system.services, f"{kind}s"), *unowned]

    def _of_named(self, field: str) -> list[Any]:
        """Similar names count only if the very one has none, as when `orders-db` holds the tables."""
        return _gathered(self._spelled_out, field) or _gathered(self._services, field)

    def _narrowed(self, facts: list[StoredFact], text_of: Callable[[StoredFact], str]) -> list[StoredFact]:
        """Those that have most of the subject. A subject that none has must at least come with a service."""

        def fit(each: StoredFact) -> int:
            matched = self._candidates.keywords.matched(set(terms(text_of(each))))
            return sum(matched.get(term, 0.0) >= _SURE_MATCH for term in self._subject)

        fits = [fit(each) for each in facts] if self._subject else []
        if best := max(fits, default=0):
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


def _gathered(services: Iterable[Service], field: str) -> list[Any]:
    return [each for service in services for each in getattr(service, field)]


def _name(stored: StoredFact) -> str:
    return stored.fact.name


def _distinct(facts: Iterable[StoredFact], key: Callable[[StoredFact], str]) -> list[StoredFact]:
    first: dict[str, StoredFact] = {}
    for each in facts:
        first.setdefault(key(each), each)
    return list(first.values())[:_MOST_ENTRIES]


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
