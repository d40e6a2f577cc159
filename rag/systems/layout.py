"""The folders of the files in scope: which hold code, and where one system ends and the next begins."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator

from istok.rag import uris
from istok.rag.chunking.grammars import GRAMMARS
from istok.rag.systems.roles import role_of_path
from istok.rag.text.names import name_key
from istok.rag.values import Document

# A .kts file is as a rule a build script.
_CODE_SUFFIXES = (
    *(GRAMMARS.keys() - {".kts"}),
    ".rb",
    ".ex",
    ".scala",
    ".swift",
    ".dart",
    ".clj",
    ".fs",
    ".vue",
)
_PROJECT_MARKS = ("readme", "requirements.txt", "manage.py", "setup.py", "composer.json", "gemfile")


def is_code(file_name: str) -> bool:
    return file_name.lower().endswith(_CODE_SUFFIXES)


def parent(uri: str) -> str:
    return uri.rpartition("/")[0]


def folder_name(uri: str) -> str:
    return uris.decode(uri.rpartition("/")[2])


def upwards(uri: str) -> Iterator[str]:
    """The uri and the folders above it."""
    while "://" in uri:
        yield uri
        uri = parent(uri)


def nearest(uri: str, folders: Container[str]) -> str | None:
    return next((folder for folder in upwards(uri) if folder in folders), None)


def repository_of(document: Document) -> str:
    """The uri of its GitLab project, or of the folder that was ingested."""
    if document.project:
        return "gitlab://" + uris.encode(document.project)
    return document.uri.rsplit("/", document.path.count("/") + 1)[0]


class Layout:
    def __init__(self, files: Iterable[tuple[str, str]], compose_files: Iterable[str]) -> None:
        """`files` are uris, each with its path below its source."""
        self.folders: set[str] = set()
        # How many files of source code lie at or below a folder.
        self.code: Counter[str] = Counter()
        # The folders that hold a program's entry point, and those that hold a README or the like.
        self.programs: set[str] = set()
        self.projects: set[str] = set()
        direct: Counter[str] = Counter()
        for uri, path in files:
            folder, name = parent(uri), uri.rpartition("/")[2].lower()
            is_source = is_code(name) and role_of_path(path) == "source"
            direct[folder] += is_source
            if is_source and name.strip("_").startswith(("main.", "main__.")):
                # In Go, `cmd/server/main.go` is the program of the folder above `cmd`.
                self.programs |= {folder, (folder + "/").partition("/cmd/")[0].removesuffix("/")}
            if name.startswith(_PROJECT_MARKS):
                self.projects.add(folder)
        for folder, count in direct.items():
            for above in upwards(folder):
                self.folders.add(above)
                self.code[above] += count
        self._named: defaultdict[str, list[str]] = defaultdict(list)
        for folder in sorted(+self.code, key=lambda each: (each.count("/"), each)):
            self._named[name_key(folder_name(folder))].append(folder)
        self._composed = {parent(uri) for uri in compose_files if self.code[parent(uri)]}

    def system_of(self, document: Document) -> str:
        """The folder within which a name means one service.

        That is the repository. But one local source may hold many repositories, so the outermost folder that
        has both a compose file and code counts as one too.
        """
        repository = repository_of(document)
        inside = [each for each in upwards(parent(document.uri)) if uris.within(each, repository)]
        return next((folder for folder in reversed(inside) if folder in self._composed), repository)

    def code_folders(self, name: str, within: str) -> list[str]:
        """The folders of that name that hold code, the outermost first."""
        return [folder for folder in self._named.get(name_key(name), ()) if uris.within(folder, within)]
