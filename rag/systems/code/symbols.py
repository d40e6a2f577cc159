"""What a file defines and calls, and the names that it sets and passes on, for values.py to follow."""

import re
from collections.abc import Iterator
from itertools import chain

from tree_sitter import Node

from istok.rag.facts import Fact
from istok.rag.systems.code import syntax
from istok.rag.systems.code.queries import own_arguments
from istok.rag.systems.code.resolver import GETTER, NOTHING, texts
from istok.rag.systems.code.routing import unique
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.syntax import PAIRS, STRINGS, Call, is_function, keyed, line, lines, text

# The fields and arguments whose values are followed from file to file.
_CARRIER = re.compile(
    "(?i)topic|queue|subject|exchange|destination|routing|binding|channel|stream|prefix|path|pattern"
).search
_CONSTANT = re.compile(r"(?:\w+\.)*[A-Z][A-Z0-9_]+|[A-Z]\w+\.[A-Z]\w+")
# No topic and no path has a space.
_NAME = re.compile(r"[\w/{}$:.<>*#(),-]{1,200}")
_MAX_CALLS = 30
_MAX_ARGUMENTS = 6


def definitions(file: SourceFile) -> Iterator[Fact]:
    for found in file.definitions:
        if found.kind != "group":
            names = unique(field.name.rpartition(".")[2].lstrip("$") for field in found.fields)
            yield Fact(
                "definition", found.name, found.line, found.lines, found.kind, found.owner, members=names
            )


def calls(file: SourceFile) -> Iterator[Fact]:
    """A function's calls to one thing are one fact, with the names that all of them pass."""
    alike: dict[tuple[str, str, str], list[Call]] = {}
    for call in sorted(file.calls, key=lambda call: call.line):
        alike.setdefault((call.name, syntax.dotted(call.receiver), file.owner(call.node)), []).append(call)
    for (name, receiver, owner), found in alike.items():
        passed = unique(each for call in found[:_MAX_CALLS] for each in _passed(file, call))
        start, end = found[0].line, lines(found[0].node)[1]
        yield Fact("call", name, start, (start, end), receiver, owner, members=passed)


def constants(file: SourceFile) -> Iterator[Fact]:
    """Constants, and what a function returns or puts in a field if that may be a topic or a path."""
    assigned = [
        (each.name, each.node, each.value)
        for each in file.variables
        if not each.is_parameter and ("." in each.name or not is_function(file.scope(each.node)))
    ]
    assigned += ((keyed(pair)[0], pair, keyed(pair)[1]) for pair in file.nodes(PAIRS))
    for node in file.nodes(frozenset(["return_statement"])):
        if _CARRIER(name := file.owner(node).rpartition(".")[2]) and (returned := syntax.first(node)):
            assigned.append((GETTER.sub("", name), node, syntax.bare(returned)))
    for name, node, value in assigned:
        if not value or (is_function(file.scope(node)) and not _CARRIER(name + text(value))):
            continue
        for found in _names(file, value):
            around = file.definition_at(node)
            bases = tuple(around.bases) if around and around.kind == "type" else ()
            owner = ".".join(
                [around.symbol] * (around.kind != "function") + _keys(node) if around else _keys(node)
            )
            span = around.lines if around and bases else lines(node)
            yield Fact("constant", name.rpartition(".")[2], line(node), span, found, owner, members=bases)


def _passed(file: SourceFile, call: Call) -> Iterator[str]:
    """The arguments that may be a topic or a path, as `position=text` or `keyword=text`."""
    for key, given in chain(enumerate(own_arguments(call)[:_MAX_ARGUMENTS]), call.keywords.items()):
        written = text(given)
        is_constant = _CONSTANT.fullmatch(written) or (
            file.language == "go" and written.split(".")[0] in file.imports
        )
        if given.type in STRINGS or given.type in syntax.LISTS or is_constant or _CARRIER(written):
            yield from (f"{key}={found}" for found in _names(file, given))


def _keys(node: Node) -> list[str]:
    """The keys of the objects around an entry, the outermost first, after the Go type that they make."""
    keys = []
    for outer in syntax.ancestors(node, syntax.MAX_STEPS // 4):
        if outer.type in PAIRS:
            keys.append(keyed(outer)[0])
        elif (
            outer.type == "composite_literal"
            and not keys
            and outer.parent
            and outer.parent.type != "literal_element"
        ):
            return [syntax.last_name(syntax.part(outer, "type"))]
    return keys[::-1]


def _names(file: SourceFile, node: Node) -> list[str]:
    return [found for found in texts(file, [node]) if _NAME.fullmatch(found) and NOTHING not in found]
