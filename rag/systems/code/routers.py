"""Which router an expression stands for, and under which prefix. routing.py says how routers are named."""

import re
from dataclasses import dataclass, replace

from tree_sitter import Node

from istok.rag.systems.code import syntax
from istok.rag.systems.code.declarations import Variable, parameters
from istok.rag.systems.code.queries import Match
from istok.rag.systems.code.resolver import Resolver, string
from istok.rag.systems.code.routing import join
from istok.rag.systems.code.source import DEFAULT, SourceFile, python_origin
from istok.rag.systems.code.syntax import Call, as_call, dotted, last_name, part, text

# What a router is called where neither its value nor its type is in the file.
_USUAL_NAME = re.compile(r"(?:^|_)(?:app|router|mux|fastify)$|(?:App|Router|Mux)$")


@dataclass(frozen=True, slots=True)
class Router:
    reference: str
    # Whether the file shows it to be a router, by its value or its type.
    is_certain: bool = False
    # Whether it serves nothing until it is mounted.
    is_part: bool = False
    prefix: str = ""
    lines: tuple[int, ...] = ()


class Routers:
    def __init__(self, file: SourceFile, sites: dict[Node, Match]) -> None:
        self._file, self._sites = file, sites
        self.types = {text(node): match for node, match in file.matches("router.type").items()}
        self._known: dict[Node, Router | None] = {}
        self._depth = 0

    def of(self, node: Node | None) -> Router | None:
        """None if it is plainly something else."""
        if node is None or self._depth > syntax.MAX_STEPS:
            return None
        node = syntax.bare(node)
        if node not in self._known:
            self._depth += 1
            self._known[node] = self._router(node)
            self._depth -= 1
        return self._known[node]

    def likely(self, node: Node | None) -> Router | None:
        router = self.of(node)
        if router is None or router.is_certain:
            return router
        # What a package's function made is no router, whatever it is called.
        is_foreign = self._file.language == "javascript" and re.match(r"\w[^:]*:", router.reference)
        return router if _USUAL_NAME.search(last_name(node)) and not is_foreign else None

    def function(self, callee: Node | None) -> str:
        """The function that a name stands for, which may be in any file."""
        owner, name = syntax.member(callee)
        if origin := self._imported(callee):
            return origin
        if call := as_call(callee):
            return self.function(part(call.node, "function"))
        if not owner and (found := self._file.definition_named(text(name))):
            return found.symbol
        held = self._file.held(owner)
        about = (text(node).partition("(")[0] for node in (owner, held and held.type, held and held.value))
        hints = " ".join(re.findall(r"\w+", " ".join(about)))
        return f"?{hints}:{text(name)}"

    def _imported(self, node: Node | None) -> str | None:
        """Also `require("./api")` and `require("./api").router`."""
        if (call := as_call(node)) and call.name == "require":
            return f"{syntax.unquoted(call.argument(0))}:{DEFAULT}"
        owner, name = syntax.member(node)
        if origin := self._file.imports.get(dotted(node)):
            return origin
        if not (text(node) and owner and (origin := self._imported(owner))):
            return None
        module, _, symbol = origin.rpartition(":")
        if self._file.language == "python":
            return f"{module}/{symbol}:{text(name)}".lstrip("/")
        return f"{'?' * (self._file.language == 'go')}{module}:{text(name)}"

    def _router(self, node: Node) -> Router | None:
        match, call = self._sites.get(node), as_call(node)
        if match and match.kind == "router":
            return self._below(Router(self._name_of_new(match.call), True, "part" in match), match)
        # Django includes a module by its name, and a router by its `urls`.
        if self._file.language == "python" and (module := string(self._file, node)):
            return Router(python_origin(f"{module}.urlpatterns"))
        if last_name(node) == "urls" and (holder := syntax.member(node)[0]):
            return self.of(holder)
        if origin := self._imported(node) or self._imported(
            syntax.first(node) if node.type == "call_expression" and not call else None
        ):
            return Router(origin)
        if call:
            return self._result(call, match)
        if variable := self._file.variable(node):
            return self._held(variable)
        return self._typed(Router(dotted(node)), self._file.held(node)) if dotted(node) else None

    def _result(self, call: Call, match: Match | None) -> Router | None:
        outer = self.of(call.receiver)
        if outer and match and match.kind == "group":
            is_certain = self.likely(call.receiver) or "/" in (string(self._file, match.node("path")) or "")
            return self._below(replace(outer, is_certain=bool(is_certain)), match)
        # A router's other calls, such as `With(middleware)`, give the router.
        if outer and (outer.is_certain or (match and match.kind in ("mount", "route"))):
            return outer
        return Router(self.function(part(call.node, "function", "constructor")))

    def _below(self, router: Router, match: Match) -> Router:
        path = match.node("path")
        if path is None or syntax.is_function(path) or len(router.lines) > syntax.MAX_STEPS:
            return router
        resolver = Resolver(self._file)
        prefix = join(router.prefix, resolver.text(path))
        return replace(router, prefix=prefix, lines=(*router.lines, match.call.line, *resolver.lines))

    def _held(self, variable: Variable) -> Router | None:
        if not (variable.is_parameter and (function := self._file.scope(variable.node))):
            router = self.of(variable.value) if variable.value else Router(self._local(variable))
            return router and self._typed(router, variable)
        if (match := self._sites.get(syntax.calling(function) or function)) and match.kind == "group":
            return self.of(match.call.node)
        given, around = parameters(function), self._file.definition_at(function)
        position = given.index(variable) if variable in given else 0
        return self._typed(Router(f"{around.called_as if around else DEFAULT}({position})"), variable)

    def _typed(self, router: Router, variable: Variable | None) -> Router:
        match = (
            self.types.get(text(variable.type).lstrip("*: ").removeprefix("express.")) if variable else None
        )
        return (
            replace(router, is_certain=True, is_part="part" in match)
            if match and not router.is_certain
            else router
        )

    def _local(self, variable: Variable) -> str:
        scope = self._file.scope(variable.node)
        owner = self._file.owner(scope) if scope and "." not in variable.name else ""
        return f"{owner}.{variable.name}" if owner else variable.name

    def _name_of_new(self, call: Call) -> str:
        """The variable that a new router is put in, or else the function that makes it."""
        whole = [call, *syntax.chained_after(call.node)][-1].node
        variable = self._file.holders.get(whole)
        if variable and variable.name != "module.exports":
            return self._local(variable)
        return f"line {call.line}" if syntax.calling(whole) else self._file.owner(whole) or DEFAULT
