"""Which services there are: the projects that build files declare, joined with what deploys them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from more_itertools import flatten, map_reduce

from istok.rag import uris
from istok.rag.facts import StoredFact
from istok.rag.systems.layout import Layout, folder_name, is_proto, nearest, parent, resolved, upwards
from istok.rag.systems.services import Service, kind_of, name_core, only
from istok.rag.text.terms import name_key, name_words

# A folder with less than this share of its code outside its inner projects only holds those together.
_OWN_CODE_SHARE = 0.1
_TAG = re.compile(r"[:@].*")
_VARIABLE = re.compile(r"\$\{[^}]*\}|\{\{.*?\}\}")


def discover(
    layout: Layout, facts: Sequence[StoredFact], talkers: Sequence[StoredFact]
) -> tuple[list[Service], dict[str, Service]]:
    """The services, and the one that owns each folder. `talkers` are where code uses a broker or gRPC."""
    declared = [each for each in facts if each.fact.kind in ("service", "module")]
    projects = _Projects(layout, [each for each in declared if not _is_deployed(each)])
    apart = _Deployments(layout, projects, facts).joined(filter(_is_deployed, declared))
    projects.add_programs([*(served := _served(facts)), *talkers])
    projects.settle()
    projects.claim_own_code()
    projects.add_undeclared(served)
    folders = {folder: each for folder, each in projects.by_folder.items() if each in projects.running}
    services = [*dict.fromkeys(folders.values()), *apart]
    for service, name in _distinct_names(services).items():
        service.name, service.kind = name, kind_of(service)
    return services, folders


def _is_deployed(declaration: StoredFact) -> bool:
    # A config server's `billing.yml` names the application, but lies in another's folder.
    is_own = declaration.document.name.startswith(("application", "bootstrap"))
    tool = declaration.fact.owner
    return bool(declaration.fact.service) or tool == "Chart" or (tool == "Spring" and not is_own)


class _Projects:
    """Folders of code. Those that are `running` are services, and the others libraries."""

    def __init__(self, layout: Layout, declarations: Sequence[StoredFact]) -> None:
        self._layout = layout
        self.by_folder: dict[str, Service] = {}
        self.running: set[Service] = set()
        # Those that services are built with, and that endpoints therefore do not make services.
        self._shared: set[Service] = set()
        # The Dockerfiles of folders with no code, such as a database's image with its scripts.
        self._images: dict[str, StoredFact] = {}
        # Build files come first, since the others are placed by them.
        order = {"Spring": 1, "Dockerfile": 2}
        for each in sorted(declarations, key=lambda each: order.get(each.fact.owner, 0)):
            self._declare(each)
        self._join_nested()
        folders = sorted({*+layout.code, *self._images}, key=lambda each: (each.count("/"), each))
        self._folders = map_reduce(folders, lambda each: name_core(folder_name(each)))

    def at(self, folder: str, seen_from: StoredFact) -> Service:
        """The project in that folder, which is made if there is none."""
        if folder not in self.by_folder:
            # `cart/src` is the project `cart`.
            name = folder_name(parent(folder) if folder_name(folder) == "src" else folder)
            image = (self._images[folder],) if folder in self._images else ()
            self.by_folder[folder] = Service(self._layout.system_of(seen_from), (name,), (folder,), image)
        return self.by_folder[folder]

    def folders_named(self, name: str, within: str) -> list[str]:
        """Those that hold code or a Dockerfile, the outermost first."""
        return [each for each in self._folders.get(name_core(name), ()) if uris.within(each, within)]

    def add_programs(self, active: Sequence[StoredFact]) -> None:
        """Programs side by side are services if they are active, or have build files of their own."""
        homes = {own: at for at in self._layout.programs for own in (*self._packages(at), at)}
        found = {homes[at]: each for each in active if (at := nearest(each.document.uri, homes))}
        beside = Counter(map(parent, {*found, *(each.folders[0] for each in self.running)}))
        declared = self._layout.programs & self.by_folder.keys() - self._inner().keys()
        holders = {nearest(each.document.uri, self.by_folder) for each in active}
        # A library may do the talking for the programs that are built with it.
        talking = {key for at in holders - {""} for key in self.by_folder[at].keys}
        holders |= {at for at in declared if talking.intersection(_needs(self.by_folder[at]))}
        self.running |= {self.by_folder[at] for at in declared if at in holders or beside[parent(at)]}
        for folder, each in found.items():
            # The commands of one Go service have all their code in common.
            is_command = folder_name(parent(folder)) == "cmd" and not self._packages(folder)
            if beside[parent(folder)] > 1 and folder not in self.by_folder and not is_command:
                self.running.add(self.at(folder, each))

    def settle(self) -> None:
        """Decides which of the projects that nothing deploys are run."""
        inner = self._inner()
        # As in `deploy/Dockerfile`. Among several projects it does not say whose it is.
        holders = {nearest(folder, self.by_folder) for folder in self._images}
        self.running |= {self.by_folder[folder] for folder in holders - {"", *inner}}
        for folder in inner:
            held = {self.by_folder[at] for at in inner[folder] if at not in self._layout.with_pages}
            outer = self.by_folder[folder]
            is_deployed = any(each.fact.service for each in outer.declarations)
            # A workspace that holds several backends and is not deployed itself has only what they share.
            if len(held & self.running - {outer}) > 1 and not is_deployed:
                self._shared.add(outer)
        self.running -= self._shared

    def claim_own_code(self) -> None:
        """Gives each service the code outside its folder that is its alone."""
        projects = dict.fromkeys(self.by_folder.values())
        idle = (it for it in projects if not (it in self.running or it.folders[0] in self._layout.programs))
        libraries = {(each.system, key): each for each in idle for key in each.keys}
        users: defaultdict[Service, list[Service]] = defaultdict(list)
        for service in (each for each in projects if each in self.running):
            reached = [service]
            for project in reached:
                found = filter(None, (libraries.get((service.system, key)) for key in _needs(project)))
                reached += [each for each in dict.fromkeys(found) if each not in reached]
            for library in reached[1:]:
                users[library].append(service)
            self._give(service, self._packages(service.folders[0]))
        # A layered service keeps its logic and its storage in projects of their own.
        for library, (service, *others) in users.items():
            self._give(service, () if others else library.folders)
        self._shared.update(users)

    def add_undeclared(self, endpoints: Sequence[StoredFact]) -> None:
        """Code that serves requests is a service, though nothing declares it."""
        above = {folder for each in self.running for own in each.folders for folder in upwards(own)}
        declared, taken = set(self.by_folder), set(above)
        owned = {folder for each in self.running for folder in each.folders}
        for each in sorted(endpoints, key=lambda each: each.fact.owner == "OpenAPI"):
            uri, repository = each.document.uri, self._layout.repository_of(each)
            # A description counts only where it is all there is: beside services, it is of one of them.
            if nearest(uri, owned) or (each.fact.owner == "OpenAPI" and repository in taken):
                continue
            free = [at for at in upwards(parent(uri)) if uris.within(at, repository) and at not in above]
            marked = (folder for folder in free if folder in self._layout.projects)
            folder = nearest(uri, declared) or next(marked, free[-1] if free else parent(uri))
            self.running |= {self.at(folder, each)} - self._shared
            taken.update(() if each.fact.owner == "OpenAPI" else [repository])

    def _declare(self, declaration: StoredFact) -> None:
        fact, uri = declaration.fact, declaration.document.uri
        folder = parent(uri)
        if fact.owner == "Spring":
            folder = uri.rpartition("/src/main/")[0] or nearest(uri, self.by_folder) or folder
        elif fact.owner == "Dockerfile" and not self._layout.code[folder]:
            self._images.setdefault(folder, declaration)
            return
        project = self.at(folder, declaration)
        # Others find a Spring application by its name. A build file's is often a template's `app`.
        is_best = fact.owner == "Spring" and all(each.fact.owner != "Spring" for each in project.declarations)
        project.names = (fact.name, *project.names) if is_best else (*project.names, fact.name)
        project.declarations += (declaration,)
        if fact.kind == "service" or fact.owner == "Dockerfile":
            self.running.add(project)

    def _join_nested(self) -> None:
        """Where a service's Dockerfile and its build file are in different folders, make one of the two."""
        inner = self._inner()
        for folder in sorted(inner, key=len, reverse=True):
            outer, total = self.by_folder[folder], self._layout.code[folder]
            services = [each for at in inner[folder] if (each := self.by_folder[at]) in self.running]
            is_shell = total - sum(self._layout.code[at] for at in inner[folder]) <= _OWN_CODE_SHARE * total
            tools = {each.fact.owner for service in services for each in service.declarations}
            if len(services) == 1 and (is_shell if outer in self.running else tools == {"Dockerfile"}):
                _absorb(outer, services[0])
                self._give(outer, services[0].folders)
                self.running.add(outer)
                self.running.discard(services[0])
            elif services and is_shell:
                self.running.discard(outer)

    def _inner(self) -> dict[str, list[str]]:
        """For each project that holds others, their folders."""
        inner = map_reduce(self.by_folder, lambda folder: nearest(parent(folder), self.by_folder))
        return {folder: held for folder, held in inner.items() if folder}

    def _packages(self, folder: str) -> list[str]:
        """In one Go module, `cmd/billing` is the program and `internal/billing` its code."""
        root = nearest(parent(folder), self.by_folder) if folder_name(parent(folder)) == "cmd" else ""
        return [
            each
            for each in (self.folders_named(folder_name(folder), root) if root else ())
            if each != folder
            and nearest(each, self.by_folder) == root
            and each.removeprefix(root).count("/") <= 3
        ]

    def _give(self, service: Service, folders: Sequence[str]) -> None:
        service.folders += (*folders,)
        self.by_folder.update(dict.fromkeys(folders, service))


class _Deployments:
    """What compose files, Kubernetes and Helm deploy."""

    def __init__(self, layout: Layout, projects: _Projects, facts: Sequence[StoredFact]) -> None:
        self._layout, self._projects = layout, projects
        self._declared = set(projects.by_folder)
        self._sizes = Counter(map(_block_of, facts))
        self._with_ports = {_block_of(each) for each in facts if "port" in each.fact.name.lower()}
        self._called = {name_key(each.fact.name) for each in facts if each.fact.kind == "link"}
        self._alike: defaultdict[str, list[Service]] = defaultdict(list)
        for project in dict.fromkeys(projects.by_folder.values()):
            for core in set(map(name_core, project.keys)):
                self._alike[core].append(project)

    def joined(self, declarations: Iterable[StoredFact]) -> list[Service]:
        """Makes services of the projects that are deployed. Gives the deployments that own no project."""
        deployments = self._by_name(declarations)
        # What builds a project gives it a name that others may deploy it by.
        for each in deployments:
            if each.home and (project := self._projects.by_folder.get(self._built_from(each)[0])):
                self._alike[name_core(each.names[0])] += [project]
        claims = map_reduce(deployments, self._project_of)
        apart = claims.pop(None, [])
        for each in apart:
            # A server is known by its image too, as `postgres`. A job's `bash` or `python` says nothing.
            if each.keys & self._called or self._with_ports.intersection(map(_block_of, each.declarations)):
                each.names += _images(each)
        return [*apart, *flatten(self._join(project, own) for project, own in claims.items() if project)]

    def _by_name(self, declarations: Iterable[StoredFact]) -> list[Service]:
        """One for all that a system declares under one name, and for the Services that select its pods."""
        found: dict[tuple[str, str], Service] = {}
        labelled: defaultdict[tuple[str, str], set[Service]] = defaultdict(set)
        for each in sorted(declarations, key=_precedence):
            fact, system = each.fact, self._layout.system_of(each)
            # Each project's own compose file has an `app` and a `db`, unless it repeats its system's.
            project = nearest(each.document.uri, self._declared) if fact.owner == "compose" else ""
            common = found.get((system, name_key(fact.name)))
            is_repeated = common and _image_name(each) in _images(common)
            home = project if project and not (uris.within(system, project) or is_repeated) else ""
            key = (home or system, name_key(fact.name))
            if key not in found and fact.owner == "Service":
                if not fact.labels:
                    # It selects no pods, so it is a patch or an outside address.
                    continue
                if len(selected := set.intersection(*(labelled[system, pair] for pair in fact.labels))) == 1:
                    found[key] = selected.pop()
            deployment = found.setdefault(key, Service(system, home=home))
            _absorb(deployment, Service(system, (fact.name, *fact.members), declarations=(each,)))
            for pair in () if fact.owner == "Service" else fact.labels:
                labelled[system, pair].add(deployment)
        return list(dict.fromkeys(found.values()))

    def _project_of(self, deployment: Service) -> Service | None:
        if deployment.declarations[0].fact.owner == "Ingress":
            return None
        folder, stated = self._built_from(deployment)
        if not folder:
            # Its code may have moved, or lie in a repository of its own.
            deployment.names += tuple(folder_name(each.fact.value) for each in deployment.declarations)
            return self._named_like(deployment, deployment.system) or self._elsewhere(deployment)
        if not self._layout.code[folder]:
            # The folder has a Dockerfile alone, which several may share.
            return self._named_like(deployment, deployment.system) or self._projects.at(folder, stated)
        own = self._projects.by_folder.get(folder)
        found = own if own and own.keys & deployment.keys else self._named_like(deployment, folder)
        # `Dockerfile.e2e` builds something else from the folder than the folder's own service.
        is_variant = {*name_words(deployment.names[0])} <= {*name_words(folder_name(stated.fact.dockerfile))}
        if found or (is_variant and folder != deployment.system):
            return found
        return self._projects.at(folder, stated)

    def _built_from(self, deployment: Service) -> tuple[str, StoredFact]:
        for each in deployment.declarations:
            context = resolved(each, each.fact.value)
            # In a monorepo every context is the root, and the Dockerfile lies beside the service's code.
            beside = parent(resolved(each, each.fact.dockerfile))
            if self._layout.code[beside] and uris.within(beside, context):
                return beside, each
            if context in self._layout.code and uris.within(context, self._layout.repository_of(each)):
                return context, each
        return "", each

    def _named_like(self, deployment: Service, within: str) -> Service | None:
        """The project with its name or its image's, or else such a folder, or else one named much alike."""
        own, images = name_key(deployment.names[0]), [*map(name_key, _images(deployment))]
        # `db` with the image `postgres` is not built from the package `db`.
        is_built_here = not images or any(name_core(own) in each or each in own for each in images)
        is_own, running = kind_of(deployment) == "own", self._projects.running
        keys = (own, *images, *(sorted(deployment.keys) if is_own else ()))
        alike = {
            project: None
            for key in keys
            for project in self._alike.get(name_core(key), ())
            if any(uris.within(folder, within) for folder in project.folders)
            and (project in running or is_built_here or key in images)
        }
        for key in keys:
            if found := [project for project in alike if key in project.keys]:
                return max(found, key=lambda it: (it.system == deployment.system, it in running))
        for folder in self._projects.folders_named(own, within) if is_built_here else ():
            # Within a project, a folder of that name is as a rule a client of the service.
            is_free = folder in self._layout.programs or not nearest(folder, self._declared)
            is_likeliest = name_key(folder_name(folder)) == own or not alike
            if is_likeliest and (is_free or not self._layout.code[folder]):
                return self._projects.at(folder, deployment.declarations[0])
        return only(alike.keys() & running or alike) if is_own else None

    def _elsewhere(self, deployment: Service) -> Service | None:
        """The project of another system that its image is named after, as when manifests are kept apart."""
        repository = self._layout.repository_of(deployment.declarations[0])
        folders = (folder_name(each.fact.value) for each in deployment.declarations)
        found = {
            project
            for image in (*_images(deployment), *folders)
            for project in self._alike.get(name_core(image), ())
            if name_key(image) in project.keys
            if project.system in project.folders
            or uris.within(project.system, repository)
            or not self._layout.code[repository]
        }
        return only(found)

    def _join(self, project: Service, deployments: list[Service]) -> list[Service]:
        """The deployment most like the project becomes one with it. Gives the others, such as its workers."""

        def likeness(deployment: Service) -> tuple[bool, bool, int]:
            key = name_key(deployment.names[0])
            size = sum(self._sizes[_block_of(each)] for each in deployment.declarations)
            return key in project.keys, any(own in key for own in project.keys), size

        def tools(deployment: Service) -> set[tuple[str, str]]:
            named = (each.fact.owner for each in deployment.declarations)
            return {(tool if tool in ("compose", "Spring") else "", deployment.home) for tool in named}

        main, *others = sorted(deployments, key=likeness, reverse=True)
        for other in others:
            # Compose's `app` and Kubernetes' `billing` are one service; two blocks of one tool are two,
            # unless one is in the project's own compose file and the other in its system's.
            if other.keys & main.keys or not tools(other) & tools(main):
                _absorb(main, other)
            else:
                other.folders = project.folders
                other.declarations += (*(each for each in project.declarations if each.fact.image),)
        # A repository's own compose file often calls it just `app` or `web`.
        keeps_name = (project.system in project.folders or main.home) and not likeness(main)[1]
        keeps_name = keeps_name or main.names[0].endswith(("-depl", "-deployment"))
        project.names = (*main.names[: not keeps_name], *project.names, *main.names, *_images(main))
        project.declarations = main.declarations + project.declarations
        self._projects.running.add(project)
        return [each for each in others if each.folders]


def _needs(project: Service) -> list[str]:
    return [name_key(name) for each in project.declarations for name in each.fact.takes]


def _absorb(service: Service, other: Service) -> None:
    service.names += other.names
    service.declarations += other.declarations


def _block_of(stored: StoredFact) -> tuple[str, str]:
    return stored.document.uri, stored.fact.service


def _precedence(declaration: StoredFact) -> tuple[bool, bool, int]:
    """Workloads before the Services that select them, and a main file before its overrides and variants."""
    fact = declaration.fact
    return fact.owner == "Service", not (fact.image or fact.value), len(declaration.document.uri)


def _image_name(declaration: StoredFact) -> str:
    """Without its registry and its tag."""
    return _TAG.sub("", _VARIABLE.sub("", declaration.fact.image).rpartition("/")[2])


def _images(deployment: Service) -> tuple[str, ...]:
    return tuple(filter(name_key, dict.fromkeys(map(_image_name, deployment.declarations))))


def _served(facts: Sequence[StoredFact]) -> list[StoredFact]:
    """What makes its code a service: an endpoint, or for a base type's endpoints the class that inherits."""
    heirs = [each for each in facts if each.fact.kind == "mount" and each.fact.takes]
    bases = {name for each in heirs for name in each.fact.takes}
    endpoints = [each for each in facts if each.fact.kind == "endpoint" and not each.fact.service]
    routed = {each.fact.owner for each in endpoints} | {each.fact.name for each in heirs}
    own = [each for each in endpoints if not (is_proto(each) or ".conf" in each.document.name)]
    return [
        *(each for each in own if each.fact.owner not in bases),
        *(each for each in heirs if each.fact.name not in bases and routed.intersection(each.fact.takes)),
    ]


def _distinct_names(services: Sequence[Service]) -> dict[Service, str]:
    """Namesakes get as many of the folders above them as it takes to tell them apart."""
    names = {each: each.names[0] for each in services}
    in_system = Counter((each.system, name_key(name)) for each, name in names.items())
    for depth in range(1, 20):
        namesakes = map_reduce(names, lambda each: tuple(map(name_key, names[each].split("/"))))
        for each in (each for alike in namesakes.values() if alike[1:] for each in alike):
            own = each.names[0]
            is_alone = in_system[each.system, name_key(own)] == 1
            place = each.home or (each.system if is_alone or not each.folders else each.folders[0])
            names[each] = "/".join([*uris.decode(place).removesuffix(f"/{own}").split("/")[-depth:], own])
    return names
