"""Which router an expression stands for, and under which prefix."""

import re
from dataclasses import dataclass, replace

from istok.rag.systems.code.declarations import Variable, parameters
from istok.rag.systems.code.expressions import (
    Call,
    as_call,
    chained_after,
    dotted,
    enclosing_call,
    is_function,
    last_name,
    member,
)
from istok.rag.systems.code.imports import DEFAULT, imports, required
from istok.rag.systems.code.routing import join
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.strings import Evaluation
from istok.rag.systems.code.syntax import MAX_DEPTH, Syntax
from istok.rag.systems.frameworks import FRAMEWORKS, Routers


@dataclass(frozen=True, slots=True)
class Router:
    reference: str
    # Whether the file shows it to be a router, by its value or its type.
    is_certain: bool = False
    prefix: str = ""
    lines: tuple[int, ...] = ()
    # Whether it serves nothing until it is mounted.
    is_part: bool = False


class References:
    """Names the things of a file in the way that routing.py describes."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self.imports = imports(file)

    def imported(self, node: Syntax) -> str | None:
        name = dotted(node)
        if origin := required(node) or self.imports.get(name):
            return origin
        owner, last = member(node)
        if not (name and owner and last and (origin := self.imported(owner))):
            return None
        module, _, symbol = origin.rpartition(":")
        if self.file.language == "python":
            return f"{module}/{symbol}:{last.text}".lstrip("/")
        return f"{'?' * (self.file.language == 'go')}{module}:{last.text}"

    def local(self, variable: Variable) -> str:
        scope = variable.node.scope
        owner = self.file.owner(scope) if scope and scope.scope and "." not in variable.name else ""
        return f"{owner}.{variable.name}" if owner else variable.name

    def function(self, call: Call) -> str:
        """The function that is called, which may be in any file."""
        callee = call.node.field("function")
        if callee and (origin := self.imported(callee)):
            return origin
        if not call.receiver and (found := self.file.definition_named(call.name)):
            return found.symbol
        variable = self.file.variable(call.receiver) if call.receiver else None
        nodes = (call.receiver, variable and variable.type, variable and variable.value)
        hints = re.findall(r"\w+", " ".join(node.text.partition("(")[0] for node in nodes if node))
        return f"?{' '.join(hints)}:{call.name}"


class RouterReferences(References):
    def __init__(self, file: SourceFile, framework: Routers) -> None:
        super().__init__(file)
        self._framework = framework
        self._known: dict[Syntax, Router | None] = {}
        self._depth = 0
        self._packages = {
            origin.rpartition(":")[0] for origin in self.imports.values() if origin[0] not in ".@~"
        }

    def router(self, node: Syntax | None) -> Router | None:
        """None if it is plainly something else."""
        if node is None or self._depth > MAX_DEPTH:
            return None
        node = node.bare
        if node not in self._known:
            self._depth += 1
            self._known[node] = self._router(node)
            self._depth -= 1
        return self._known[node]

    def is_likely(self, node: Syntax | None) -> bool:
        router = self.router(node)
        if router is None or router.is_certain:
            return router is not None
        # What a package's function made is no router, whatever it is called.
        module, colon, _ = router.reference.lstrip("?").rpartition(":")
        is_foreign = colon and self.file.language == "javascript" and module in self._packages
        return last_name(node).lower() in FRAMEWORKS.routes.router_names and not is_foreign

    def makes_router(self, call: Call) -> bool:
        makers = self._framework.makers
        if self.file.language == "python" or required(call.receiver):
            return call.name in makers
        return call.full_name in makers

    def _router(self, node: Syntax) -> Router | None:
        if origin := self.imported(node):
            return Router(origin)
        if call := as_call(node):
            return self._result(call)
        # As in `require("express")()` and `require("./routes")(database)`.
        if origin := required(node.field("function")):
            return Router("app", is_certain=True) if origin == f"express:{DEFAULT}" else Router(origin)
        if variable := self.file.variable(node):
            return self._held(variable)
        if not (name := dotted(node)):
            return None
        field = self.file.field_named(last_name(node)) if "." in name else None
        kind = _type_name(field) if field else ""
        return Router(name, kind in self._framework.types, is_part=kind in self._framework.parts)

    def _result(self, call: Call) -> Router | None:
        if self.makes_router(call):
            is_part = call.name in self._framework.parts and not call.constructs
            made = Router(self._name_of_new(call), True, is_part=is_part)
            position = 0 if call.name in self._framework.named else None
            return self._below(made, call, call.argument(position, *FRAMEWORKS.routes.prefix_keywords))
        outer = self.router(call.receiver)
        if outer and call.name in self._framework.groups:
            path = next((given for given in call.arguments[:1] if not is_function(given)), None)
            path = call.keywords.get("path", path)
            is_certain = self.is_likely(call.receiver) or "/" in (Evaluation(self.file).text(path) or "")
            return self._below(replace(outer, is_certain=is_certain), call, path)
        # A router's other calls, such as `With(middleware)`, give the router.
        if outer and outer.is_certain:
            return outer
        return Router(self.function(call))

    def _below(self, router: Router, call: Call, path: Syntax | None) -> Router:
        if path is None or len(router.lines) > MAX_DEPTH:
            return router
        evaluation = Evaluation(self.file)
        prefix = join(router.prefix, evaluation.part(path))
        return replace(router, prefix=prefix, lines=(*router.lines, call.line, *evaluation.lines))

    def _held(self, variable: Variable) -> Router | None:
        kind = _type_name(variable)
        is_typed, is_part = kind in self._framework.types, kind in self._framework.parts
        if variable.is_parameter and (function := variable.node.scope):
            call = enclosing_call(function)
            if call and call.name in self._framework.groups:
                return self.router(call.node)
            names = [parameter.name for parameter in parameters(function)]
            position = names.index(variable.name) if variable.name in names else 0
            return Router(f"{self.file.owner(function) or DEFAULT}({position})", is_typed, is_part=is_part)
        router = self.router(variable.value) if variable.value else Router(self.local(variable))
        return router and replace(router, is_certain=router.is_certain or is_typed)

    def _name_of_new(self, call: Call) -> str:
        """The variable that a new router is put in, or else the function that makes it."""
        whole = [call, *chained_after(call.node)][-1].node
        variable = self.file.variable_holding(whole)
        if variable and variable.name != "module.exports":
            return self.local(variable)
        if enclosing_call(whole):
            return f"line {call.line}"
        return self.file.owner(whole) or DEFAULT


def _type_name(variable: Variable) -> str:
    return variable.type.text.lstrip("*: ").removeprefix("express.") if variable.type else ""
