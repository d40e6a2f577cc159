"""The folders of the files in scope: which hold code, and where one system ends and the next begins."""

import posixpath
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence

from istok.rag import uris
from istok.rag.chunking.roles import role_of_path
from istok.rag.chunking.symbols import GRAMMARS
from istok.rag.facts import StoredFact

_PAGES = (".jsx", ".tsx", ".vue", ".svelte", ".component.ts")
# A .kts file is as a rule a build script.
_CODE = (*(GRAMMARS.keys() - {".kts"}), *_PAGES, ".rb", ".ex", ".scala", ".swift", ".dart", ".clj", ".fs")
_PROJECT_MARKS = ("readme", "requirements.txt", "manage.py", "setup.py", "composer.json", "gemfile")


def is_code(stored: StoredFact) -> bool:
    return stored.document.name.lower().endswith(_CODE)


def is_proto(stored: StoredFact) -> bool:
    return stored.document.name.lower().endswith(".proto")


def is_grpc(endpoint: StoredFact) -> bool:
    return is_proto(endpoint) and " " not in endpoint.fact.name


def parent(uri: str) -> str:
    return uri.rpartition("/")[0]


def folder_name(uri: str) -> str:
    return uris.decode(uri.rpartition("/")[2])


def upwards(uri: str) -> Iterator[str]:
    """The uri and the folders above it."""
    while "://" in uri:
        yield uri
        uri = parent(uri)


def nearest(uri: str, folders: Container[str]) -> str:
    return next((folder for folder in upwards(uri) if folder in folders), "")


def resolved(stored: StoredFact, relative: str) -> str:
    """The uri of a path that a fact's file names."""
    scheme, _, folder = parent(stored.document.uri).partition("://")
    path = posixpath.join(folder, uris.encode(relative.replace("\\", "/")))
    return f"{scheme}://{posixpath.normpath(path)}" if relative else ""


class Layout:
    def __init__(self, files: Iterable[tuple[str, str]], facts: Sequence[StoredFact]) -> None:
        """`files` are uris, each with its path below its source."""
        # For every folder, how many files of source code lie at or below it.
        self.code: Counter[str] = Counter()
        # The folders that hold a program's entry point, a README or the like, and a browser app's components.
        self.programs: set[str] = set()
        self.projects: set[str] = set()
        self.with_pages: set[str] = set()
        for uri, path in files:
            folder, name = parent(uri), folder_name(uri).lower()
            is_source = name.endswith(_CODE) and role_of_path(path) == "source"
            self.code.update(dict.fromkeys(upwards(folder), int(is_source)))
            if is_source and name.strip("_").startswith(("main.", "main__.", "program.")):
                # `shop/src/main.ts` and `shop/cmd/server/main.go` are programs of `shop`.
                own = re.sub("(/(src|app|cmd))+$", "", folder)
                self.programs |= {own, own.partition("/cmd/")[0]}
            if name.startswith(_PROJECT_MARKS):
                self.projects.add(folder)
            if is_source and name.endswith(_PAGES):
                self.with_pages.update(upwards(folder))
        built = {parent(each.document.uri) for each in facts if each.fact.owner == "Dockerfile"}
        images = Counter(folder for each in built for folder in upwards(each))
        composed = (parent(each.document.uri) for each in facts if each.fact.owner == "compose")
        self._composed = {folder for folder in composed if images[folder] != 1}
        self._systems: dict[str, str] = {}

    def repository_of(self, stored: StoredFact) -> str:
        """The uri of its GitLab project, or of the folder that was ingested."""
        if project := stored.document.project:
            return "gitlab://" + uris.encode(project)
        return stored.document.uri.rsplit("/", stored.document.path.count("/") + 1)[0]

    def system_of(self, stored: StoredFact) -> str:
        """The folder within which a name means one service.

        That is the repository. But one local source may hold many repositories, so the outermost folder that
        has both a compose file and code counts as one too, unless it builds just one image: then it is a
        project with a compose file of its own.
        """
        if (folder := parent(stored.document.uri)) not in self._systems:
            repository = self.repository_of(stored)
            inside = (each for each in upwards(folder) if uris.within(each, repository) and self.code[each])
            self._systems[folder] = min(self._composed.intersection(inside), key=len, default=repository)
        return self._systems[folder]
