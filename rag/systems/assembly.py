"""The facts of many files, put together into services."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from istok.rag.facts import FactKind, StoredFact
from istok.rag.systems.calls import Calls, distance
from istok.rag.systems.code.routing import UNKNOWN
from istok.rag.systems.current import current_tables, with_prefixes
from istok.rag.systems.helm import with_chart_values
from istok.rag.systems.layout import Layout, is_code
from istok.rag.systems.owners import FactFinder, Owners, is_proto
from istok.rag.systems.projects import Draft
from istok.rag.systems.queues import joined, with_names
from istok.rag.systems.roles import DOUBTFUL_FOLDER, role_of_path
from istok.rag.systems.served import by_container, endpoints_of, handlers_of
from istok.rag.systems.services import Link, Places, Service, SystemMap, gap
from istok.rag.systems.values import Values
from istok.rag.text.names import name_key
from istok.rag.uris import decode


def assembled(stored: Sequence[StoredFact], files: Iterable[tuple[str, str]], find: FactFinder) -> SystemMap:
    """`files` are uris, each with its path below its source."""
    facts = with_chart_values(_counted(stored))
    layout = Layout(files, {each.document.uri for each in facts if each.fact.owner == "compose"})
    owners = Owners(layout, facts, find)
    owned, shared = _by_owner(facts, owners)
    values = Values(owners, lambda draft: _of_kind(owned[draft], "setting"))
    names = _distinct_names(owners.services)
    endpoints = {draft: endpoints_of(draft, owned, owners, values) for draft in (*names, None)}
    handlers = {draft: handlers_of(endpoints[draft], draft, owners) for draft in names}
    sent = with_names(dict(owned), owners, values)
    by_container(owners.services, endpoints, sent)
    messages = joined(sent, names)
    calls = Calls(owners, values, owned, endpoints)
    links = {draft: calls.of(draft, names) for draft in names}
    callers: defaultdict[str, list[Link]] = defaultdict(list)
    for link in sorted((link for inner, _ in links.values() for link in inner), key=distance):
        callers[link.target].append(link)
    all_handlers = {endpoint: handler for own in handlers.values() for endpoint, handler in own.items()}
    shared_maps = {each.fact.config_maps[0] for each in shared}
    services = {
        draft: Service(
            name,
            aliases=_aliases(name, draft),
            folders=tuple(dict.fromkeys(draft.folders)),
            declarations=tuple(draft.declarations),
            endpoints=tuple(endpoints[draft]),
            settings=_of_kind(owned[draft], "setting"),
            tables=current_tables(_of_kind(owned[draft], "table")),
            calls=tuple(links[draft][0]),
            callers=tuple(callers[name]),
            publishes=tuple(each for each in messages[draft] if each.stated.fact.kind == "publishes"),
            consumes=tuple(each for each in messages[draft] if each.stated.fact.kind == "consumes"),
            outside=tuple(links[draft][1]),
            handlers={each: all_handlers[each] for each in endpoints[draft] if each in all_handlers},
            gaps=_of_kind((*owned[draft], *sent.get(draft, ())), "gap"),
            config_maps=tuple(
                shared_maps & {key for each in draft.declarations for key in each.fact.config_maps}
            ),
            kind=draft.kind,
        )
        for draft, name in sorted(names.items(), key=lambda pair: pair[1].casefold())
    }
    unowned = (
        *endpoints[None],
        *_of_kind(owned[None], "setting"),
        *current_tables(_of_kind(owned[None], "table")),
    )
    return SystemMap(
        tuple(services.values()), unowned, _places(owners, owned, services), _of_kind(shared, "setting")
    )


def _counted(facts: Sequence[StoredFact]) -> list[StoredFact]:
    """Tests and generated code are no part of a system, nor are the settings of tools, such as `.github`."""
    mounted = {
        f"{part}/"
        for each in facts
        if each.fact.kind == "mount" and role_of_path(each.document.path) == "source"
        for part in each.fact.name.rpartition(":")[0].split("/")
    }
    kept = []
    doubted: dict[str, StoredFact] = {}
    for each in facts:
        path, fact = each.document.path, each.fact
        *folders, name = path.split("/")
        is_hidden = any(folder.startswith(".") for folder in folders) or name.startswith(".")
        if is_hidden and not (fact.service or fact.is_variable or "env" in name):
            continue
        # A folder that is only named like tests or vendored code counts if the program mounts its routes.
        doubtful = [] if role_of_path(path) == "source" else DOUBTFUL_FOLDER.findall(path)
        if role_of_path(DOUBTFUL_FOLDER.sub("", path) if doubtful else path) != "source":
            continue
        if mounted.issuperset(doubtful):
            kept.append(each)
        elif fact.kind == "endpoint" and is_code(name):
            sentence = "Its folder is named like tests or vendored code, so its endpoints are left out."
            doubted.setdefault(path[: path.index(doubtful[0])] + doubtful[0], gap(each, "folder", sentence))
    return [*kept, *doubted.values()]


def _by_owner(
    facts: Sequence[StoredFact], owners: Owners
) -> tuple[defaultdict[Draft | None, list[StoredFact]], list[StoredFact]]:
    """And the facts of shared ConfigMaps, of which each service gets only those that it reads."""
    owned: defaultdict[Draft | None, list[StoredFact]] = defaultdict(list)
    shared: defaultdict[str, list[StoredFact]] = defaultdict(list)
    for each in facts:
        if each.fact.kind != "service" and each.fact.config_maps and len(owners.readers_of(each)) > 1:
            shared[name_key(each.fact.owner if each.fact.kind == "link" else each.fact.name)].append(each)
        else:
            owned[owners.of(each)].append(each)
    for draft in owners.services:
        owned[draft] = with_prefixes(owned[draft])
        read = (
            name_key(name.partition(":")[0])
            for each in _of_kind(owned[draft], "setting")
            for name in (each.fact.name, *each.fact.members, *UNKNOWN.findall(each.fact.value))
        )
        owned[draft] += [
            each
            for key in dict.fromkeys(read)
            for each in shared.get(key, ())
            if draft in owners.readers_of(each)
        ]
    return owned, [each for alike in shared.values() for each in alike]


def _of_kind(facts: Sequence[StoredFact], *kinds: FactKind) -> tuple[StoredFact, ...]:
    return tuple(each for each in facts if each.fact.kind in kinds)


def _distinct_names(drafts: Sequence[Draft]) -> dict[Draft, str]:
    """Namesakes get as many of the folders above them as it takes to tell them apart."""
    names = {draft: draft.names[0] for draft in drafts}
    for depth in range(1, 20):
        counts = Counter(map(_path_key, names.values()))
        systems = Counter((draft.system, name_key(draft.names[0])) for draft in drafts)
        alike = [draft for draft, name in names.items() if counts[_path_key(name)] > 1]
        if not alike:
            break
        for draft in alike:
            is_alone = systems[draft.system, name_key(draft.names[0])] == 1
            place = draft.system if is_alone or not draft.folders else draft.folders[0]
            place = draft.home or place
            above = decode(place).removesuffix(f"/{draft.names[0]}").split("/")
            names[draft] = "/".join([*above[-depth:], draft.names[0]])
    return names


def _path_key(name: str) -> tuple[str, ...]:
    return tuple(map(name_key, name.split("/")))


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
