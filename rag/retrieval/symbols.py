"""Following the map from a name to its definition and its calls, within a scope."""

from collections.abc import Iterable

from rapidfuzz.distance import Prefix

from istok.rag.facts import StoredFact
from istok.rag.store.index.map_facts import chunks_at, facts_named
from istok.rag.store.rows import Condition, Connection
from istok.rag.systems.roles import role_of_path

_MOST_FACTS = 300


class Symbols:
    def __init__(self, connection: Connection, scope: Condition | None) -> None:
        self._connection, self._scope = connection, scope

    def definitions(self, names: Iterable[str], near: StoredFact) -> list[StoredFact]:
        """For each name, the definition that lies closest to `near` in its repository."""
        wanted = list(dict.fromkeys(name.rpartition(".")[2] for name in names))
        best: dict[str, StoredFact] = {}

        def distance(each: StoredFact) -> tuple[bool, int]:
            return not _is_source(each), -Prefix.similarity(each.document.uri, near.document.uri)

        for each in sorted(
            facts_named(self._connection, "definition", wanted, self._scope, _MOST_FACTS), key=distance
        ):
            if each.document.repository == near.document.repository:
                best.setdefault(each.fact.name, each)
        return [best[name] for name in wanted if name in best]

    def calls(self, names: Iterable[str]) -> list[StoredFact]:
        """Calls from tests and generated code count only where there are no others."""
        found = facts_named(self._connection, "call", names, self._scope, _MOST_FACTS)
        return list(filter(_is_source, found)) or found

    def chunks(self, stored: StoredFact, first: int, last: int) -> list[int]:
        if first == last == stored.fact.line:
            return [stored.chunk_id]
        return chunks_at(self._connection, stored.document.uri, first, last)


def _is_source(stored: StoredFact) -> bool:
    return role_of_path(stored.document.path) == "source"
