"""The facts of many files, put together into services and kept until the base changes."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from more_itertools import map_reduce, unique_everseen

from istok.rag.chunking.roles import DOUBTFUL_FOLDER, is_source, role_of_path
from istok.rag.facts import FactKind, StoredFact
from istok.rag.store.index.map_facts import facts_named, facts_of_kinds, files_in_search, map_version
from istok.rag.store.rows import Condition, Connection
from istok.rag.systems.calls import add_calls, segments_of
from istok.rag.systems.code.mounts import imported, module_of, with_full_paths
from istok.rag.systems.code.routing import join
from istok.rag.systems.current import current_tables, with_chart_values
from istok.rag.systems.layout import Layout, is_code, is_grpc, is_proto
from istok.rag.systems.owners import FactFinder, Owners
from istok.rag.systems.queues import add_messages, named_messages
from istok.rag.systems.services import Blocks, Service, SystemMap, only
from istok.rag.systems.values import Values
from istok.rag.text.terms import name_key, name_words

__all__ = ["Service", "SystemMap", "load_map"]

# Definitions, calls and constants, which are most of the facts, are looked up by name when they are needed.
_MAPPED_KINDS: tuple[FactKind, ...] = (
    "service", "module", "endpoint", "mount", "setting", "table", "link", "publishes", "consumes", "gap"
)  # fmt: skip
_CACHED_MAPS = 256
# The oldest maps go once all of them together rest on more facts than this.
_CACHED_FACTS = 500_000
# The settings that put a prefix before all of a Spring service's paths, the outermost first.
_BASE_PATHS = (
    "server.servlet.context-path",
    "server.context-path",
    "spring.webflux.base-path",
    "spring.mvc.servlet.path",
)
# What a container is called that serves a kind of fact.
_CONTAINERS = {
    "gRPC": ("grpc", "rpc"),
    "endpoint": ("http", "rest", "api", "web", "gunicorn", "uvicorn"),
    "consumes": ("worker", "consumer"),
}

_maps: dict[tuple[str, str], tuple[SystemMap, int]] = {}
_lock = threading.Lock()


def load_map(connection: Connection, scope: Condition | None) -> SystemMap:
    """Nothing outside the scope is read, so the map cannot give away even a name from there."""
    if not (version := map_version(connection)):
        return SystemMap()
    compiled = None if scope is None else scope.compile()
    key = (version, "" if compiled is None else f"{compiled} {compiled.params}")
    with _lock:
        found = _maps.pop(key, None)
    if not found:
        facts = facts_of_kinds(connection, _MAPPED_KINDS, scope)
        find = partial(facts_named, connection, scope=scope)
        found = assembled(facts, files_in_search(connection, scope), find), len(facts)
    with _lock:
        _maps[key] = found
        size = sum(facts for _, facts in _maps.values())
        for old in list(_maps)[:-1]:
            if old[0] != version or size > _CACHED_FACTS or len(_maps) > _CACHED_MAPS:
                size -= _maps.pop(old)[1]
    return found[0]


def assembled(stored: Sequence[StoredFact], files: Iterable[tuple[str, str]], find: FactFinder) -> SystemMap:
    """`files` are uris, each with its path below its source."""
    facts = with_chart_values(_counted(stored))
    owners = Owners(Layout(files, facts), facts, find)
    values = Values(owners)
    sent = named_messages(owners, values)
    containers = map_reduce(owners.services, lambda each: each.folders[:1] or each)
    served: defaultdict[Service, list[StoredFact]] = defaultdict(list)
    for service in owners.services:
        for each in (*_endpoints(service, owners, values), *sent[service], *owners.facts(service, "gap")):
            served[_container(each, service, containers[service.folders[:1] or service])].append(each)
    shared_maps = {each.fact.config_maps[0] for each in owners.shared}
    for service in owners.services:
        service.endpoints = tuple(each for each in served[service] if each.fact.kind == "endpoint")
        holder = containers[service.folders[:1] or service][0]
        service.handlers = {each: at for each in service.endpoints if (at := _handler(each, holder, owners))}
        grpc_names = (each.fact.owner for each in service.endpoints if is_grpc(each))
        service.names += tuple(name for name in grpc_names if name_key(name) not in service.keys)
        service.settings = owners.facts(service, "setting")
        service.tables = current_tables(owners.facts(service, "table"))
        service.gaps = tuple(each for each in served[service] if each.fact.kind == "gap")
        read = {name for each in service.declarations for name in each.fact.config_maps}
        service.config_maps = tuple(sorted(shared_maps & read))
    add_messages(served)
    add_calls(owners, values)
    unowned = *_endpoints(None, owners, values), *owners.facts(None, "setting")
    return SystemMap(
        tuple(sorted(owners.services, key=lambda each: each.name.casefold())),
        (*unowned, *current_tables(owners.facts(None, "table"))),
        tuple(each for each in owners.shared if each.fact.kind == "setting"),
        *_places(owners),
    )


def _counted(facts: Sequence[StoredFact]) -> list[StoredFact]:
    """Tests and generated code are no part of a system, nor are the settings of tools, such as `.github`."""
    mounts = {
        it: it.fact.name.rpartition(":")[0] for it in facts if it.fact.kind == "mount" and is_source(it)
    }
    mounted = {f"{part}/" for module in mounts.values() for part in module.split("/")}
    modules = {found for each, module in mounts.items() if module for found in imported(each, module)}
    like_tests = tuple(each for each in modules if role_of_path(f"{each}/") == "test")
    kept = []
    doubted: dict[str, StoredFact] = {}
    for each in facts:
        path, fact = each.document.path, each.fact
        if "/." in f"/{path}" and not (fact.service or fact.is_variable or "env" in each.document.name):
            continue
        # What is only named like tests or vendored code counts if the program mounts its routes.
        is_own = is_source(each) or module_of(each).endswith(like_tests)
        doubtful = [] if is_own else DOUBTFUL_FOLDER.findall(path)
        if not is_own and role_of_path(DOUBTFUL_FOLDER.sub("", path)) != "source":
            continue
        if mounted.issuperset(doubtful):
            kept.append(each)
        elif fact.kind == "endpoint" and is_code(each):
            sentence = "Its folder is named like tests or vendored code, so its endpoints are left out."
            gap = each.changed(kind="gap", name=sentence, value="folder")
            doubted.setdefault(path[: path.index(doubtful[0])] + doubtful[0], gap)
    return [*kept, *doubted.values()]


def _endpoints(service: Service | None, owners: Owners, values: Values) -> list[StoredFact]:
    """Those in code first. Of a proto file's copies one is taken: the service's own, or else a shared one."""
    routed = owners.facts(service, "endpoint", "mount")
    in_code = list(filter(is_code, routed))
    # The base types of its controllers may lie in a library, and so may a function that is given its router.
    mounts = [each.fact for each in in_code if each.fact.kind == "mount"]
    bases = {name for fact in mounts for name in fact.takes}
    bases |= {fact.name.rpartition(":")[2] for fact in mounts if fact.name.endswith(")")}
    for each in owners.facts(None, "endpoint", "mount") if service and mounts else ():
        name = each.fact.name if each.fact.kind == "mount" else each.fact.owner
        # A library's function may also set the global prefix.
        is_called = name == "*" and service in dict(values.users(each))
        if is_called or (name in bases and owners.in_one_system(each, in_code[0])):
            in_code.append(each)
    base_path = _base_path(owners.facts(service, "setting")) if service else ""

    def fill(path: str, stated: StoredFact) -> str:
        is_below = base_path and stated.document.name.endswith((".java", ".kt"))
        return values.one(join(base_path, path) if is_below else path, stated, service)

    described = sorted(
        (each for each in routed if not is_code(each)),
        key=lambda each: {None: 1, service: 0}.get(owners.holder_of(each), 2),
    )
    distinct = unique_everseen(described, lambda each: (each.fact.name, is_proto(each) or each.uri))
    served = with_full_paths(in_code, fill)
    filled = (each.changed(name=values.one(each.fact.name, each, service)) for each in distinct)
    return served + [_with_prefix(each, served) if each.fact.owner == "OpenAPI" else each for each in filled]


def _with_prefix(described: StoredFact, served: Sequence[StoredFact]) -> StoredFact:
    """A description often lacks the prefix that the code puts before its paths."""
    method, path = described.fact.name.split(" ", 1)
    ending = segments_of(path)
    paths = (each.fact.name.partition(" ")[2] for each in served if each.fact.name.startswith(f"{method} /"))
    same = (each for each in paths if any(ending) and segments_of(each)[-len(ending) :] == ending)
    prefix = min(same, key=len, default="").rstrip("/").rsplit("/", len(ending))[0]
    return described.changed(name=f"{method} {prefix}{path}")


def _base_path(settings: Sequence[StoredFact]) -> str:
    """A deployment's value comes before the file's, and the default profile's before any other."""
    ordered = sorted(settings, key=lambda it: (not it.fact.service, it.fact.owner, len(it.document.name)))
    values = {name_key(each.fact.name): each.fact.value for each in reversed(ordered) if each.fact.value}
    return "".join(join("", values.get(name_key(key), "")).rstrip("/") for key in _BASE_PATHS)


def _handler(endpoint: StoredFact, service: Service, owners: Owners) -> StoredFact | None:
    """The definition that it names, where only one fits best."""
    holder, _, name = endpoint.fact.value.rpartition(".")
    if endpoint.fact.owner == "gateway" or not name.isidentifier():
        return None
    kind = "grpc" if is_proto(endpoint) else "http"
    about = set(name_words(f"{holder} {endpoint.fact.owner} {kind} server handler controller"))

    def fit(each: StoredFact) -> tuple[int, ...]:
        owner, is_near = each.fact.owner, each.document == endpoint.document
        shared = len(about.intersection(name_words(f"{owner} {each.document.path}")))
        return owner in endpoint.fact.labels, bool(holder) and owner == holder, is_near, shared

    fits = map_reduce(filter(is_code, owners.facts_named("definition", name, service)), fit)
    return best[0] if fits and len(best := fits[max(fits)]) == 1 else None


def _container(stored: StoredFact, service: Service, containers: Sequence[Service]) -> Service:
    """Among containers of one folder, an endpoint or a consumer goes to the one that is named for it."""
    kind = "gRPC" if is_grpc(stored) else stored.fact.kind
    if kind not in _CONTAINERS or service is not containers[0] or not containers[1:]:
        return service
    words = {
        each: {*name_words(" ".join(f"{it.fact.service} {it.fact.command}" for it in each.declarations))}
        for each in containers
    }
    about = {*_CONTAINERS[kind], *name_words(stored.document.uri.removeprefix(service.folders[0]))}
    about -= set.intersection(*words.values())
    return max(containers, key=lambda each: len(words[each] & about))


def _places(owners: Owners) -> tuple[Blocks, dict[str, Service | None]]:
    """A file that is about several services is none's, whichever folder it lies in."""
    blocks: Blocks = defaultdict(list)
    about: defaultdict[str, set[Service]] = defaultdict(set)
    for service in owners.services:
        for each in service.declarations:
            if each.fact.service:
                blocks[each.document.uri].append((each.fact.lines, service))
                about[each.document.uri].add(service)
        for each in filter(is_proto, owners.facts(service, "endpoint")):
            about[each.document.uri].add(service)
            for symbol in (each.fact.owner, *each.fact.takes, *each.fact.returns):
                about[f"{each.document.uri}#{symbol}"].add(service)
    return blocks, {**owners.folders, **owners.files, **{at: only(found) for at, found in about.items()}}
