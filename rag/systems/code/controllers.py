"""Endpoints that are methods of a class: `@controller`, `@action`, `@base` and `@view`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from istok.rag.facts import Fact
from istok.rag.systems.code import syntax
from istok.rag.systems.code.declarations import Definition
from istok.rag.systems.code.handlers import function_handler, http_methods, own_types
from istok.rag.systems.code.queries import Match
from istok.rag.systems.code.resolver import Resolver, string, texts
from istok.rag.systems.code.routing import ANY, Role, fill_tokens, join, mount, readable
from istok.rag.systems.code.source import SourceFile

_FRAMEWORK_BASES = ("Controller", "ControllerBase")


def controllers(file: SourceFile) -> Iterator[Fact]:
    marks: defaultdict[Definition, list[Match]] = defaultdict(list)
    actions: defaultdict[Definition, list[tuple[Definition, Match]]] = defaultdict(list)
    for node, match in file.matches("controller").items():
        if (found := file.marked.get(node)) and found.kind == "type":
            marks[found].append(match)
    for node, match in file.matches("action").items():
        if (found := file.marked.get(node)) and found.kind == "function" and found.parent:
            actions[found.parent].append((found, match))
    for controller in marks | actions:
        # A client describes the endpoints that it calls.
        if not any("client" in mark for mark in marks[controller]):
            yield from _controller(file, controller, marks[controller], actions[controller])
    for node, match in file.matches("base").items():
        value = "".join(texts(file, match.nodes("path"))[:1])
        fact = mount(
            Role(match["role"]),
            file.marked[node].symbol if node in file.marked else "*",
            match.call.line,
            value,
        )
        excluded = (syntax.entries(item).get("path", item) for item in syntax.items(match.node("exclude")))
        yield replace(fact, members=(*fact.members, *(join("", path) for path in texts(file, [*excluded]))))


def views(file: SourceFile) -> Iterator[Fact]:
    """The methods and the paths that a Python view answers, below the path that it is given elsewhere."""
    found = {}
    for node, match in file.matches("view").items():
        if not (answer := file.marked.get(node) or file.definition_at(node)):
            continue
        view = answer.parent or answer
        if not re.search(match["base"], " ".join(view.bases)):
            continue
        fields = {field.name: field.value for field in view.fields}
        below = readable(string(file, match.node("path")) or answer.name * ("path" in match))
        detail = f"{{{string(file, fields.get('lookup_field')) or 'pk'}}}" * (
            "ViewSet" in "".join(view.bases)
        )
        types = own_types([fields.get("serializer_class")])
        # A verb that ends in a slash is answered for one item, and not for the collection.
        for verb in http_methods(file, match):
            path = "/".join(
                filter(None, (detail * (verb.endswith("/") or "detail" in match.captures), below))
            )
            fact = mount(Role.VIEW, f"{verb.rstrip('/')} {path}", answer.line, answer.symbol, view.name)
            takes, returns = types * verb.startswith("P"), types * (not verb.startswith("DELETE"))
            found[view, fact.name] = replace(fact, takes=takes, returns=returns)
    yield from found.values()


def _controller(
    file: SourceFile, controller: Definition, marks: list[Match], actions: list[tuple[Definition, Match]]
) -> Iterator[Fact]:
    prefixes = [prefix for mark in marks if "path" in mark for prefix in _paths(file, mark)]
    name = syntax.part(controller.node, "name") or controller.node
    head = file.source[max(controller.node.start_byte, name.start_byte - 100) : name.start_byte]
    is_abstract = re.search(rb"\b(?:abstract\s[\w\s]*|interface\s+)$", head)
    inherits = is_abstract or any(base not in _FRAMEWORK_BASES for base in controller.bases[:1])
    # In `[HttpGet] [Route("x")]`, the second only gives the path.
    with_verbs = {method for method, match in actions if http_methods(file, match) != [ANY]}
    for method, match in actions:
        verbs = http_methods(file, match)
        handler = function_handler(file, file.function_of(method), method.symbol, match.nodes("returns"))
        for verb, (path, lines) in (
            product(verbs, _paths(file, match)) if verbs != [ANY] or method not in with_verbs else ()
        ):
            is_absolute = path.startswith(tuple(match["absolute"].split()))
            path = path if path or prefixes or inherits else match["conventional"]
            for prefix, context in prefixes if prefixes and not is_absolute else [("", [])]:
                full = fill_tokens(join(prefix, path.removeprefix("~")), method.symbol)
                owner = "" if is_absolute else controller.name
                yield handler.endpoint((verb, full), lines[0], method.lines, owner, [*context, *lines])
    fact = mount(Role.CONTROLLER, controller.name, controller.line, prefixes[0][0] if prefixes else "")
    yield replace(fact, takes=(*controller.bases,))
    if is_abstract:
        yield mount(Role.PART, controller.name, controller.line)


def _paths(file: SourceFile, match: Match) -> list[tuple[str, list[int]]]:
    """Each with its own line, and then the lines of its constants."""
    paths = []
    for node in match.nodes("path"):
        for item in syntax.items(node):
            resolver = Resolver(file)
            paths.append((resolver.text(item), [syntax.line(node), *resolver.lines]))
    return paths or [("", [match.call.line])]
