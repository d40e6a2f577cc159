"""Full paths for endpoints whose routers are mounted in other files."""

from collections.abc import Sequence

from istok.rag.systems.facts import StoredFact


def with_full_paths(facts: Sequence[StoredFact]) -> list[StoredFact]:
    """The endpoints among one service's facts."""
    return [stored for stored in facts if stored.fact.kind == "endpoint"]
