"""Regular expressions over the stored text. RE2 runs them, so time grows in line with the text."""

import re
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import re2
from pydantic import BaseModel

from istok.config.errors import UsageError
from istok.rag.navigation.findings import MAX_BROUGHT, Findings, Pointer
from istok.rag.navigation.view import Problem, View, checked_argument
from istok.rag.store.browsing.contents import chunk_texts, lines_of
from istok.rag.store.database import batches
from istok.rag.store.index.map_facts import facts_in
from istok.rag.systems.roles import role_of, role_of_path
from istok.rag.values import Hit

_SECONDS = 20
_TESTED_AT_ONCE = 16
# Only this many matching chunks are read and ranked. The others are counted.
_RANKED = 400
_POINTERS, _SPARE = 30, 8
_LETTER = r"\pL\pN_"
_CLASS_OR_ESCAPE = re.compile(r"\[\^?\]?(?:\\.|\[:\w+:\]|[^\]\\])*\]|\\.")


class Line(BaseModel):
    """A matching line."""

    uri: str
    path: str
    # In a format that has no lines, the number of the passage.
    line: int
    text: str
    # The function or the section that it stands in.
    heading: str
    chunk_id: str


class Pattern:
    def __init__(self, pattern: str, *, literal: bool = False, ignore_case: bool = False) -> None:
        options = re2.Options()
        options.never_nl = options.never_capture = True
        options.log_errors, options.case_sensitive = False, not ignore_case
        checked_argument("pattern", pattern)
        self.text = pattern
        try:
            source = re2.escape(pattern) if literal else _for_any_script(pattern)
            self._regex = re2.compile(f"(?m){source}".encode(), options)
        except re2.error as error:
            cause = error.args[0].decode(errors="replace").replace("(?m)", "")[:200]
            raise UsageError(Problem.BAD_PATTERN(cause=cause)) from None

    def is_in(self, text: str) -> bool:
        return self._regex.search(text.encode()) is not None

    def first_in(self, text: str) -> str:
        found = self._regex.search(text.encode())
        return found[0].decode(errors="ignore") if found else ""

    def lines_in(self, hit: Hit) -> list[Line]:
        chunk, path = hit.chunk, hit.document.full_path
        return [
            Line(
                uri=hit.uri_at(at),
                path=path,
                line=lines_of([chunk.places[at]], hit.position)[0],
                text=text,
                heading=chunk.heading,
                chunk_id=hit.chunk_id,
            )
            for at, text in enumerate(chunk.text.split("\n"))
            if at >= chunk.header_lines and self.is_in(text)
        ]


@dataclass(frozen=True, slots=True)
class _Match:
    hit: Hit
    lines: list[Line]


def matching_lines(view: View, pattern: Pattern, path: str = "") -> Iterator[Line]:
    """Every matching line, file by file."""
    for ids in batches(_matching_chunks(view, pattern, path)):
        for hit in view.hits(ids):
            yield from pattern.lines_in(hit)


def grep(view: View, pattern: str, path: str = "") -> Findings:
    found = best_matches(view, Pattern(pattern), path)
    if found.hits:
        return found
    skipped = [each for each in view.files(path) if not each.chunk_count] if path else []
    unread = "".join(f" {each.document.full_path} is not indexed: {each.reason}." for each in skipped[:3])
    return Findings(f"No match. Case matters unless the pattern starts with (?i).{unread}")


def best_matches(
    view: View, pattern: Pattern, path: str = "", *, besides: Collection[str] = (), repository: str = ""
) -> Findings:
    """The best matching chunks and pointers to the next best, without the chunks whose ids are `besides`.

    Those of `repository` come before the others.
    """
    paths = _matching_chunks(view, pattern, path)
    ids = [each for each in paths if str(each) not in besides]
    ids.sort(key=lambda each: role_of_path(paths[each]) != "source")
    matches = [_Match(hit, lines) for hit in view.hits(ids[:_RANKED]) if (lines := pattern.lines_in(hit))]
    ranked = _best_first(view, pattern, matches)
    ranked.sort(key=lambda each: each.hit.document.repository != repository)
    listed = ranked[MAX_BROUGHT : MAX_BROUGHT + _POINTERS]
    pointers = tuple(
        replace(Pointer.to(each.hit), lines=(each.lines[0].line, each.lines[-1].line), uri=each.lines[0].uri)
        for each in listed
    )
    total = len(matches) + len(ids[_RANKED:])
    hits = view.labelled(each.hit for each in ranked[:MAX_BROUGHT])
    # Tests and generated code are brought only where there is little else.
    spare = view.labelled(
        takewhile(lambda hit: role_of(hit) == "source", (each.hit for each in listed[:_SPARE]))
    )
    return Findings(f"Matching passages: {total}.", hits, pointers, total - len(hits) - len(pointers), spare)


def _matching_chunks(view: View, pattern: Pattern, path: str) -> dict[int, str]:
    """Their ids, each with its file's path."""
    files = view.files(path) if path.strip() else None
    if files == []:
        raise view.missing(path)
    found: dict[int, str] = {}
    end = time.monotonic() + _SECONDS
    for rows in batches(chunk_texts(view.connection, view.scope, files), _TESTED_AT_ONCE):
        # A call costs more than a chunk's scan, and most chunks do not match.
        if pattern.is_in("\n".join(text for _, _, text in rows)):
            found |= {chunk_id: file for chunk_id, file, text in rows if pattern.is_in(text)}
        if time.monotonic() > end:
            raise UsageError(Problem.SLOW_PATTERN(seconds=_SECONDS))
    return found


def _best_first(view: View, pattern: Pattern, matches: Sequence[_Match]) -> list[_Match]:
    """Code that does something with the match goes first, and each file's best before any file's second.

    The parser's facts tell such a line from an import or a comment, on which it finds none.
    """
    facts = facts_in(view.connection, (int(each.hit.chunk_id) for each in matches))
    stated = {(str(each.chunk_id), each.fact.line) for each in facts}
    defined = {
        str(each.chunk_id)
        for each in facts
        if each.fact.kind == "definition" and pattern.is_in(each.fact.name)
    }

    def rank(match: _Match) -> tuple[int, int]:
        hit = match.hit
        if role_of(hit) != "source":
            return 3, role_of(hit) != "test"
        if hit.chunk_id in defined or any((hit.chunk_id, each.line) in stated for each in match.lines):
            return 0, hit.chunk_id not in defined
        return (
            (1, 0)
            if hit.chunk.kind == "code" and hit.chunk.heading and hit.position
            else (2, hit.chunk.kind == "code")
        )

    ranked = sorted(matches, key=rank)
    turns = list(_turns(each.hit.document.uri for each in ranked))
    order = sorted(range(len(ranked)), key=lambda at: (rank(ranked[at])[0], turns[at]))
    return [ranked[at] for at in order]


def _turns(files: Iterable[str]) -> Iterator[int]:
    seen: Counter[str] = Counter()
    for file in files:
        seen[file] += 1
        yield seen[file]


def _for_any_script(pattern: str) -> str:
    """RE2's `\\w` and `\\b` know ASCII alone, so they are spelt out: `\\b` only beside other letters."""
    spelt = {r"\w": f"[{_LETTER}]", r"\W": f"[^{_LETTER}]"}
    if not pattern.isascii():
        spelt[r"\b"] = f"(?:^|$|[^{_LETTER}])"
    return _CLASS_OR_ESCAPE.sub(lambda part: spelt.get(part[0]) or part[0].replace(r"\w", _LETTER), pattern)
