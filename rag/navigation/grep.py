"""Regular expressions over the stored text. RE2 runs them, so time grows in line with the text."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import takewhile

import re2
from pydantic import BaseModel

from istok.config.errors import UsageError
from istok.rag.chunking.roles import role_of, role_of_path
from istok.rag.navigation.findings import MAX_BROUGHT, Findings, Pointer
from istok.rag.navigation.view import Problem, View, checked_argument
from istok.rag.store.browsing.contents import chunk_texts, lines_of
from istok.rag.store.database import batches
from istok.rag.store.index.map_facts import facts_in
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


def matching_lines(view: View, pattern: Pattern, path: str = "") -> Iterator[Line]:
    """Every matching line, file by file."""
    for ids in batches(matching_chunks(view, pattern, path)):
        for hit in view.hits(ids):
            yield from pattern.lines_in(hit)


def grep(view: View, pattern: str, path: str = "") -> Findings:
    found = best_matches(view, regex := Pattern(pattern), matching_chunks(view, regex, path))
    if found.hits:
        return found
    skipped = [each for each in view.files(path) if not each.chunk_count] if path else []
    unread = "".join(f" {each.document.full_path} is not indexed: {each.reason}." for each in skipped[:3])
    return Findings(f"No match. Case matters unless the pattern starts with (?i).{unread}")


def best_matches(view: View, pattern: Pattern, paths: Mapping[int, str], repository: str = "") -> Findings:
    """The best of the matching chunks, and pointers to the next best. Those of `repository` come first."""
    ids = sorted(paths, key=lambda each: role_of_path(paths[each]) != "source")
    lines = {hit: found for hit in view.hits(ids[:_RANKED]) if (found := pattern.lines_in(hit))}
    ranked = sorted(_best_first(view, pattern, lines), key=lambda hit: hit.document.repository != repository)
    best, listed = ranked[:MAX_BROUGHT], ranked[MAX_BROUGHT:][:_POINTERS]
    pointers = tuple(
        replace(Pointer.to(hit), lines=(lines[hit][0].line, lines[hit][-1].line), uri=lines[hit][0].uri)
        for hit in listed
    )
    total = len(lines) + len(ids[_RANKED:])
    # Tests and generated code are brought only where there is little else.
    spare = view.labelled(takewhile(lambda hit: role_of(hit) == "source", listed[:_SPARE]))
    more = total - len(best) - len(listed)
    return Findings(f"Matching passages: {total}.", view.labelled(best), pointers, more, spare)


def matching_chunks(view: View, pattern: Pattern, path: str) -> dict[int, str]:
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


def _best_first(view: View, pattern: Pattern, lines: Mapping[Hit, list[Line]]) -> list[Hit]:
    """Code that does something with the match goes first, and each file's best before any file's second.

    The parser's facts tell such a line from an import or a comment, on which it finds none.
    """
    stored = facts_in(view.connection, (int(hit.chunk_id) for hit in lines))
    facts = [(str(each.chunk_id), each.fact) for each in stored]
    stated = {(chunk_id, fact.line) for chunk_id, fact in facts}
    defined = {chunk_id for chunk_id, fact in facts if fact.kind == "definition" and pattern.is_in(fact.name)}

    def rank(hit: Hit) -> tuple[int, bool]:
        is_code = hit.chunk.kind == "code"
        if (role := role_of(hit)) != "source":
            return 3, role != "test"
        if hit.chunk_id in defined or any((hit.chunk_id, each.line) in stated for each in lines[hit]):
            return 0, hit.chunk_id not in defined
        return (1, False) if is_code and hit.chunk.heading and hit.position else (2, is_code)

    turns: Counter[str] = Counter()
    order = {}
    for (tier, _), hit in sorted(((rank(hit), hit) for hit in lines), key=lambda pair: pair[0]):
        turns[hit.document.uri] += 1
        order[hit] = tier, turns[hit.document.uri]
    return sorted(order, key=order.__getitem__)


def _for_any_script(pattern: str) -> str:
    """RE2's `\\w` and `\\b` know ASCII alone, so they are spelt out: `\\b` only beside other letters."""
    spelt = {r"\w": f"[{_LETTER}]", r"\W": f"[^{_LETTER}]"}
    if not pattern.isascii():
        spelt[r"\b"] = f"(?:^|$|[^{_LETTER}])"
    return _CLASS_OR_ESCAPE.sub(lambda part: spelt.get(part[0]) or part[0].replace(r"\w", _LETTER), pattern)
