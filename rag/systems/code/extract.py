"""The facts of one source file: its symbols and the names that it passes on, and what frameworks add."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import PurePosixPath

from tree_sitter import Node

from istok.rag.chunking.symbols import GRAMMARS
from istok.rag.facts import Fact
from istok.rag.systems.code import syntax
from istok.rag.systems.code.addresses import is_request
from istok.rag.systems.code.handlers import controllers, views
from istok.rag.systems.code.links import links, messages, tables
from istok.rag.systems.code.queries import own_arguments
from istok.rag.systems.code.resolver import GETTER, NOTHING, string, texts
from istok.rag.systems.code.routes import routes
from istok.rag.systems.code.routing import unique
from istok.rag.systems.code.settings import settings
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.syntax import PAIRS, Call, is_function, keyed, lines, text

# The fields and arguments whose values values.py follows from file to file.
_CARRIER = re.compile(
    "(?i)topic|queue|subject|exchange|destination|routing|binding|channel|stream|prefix|path|pattern"
    "|(?:event|message)_?(?:name|type)|^key"
)
_SETTER = re.compile("(?i)(?:set|with)?_?(topic|routing_?key)")
_CONSTANT = re.compile(r"(?:\w+\.)*[A-Z][A-Z0-9_]+\b|[A-Z]\w+\.\w+")
# No topic and no path has a space.
_NAME = re.compile(r"[\w/{}$:.<>*#(),-]{1,200}")
# A field of such a type is given its value by a framework, so the code never makes one.
_INJECTED = re.compile(r"[A-Z]\w+(?:Client|Proxy|Api|Producer|Publisher|Sender)")
_MAX_CALLS = 30
_MAX_ARGUMENTS = 6


def code_facts(name: str, root: Node, source: bytes) -> list[Fact]:
    """In the order of their lines. A file with syntax errors gives the facts of the parts that parse."""
    path = PurePosixPath(name)
    file = SourceFile(root, source, path.stem, GRAMMARS[path.suffix.lower()])
    finders = (_symbols, controllers, views, routes, _constants, messages, settings, links, tables)
    facts = dict.fromkeys(fact for find in finders for fact in find(file) if fact.name)
    # A route is written much like a request.
    routed = {fact.line for fact in facts if fact.kind in ("endpoint", "mount")}
    kept = [fact for fact in facts if not (is_request(fact) and fact.line in routed)]
    if root.has_error and (first := next((fact for fact in kept if fact.kind == "endpoint"), None)):
        sentence = "This file has a syntax error, so the map may miss some of its endpoints."
        kept.append(Fact("gap", sentence, first.line, first.lines, "syntax"))
    return sorted(kept, key=lambda fact: fact.line)


def _symbols(file: SourceFile) -> Iterator[Fact]:
    """A function's calls to one thing are one fact, with the names that all of them pass."""
    for each in (found for found in file.definitions if found.kind != "group"):
        yield Fact("definition", each.name, each.line, each.lines, each.kind, each.owner)
        for field in each.fields:
            if _INJECTED.fullmatch(kind := text(field.type).lstrip(": ")):
                yield Fact("call", kind, field.line, lines(field.node), owner=each.symbol)
    for node, match in file.matches("use").items():
        yield Fact("call", match.call.name, match.call.line, lines(node), owner=file.owner(node))
    alike: dict[tuple[str, str, str], list[Call]] = defaultdict(list)
    for call in sorted(file.calls, key=lambda call: call.line):
        name, around = call.name, file.definition_at(call.node)
        if name in ("super", "__init__") and around and around.parent and around.parent.bases:
            name = around.parent.bases[0]
        alike[name, syntax.dotted(call.receiver), around.symbol if around else ""].append(call)
    for (name, receiver, owner), calls in alike.items():
        passed = unique(each for call in calls[:_MAX_CALLS] for each in _passed(file, call))
        line = calls[0].line
        yield Fact("call", name, line, (line, lines(calls[0].node)[1]), receiver, owner, members=passed)


def _passed(file: SourceFile, call: Call) -> Iterator[str]:
    """The arguments that may be a topic or a path, as `position=text` or `keyword=text`."""
    for key, given in chain(enumerate(own_arguments(call)[:_MAX_ARGUMENTS]), call.keywords.items()):
        written, is_literal = text(given), given.type in syntax.STRINGS or given.type in syntax.LISTS
        variable, outermost = file.variable(given), syntax.dotted(given).partition(".")[0]
        # Go's constants are not in capitals, so any name that is no variable of this file may be one.
        is_global = file.language == "go" and outermost and not file.variable(given, outermost)
        is_constant = string(file, given) if variable else (is_global or _CONSTANT.match(written))
        if is_literal or (is_constant and not syntax.as_call(given)) or _CARRIER.search(written):
            yield from (f"{key}={found}" for found in _names(file, given))


def _constants(file: SourceFile) -> Iterator[Fact]:
    """Constants, and what a function returns or puts in a field if that may be a topic or a path."""
    kept = (each for each in file.variables if "." in each.name or not is_function(file.scope(each.node)))
    assigned = [(each.name, each.node, each.value, "") for each in kept if not each.is_parameter]
    assigned += ((keyed(pair)[0], pair, keyed(pair)[1], "") for pair in file.nodes(PAIRS))
    for call in file.calls:
        # In Go's `Bus{conn, topic}`, a field is as a rule called like its value.
        if call.node.type == "composite_literal":
            assigned += ((syntax.dotted(each), each, each, "") for each in call.arguments)
        elif setter := _SETTER.fullmatch(call.name):
            assigned += ((setter[1], each, each, "") for each in call.arguments[:1])
    for node in file.nodes(syntax.RETURNS):
        holder, _, name = file.owner(node).rpartition(".")
        if _CARRIER.search(name := GETTER.sub("", name)):
            assigned.append((name, node, syntax.first(node), holder))
    for name, node, value, holder in assigned:
        is_wanted = not is_function(file.scope(node)) or _CARRIER.search(f"{name} {text(value)}")
        for found in _names(file, syntax.bare(value)) if value and is_wanted else ():
            around = file.definition_at(node)
            bases = tuple(around.bases) if around and around.kind == "type" else ()
            outermost = around.symbol if around and around.kind != "function" else holder
            owner = ".".join((outermost, *_keys(node))).strip(".")
            line, span = syntax.line(node), around.lines if around and bases else lines(node)
            yield Fact("constant", name.rpartition(".")[2], line, span, found, owner, members=bases)


def _keys(node: Node) -> list[str]:
    """The keys of the objects around an entry, the outermost first, or else the Go type that it is in."""
    outer = list(syntax.ancestors(node, syntax.MAX_STEPS // 4))
    made = [syntax.last_name(syntax.part(each, "type")) for each in outer if each.type == "composite_literal"]
    return [keyed(each)[0] for each in reversed(outer) if each.type in PAIRS] or made[:1]


def _names(file: SourceFile, node: Node) -> list[str]:
    return [found for found in texts(file, [node]) if _NAME.fullmatch(found) and NOTHING not in found]
