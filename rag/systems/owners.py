"""Which service each fact belongs to, and which service a name or an address means."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from more_itertools import map_reduce

from istok.rag import uris
from istok.rag.chunking.roles import is_source
from istok.rag.facts import ROLES, FactKind, StoredFact
from istok.rag.systems.code.routing import UNKNOWN, Role
from istok.rag.systems.current import with_prefixes
from istok.rag.systems.discovery import discover
from istok.rag.systems.layout import Layout, is_code, is_proto, nearest, parent, resolved
from istok.rag.systems.services import Service, name_core, only
from istok.rag.text.terms import name_key

# Looks up facts of a kind by their names, within the scope.
FactFinder = Callable[[FactKind, Iterable[str]], list[StoredFact]]

# Below these a host's first label is a service's name, which it is not in `api.github.com`.
_INNER_DOMAINS = frozenset(("svc", "local", "internal", "consul", "default"))


def is_inner_host(host: str) -> bool:
    return not _INNER_DOMAINS.isdisjoint(host.split(".")[1:])


def keys_read(settings: Iterable[StoredFact]) -> Collection[str]:
    """Their names, the ConfigMap keys that they stand for, and the variables in their values."""
    facts = (each.fact for each in settings)
    names = (name for fact in facts for name in (fact.name, *fact.members, *UNKNOWN.findall(fact.value)))
    return dict.fromkeys(name_key(name.partition(":")[0]) for name in names)


class Owners:
    """The services with their facts. Those of libraries and of nobody are under None."""

    def __init__(self, layout: Layout, facts: Sequence[StoredFact], find: FactFinder) -> None:
        self.layout = layout
        self._find: FactFinder = lambda kind, names: list(filter(is_source, find(kind, names)))
        self._found: dict[tuple[FactKind, str], dict[Service | None, list[StoredFact]]] = {}
        protos = map_reduce(filter(is_proto, facts), lambda each: (layout.system_of(each), each.fact.owner))
        stubs = [each for each in facts if "gRPC" in each.fact.members]
        talkers = [each for each in facts if each.fact.kind in ROLES]
        servers = [each for each in facts if each.fact.members == (Role.SERVES,)]
        self._implemented = map_reduce(servers, lambda each: name_key(each.fact.name))
        self.services, self.folders = discover(layout, facts, [*talkers, *stubs, *servers])
        self._alike: defaultdict[str, list[Service]] = defaultdict(list)
        self._declared: dict[tuple[str, str], Service] = {}
        self._readers: defaultdict[tuple[str, str], set[Service]] = defaultdict(set)
        self._mounted: dict[str, Service] = {}
        for service in self.services:
            self._index(service)
        self.files = self._files_named_after_services(facts)
        self._clients = {(self.holder_of(each), name_key(each.fact.name)) for each in stubs}
        made = (each for each in servers if not each.fact.value or self.facts_named("call", each.fact.value))
        self._registered = map_reduce(made, lambda each: name_key(each.fact.name))
        registrations = (each for _, name in protos for each in self._registered.get(name_key(name), ()))
        self._registering = set(map(self.holder_of, registrations))
        self._servers = {key: self._grpc_server(methods) for key, methods in protos.items()}
        # The facts of ConfigMaps that several services read.
        self.shared = [each for each in facts if len(self._readers_of(each)) > 1]
        self._owned = map_reduce((each for each in facts if len(self._readers_of(each)) < 2), self._owner_of)
        by_key = map_reduce(self.shared, lambda it: name_key(it.fact.owner or it.fact.name))
        for service in self.services:
            self._owned[service] = with_prefixes(self._owned.get(service, ()))
            read = (each for key in keys_read(self.facts(service, "setting")) for each in by_key.get(key, ()))
            self._owned[service] += [each for each in read if service in self._readers_of(each)]

    def facts(self, service: Service | None, *kinds: FactKind) -> tuple[StoredFact, ...]:
        return tuple(each for each in self._owned.get(service, ()) if each.fact.kind in kinds)

    def facts_named(self, kind: FactKind, name: str, service: Service | None = None) -> list[StoredFact]:
        """Those outside tests. Given a service, only its own and those of libraries."""
        if (kind, name) not in self._found:
            self._found[kind, name] = map_reduce(self._find(kind, [name]), self.holder_of)
        found = self._found[kind, name]
        return [each for owner in ((service, None) if service else found) for each in found.get(owner, ())]

    def holder_of(self, stored: StoredFact) -> Service | None:
        """The service with the deepest folder that holds its file."""
        return self.folders.get(nearest(stored.document.uri, self.folders))

    def has_code(self, service: Service) -> bool:
        return service.kind == "own" and any(self.layout.code[folder] for folder in service.folders)

    def in_one_system(self, one: StoredFact, other: StoredFact) -> bool:
        return self.layout.system_of(one) == self.layout.system_of(other)

    def meant_by(self, name: str, stated: StoredFact, *, exactly: bool = False) -> Service | None:
        """The service that a host or a client's name means where it is stated."""
        name = name.partition(".")[0] if is_inner_host(name) else name
        key, system, uri = name_key(name), self.layout.system_of(stated), stated.document.uri
        alike = self._alike.get(name_core(name), [])
        named = [each for each in alike if key in each.keys]
        near = [each for each in named if each.system == system]
        found = (
            [each for each in named if any(own.document.uri == uri for own in each.declarations)]
            or [each for each in named if each.home and uris.within(uri, each.home)]
            or [each for each in near if not each.home]
            or near
            # Another system's `db` or `redis` is its own affair, unless it only deploys what others share.
            or [each for each in named if self.has_code(each) or not self.layout.code[each.system]]
            or [each for each in alike if each.system == system and not exactly and "." not in name]
        )
        return only([each for each in found if name_key(each.names[0]) == key] or found)

    def _index(self, service: Service) -> None:
        for core in set(map(name_core, service.keys)):
            self._alike[core].append(service)
        for each in service.declarations:
            fact = each.fact
            place = parent(each.document.uri) if fact.owner == "Chart" else each.document.uri
            self._declared[place, fact.service] = service
            for name in fact.config_maps:
                self._readers[self.layout.system_of(each), name].add(service)
            for path in (resolved(each, path) for path in (*fact.volumes, parent(fact.dockerfile))):
                if path and not self.layout.code[path] and service.kind != "monitoring":
                    self._mounted.setdefault(path, service)

    def _readers_of(self, stored: StoredFact) -> set[Service]:
        """The services that read the ConfigMap that holds a fact."""
        names = () if stored.fact.service else stored.fact.config_maps
        return self._readers[self.layout.system_of(stored), names[0]] if names else set()

    def _owner_of(self, stored: StoredFact) -> Service | None:
        fact, uri, name = stored.fact, stored.document.uri, stored.document.name
        if fact.service:
            return self._declared.get((uri, fact.service))
        if fact.config_maps:
            return only(self._readers_of(stored))
        if is_proto(stored):
            return self._servers[self.layout.system_of(stored), fact.owner]
        if name.startswith("values") and not is_code(stored):
            key = (fact.owner if fact.kind == "link" else fact.name).partition(".")[0]
            return self.meant_by(key, stored, exactly=True) or self._declared.get((parent(uri), ""))
        holder, mounter = self.holder_of(stored), self._mounted.get(nearest(uri, self._mounted))
        # A proxy's configuration is of the container that mounts it, even within another's folder.
        return self.files.get(uri, (mounter or holder) if ".conf" in name else (holder or mounter))

    def _files_named_after_services(self, facts: Sequence[StoredFact]) -> dict[str, Service | None]:
        """Such as a config server's `billing.yml`, or `api/billing.yaml` in a folder of descriptions."""
        files: dict[str, Service | None] = {}
        for uri, each in {each.document.uri: each for each in facts}.items():
            if uri.endswith((".yml", ".yaml", ".json", ".properties", ".sql")):
                named = self.meant_by(each.document.stem, each, exactly=True)
                files[uri] = named if named and self.has_code(named) else None
        # One such file within a service, as `config/auth.yml`, is that service's own. Where there are more,
        # the folder is kept for others, and so are its other files.
        counts = Counter(parent(uri) for uri, named in files.items() if named)
        return {
            uri: named
            for uri, named in files.items()
            if (counts[parent(uri)] > 1 and parent(uri) not in self.folders)
            or (named and not nearest(uri, self.folders))
        }

    def _grpc_server(self, methods: Sequence[StoredFact]) -> Service | None:
        """The service that registers it, bears its name, implements it, or has its only copy."""
        stated, name = methods[0], methods[0].fact.owner
        system, wanted = self.layout.system_of(stated), {each.fact.value.casefold() for each in methods}
        defined = map_reduce(self._find("definition", wanted), self.holder_of)
        implementing = [it for it in defined if {each.fact.name.casefold() for each in defined[it]} >= wanted]
        holders = [self.holder_of(stated)] if len({each.document for each in methods}) == 1 else []
        registered = self._registered.get(name_key(name))
        # A program that is seen to register its other servers leaves this one unused.
        idle = set() if registered else self._registering

        def the_one(services: Iterable[Service | None]) -> Service | None:
            # Only a repository of contracts has its servers elsewhere.
            near = (it for it in services if it and (it.system == system or not self.layout.code[system]))
            return only(set(near) - idle)

        return (
            the_one(map(self.holder_of, registered or self._implemented.get(name_key(name), [])))
            or the_one([self.meant_by(name, stated, exactly=True)])
            # A client's wrapper defines the same methods, and a client has a copy of the file.
            or the_one(each for each in implementing if (each, name_key(name)) not in self._clients)
            or only({self.meant_by(name, stated)} - idle)
            or only(each for each in {*holders} - idle if (each, name_key(name)) not in self._clients)
        )
