"""What compose files, Kubernetes and Helm deploy, joined with the projects that it is built from."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from istok.rag import uris
from istok.rag.facts import StoredFact
from istok.rag.systems.layout import Layout, folder_name, nearest, parent, repository_of
from istok.rag.systems.projects import Draft, Projects
from istok.rag.text.names import name_key

_TAG = re.compile(r"[:@].*")
_VARIABLE = re.compile(r"\$\{[^}]*\}|\{\{.*?\}\}")


def deployed_services(
    layout: Layout, projects: Projects, declarations: Sequence[StoredFact], facts: Sequence[StoredFact]
) -> list[Draft]:
    """Marks the projects that are deployed as services. Gives the deployed services that own no project."""
    finder = _ProjectFinder(layout, projects)
    claims: defaultdict[Draft, list[Draft]] = defaultdict(list)
    with_ports = {_block_of(each) for each in facts if "port" in each.fact.name.lower()}
    called = {name_key(each.fact.name) for each in facts if each.fact.kind == "link"}
    apart = []
    for deployment in _by_name(layout, projects, declarations):
        if deployment.declarations[0].fact.owner != "Ingress" and (project := finder.project_of(deployment)):
            claims[project].append(deployment)
        else:
            # A server is known by its image too, as `postgres`. A job's `bash` or `python` says nothing.
            if (
                any(_block_of(each) in with_ports for each in deployment.declarations)
                or deployment.keys & called
            ):
                deployment.names += _images(deployment)
            apart.append(deployment)
    sizes = Counter(map(_block_of, facts))
    for project, deployments in claims.items():
        apart += _join(project, deployments, sizes)
    return apart


def _block_of(stored: StoredFact) -> tuple[str, str]:
    return stored.document.uri, stored.fact.service


def _by_name(layout: Layout, projects: Projects, declarations: Sequence[StoredFact]) -> list[Draft]:
    """One draft for all that a system declares under one name, and for the Services that select its pods."""
    drafts: dict[tuple[str, str], Draft] = {}
    labelled: defaultdict[tuple[str, str], set[Draft]] = defaultdict(set)
    for each in sorted(declarations, key=_precedence):
        fact, system = each.fact, layout.system_of(each.document)
        # Each project's own compose file has an `app` and a `db`.
        project = nearest(each.document.uri, projects.by_folder) if fact.owner == "compose" else None
        home = project if project and not uris.within(system, project) else ""
        key = (home or system, name_key(fact.name))
        if key not in drafts and fact.owner == "Service":
            if not fact.labels:
                # It selects no pods, so it is a patch or an outside address.
                continue
            selected = set.intersection(*(labelled[system, label] for label in fact.labels))
            if len(selected) == 1:
                drafts[key] = selected.pop()
        draft = drafts.setdefault(
            key, Draft(system, repository_of(each.document), is_service=True, home=home)
        )
        draft.names += (fact.name, *fact.members)
        draft.declarations.append(each)
        for label in () if fact.owner == "Service" else fact.labels:
            labelled[system, label].add(draft)
    return list(dict.fromkeys(drafts.values()))


def _precedence(declaration: StoredFact) -> tuple[bool, bool, int]:
    """Workloads before the Services that select them, and a main file before its overrides and variants."""
    fact = declaration.fact
    return fact.owner == "Service", not (fact.image or fact.value), len(declaration.document.uri)


def _images(deployment: Draft) -> list[str]:
    """Its images' own names, without registry and tag."""
    written = (_VARIABLE.sub("", each.fact.image).rpartition("/")[2] for each in deployment.declarations)
    return [name for image in dict.fromkeys(written) if name_key(name := _TAG.sub("", image))]


class _ProjectFinder:
    def __init__(self, layout: Layout, projects: Projects) -> None:
        self._layout, self._projects = layout, projects
        self._declared = set(projects.by_folder)
        self._named: defaultdict[str, list[Draft]] = defaultdict(list)
        for project in projects.drafts():
            for key in project.keys:
                self._named[key].append(project)
        self._image_folders: defaultdict[str, list[str]] = defaultdict(list)
        for folder in projects.images:
            self._image_folders[name_key(folder_name(folder))].append(folder)

    def project_of(self, deployment: Draft) -> Draft | None:
        built = next(self._build_folders(deployment), None)
        if built is None:
            return self._by_name(deployment, deployment.system) or self._elsewhere(deployment)
        folder, declaration = built
        if not self._layout.code[folder]:
            # A folder with a Dockerfile alone: a ready image with its settings, or one that several share.
            found = self._by_name(deployment, deployment.system) or self._by_first_words(deployment)
        else:
            own = self._projects.by_folder.get(folder)
            found = own if own and own.keys & deployment.keys else self._by_name(deployment, folder)
            # `Dockerfile.e2e` builds something else from the folder than the folder's own service.
            is_variant = name_key(deployment.names[0]) in name_key(folder_name(declaration.fact.dockerfile))
            if not found and is_variant and folder != deployment.system:
                return None
        return found or self._projects.at(folder, declaration)

    def _build_folders(self, deployment: Draft) -> Iterator[tuple[str, StoredFact]]:
        for each in deployment.declarations:
            context = resolved(each.document.uri, each.fact.value)
            # In a monorepo every context is the root, and the Dockerfile lies beside the service's code.
            beside = parent(resolved(each.document.uri, each.fact.dockerfile))
            if self._layout.code[beside] and uris.within(beside, context):
                yield beside, each
            elif context in self._layout.folders and uris.within(context, deployment.repository):
                yield context, each

    def _by_name(self, deployment: Draft, within: str) -> Draft | None:
        images = _images(deployment)
        own = name_key(deployment.names[0])
        # `db` with the image `postgres` is not built from the package `db`.
        is_own_image = not images or any(own in name_key(each) or name_key(each) in own for each in images)
        for name in (deployment.names[0], *images):
            found = [
                project
                for project in self._named.get(name_key(name), ())
                if any(uris.within(folder, within) for folder in project.folders)
                and (project.is_service or is_own_image or name in images)
            ]
            if found := [project for project in found if project.system == deployment.system] or found:
                return found[0] if len(found) == 1 else max(found, key=lambda project: project.is_service)
        for folder in self._layout.code_folders(deployment.names[0], within) if is_own_image else ():
            # Within a project, a folder of that name is as a rule a client of the service.
            if folder in self._layout.programs or not nearest(folder, self._declared):
                return self._projects.at(folder, deployment.declarations[0])
        folder = next((each for each in self._image_folders.get(own, ()) if uris.within(each, within)), "")
        return self._projects.at(folder, deployment.declarations[0]) if folder else None

    def _by_first_words(self, deployment: Draft) -> Draft | None:
        """The project `orders` for `orders-grpc`, if it is built from an image that names no project."""
        named = self._named.get(name_key(deployment.names[0].rpartition("-")[0]), ())
        return next(
            (each for each in named if each.system == deployment.system and not each.is_service), None
        )

    def _elsewhere(self, deployment: Draft) -> Draft | None:
        """The project of another system that its image is named after, as when manifests are kept apart."""
        found = {
            project
            for image in _images(deployment)
            for project in self._named.get(name_key(image), ())
            if project.system in project.folders
            or project.repository == deployment.repository
            or not self._layout.code[deployment.repository]
        }
        return found.pop() if len(found) == 1 else None


def resolved(file_uri: str, relative: str) -> str:
    scheme, _, folder = parent(file_uri).partition("://")
    path = posixpath.join(folder, uris.encode(relative.replace("\\", "/")))
    return f"{scheme}://{posixpath.normpath(path)}" if relative else ""


def _join(project: Draft, deployments: list[Draft], sizes: Counter[tuple[str, str]]) -> list[Draft]:
    """The deployment most like the project becomes one with it. Gives the others, such as its workers."""
    keys = project.keys

    def likeness(deployment: Draft) -> tuple[bool, bool, int]:
        key = name_key(deployment.names[0])
        size = sum(sizes[_block_of(each)] for each in deployment.declarations)
        return key in keys, any(own in key for own in keys), size

    main, *others = sorted(deployments, key=likeness, reverse=True)
    apart = []
    for other in others:
        # Compose's `app` and Kubernetes' `billing` are one service; two blocks of one tool are two, unless
        # one is in the project's own compose file and the other in its system's.
        if other.keys & main.keys or not _tools(other) & _tools(main):
            main.absorb(other)
        else:
            other.folders = list(project.folders)
            apart.append(other)
    # A repository's own compose file often calls it just `app` or `web`.
    is_named_by_folder = (project.system in project.folders or main.home) and not likeness(main)[1]
    deployed = main.names + _images(main)
    project.names = (
        project.names + deployed if is_named_by_folder else deployed[:1] + project.names + deployed
    )
    project.declarations = main.declarations + project.declarations
    project.is_service = True
    return apart


def _tools(deployment: Draft) -> set[tuple[bool, str]]:
    return {(each.fact.owner == "compose", deployment.home) for each in deployment.declarations}
