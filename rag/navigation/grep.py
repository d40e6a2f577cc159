"""Exact search over the stored text: a regular expression's lines, and a name's definitions and uses.

RE2 runs the expressions, so time grows in line with the text.
"""

import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

import re2
from pydantic import BaseModel

from istok.config.errors import UsageError
from istok.rag.chunking.roles import is_source, role_of, role_of_path
from istok.rag.facts import StoredFact
from istok.rag.navigation.view import MAX_BROUGHT, Findings, Pointer, Problem, View, checked_argument
from istok.rag.store.browsing import chunk_texts, chunks_at, lines_of
from istok.rag.store.database import batches
from istok.rag.store.index.map_facts import facts_in, facts_named
from istok.rag.values import Hit

_SECONDS = 20
_TESTED_AT_ONCE = 16
# Only this many matching chunks are read and ranked. The others are counted.
_RANKED = 400
_POINTERS, _SPARE = 30, 8
_LETTER = r"\pL\pN_"
_CLASS_OR_ESCAPE = re.compile(r"\[\^?\]?(?:\\.|\[:\w+:\]|[^\]\\])*\]|\\.")
_MOST_DEFINITIONS = 200
_LISTED_DEFINITIONS, _MOST_OWNERS = 15, 8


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


def definitions(view: View, name: str, path: str = "") -> list[StoredFact]:
    """Of `save` or `Owner.save`. A project's own code comes before its tests and generated code."""
    owner, own = _parts(name)
    found = facts_named(view.connection, "definition", [own], view.scope, _MOST_DEFINITIONS)
    if path.strip():
        inside = {file.document.uri for file in view.files(path)}
        found = [each for each in found if each.document.uri in inside]
    found = [each for each in found if each.fact.name == own] or found
    found = [each for each in found if owner and each.fact.owner.lower().endswith(owner.lower())] or found
    return sorted(found, key=lambda each: (not is_source(each), _is_bare(each)))


def uses_pattern(name: str) -> Pattern:
    """Any mention counts, since constants, types and settings are used without a call."""
    own = re.escape(_parts(name)[1])
    return Pattern(rf"(?:^|[^\pL\pN_]){own}(?:$|[^\pL\pN_])")


def symbol(view: View, name: str, path: str = "") -> Findings:
    defined = definitions(view, name, path)
    whole, owner = _whole(view, defined), _parts(name)[0]
    pattern = uses_pattern(defined[0].fact.name if defined else name)
    defining = {*whole, *(each.chunk_id for each in defined)}
    matching = matching_chunks(view, pattern, path)
    naming = {each: file for each, file in matching.items() if each not in defining}
    own = _near_owner(view, name, path, naming) if owner else naming
    uses = best_matches(view, pattern, own, defined[0].document.repository if defined and owner else "")
    if not (defined or naming):
        return Findings("No match. Try grep for a part of the name.")
    room, listed = MAX_BROUGHT - len(whole), [each for each in defined if each.chunk_id not in whole]
    pointers = [Pointer.to_definition(each, "defines") for each in listed[:_LISTED_DEFINITIONS]]
    pointers += [*map(Pointer.to, uses.hits[room:]), *uses.pointers]
    count = len(uses.hits) + len(uses.pointers) + uses.more
    note = f"Definitions: {len(defined) or 'none that a parser found'}. Other passages that name it: {count}."
    if others := len(naming) - len(own):
        note += f" {others} more do not seem to be {owner}'s: give the bare name to see them."
    hits = (*view.labelled(view.hits(whole)), *uses.hits[:room])
    return Findings(note, hits, tuple(pointers), uses.more + len(listed[_LISTED_DEFINITIONS:]))


def _near_owner(view: View, name: str, path: str, chunks: dict[int, str]) -> dict[int, str]:
    """A method's name is often a common word. Its users name its owner, or an interface that declares it."""
    owner, own = _parts(name)
    namesakes = definitions(view, own)
    declaring = (each.fact.owner for each in namesakes if each.fact.owner and _is_bare(each))
    owners = [*dict.fromkeys([owner, *declaring])][:_MOST_OWNERS]
    # `OrderRepo` is also `order_repo` and `orderRepo`.
    spelt = (re.sub("(?<=[a-z])(?=[A-Z])", "_?", re.escape(each)) for each in owners)
    pattern = Pattern("|".join(spelt), ignore_case=True)
    near = matching_chunks(view, pattern, path)
    files = {*near.values(), *filter(pattern.is_in, chunks.values())}
    # Where another owner defines the name, its own chunk must speak of this owner.
    others = {each.chunk_id for each in namesakes} - near.keys()
    return {each: file for each, file in chunks.items() if file in files and each not in others}


def _is_bare(stated: StoredFact) -> bool:
    """An interface's method is one line long, and its implementation says more."""
    return stated.fact.lines[0] == stated.fact.lines[1]


def _whole(view: View, defined: Sequence[StoredFact]) -> list[int]:
    """The chunks of the first definition, and of a second one if both leave room for a use."""
    ids: list[int] = []
    for each in defined[:2]:
        own = chunks_at(view.connection, each.document.uri, *each.fact.lines)
        if not ids:
            ids = own[: MAX_BROUGHT if each.fact.value == "function" else 2]
        elif len(ids) + len(own) < MAX_BROUGHT and is_source(each):
            ids += [chunk_id for chunk_id in own if chunk_id not in ids]
    return ids


def _parts(name: str) -> tuple[str, str]:
    *owners, own = re.split(r"\.|::|#|->", checked_argument("name", name).strip().removesuffix("()"))
    return "".join(owners[-1:]), own or name.strip()
