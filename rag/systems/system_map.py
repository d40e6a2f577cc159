"""The map of the systems in a scope, put together from the stored facts and kept until the base changes."""

import threading
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import PurePosixPath

import sqlalchemy as sa

from istok.rag.chunking.grammars import GRAMMARS
from istok.rag.facts import FactKind, StoredFact
from istok.rag.store.map_facts import facts_named, facts_of_kinds, files_in_search, map_version
from istok.rag.store.rows import Condition
from istok.rag.systems.code.mounts import with_full_paths
from istok.rag.systems.helm import with_chart_values
from istok.rag.systems.layout import Layout, name_key
from istok.rag.systems.owners import Owners, is_proto
from istok.rag.systems.projects import Draft
from istok.rag.systems.roles import role_of_path
from istok.rag.systems.services import Link, Places, Service, SystemMap
from istok.rag.uris import decode

__all__ = ["Link", "Service", "SystemMap", "load_map"]

# Definitions and calls, which are most of the facts, are looked up by name when they are needed.
_MAPPED_KINDS: tuple[FactKind, ...] = ("service", "module", "endpoint", "mount", "setting", "table", "link")
_CACHED_MAPS = 16
_EMPTY = SystemMap()

_maps: dict[tuple[str, str], SystemMap] = {}
_lock = threading.Lock()


def load_map(connection: sa.Connection, scope: Condition | None) -> SystemMap:
    """Nothing outside the scope is read, so the map cannot give away even a name from there."""
    version = map_version(connection)
    if not version:
        return _EMPTY
    compiled = None if scope is None else scope.compile()
    key = (version, "" if compiled is None else f"{compiled} {compiled.params}")
    with _lock:
        found = _maps.pop(key, None)
    found = found or _built(connection, scope)
    with _lock:
        _maps[key] = found
        for old in [*(each for each in _maps if each[0] != version), *list(_maps)[:-_CACHED_MAPS]]:
            _maps.pop(old, None)
    return found


def _built(connection: sa.Connection, scope: Condition | None) -> SystemMap:
    facts = with_chart_values(
        [each for each in facts_of_kinds(connection, _MAPPED_KINDS, scope) if _counts(each)]
    )
    if not facts:
        return _EMPTY
    compose_files = {each.document.uri for each in facts if each.fact.owner == "compose"}
    layout = Layout(files_in_search(connection, scope), compose_files)
    owners = Owners(layout, facts, partial(facts_named, connection, scope=scope))
    owned: defaultdict[Draft | None, list[StoredFact]] = defaultdict(list)
    for each in facts:
        for owner in owners.of(each) or (None,):
            owned[owner].append(each)

    names = _distinct_names(owners.services)
    calls: defaultdict[str, list[Link]] = defaultdict(list)
    callers: defaultdict[str, list[Link]] = defaultdict(list)
    for link in _links(owners, owned, names):
        calls[link.source].append(link)
        callers[link.target].append(link)
    services = {
        draft: Service(
            name,
            aliases=_aliases(name, draft),
            folders=tuple(dict.fromkeys(draft.folders)),
            declarations=tuple(draft.declarations),
            endpoints=_endpoints(owned[draft], draft, owners),
            settings=_of_kind(owned[draft], "setting"),
            tables=_of_kind(owned[draft], "table"),
            calls=tuple(calls[name]),
            callers=tuple(callers[name]),
        )
        for draft, name in sorted(names.items(), key=lambda pair: pair[1].casefold())
    }
    unowned = (*_endpoints(owned[None], None, owners), *_of_kind(owned[None], "setting", "table"))
    return SystemMap(tuple(services.values()), unowned, _places(owners, owned, services))


def _counts(stored: StoredFact) -> bool:
    """Tests and generated code are no part of a system, nor are the settings of tools, such as `.github`."""
    *folders, name = stored.document.path.split("/")
    is_hidden = any(folder.startswith(".") for folder in folders) or name.startswith(".")
    is_of_a_tool = is_hidden and not (stored.fact.service or stored.fact.is_variable or "env" in name)
    return not is_of_a_tool and role_of_path(stored.document.path) == "source"


def _of_kind(facts: Sequence[StoredFact], *kinds: FactKind) -> tuple[StoredFact, ...]:
    return tuple(each for each in facts if each.fact.kind in kinds)


def _endpoints(facts: Sequence[StoredFact], draft: Draft | None, owners: Owners) -> tuple[StoredFact, ...]:
    """Those in code first. Of a proto file's copies one is taken: the service's own, or else a shared one."""
    routed = _of_kind(facts, "endpoint", "mount")
    described = [each for each in routed if is_proto(each) or each.fact.owner in ("OpenAPI", "gateway")]
    in_code = [
        each for each in routed if not is_proto(each) and each.fact.owner not in ("OpenAPI", "gateway")
    ]

    def distance(stored: StoredFact) -> tuple[bool, bool]:
        holder = owners.holder_of(stored.document.uri)
        return holder is not draft, holder is not None

    distinct: dict[tuple[str, str, str], StoredFact] = {}
    for each in sorted(described, key=distance):
        distinct.setdefault((each.fact.name, each.fact.owner, "" if is_proto(each) else each.uri), each)
    return (*with_full_paths(in_code), *distinct.values())


def _links(
    owners: Owners, owned: Mapping[Draft | None, list[StoredFact]], names: Mapping[Draft, str]
) -> list[Link]:
    links = {}
    for source, name in names.items():
        for each in _used_links(owned.get(source, ())):
            target = owners.meant_by(each.fact.name, each)
            if target and target is not source:
                links[name, names[target], each.uri] = Link(name, names[target], each)

    def distance(link: Link) -> tuple[bool, bool, bool]:
        fact, file = link.stated.fact, link.stated.document.name
        is_deployment = bool(fact.service or fact.config_maps) or file.startswith("values")
        is_setting = file.endswith((".yml", ".yaml", ".json", ".properties")) or "env" in file.split(".")
        return is_deployment, is_setting and ".routes" not in fact.owner, fact.owner == "depends_on"

    return sorted(links.values(), key=distance)


def _used_links(facts: Sequence[StoredFact]) -> list[StoredFact]:
    """One ConfigMap often holds every address for all. If the code reads some of them, only those count."""
    read = {
        each.fact.name
        for each in _of_kind(facts, "setting")
        if PurePosixPath(each.document.name).suffix in GRAMMARS
    }
    links = _of_kind(facts, "link")
    known = {each.fact.config_maps for each in links if each.fact.config_maps and each.fact.owner in read}
    return [each for each in links if each.fact.config_maps not in known or each.fact.owner in read]


def _distinct_names(drafts: Sequence[Draft]) -> dict[Draft, str]:
    """Namesakes get as many of the folders above them as it takes to tell them apart."""
    names = {draft: draft.names[0] for draft in drafts}
    for depth in range(1, 20):
        counts = Counter(map(name_key, names.values()))
        systems = Counter((draft.system, name_key(draft.names[0])) for draft in drafts)
        alike = [draft for draft, name in names.items() if counts[name_key(name)] > 1]
        if not alike:
            break
        for draft in alike:
            is_alone = systems[draft.system, name_key(draft.names[0])] == 1
            place = draft.system if is_alone or not draft.folders else draft.folders[0]
            above = decode(place).removesuffix(f"/{draft.names[0]}").split("/")
            names[draft] = "/".join([*above[-depth:], draft.names[0]])
    return names


def _aliases(name: str, draft: Draft) -> tuple[str, ...]:
    return tuple(alias for alias in dict.fromkeys(draft.names) if alias and alias != name)


def _places(
    owners: Owners, owned: Mapping[Draft | None, list[StoredFact]], services: Mapping[Draft, Service]
) -> Places:
    blocks: defaultdict[str, list[tuple[tuple[int, int], Service]]] = defaultdict(list)
    symbols: dict[tuple[str, str], Service | None] = {}
    about: defaultdict[str, set[Service]] = defaultdict(set)
    for draft, service in services.items():
        for each in draft.declarations:
            if each.fact.service:
                blocks[each.document.uri].append((each.fact.lines, service))
                about[each.document.uri].add(service)
        for each in filter(is_proto, owned.get(draft, ())):
            about[each.document.uri].add(service)
            for symbol in (each.fact.owner, *each.fact.takes, *each.fact.returns):
                key = (each.document.uri, symbol)
                symbols[key] = service if symbols.get(key, service) is service else None
    prefixes: dict[str, Service | None] = {
        prefix: services[draft] if draft else None
        for prefix, draft in {**owners.folders, **owners.files}.items()
    }
    prefixes |= {uri: each.pop() if len(each) == 1 else None for uri, each in about.items()}
    return Places(dict(blocks), symbols, prefixes)
