"""Endpoints that are methods of a class: annotated controllers, and Python's views."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from more_itertools import map_reduce

from istok.rag.facts import Fact
from istok.rag.systems.code import syntax
from istok.rag.systems.code.declarations import Definition
from istok.rag.systems.code.handlers import function_handler, http_methods, own_types
from istok.rag.systems.code.queries import Match
from istok.rag.systems.code.resolver import Resolver, string, texts
from istok.rag.systems.code.routing import ANY, Role, fill_tokens, join, mount, readable
from istok.rag.systems.code.source import SourceFile

_FRAMEWORK_BASES = ("Controller", "ControllerBase")
_ABSTRACT = re.compile(rb"\b(?:abstract\s[\w\s]*|interface\s+)$")
_Marked = tuple[Definition, Match]


def controllers(file: SourceFile) -> Iterator[Fact]:
    marks = map_reduce(_marked(file, "controller", "type"), lambda it: it[0], lambda it: it[1])
    actions = map_reduce(_marked(file, "action", "function"), lambda it: it[0].parent)
    for each in filter(None, dict.fromkeys((*marks, *actions))):
        # A client describes the endpoints that it calls.
        if not any("client" in mark for mark in marks.get(each, ())):
            yield from _class(file, each, marks.get(each, []), actions.get(each, []))
    for node, match in file.matches("base").items():
        name, paths = file.marked[node].symbol if node in file.marked else "*", match.nodes("path")
        owner = file.owner(node) if name == "*" else ""
        fact = mount(Role(match["role"]), name, match.call.line, "".join(texts(file, paths)[:1]), owner)
        excluded = [syntax.entries(item).get("path", item) for item in syntax.items(match.node("exclude"))]
        yield replace(fact, members=(*fact.members, *(join("", path) for path in texts(file, excluded))))


def views(file: SourceFile) -> Iterator[Fact]:
    """The methods and the paths that a Python view answers, below the path that it is given elsewhere."""
    found = {}
    for node, match in file.matches("view").items():
        answer = file.subject(node)
        view = answer and (answer.parent or answer)
        if not (answer and view and re.search(match["base"], bases := " ".join(view.bases))):
            continue
        fields = {field.name: field.value for field in view.fields}
        below = readable(string(file, match.node("path")) or answer.name) if "path" in match else ""
        item = f"{{{string(file, fields.get('lookup_field')) or 'pk'}}}/" if "ViewSet" in bases else ""
        types = own_types([fields.get("serializer_class")])
        # A verb that ends in a slash is answered for one item, and not for the collection.
        for verb in http_methods(file, match):
            path = item + below if verb.endswith("/") or match.node("detail") else below
            name = f"{verb.rstrip('/')} {path.rstrip('/')}"
            takes, returns = types if verb.startswith("P") else (), () if "DELETE" in verb else types
            fact = mount(Role.VIEW, name, answer.line, answer.symbol, view.name)
            found[view, name] = replace(fact, takes=takes, returns=returns)
    yield from found.values()


def _marked(file: SourceFile, site: str, kind: str) -> Iterator[_Marked]:
    for node, match in file.matches(site).items():
        found = file.definition_at(node) if "implicit" in match else file.marked.get(node)
        if found and found.kind == kind:
            yield found, match


def _class(file: SourceFile, own: Definition, marks: list[Match], actions: list[_Marked]) -> Iterator[Fact]:
    prefixes = [prefix for mark in marks if "path" in mark for prefix in _paths(file, mark)]
    end = (syntax.part(own.node, "name") or own.node).start_byte
    is_abstract = _ABSTRACT.search(file.source[max(own.node.start_byte, end - 100) : end])
    is_bare = not (prefixes or is_abstract) and all(base in _FRAMEWORK_BASES for base in own.bases[:1])
    # In `[HttpGet] [Route("x")]`, the second only gives the path.
    with_verbs = {method for method, match in actions if http_methods(file, match) != [ANY]}
    for method, match in actions:
        verbs = [verb for verb in http_methods(file, match) if verb != ANY or method not in with_verbs]
        handler = function_handler(file, file.function_of(method), method.symbol, match.nodes("returns"))
        for verb, (path, lines) in product(verbs, _paths(file, match)):
            is_absolute = path.startswith(tuple(match["absolute"].split()))
            path = path.removeprefix("~") or (match["conventional"] if is_bare else "")
            for prefix, context in prefixes if prefixes and not is_absolute else [("", [])]:
                full, owner = fill_tokens(join(prefix, path), method.symbol), "" if is_absolute else own.name
                yield handler.endpoint(verb, full, owner, method.lines, lines + context)
    fact = mount(Role.CONTROLLER, own.name, own.line, prefixes[0][0] if prefixes else "")
    yield replace(fact, takes=(*own.bases,))
    if is_abstract:
        yield mount(Role.PART, own.name, own.line)


def _paths(file: SourceFile, match: Match) -> list[tuple[str, list[int]]]:
    """Each with its own line, and then the lines of its constants."""
    given = [(item, [syntax.line(node)]) for node in match.nodes("path") for item in syntax.items(node)]
    return [(Resolver(file, lines).text(item), lines) for item, lines in given] or [("", [match.call.line])]
