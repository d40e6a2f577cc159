"""Endpoints and mounts that are calls, as a rule on a router: `@route`, `@mount`, `@group` and `@nest`."""

import re
from collections.abc import Iterator
from itertools import product

from tree_sitter import Node

from istok.rag.facts import Fact
from istok.rag.systems.code import syntax
from istok.rag.systems.code.addresses import without_password
from istok.rag.systems.code.declarations import parameters
from istok.rag.systems.code.handlers import Handler, function_handler, given_handler, http_methods
from istok.rag.systems.code.queries import Match
from istok.rag.systems.code.resolver import NOTHING, Resolver, string, values
from istok.rag.systems.code.routers import Router, Routers
from istok.rag.systems.code.routing import ANY, METHODS, Role, join, mount, readable
from istok.rag.systems.code.source import DEFAULT, SourceFile
from istok.rag.systems.code.syntax import Call, as_call, dotted, line, part, text

# These files gather what their folder's modules export.
_INDEXES = ("__init__", "index")
_MAX_WRAPPERS = 6
_PREFIX_NAME = re.compile(r"(?i:prefix|path|url|base)|^[A-Z_.\d]+$")


def routes(file: SourceFile) -> Iterator[Fact]:
    sites = file.matches("router", "group", "nest", "mount", "route")
    routers = Routers(file, sites)
    if sites or routers.types:
        yield from _Routes(file, sites, routers).facts()
    for name, origin in file.imports.items() if file.stem in _INDEXES else ():
        if origin.startswith(".") or not origin.endswith(f":{name}"):
            yield mount(Role.ALIAS, origin, 1, owner=name)


class _Routes:
    def __init__(self, file: SourceFile, sites: dict[Node, Match], routers: Routers) -> None:
        self._file, self._sites, self._routers = file, sites, routers
        self._has_nests = any(match.kind == "nest" for match in sites.values())

    def facts(self) -> Iterator[Fact]:
        read = {"route": self._route, "mount": self._mounts, "router": self._made}
        found = [
            fact for match in self._sites.values() if match.kind in read for fact in read[match.kind](match)
        ]
        yield from found
        if found or self._routers.types or any(match.kind == "group" for match in self._sites.values()):
            for call in self._file.calls:
                yield from () if call.node in self._sites else self._passed(call)
            yield from self._aliases()

    def _place(self, match: Match) -> Router | None:
        """The router that a route or a mount is added to, with the prefixes of the nests around it."""
        node = match.call.node
        given = match.node("on") or match.call.receiver
        router = (
            self._routers.of(given) if given else Router(_list_around(node) or f"{self._file.owner(node)}(0)")
        )
        prefix, lines = "", []
        for outer in syntax.ancestors(node) if self._has_nests else ():
            nest = self._sites.get(outer)
            if nest and nest.kind == "nest" and syntax.is_within(node, nest.node("body") or outer):
                prefix = join("".join(self._paths(nest, Resolver(self._file))[:1]), prefix)
                lines.append(nest.call.line)
        if router and prefix:
            return Router(
                router.reference, True, router.is_part, join(prefix, router.prefix), (*lines, *router.lines)
            )
        return router

    def _paths(self, match: Match, resolver: Resolver) -> list[str]:
        found = (resolver.text(item) for node in match.nodes("path") for item in values(self._file, node))
        return [
            match["format"].replace("{}", readable(path)) if "format" in match else path for path in found
        ]

    def _route(self, match: Match) -> Iterator[Fact]:
        file, call, resolver = self._file, match.call, Resolver(self._file)
        router, paths, marked = self._place(match), self._paths(match, resolver), file.marked.get(call.node)
        given = (item for node in match.nodes("handler") for item in syntax.items(node))
        handlers = [
            each
            for each in given
            if string(file, each) is None and each.type not in ("object", "none", "nil")
        ]
        if not (
            router and (handlers or "handler" not in match) and self._is_route(match, router, paths, handlers)
        ):
            return
        if handlers and file.language == "go" and (served := self._served_router(handlers[-1])):
            yield mount(Role.ADDS, served[0], call.line, join(router.prefix, served[1]), router.reference)
            return
        handler, lines = (
            given_handler(file, handlers[-1] if handlers else None),
            (call.line, syntax.lines(call.node)[1]),
        )
        if marked:
            handler, lines = (
                function_handler(file, marked.node, marked.symbol, match.nodes("returns")),
                marked.lines,
            )
        elif target := match.node("target"):
            handler, router = Handler(without_password(resolver.text(target))), Router("gateway")
        # A class answers the methods that it defines, or those of `Orders.as_view({"get": "list"})`.
        methods = [ANY] if marked and marked.kind == "type" else http_methods(file, match)
        actions = syntax.entries(match.node("actions"))
        answers = {
            key.upper(): Handler(f"{handler.symbol}.{string(file, name)}") for key, name in actions.items()
        }
        if router.is_part:
            yield mount(Role.PART, router.reference, call.line)
        for (method, answer), path in product(
            (answers or dict.fromkeys(methods, handler)).items(), paths or [""]
        ):
            # Go's patterns may begin with the method.
            verb, _, rest = path.partition(" ")
            if rest and (verb := verb.removeprefix("${http.Method").removesuffix("}").upper()) in METHODS:
                method, path = verb, rest.strip()
            full = join(router.prefix, path, keep_slash=file.language == "python")
            if not full and file.language == "python":
                yield mount(Role.EMPTY, router.reference, call.line)
            yield answer.endpoint(
                (method, full), call.line, lines, router.reference, (*router.lines, *resolver.lines)
            )

    def _is_route(self, match: Match, router: Router, paths: list[str], handlers: list[Node]) -> bool:
        """A pattern is trusted `always`, with a path, or, if clients share its name, only on a `router`."""
        if any("://" in path or path == NOTHING for path in paths):
            return False
        if match["trust"] == "always" or router.is_certain:
            return bool(paths or router.prefix or match["trust"] == "always")
        has_slash = all(path.rpartition(" ")[2].startswith(("/", "${")) and "/" in path for path in paths)
        if match["trust"] != "router":
            return bool(paths) and (has_slash or paths == [""])
        # A client's callback takes an error first, and a handler takes the request.
        names = [each.name for each in parameters(handlers[-1])[:1]] if handlers else []
        is_served = {"req", "request", "w"}.intersection(names) or self._routers.likely(match.call.receiver)
        return bool(paths and has_slash and is_served)

    def _served_router(self, handler: Node) -> tuple[str, str] | None:
        """A router that is given as a handler, maybe in middleware, and the prefix stripped for it."""
        node: Node | None = handler
        prefix = ""
        for _ in range(_MAX_WRAPPERS):
            router, variable = self._routers.of(node), self._file.variable(node)
            call = as_call(variable.value if variable else node)
            # What a function with no arguments gives is taken for a router, unlike `http.FileServer(folder)`.
            if router and (router.is_certain or (prefix and call and not call.arguments)):
                return router.reference, prefix
            if call and call.name == "StripPrefix":
                prefix = Resolver(self._file).text(call.argument(0))
            node = call.argument(-1) if call else None
        return None

    def _mounts(self, match: Match) -> Iterator[Fact]:
        file, outer, targets = self._file, self._place(match), match.nodes("target")
        resolver, path = Resolver(file), match.node("path")
        prefixes = self._paths(match, resolver)
        # In `use(a, b)`, the first may be a prefix or one more target.
        if (
            path in targets
            and targets[1:]
            and (string(file, values(file, path)[0]) is not None or _PREFIX_NAME.search(dotted(path)))
        ):
            targets = targets[1:]
        elif path in targets:
            prefixes = []
        listed = [item for node in targets for item in values(file, node)]
        # A loop over rows gives each prefix its own router.
        is_paired = dotted(path) and len(listed) == len(prefixes)
        for prefix, target in (
            zip(prefixes, listed, strict=True) if is_paired else product(prefixes or [""], listed)
        ):
            # A function that is mounted, or that a call makes, is given the router as its first argument.
            inner = (
                Router(f"{self._routers.function(target)}(0)")
                if "function" in match
                else self._routers.of(target)
            )
            if outer and inner:
                if outer.is_part:
                    yield mount(Role.PART, outer.reference, match.call.line)
                role = Role.OVERRIDES if prefixes and "overrides" in match else Role.ADDS
                yield mount(
                    role, inner.reference, match.call.line, join(outer.prefix, prefix), outer.reference
                )

    def _made(self, match: Match) -> Iterator[Fact]:
        if router := self._routers.of(match.call.node):
            yield mount(Role.PREFIX, router.reference, match.call.line, router.prefix)
            # As in `Api(blueprint)`, whose routes are below the blueprint's.
            if outer := self._routers.of(match.node("on")):
                yield mount(Role.ADDS, router.reference, match.call.line, outer.prefix, outer.reference)

    def _passed(self, call: Call) -> Iterator[Fact]:
        """A function that is given a router adds its endpoints to that router."""
        given = dict(enumerate(call.arguments))
        # An extension method takes its receiver first.
        if self._file.language == "c_sharp" and call.receiver and self._routers.likely(call.receiver):
            given = {0: call.receiver}
        for position, node in given.items():
            if router := self._routers.likely(node):
                name = f"{self._routers.function(part(call.node, 'function', 'constructor'))}({position})"
                yield mount(Role.ADDS, name, call.line, router.prefix, router.reference)
        # A Go struct keeps a router in a field, for its methods in any file of the package.
        for key, node in call.keywords.items() if call.constructs else ():
            if router := self._routers.likely(node):
                yield mount(Role.ADDS, f"?{call.name}:{key}", call.line, router.prefix, router.reference)

    def _aliases(self) -> Iterator[Fact]:
        file = self._file
        given = [
            (syntax.first(node), file.owner(node) or DEFAULT)
            for node in file.nodes(frozenset(["return_statement"]))
        ]
        given += (
            (node, text(match.node("alias")) or DEFAULT) for node, match in file.matches("export").items()
        )
        for value, name in given:
            router = self._routers.of(value)
            if value and router and router.is_certain and router.reference != name:
                yield mount(Role.ALIAS, router.reference, line(value), owner=name)
            elif value and name == DEFAULT and (found := file.definition_named(dotted(value))):
                yield mount(Role.ALIAS, f"{found.called_as}(0)", line(value), owner=f"{DEFAULT}(0)")


def _list_around(node: Node) -> str:
    """The variable that holds a route that is added to no router, as Django's are."""
    for outer in syntax.ancestors(node):
        if (call := as_call(outer)) and call.name in ("append", "extend"):
            return dotted(call.receiver)
        if outer.type in ("assignment", "augmented_assignment"):
            return dotted(part(outer, "left"))
    return ""
