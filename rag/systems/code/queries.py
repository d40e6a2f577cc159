"""The frameworks' tree-sitter queries and their matches. frameworks/README.md has their vocabulary."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

import re2
from tree_sitter import Node, Query, QueryCursor

from istok.rag.chunking.symbols import language
from istok.rag.systems.code.syntax import Call, text, words

# A capture with one of these names marks a site and says what it is. Any other is a part of that site.
KINDS = words("""
    import export router router.type group nest mount route controller action base view option declaration
    publishes consumes request requester host client server use setting settings prefix table column
""")
# The folders of a grammar's queries. The first names the family that shares its frameworks.
FOLDERS = {
    "typescript": ("javascript", "typescript"),
    "tsx": ("javascript", "typescript"),
    "java": ("jvm", "java"),
    "kotlin": ("jvm", "kotlin"),
    "cpp": ("c",),
}
# A query, and finding a node's parent, take longer the deeper the node lies.
MAX_TREE_DEPTH = 400
is_context = re.compile(r"(?i:ctx|context(?:\(\))?)$|^context\.(?:Background|TODO|With)").search


@dataclass(slots=True)
class Match:
    kind: str
    call: Call
    captures: dict[str, list[Node]]
    properties: dict[str, str | None]
    # The calls that are chained to it and the annotations beside it, which may give the parts that it lacks.
    options: list["Match"] = field(default_factory=list)

    def __contains__(self, flag: str) -> bool:
        return flag in self.properties

    def __getitem__(self, name: str) -> str:
        return self.properties.get(name) or ""

    def nodes(self, part: str) -> list[Node]:
        """What is captured under that name, or lies at the first of the places that the property lists."""
        placed = (_at(self.call, place) for place in self[part].split())
        own = self.captures.get(part) or next(filter(None, placed), None)
        return own or [node for option in self.options for node in option.nodes(part)]

    def node(self, part: str) -> Node | None:
        return next(iter(self.nodes(part)), None)


class Framework:
    """One file of queries. It is run on a source file that holds the pattern of one of its `; if:` lines."""

    def __init__(self, grammar: str, queries: str) -> None:
        self._grammar, self._queries = grammar, queries
        self.is_used_in = re2.compile("|".join(re.findall("(?m)^; if: (.+)", queries)).encode()).search
        self.kinds = KINDS & {*re.findall(r" @([\w.]+)", queries)}

    @cached_property
    def query(self) -> Query:
        return Query(language(self._grammar), self._queries)

    def matches(self, root: Node, source: bytes, site: Callable[[Node], Call]) -> list[Match]:
        """In the order of the patterns."""
        found = cursor(self.query).matches(root) if self.is_used_in(source) else []
        return [
            Match(kind, site(captures[kind][0]), captures, self.query.pattern_settings(pattern))
            for pattern, captures in sorted(found, key=lambda match: match[0])
            for kind in KINDS.intersection(captures)
        ]


@cache
def frameworks(grammar: str) -> list[Framework]:
    """In the order of their folders, and then of their files' names."""
    folders = (Path(__file__).with_name("frameworks") / name for name in FOLDERS.get(grammar, (grammar,)))
    paths = (path for folder in folders for path in sorted(folder.glob("*.scm")))
    return [Framework(grammar, path.read_text(encoding="utf-8")) for path in paths]


def cursor(query: Query) -> QueryCursor:
    running = QueryCursor(query)
    running.set_max_start_depth(MAX_TREE_DEPTH)
    return running


def own_arguments(call: Call) -> list[Node]:
    """Without Go's context, so that a position means the same in every language."""
    return call.arguments[bool(call.arguments and is_context(text(call.arguments[0]))) :]


def _at(call: Call, place: str) -> list[Node]:
    """A place is the `receiver`, a position, all from a position on (`1:`), or a keyword."""
    given = own_arguments(call)
    if place.endswith(":"):
        return given[int(place[:-1]) :]
    if place.lstrip("-").isdigit():
        return [node for node in given[int(place) :][:1] if node.type != "object"]
    found = call.receiver if place == "receiver" else call.argument(None, place)
    return [found] if found else []
