"""Following the map from a name to its definition and its calls, within a scope."""

from collections.abc import Iterable
from typing import NamedTuple

from rapidfuzz.distance import Prefix

from istok.rag.chunking.roles import is_source
from istok.rag.facts import StoredFact
from istok.rag.store.index.map_facts import facts_named
from istok.rag.store.rows import Condition, Connection

_MOST_FACTS = 300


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
