"""Folders of code that build files, Dockerfiles and Spring's settings declare, as candidates for services."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from istok.rag.facts import StoredFact
from istok.rag.systems.frameworks import FRAMEWORKS
from istok.rag.systems.layout import Layout, folder_name, nearest, parent, repository_of, upwards
from istok.rag.text.names import name_key, name_words

# A folder with less than this share of its code outside its inner projects only holds those together.
_OWN_CODE_SHARE = 0.1


@dataclass(slots=True, eq=False)
class Draft:
    """A service while the map is put together."""

    system: str
    repository: str
    # The best one first.
    names: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    declarations: list[StoredFact] = field(default_factory=list)
    # False for a project that may be a mere library.
    is_service: bool = False
    # For one that a project's own compose file declares: that project's folder, within which its name holds.
    home: str = ""

    @property
    def keys(self) -> set[str]:
        return {name_key(name) for name in self.names} - {""}

    @property
    def kind(self) -> str:
        images = " ".join(each.fact.image for each in self.declarations).lower()
        words = set() if self.folders else set(name_words(images))
        return next((kind for kind, known in FRAMEWORKS.images.items() if words & known), "own")

    def absorb(self, other: "Draft") -> None:
        self.names += other.names
        self.folders += other.folders
        self.declarations += other.declarations
        self.is_service |= other.is_service


class Projects:
    """The drafts by the folders that they own."""

    def __init__(self, layout: Layout, declarations: Sequence[StoredFact]) -> None:
        self._layout = layout
        self.by_folder: dict[str, Draft] = {}
        # The Dockerfiles of folders with no code, such as a database's image with its scripts.
        self.images: dict[str, StoredFact] = {}
        dockerfiles = [each for each in declarations if each.fact.owner == "Dockerfile"]
        for each in declarations:
            if each.fact.owner not in ("Dockerfile", "Spring"):
                self._declare(parent(each.document.uri), each, is_service=each.fact.kind == "service")
        for each in declarations:
            if each.fact.owner == "Spring":
                module, found, _ = each.document.uri.rpartition("/src/main/")
                folder = module if found else nearest(each.document.uri, self.by_folder)
                self._declare(folder or parent(each.document.uri), each, is_service=True)
        for each in dockerfiles:
            folder = parent(each.document.uri)
            if layout.code[folder] or folder in self.by_folder:
                self._declare(folder, each, is_service=True)
            else:
                self.images.setdefault(folder, each)
        self._join_nested()

    def at(self, folder: str, seen_from: StoredFact) -> Draft:
        """The project in that folder, which is made if there is none."""
        if folder not in self.by_folder:
            system = self._layout.system_of(seen_from.document)
            # `cart/src` is the project `cart`.
            name = folder_name(parent(folder) if folder_name(folder) == "src" else folder)
            image = [self.images[folder]] if folder in self.images else []
            self.by_folder[folder] = Draft(system, repository_of(seen_from.document), [name], [folder], image)
        return self.by_folder[folder]

    def owner_of(self, uri: str) -> Draft | None:
        """The service with the deepest folder that holds it."""
        holders = (self.by_folder.get(folder) for folder in upwards(uri))
        return next((draft for draft in holders if draft and draft.is_service), None)

    def drafts(self) -> Iterable[Draft]:
        return dict.fromkeys(self.by_folder.values())

    def claim_own_code(self) -> None:
        """Gives each service the code outside its folder that is its alone."""
        for folder, draft in self.by_folder.items():
            # A module or a base image that only holds the deployed programs is none itself.
            if draft.is_service and (outer := nearest(parent(folder), self.by_folder)):
                holder = self.by_folder[outer]
                stated = (each.fact for each in holder.declarations)
                has_code = bool(self._layout.code[outer])
                holder.is_service &= holder is draft or any(
                    fact.kind == "service" or (fact.owner == "Dockerfile" and has_code) for fact in stated
                )
        services = [draft for draft in self.drafts() if draft.is_service]
        libraries = {
            (each.system, key): each for each in self.drafts() if not each.is_service for key in each.keys
        }
        users: defaultdict[Draft, list[Draft]] = defaultdict(list)
        for service in services:
            reached = [service]
            for draft in reached:
                needs = (name_key(name) for each in draft.declarations for name in each.fact.takes)
                found = filter(None, (libraries.get((service.system, key)) for key in needs))
                reached += [each for each in dict.fromkeys(found) if each not in reached]
            for library in reached[1:]:
                users[library].append(service)
            self._claim_packages(service)
        # A layered service keeps its logic and its storage in projects of their own.
        for library, (service, *others) in users.items():
            if not others:
                service.folders += library.folders
                self.by_folder.update(dict.fromkeys(library.folders, service))

    def _claim_packages(self, service: Draft) -> None:
        """In one Go module, `cmd/billing` is the program and `internal/billing` its code."""
        folder = service.folders[0]
        root = nearest(parent(folder), self.by_folder) if folder_name(parent(folder)) == "cmd" else None
        if root is None:
            return
        for package in self._layout.code_folders(folder_name(folder), root):
            if nearest(package, self.by_folder) == root and package.removeprefix(root).count("/") <= 3:
                service.folders.append(package)
                self.by_folder[package] = service

    def _declare(self, folder: str, declaration: StoredFact, *, is_service: bool) -> None:
        draft = self.at(folder, declaration)
        draft.declarations.append(declaration)
        draft.is_service |= is_service
        if name := declaration.fact.name:
            # Others find a Spring application by this name. A build file's is often a template's `app`.
            is_best = declaration.fact.owner == "Spring" and not any(
                each.fact.owner == "Spring" for each in draft.declarations[:-1]
            )
            draft.names.insert(0 if is_best else len(draft.names), name)

    def _join_nested(self) -> None:
        """Where a service's Dockerfile and its build file are in different folders, make one of the two."""
        inner: defaultdict[str, list[str]] = defaultdict(list)
        for folder in self.by_folder:
            if outer := nearest(parent(folder), self.by_folder):
                inner[outer].append(folder)
        for folder in sorted(inner, key=len, reverse=True):
            draft = self.by_folder[folder]
            services = [self.by_folder[each] for each in inner[folder] if self.by_folder[each].is_service]
            total = self._layout.code[folder]
            is_shell = (
                total - sum(self._layout.code[each] for each in inner[folder]) <= _OWN_CODE_SHARE * total
            )
            if len(services) == 1 and (
                (is_shell and draft.is_service)
                or (
                    not draft.is_service
                    and all(each.fact.owner == "Dockerfile" for each in services[0].declarations)
                )
            ):
                draft.absorb(services[0])
                self.by_folder.update(dict.fromkeys(draft.folders, draft))
            elif services and is_shell:
                draft.is_service = False
        for dockerfile in self.images.values():
            # As in `deploy/Dockerfile`. Among several projects it does not say whose it is.
            if (holder := nearest(dockerfile.document.uri, self.by_folder)) and holder not in inner:
                self.by_folder[holder].is_service = True
