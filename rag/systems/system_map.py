"""The map of the systems in a scope, put together from the stored facts and kept until the base changes."""

import threading
from functools import partial

from istok.rag.facts import FactKind
from istok.rag.store.index.map_facts import facts_named, facts_of_kinds, files_in_search, map_version
from istok.rag.store.rows import Condition, Connection
from istok.rag.systems.assembly import assembled
from istok.rag.systems.services import Service, SystemMap

__all__ = ["Service", "SystemMap", "load_map"]

# Definitions, calls and constants, which are most of the facts, are looked up by name when they are needed.
_MAPPED_KINDS: tuple[FactKind, ...] = (
    "service", "module", "endpoint", "mount", "setting", "table", "link", "publishes", "consumes", "gap"
)  # fmt: skip
_CACHED_MAPS = 256
# The oldest maps go once all of them together rest on more facts than this.
_CACHED_FACTS = 500_000

_maps: dict[tuple[str, str], tuple[SystemMap, int]] = {}
_lock = threading.Lock()


def load_map(connection: Connection, scope: Condition | None) -> SystemMap:
    """Nothing outside the scope is read, so the map cannot give away even a name from there."""
    version = map_version(connection)
    if not version:
        return SystemMap()
    compiled = None if scope is None else scope.compile()
    key = (version, "" if compiled is None else f"{compiled} {compiled.params}")
    with _lock:
        found = _maps.pop(key, None)
    found = found or _built(connection, scope)
    with _lock:
        _maps[key] = found
        size = sum(facts for _, facts in _maps.values())
        for old in list(_maps)[:-1]:
            if old[0] != version or size > _CACHED_FACTS or len(_maps) > _CACHED_MAPS:
                size -= _maps.pop(old)[1]
    return found[0]


def _built(connection: Connection, scope: Condition | None) -> tuple[SystemMap, int]:
    facts = facts_of_kinds(connection, _MAPPED_KINDS, scope)
    find = partial(facts_named, connection, scope=scope)
    return assembled(facts, files_in_search(connection, scope), find), len(facts)
