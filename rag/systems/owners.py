"""Which service each fact belongs to, and which service a name or an address means."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from istok.rag import uris
from istok.rag.facts import FactKind, StoredFact
from istok.rag.systems.deployments import deployed_services, resolved
from istok.rag.systems.layout import Layout, nearest, parent, repository_of, upwards
from istok.rag.systems.projects import Draft, Projects
from istok.rag.systems.roles import role_of_path
from istok.rag.text.names import name_key

# Looks up facts of a kind by their names, within the scope.
FactFinder = Callable[[FactKind, Iterable[str]], list[StoredFact]]

# Below these a host's first label is a service's name, which it is not in `api.github.com`.
_INNER_DOMAINS = frozenset(("svc", "local", "internal", "consul", "default"))


def is_inner_host(host: str) -> bool:
    return not _INNER_DOMAINS.isdisjoint(host.split(".")[1:])


def is_proto(stored: StoredFact) -> bool:
    return stored.document.name.lower().endswith(".proto")


class Owners:
    def __init__(self, layout: Layout, facts: Sequence[StoredFact], find: FactFinder) -> None:
        self._layout, self._find = layout, find
        self._found: dict[tuple[FactKind, str], dict[Draft | None, list[StoredFact]]] = {}
        deployed: list[StoredFact] = []
        built: list[StoredFact] = []
        for each in facts:
            if each.fact.kind in ("service", "module"):
                # A config server's `billing.yml` names the application, but lies in another's folder.
                is_remote = each.fact.owner == "Spring" and not each.document.name.startswith(
                    ("application", "bootstrap")
                )
                (deployed if each.fact.service or each.fact.owner == "Chart" or is_remote else built).append(
                    each
                )
        self._projects = Projects(layout, built)
        apart = deployed_services(layout, self._projects, deployed, facts)
        self._add_programs_that_listen(facts)
        self._projects.claim_own_code()
        self._add_services_with_endpoints(_served(facts))
        self.services = [*(draft for draft in self._projects.drafts() if draft.is_service), *apart]
        self.folders = {
            folder: draft for folder, draft in self._projects.by_folder.items() if draft.is_service
        }

        self._named: defaultdict[str, list[Draft]] = defaultdict(list)
        self._declared: dict[tuple[str, str], Draft] = {}
        self._readers: defaultdict[tuple[str, str], dict[Draft, None]] = defaultdict(dict)
        self._charts: dict[str, Draft] = {}
        self._volumes: dict[str, Draft] = {}
        for draft in self.services:
            self._index(draft)
        self.files = self._files_named_after_services(facts)
        stubs = (each for each in facts if each.fact.kind == "link" and "gRPC" in each.fact.members)
        self._clients = {(self.holder_of(each.document.uri), each.fact.name) for each in stubs}
        self._servers = self._grpc_servers(facts)

    def readers_of(self, stored: StoredFact) -> Collection[Draft]:
        """The services that read the ConfigMap that holds a fact."""
        return self._readers[self._layout.system_of(stored.document), stored.fact.config_maps[0]]

    def of(self, stored: StoredFact) -> Draft | None:
        fact, document = stored.fact, stored.document
        if fact.service:
            found = self._declared.get((document.uri, fact.service))
        elif fact.config_maps:
            found = next(iter(self.readers_of(stored)), None)
        elif is_proto(stored):
            found = self._servers.get((document.uri, fact.owner))
        elif document.name.startswith("values") and fact.kind in ("setting", "link"):
            key = fact.name if fact.kind == "setting" else fact.owner
            found = self.in_system(key.partition(".")[0], stored) or self._charts.get(parent(document.uri))
        elif ".conf" in document.name and (mounted := nearest(document.uri, self._volumes)):
            # A proxy's configuration is of the container that mounts it, or is built from its folder.
            found = self._volumes[mounted]
        elif document.uri in self.files:
            found = self.files[document.uri]
        else:
            found = self.holder_of(document.uri)
        return found

    def holder_of(self, uri: str) -> Draft | None:
        """The service with the deepest folder that holds it."""
        return self._projects.owner_of(uri)

    def facts_named(self, kind: FactKind, name: str, service: Draft | None = None) -> list[StoredFact]:
        """Those outside tests. Given a service, only its own and those of libraries."""
        if (kind, name) not in self._found:
            self._found[kind, name] = defaultdict(list)
            for each in self._find(kind, [name]):
                if role_of_path(each.document.path) == "source":
                    self._found[kind, name][self.holder_of(each.document.uri)].append(each)
        found = self._found[kind, name]
        return [each for owner in ((service, None) if service else found) for each in found.get(owner, ())]

    def in_one_system(self, one: StoredFact, other: StoredFact) -> bool:
        return self._layout.system_of(one.document) == self._layout.system_of(other.document)

    def meant_by(self, name: str, stated: StoredFact) -> Draft | None:
        """The service that a host or a client's name means where it is stated."""
        name = name.partition(".")[0] if is_inner_host(name) else name
        if found := self.in_system(name, stated):
            return found
        # Another system's `db` or `redis` is its own affair, unless it only deploys what others share.
        shared = [
            draft
            for draft in self._named.get(name_key(name), ())
            if self._has_code(draft) or not self._layout.code[draft.system]
        ]
        return _the_one(name, shared)

    def in_system(self, name: str, stated: StoredFact) -> Draft | None:
        named = self._named.get(name_key(name), ())
        system = self._layout.system_of(stated.document) if named else ""
        at_home = [draft for draft in named if draft.home and uris.within(stated.document.uri, draft.home)]
        declared = [
            draft for draft in named if any(each.document == stated.document for each in draft.declarations)
        ]
        near = [draft for draft in named if draft.system == system]
        return _the_one(name, declared or at_home or [draft for draft in near if not draft.home] or near)

    def _index(self, draft: Draft) -> None:
        for key in draft.keys:
            self._named[key].append(draft)
        for each in draft.declarations:
            self._declared[each.document.uri, each.fact.service] = draft
            for name in each.fact.config_maps:
                self._readers[self._layout.system_of(each.document), name][draft] = None
            for path in filter(None, (*each.fact.volumes, each.fact.value)):
                self._volumes.setdefault(resolved(each.document.uri, path), draft)
            if each.fact.owner == "Chart":
                self._charts[parent(each.document.uri)] = draft

    def _add_programs_that_listen(self, facts: Sequence[StoredFact]) -> None:
        """A program that consumes messages or registers a gRPC server is a service, though not deployed."""
        servers = (
            call
            for name in {each.fact.owner for each in filter(is_proto, facts)}
            for call in _registrations(name)
        )
        for each in (*self._find("call", servers), *(each for each in facts if each.fact.kind == "consumes")):
            folder = nearest(each.document.uri, self._projects.by_folder)
            if folder in self._layout.programs and role_of_path(each.document.path) == "source":
                self._projects.by_folder[folder].is_service = True

    def _add_services_with_endpoints(self, endpoints: Sequence[StoredFact]) -> None:
        """Code that serves requests is a service, even if nothing declares it."""
        projects = self._projects
        with_services = {
            above
            for draft in projects.drafts()
            if draft.is_service
            for each in draft.folders
            for above in upwards(each)
        }
        unowned = [each for each in endpoints if not projects.owner_of(each.document.uri)]
        described = [each for each in unowned if is_proto(each) or each.fact.owner == "OpenAPI"]
        in_code = [each for each in unowned if not (is_proto(each) or each.fact.owner == "OpenAPI")]
        modules = set(projects.by_folder)
        for each in in_code:
            projects.at(self._folder_for(each, modules, with_services), each).is_service = True
        # A description counts only where it is all there is: beside services, it is of one of them.
        served = {draft.repository for draft in projects.drafts() if draft.is_service}
        for each in described:
            if repository_of(each.document) not in served and not is_proto(each):
                projects.at(self._folder_for(each, modules, with_services), each).is_service = True

    def _folder_for(self, endpoint: StoredFact, modules: set[str], with_services: set[str]) -> str:
        uri, repository = endpoint.document.uri, repository_of(endpoint.document)
        free = [
            each
            for each in upwards(parent(uri))
            if uris.within(each, repository) and each not in with_services
        ]
        marked = (folder for folder in free if folder in self._layout.projects)
        return nearest(uri, modules) or next(marked, free[-1] if free else parent(uri))

    def _files_named_after_services(self, facts: Sequence[StoredFact]) -> dict[str, Draft | None]:
        """Such as a config server's `billing.yml`, or `api/billing.yaml` in a folder of descriptions."""
        files: dict[str, Draft | None] = {}
        for uri, each in {each.document.uri: each for each in facts}.items():
            if each.document.name.endswith((".yml", ".yaml", ".json", ".properties", ".sql")):
                draft = self.meant_by(each.document.stem, each)
                files[uri] = draft if draft and self._has_code(draft) else None
        # One such file within a service, as `config/auth.yml`, is that service's own. Where there are more,
        # the folder is kept for others, and so are its other files.
        named = Counter(parent(uri) for uri, draft in files.items() if draft)
        return {
            uri: draft
            for uri, draft in files.items()
            if (named[parent(uri)] > 1 and parent(uri) not in self.folders)
            or (draft and not self.holder_of(uri))
        }

    def _has_code(self, draft: Draft) -> bool:
        return any(self._layout.code[folder] for folder in draft.folders)

    def _grpc_servers(self, facts: Sequence[StoredFact]) -> dict[tuple[str, str], Draft]:
        """By file and gRPC service: the service that bears its name, implements it, or has its only copy."""
        copies: defaultdict[tuple[str, str], dict[str, StoredFact]] = defaultdict(dict)
        names: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        for each in filter(is_proto, facts):
            key = (self._layout.system_of(each.document), each.fact.owner)
            copies[key][each.document.uri] = each
            names[key].add(each.fact.value.casefold())
        servers: dict[tuple[str, str], Draft] = {}
        for key, files in copies.items():
            name, (stated, *other_copies) = key[1], files.values()
            holder = self.holder_of(stated.document.uri)
            server = (
                self.in_system(name, stated)
                or self.in_system(name.removesuffix("Service"), stated)
                or self._implementer(name, names[key], stated)
                or self.meant_by(name, stated)
                or (None if other_copies or (holder, name) in self._clients else holder)
            )
            if server:
                servers |= {(uri, name): server for uri in files}
                if name_key(name) not in server.keys:
                    server.names.append(name)
                    self._named[name_key(name)].append(server)
        return servers

    def _implementer(self, name: str, methods: set[str], stated: StoredFact) -> Draft | None:
        """The one service that registers a server for it, or else that defines all of its methods."""
        registering = self._by_owner(self._find("call", _registrations(name)))
        found = list(registering) or [
            draft
            for draft, defined in self._by_owner(self._find("definition", methods)).items()
            # A client's wrapper defines the same methods.
            if defined >= methods and (draft, name) not in self._clients
        ]
        system = self._layout.system_of(stated.document)
        # Only a repository of contracts has its servers elsewhere.
        found = [draft for draft in found if draft.system == system or not self._layout.code[system]]
        return found[0] if len(found) == 1 else None

    def _by_owner(self, facts: Iterable[StoredFact]) -> dict[Draft, set[str]]:
        names: defaultdict[Draft, set[str]] = defaultdict(set)
        for each in facts:
            if role_of_path(each.document.path) == "source" and (
                owner := self._projects.owner_of(each.document.uri)
            ):
                names[owner].add(each.fact.name.casefold())
        return names


def _registrations(service: str) -> tuple[str, ...]:
    return f"Register{service}Server", f"add_{service}Servicer_to_server"


def _served(facts: Sequence[StoredFact]) -> list[StoredFact]:
    """What makes its code a service: an endpoint, or for a base type's endpoints the class that inherits."""
    heirs = [each for each in facts if each.fact.kind == "mount" and each.fact.takes]
    bases = {name for each in heirs for name in each.fact.takes}
    endpoints = [each for each in facts if each.fact.kind == "endpoint" and not each.fact.service]
    routed = {each.fact.owner for each in endpoints} | {each.fact.name for each in heirs}
    return [
        *(each for each in endpoints if each.fact.owner not in bases and ".conf" not in each.document.name),
        *(each for each in heirs if each.fact.name not in bases and routed.intersection(each.fact.takes)),
    ]


def _the_one(name: str, drafts: Sequence[Draft]) -> Draft | None:
    """The only one that is called so, or else the only one that has it as another name."""
    found = [draft for draft in drafts if name_key(draft.names[0]) == name_key(name)] or drafts
    return found[0] if len(found) == 1 else None
