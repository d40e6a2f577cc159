"""Endpoints and mounts that are calls, as a rule on a router. routing.py says how routers are named."""

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from tree_sitter import Node

from istok.rag.facts import Fact
from istok.rag.systems.code import syntax
from istok.rag.systems.code.addresses import without_password
from istok.rag.systems.code.declarations import Variable, parameters
from istok.rag.systems.code.handlers import Handler, function_handler, given_handler, http_methods
from istok.rag.systems.code.queries import Match, own_arguments
from istok.rag.systems.code.resolver import NOTHING, Resolver, looped_over, string, values
from istok.rag.systems.code.routing import ANY, METHODS, Role, join, mount, readable
from istok.rag.systems.code.source import DEFAULT, SourceFile, python_origin
from istok.rag.systems.code.syntax import Call, as_call, dotted, last_name, part, text
from istok.rag.text.terms import name_words

# What a router is called where neither its value nor its type is in the file.
_USUAL_NAME = re.compile(r"(?:^|_)(?:app|router|mux|fastify)$|(?:App|Router|Mux)$")
_PREFIX_NAME = re.compile(r"(?i:prefix|path|url|base)|^[A-Z_.\d]+$")
# These files gather what their folder's modules export.
_INDEXES = ("__init__", "index")
_MAX_WRAPPERS = 6


class _Router(NamedTuple):
    reference: str
    # Whether the file shows it to be a router, by its value or its type.
    is_certain: bool = False
    # Whether it serves nothing until it is mounted.
    is_part: bool = False
    prefix: str = ""
    lines: tuple[int, ...] = ()

    def adds(self, reference: str, line: int, prefix: str = "", role: Role = Role.ADDS) -> Fact:
        return mount(role, reference, line, join(self.prefix, prefix), self.reference)


def routes(file: SourceFile) -> Iterator[Fact]:
    yield from _Routes(file).facts()
    for name, origin in file.imports.items() if file.stem in _INDEXES else ():
        if origin.startswith(".") or not origin.endswith(f":{name}"):
            yield mount(Role.ALIAS, origin, 1, owner=name)


class _Routers:
    """Which router an expression stands for, and under which prefix."""

    def __init__(self, file: SourceFile) -> None:
        self._file = file
        self._sites = file.matches("router", "group", "nest", "mount", "route")
        self._types = {text(node): match for node, match in file.matches("router.type").items()}
        self._known: dict[Node, _Router | None] = {}
        self._depth = 0

    def _router(self, node: Node | None) -> _Router | None:
        """None if it is plainly something else."""
        if node and (node := syntax.bare(node)) not in self._known and self._depth < syntax.MAX_STEPS:
            self._depth += 1
            self._known[node] = self._evaluated(node)
            self._depth -= 1
        return self._known.get(node) if node else None

    def _likely(self, node: Node | None) -> _Router | None:
        router = self._router(node)
        if router is None or router.is_certain:
            return router
        # What a package's function made is no router, whatever it is called.
        is_foreign = self._file.language == "javascript" and re.match(r"\w[^:]*:", router.reference)
        return router if _USUAL_NAME.search(last_name(node)) and not is_foreign else None

    def _symbol(self, node: Node | None, steps: int = _MAX_WRAPPERS) -> str:
        """The function or the field that a name stands for, which may be in any file."""
        file = self._file
        node = part(node, "function", "constructor") if as_call(node) and not file.origin(node) else node
        (owner, name), origin = syntax.member(node), file.origin(node)
        if not (origin or owner) and (found := file.definition_named(text(name))):
            return found.symbol
        held = file.held(owner)
        # An object stands for the module that its class comes from.
        if not origin and owner and steps and file.language in ("python", "javascript"):
            home = self._symbol(held.value if held else owner, steps - 1)
            origin = home if re.match("[^?].*:", home) else None
        about = (text(each).partition("(")[0] for each in (owner, *((held.type, held.value) if held else ())))
        return origin or f"?{' '.join(name_words(' '.join(about)))}:{text(name)}"

    def _evaluated(self, node: Node) -> _Router | None:
        file, match, (owner, name) = self._file, self._sites.get(node), syntax.member(node)
        if match and match.kind == "router":
            return self._below(_Router(self._name_of_new(match.call), True, "part" in match), match)
        # Django includes a module by its name, and a router by its `urls`.
        if file.language == "python" and (module := string(file, node)):
            return _Router(python_origin(f"{module}.urlpatterns"))
        if owner and text(name) == "urls":
            return self._router(owner)
        if call := as_call(node):
            outer = self._router(call.receiver)
            if outer and match and match.kind == "group":
                is_certain = self._likely(call.receiver) or "/" in (string(file, match.node("path")) or "")
                return self._below(outer._replace(is_certain=bool(is_certain)), match)
            # A router's other calls, such as `With(middleware)`, give the router.
            return outer if outer and (outer.is_certain or match) else _Router(self._symbol(node))
        # The second is `require("./routes")(database)`.
        if origin := file.origin(node) or file.origin(part(node, "function")):
            return _Router(origin)
        if variable := file.variable(node):
            return self._typed(self._held(variable), variable)
        return name and self._typed(_Router(dotted(node) or self._symbol(node)), file.held(node))

    def _below(self, router: _Router, match: Match) -> _Router:
        path, resolver = match.node("path"), Resolver(self._file, is_path=True)
        if path is None or syntax.is_function(path) or len(router.lines) > syntax.MAX_STEPS:
            return router
        prefix = join(router.prefix, resolver.text(path))
        return router._replace(prefix=prefix, lines=(*router.lines, match.call.line, *resolver.lines))

    def _held(self, variable: Variable) -> _Router | None:
        if not (variable.is_parameter and (function := self._file.scope(variable.node))):
            is_own = not variable.value or variable.value.type in ("list", "array", "binary_operator")
            return _Router(self._local(variable)) if is_own else self._router(variable.value)
        if (match := self._sites.get(syntax.calling(function) or function)) and match.kind == "group":
            return self._router(match.call.node)
        given, around = parameters(function), self._file.definition_at(function)
        position = given.index(variable) if variable in given else 0
        return _Router(f"{around.called_as if around else DEFAULT}({position})")

    def _typed(self, router: _Router | None, variable: Variable | None) -> _Router | None:
        kind = text(variable.type) if variable else ""
        match = self._types.get(kind.lstrip("*: ").removeprefix("express."))
        if router and match and not router.is_certain:
            return router._replace(is_certain=True, is_part="part" in match)
        return router

    def _local(self, variable: Variable) -> str:
        scope = None if "." in variable.name else self._file.scope(variable.node)
        return f"{self._file.owner(scope) if scope else ''}.{variable.name}".lstrip(".")

    def _name_of_new(self, call: Call) -> str:
        """The variable that a new router is put in, or else the function that makes it."""
        whole = [call, *syntax.chained_after(call.node)][-1].node
        variable = self._file.holders.get(whole)
        if variable and variable.name != "module.exports":
            return self._local(variable)
        return f"line {call.line}" if syntax.calling(whole) else self._file.owner(whole) or DEFAULT


class _Routes(_Routers):
    def facts(self) -> Iterator[Fact]:
        for node, match in self._sites.items():
            if match.kind in ("route", "mount") and (place := self._place(match)):
                yield from self._route(match, place) if match.kind == "route" else self._mounts(match, place)
                if place.is_part:
                    yield mount(Role.PART, place.reference, match.call.line)
            elif match.kind == "router" and (router := self._router(node)):
                yield mount(Role.PREFIX, router.reference, match.call.line, router.prefix)
                # As in `Api(blueprint)`, whose routes are below the blueprint's.
                if outer := self._router(match.node("on")):
                    yield outer.adds(router.reference, match.call.line)
        if self._sites or self._types:
            for call in self._file.calls:
                yield from () if call.node in self._sites else self._passed(call)
            yield from self._aliases()

    def _place(self, match: Match) -> _Router | None:
        """The router that a route or a mount is added to, with the prefixes of the nests around it."""
        node, given = match.call.node, match.node("on") or match.call.receiver
        router = self._router(given) if given else _Router(_holder(node) or f"{self._file.owner(node)}(0)")
        for outer in syntax.ancestors(node, syntax.MAX_STEPS // 2):
            nest = self._sites.get(outer)
            if router and nest and nest.kind == "nest" and syntax.is_within(node, nest.node("body") or outer):
                prefix = join("".join(self._paths(nest, [])[:1]), router.prefix)
                router = router._replace(prefix=prefix, lines=(nest.call.line, *router.lines))
        return router

    def _paths(self, match: Match, lines: list[int]) -> list[str]:
        """Adds the lines of their constants to `lines`."""
        resolver = Resolver(self._file, lines, is_path=True)
        found = [resolver.text(item) for node in match.nodes("path") for item in values(self._file, node)]
        return [match["format"].replace("{}", readable(path)) for path in found] if match["format"] else found

    def _route(self, match: Match, router: _Router) -> Iterator[Fact]:
        file, call, stated = self._file, match.call, [match.call.line, *router.lines]
        paths, marked = self._paths(match, stated), file.marked.get(call.node)
        given = (item for node in match.nodes("handler") for item in syntax.items(node))
        last = [None, *(each for each in given if each.type != "object" and string(file, each) is None)][-1]
        # A loop over a table adds what the table's rows have said.
        if table := last and looped_over(last, dotted(last).partition(".")[0]):
            yield from [router.adds(f"{self._symbol(table)}(0)", call.line)] if as_call(table) else ()
            return
        if not self._is_route(match, router, paths, last):
            return
        if file.language == "go" and (served := self._served(last, router, call.line)):
            yield served
            return
        handler, owner = given_handler(file, last), router.reference
        if marked:
            handler = function_handler(file, marked.node, marked.symbol, match.nodes("returns"))
        elif target := match.node("target"):
            handler, owner = Handler(without_password(Resolver(file).text(target))), "gateway"
        lines = marked.lines if marked else (call.line, syntax.lines(call.node)[1])
        # A class answers the methods that it defines, or those of `Orders.as_view({"get": "list"})`.
        methods = [ANY] if marked and marked.kind == "type" else http_methods(file, match)
        actions = syntax.entries(match.node("actions")).items()
        answers = [(key.upper(), Handler(f"{handler.symbol}.{string(file, name)}")) for key, name in actions]
        for (method, answer), path in product(answers or product(methods, [handler]), paths or [""]):
            # Go's patterns may begin with the method.
            verb, _, rest = path.partition(" ")
            if rest and (verb := verb.removeprefix("${http.Method").removesuffix("}").upper()) in METHODS:
                method, path = verb, rest.strip()
            full = join(router.prefix, path, keep_slash=file.language == "python")
            if not full and file.language == "python":
                yield mount(Role.EMPTY, owner, call.line)
            yield answer.endpoint(method, full, owner, lines, stated)

    def _is_route(self, match: Match, router: _Router, paths: list[str], handler: Node | None) -> bool:
        """A pattern is trusted `always`, with a path, or, if clients share its name, only on a `router`."""
        is_request = own_arguments(match.call) != match.call.arguments or any("://" in path for path in paths)
        if is_request or ("handler" in match and not handler):
            return False
        if match["trust"] == "always" or (router.is_certain and (paths or router.prefix)):
            return paths != [NOTHING] or router.is_certain
        has_slash = all(path.rpartition(" ")[2].startswith(("/", "${")) and "/" in path for path in paths)
        if match["trust"] != "router":
            return bool(paths) and (has_slash or paths == [""])
        # A client's callback takes an error first, and a handler takes the request.
        takes_request = handler and {"req", "request", "w"} & {each.name for each in parameters(handler)[:1]}
        return bool(paths and has_slash and (takes_request or self._likely(match.call.receiver)))

    def _served(self, handler: Node | None, outer: _Router, line: int) -> Fact | None:
        """The mount of a router that is given as a handler, maybe in middleware or in `StripPrefix`."""
        prefix = ""
        for _ in range(_MAX_WRAPPERS):
            router, variable = self._router(handler), self._file.variable(handler)
            call = as_call(variable.value if variable else handler)
            # What a function with no arguments gives is taken for a router, unlike `http.FileServer(folder)`.
            if router and (router.is_certain or (prefix and call and not call.arguments)):
                return outer.adds(router.reference, line, prefix)
            if call and call.name == "StripPrefix":
                prefix = Resolver(self._file, is_path=True).text(call.argument(0))
            handler = call.argument(-1) if call else None
        return None

    def _mounts(self, match: Match, outer: _Router) -> Iterator[Fact]:
        file, path, prefixes = self._file, match.node("path"), self._paths(match, [])
        targets = match.nodes("target")
        # In `use(a, b)`, the first may be a prefix or one more target.
        if path and path in targets:
            is_text = any(string(file, each) is not None for each in values(file, path))
            is_prefix = targets[1:] and (is_text or _PREFIX_NAME.search(dotted(path)))
            targets, prefixes = (targets[1:], prefixes) if is_prefix else (targets, [])
        # To Django, a variable's list of routes is one router, and so are NestJS's children.
        is_whole = "whole" in match or (file.language == "python" and any(map(file.variable, targets)))
        listed = targets if is_whole else [item for node in targets for item in values(file, node)]
        role = Role.OVERRIDES if prefixes and "overrides" in match else Role.ADDS
        # A loop over rows gives each prefix its own router.
        pairs = zip if dotted(path) and len(listed) == len(prefixes) else product
        for prefix, target in pairs(prefixes or [""], listed):
            # A function that is mounted is given the router as its first argument.
            inner = _Router(f"{self._symbol(target)}(0)") if "function" in match else self._router(target)
            # Another object's field may be that of any class.
            owner = syntax.member(target)[0]
            is_foreign = inner and owner and inner.reference == dotted(target) and not file.own_type(owner)
            if inner:
                name = self._symbol(target) if is_foreign and not inner.is_certain else inner.reference
                yield outer.adds(name, match.call.line, prefix, role)

    def _passed(self, call: Call) -> Iterator[Fact]:
        """A function that is given a router adds its endpoints to that router."""
        # An extension method takes its receiver first.
        extended = [call.receiver] if self._file.language == "c_sharp" and self._likely(call.receiver) else []
        for position, node in enumerate(extended or call.arguments):
            if router := self._likely(node):
                yield router.adds(f"{self._symbol(call.node)}({position})", call.line)
                # As in `register(group, userRoutes())`, whose second argument makes a table of routes.
                for table in filter(as_call, call.arguments[position + 1 :]):
                    yield router.adds(f"{self._symbol(table)}(0)", call.line)
        # A Go struct keeps a router in a field, for its methods in any file of the package.
        for key, node in call.keywords.items() if call.constructs else ():
            if router := self._likely(node):
                yield router.adds(f"?{call.name}:{key}", call.line)

    def _aliases(self) -> Iterator[Fact]:
        file = self._file
        names = {syntax.first(node): file.owner(node) for node in file.nodes(syntax.RETURNS)}
        names |= {node: text(match.node("alias")) for node, match in file.matches("export").items()}
        for value, name in names.items():
            router, line = self._router(value), syntax.line(value or file.root)
            if router and router.is_certain and router.reference != (name or DEFAULT):
                yield mount(Role.ALIAS, router.reference, line, owner=name or DEFAULT)
            elif not name and (found := file.definition_named(dotted(value))):
                yield mount(Role.ALIAS, f"{found.called_as}(0)", line, owner=f"{DEFAULT}(0)")


def _holder(node: Node) -> str:
    """The variable that holds a route that is added to no router, as Django's and NestJS's are."""
    for outer in syntax.ancestors(node):
        if (call := as_call(outer)) and call.name in ("append", "extend"):
            return dotted(call.receiver)
        is_array = syntax.bare(part(outer, "value") or outer).type == "array" and part(outer, "name")
        if is_array or outer.type in ("assignment", "augmented_assignment"):
            return dotted(part(outer, "left", "name"))
    return ""
