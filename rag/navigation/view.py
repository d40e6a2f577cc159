"""What every tool works with: the files that a caller may read, and the chunks and pointers that it gives."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

from pathspec import GitIgnoreSpec
from rapidfuzz import fuzz, process

from istok.config.errors import Messages, UsageError
from istok.rag import uris
from istok.rag.base import KnowledgeBase
from istok.rag.facts import StoredFact
from istok.rag.limits import UNSTORABLE
from istok.rag.retrieval.labels import labelled
from istok.rag.store.access.scopes import named, scope_condition
from istok.rag.store.browsing import FileRow, files_where, lines_of
from istok.rag.store.rows import Condition, Connection, load_hits, uri_filter
from istok.rag.systems.system_map import load_map
from istok.rag.values import Evidence, Hit, Scope

_LONGEST_ARGUMENT = 1000
# A glob becomes one of Python's own regular expressions, whose time grows with each wildcard.
_MOST_WILDCARDS = 8
_NAMED_FILES = 5
_LINE = re.compile(r"(?:#L|:)(\d{1,9})(?:-L?\d+)?$")
# How many chunks one call brings at most.
MAX_BROUGHT = 4


class Problem(Messages):
    BAD_ARGUMENT = (
        "Значение «{name}» должно быть непустым и не длиннее {limit} символов.",
        "The {name} must not be blank, nor longer than {limit} characters.",
    )
    BAD_PATTERN = (
        "Неверное регулярное выражение: {cause}. Экранируйте знаки ( [ . + * ? обратной чертой; "
        "просмотр вперёд и обратные ссылки не поддерживаются.",
        "The regular expression is not valid: {cause}. Put a backslash before a literal ( [ . + * or ?; "
        "look-around and back-references are not supported.",
    )
    SLOW_PATTERN = (
        "Поиск не уложился в {seconds} с. Упростите выражение или укажите путь.",
        "The search took over {seconds} s. Simplify the pattern, or give a path.",
    )
    BAD_GLOB = (
        "Неверный шаблон пути: в нём должно быть не больше {limit} звёздочек и закрытые скобки.",
        "The glob is not valid: it may have at most {limit} asterisks, and its brackets must close.",
    )
    NO_SUCH_PATH = ("Пути «{path}» в источниках нет.{near}", "There is no “{path}” in the sources.{near}")
    SEVERAL_FILES = (
        "Так называются несколько файлов ({count}): {paths}. Укажите путь полнее.",
        "{count} files have that name: {paths}. Give more of the path.",
    )
    IS_A_FOLDER = ("«{path}» — это папка.", "“{path}” is a folder: outline lists its files.")
    FILE_SKIPPED = (
        "Файл «{path}» есть, но его текста нет в базе: {reason}.",
        "“{path}” exists, but its text is not indexed: {reason}.",
    )


@dataclass(frozen=True, slots=True)
class View:
    """One snapshot of the base within a scope. What lies outside it looks as if it did not exist."""

    connection: Connection
    scope: Condition | None
    # The caller's rights alone. A commit lies outside the chosen folder that it touched.
    limit: Condition | None

    def files(self, path: str = "") -> list[FileRow]:
        """The files below a uri, or those whose path holds `path` or matches it as a glob."""
        if not path.strip("./ "):
            return files_where(self.connection, self.scope)
        path = typed_path(path)
        if uris.is_uri(path) and "*" not in path:
            return self.at(path)
        files = [(file, _comparable(file.document.full_path)) for file in self.files()]
        wanted = _comparable(path)
        found = [file for file, own in files if wanted in own]
        if found or not re.search(r"[*?\[{]", path):
            return found or self.at(path)
        # Whoever writes `api/*.sql` and finds nothing there means the subfolders too.
        for globs in map(_globs, (wanted, re.sub(r"/\*(?=[^*/][^/]*$)", "/**/*", wanted))):
            found = found or [file for file, own in files if globs.match_file(own)]
        return found

    def at(self, path: str) -> list[FileRow]:
        """The files at or below a uri, or whose uris hold `path` as whole segments."""
        path = typed_path(path)
        place = uri_filter(uris.spellings(uris.canonical(path))) if uris.is_uri(path) else named(path)
        return files_where(self.connection, self.scope, place)

    def file(self, path: str) -> FileRow:
        """The one file that a uri or the end of a path names. Raises UsageError, which says what to do."""
        below, ending = self.at(path), "/" + uris.decode(_comparable(typed_path(path)).strip("/"))
        found = [each for each in below if _comparable(f"/{uris.decode(each.document.uri)}").endswith(ending)]
        found = [each for each in found if each.document.full_path == typed_path(path)] or found
        if len(found) > 1:
            paths = [each.document.full_path for each in found]
            paths = paths if len(set(paths)) == len(paths) else [each.document.uri for each in found]
            raise UsageError(Problem.SEVERAL_FILES(count=len(found), paths=", ".join(paths[:_NAMED_FILES])))
        if not found:
            raise UsageError(Problem.IS_A_FOLDER(path=path)) if below else self.missing(path)
        if not found[0].chunk_count:
            raise UsageError(Problem.FILE_SKIPPED(path=found[0].document.full_path, reason=found[0].reason))
        return found[0]

    def missing(self, path: str) -> UsageError:
        paths = [each.document.full_path for each in self.files()]
        depth = path.strip("/").count("/") + 1
        endings = ["/".join(each.split("/")[-depth:]) for each in paths]
        near = [paths[at] for *_, at in process.extract(path, endings, scorer=fuzz.ratio, score_cutoff=75)]
        return UsageError(Problem.NO_SUCH_PATH(path=path, near=f" ≈ {', '.join(near[:3])}" if near else ""))

    def hits(self, chunk_ids: Iterable[int]) -> list[Hit]:
        ids = list(dict.fromkeys(chunk_ids))
        found = load_hits(self.connection, ids, self.scope)
        return [found[each] for each in ids if each in found]

    def labelled(self, hits: Iterable[Hit]) -> tuple[Hit, ...]:
        """With their services and dates."""
        return labelled(self.connection, load_map(self.connection, self.scope), list(hits))


@contextmanager
def viewing(base: KnowledgeBase, scope: Scope) -> Iterator[View]:
    with base.database.reading() as connection:
        limit = scope_condition(connection, Scope(allowed=scope.allowed))
        yield View(connection, scope_condition(connection, scope), limit)


def checked_argument(name: str, text: str) -> str:
    if not text.strip() or len(text) > _LONGEST_ARGUMENT or UNSTORABLE.search(text):
        raise UsageError(Problem.BAD_ARGUMENT(name=name, limit=_LONGEST_ARGUMENT))
    return text


def line_in(path: str) -> int | None:
    """The line of a pointer or a citation that was passed whole as a path."""
    return int(found[1]) if (found := _LINE.search(path.strip())) else None


def typed_path(path: str) -> str:
    path = _LINE.sub("", checked_argument("path", path).strip()).removeprefix("./")
    return path.partition("#")[0] if uris.is_uri(path) else path


def _comparable(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _globs(pattern: str) -> GitIgnoreSpec:
    """It may start in any folder, and may hold one `{a,b}`."""
    choice = re.fullmatch(r"([^{]*)\{([^}]*)\}(.*)", pattern)
    forms = [f"{choice[1]}{each}{choice[3]}" for each in choice[2].split(",")] if choice else [pattern]
    try:
        if pattern.count("*") <= _MOST_WILDCARDS:
            return GitIgnoreSpec.from_lines(f"**/{form.removeprefix('**/').lstrip('/')}" for form in forms)
    except (ValueError, re.error):
        pass
    raise UsageError(Problem.BAD_GLOB(limit=_MOST_WILDCARDS))


@dataclass(frozen=True, slots=True)
class Pointer:
    """A place that `read` or `outline` can open. It holds no source text."""

    path: str
    lines: tuple[int, int] | None = None
    # A symbol, a heading or a count.
    label: str = ""
    # Empty for a folder.
    uri: str = ""

    @classmethod
    def to(cls, hit: Hit) -> Self:
        lines = lines_of(hit.chunk.places[hit.chunk.header_lines :], hit.position)
        return cls(hit.document.full_path, lines, hit.chunk.heading, hit.uri_at())

    @classmethod
    def to_definition(cls, stated: StoredFact, verb: str = "") -> Self:
        name = f"{stated.fact.owner}.{stated.fact.name}".removeprefix(".")
        return cls(stated.document.full_path, stated.fact.lines, f"{verb} {name}".strip(), stated.uri)

    @property
    def place(self) -> str:
        return self.path + (":" + "-".join(map(str, dict.fromkeys(self.lines))) if self.lines else "")

    def __str__(self) -> str:
        return f"{self.place} {self.label}".strip()


@dataclass(frozen=True, slots=True)
class Findings:
    # What was found, or why nothing was, in a sentence for a model.
    note: str
    hits: tuple[Hit, ...] = ()
    # The best first.
    pointers: tuple[Pointer, ...] = ()
    # How many places there are beyond the pointers.
    more: int = 0
    # The chunks of the first pointers, which take the places of any `hits` that a model already holds.
    spare: tuple[Hit, ...] = ()

    @classmethod
    def of(cls, result: Self | Evidence | dict[str, Any]) -> Self:
        """A search's passages, or a call's error, as any other tool's result."""
        if isinstance(result, dict):
            return cls(f"Error: {result.get('error')}"[:500])
        if not isinstance(result, Evidence):
            return result
        best, spare = result.hits[:MAX_BROUGHT], result.hits[MAX_BROUGHT:]
        return cls("The best passages." if best else "No match.", best, (*map(Pointer.to, spare),), 0, spare)

    def beside(self, held: Collection[str]) -> Self:
        """For a model that holds the chunks with these ids, and has asked in order to see something new."""
        room = MAX_BROUGHT - sum(hit.chunk_id not in held for hit in self.hits)
        taken = [at for at, hit in enumerate(self.spare) if hit.chunk_id not in held][:room]
        pointers = (pointer for at, pointer in enumerate(self.pointers) if at not in taken)
        hits = (*self.hits, *(self.spare[at] for at in taken))
        return replace(self, hits=hits, pointers=tuple(pointers), spare=())
