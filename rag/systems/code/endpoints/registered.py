"""Endpoints and mounts that are calls on a router: FastAPI, Flask, Express, Go and ASP.NET's minimal APIs."""

import re
from collections.abc import Iterator
from itertools import islice, product

from istok.rag.facts import Fact
from istok.rag.systems.code.declarations import parameters
from istok.rag.systems.code.endpoints.handlers import endpoint, function_handler, given_handler, http_methods
from istok.rag.systems.code.endpoints.routers import Router, RouterReferences
from istok.rag.systems.code.expressions import (
    Call,
    as_call,
    chained_after,
    chained_before,
    dotted,
    entries,
    is_function,
    items,
)
from istok.rag.systems.code.imports import DEFAULT
from istok.rag.systems.code.routing import ANY, METHODS, Role, join, mount
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.strings import Evaluation, string
from istok.rag.systems.code.syntax import Syntax
from istok.rag.systems.frameworks import FRAMEWORKS, Routers

# These files gather what their folder's modules export.
_INDEXES = ("__init__", "index")
_MAX_WRAPPERS = 6
_MAX_LINKS = 8
_PREFIX_NAME = re.compile(r"prefix|path|url|base", re.IGNORECASE)


def registered_endpoints(file: SourceFile) -> Iterator[Fact]:
    if framework := FRAMEWORKS.routers.get(file.language):
        yield from _Registrations(file, framework).facts()


class _Registrations:
    def __init__(self, file: SourceFile, framework: Routers) -> None:
        self._file = file
        self._framework = framework
        self._references = RouterReferences(file, framework)
        self._is_handler_first = any(name.encode() in file.root.source for name in framework.handler_first)

    def facts(self) -> Iterator[Fact]:
        framework = self._framework
        # Inner calls come first, so that a long chain is resolved link by link.
        calls = sorted(self._file.calls, key=lambda call: call.node.end)
        found: list[Fact] = []
        others = []
        for call in calls:
            if call.name in framework.routes or call.name in framework.verbs:
                found += self._route(call)
            elif call.name in framework.mounts:
                found += self._mounts(call, framework.mounts[call.name])
            elif self._references.makes_router(call):
                router = self._references.router(call.node)
                if router:
                    found.append(mount(Role.PREFIX, router.reference, call.line, router.prefix))
                    if call.name in framework.wrappers:
                        found += self._wrapped(router, call)
            elif call.name == "init_app" and (router := self._references.router(call.receiver)):
                found += self._wrapped(router, call) if router.is_certain else ()
            elif call.name not in framework.groups:
                others.append(call)
            else:
                found += self._passed_to_group(call)
        yield from found
        has_types = any(name.encode() in self._file.root.source for name in framework.types)
        if found or has_types or any(call.name in framework.groups for call in calls):
            for call in others:
                yield from self._passed(call)
            yield from self._aliases()
        if self._file.stem in _INDEXES:
            for name, origin in self._references.imports.items():
                if origin.startswith(".") or not origin.endswith(f":{name}"):
                    yield mount(Role.ALIAS, origin, 1, owner=name)

    def _wrapped(self, router: Router, call: Call) -> Iterator[Fact]:
        """As in `Api(blueprint)`, whose routes are below the blueprint's."""
        if outer := self._references.router(call.argument(0, "app")):
            yield mount(Role.ADDS, router.reference, call.line, outer.prefix, outer.reference)

    def _route(self, call: Call) -> Iterator[Fact]:
        file = self._file
        router = self._references.router(call.receiver)
        if router is None:
            return
        evaluation = Evaluation(file)
        methods, paths, handlers = self._arguments(call, evaluation)
        decorated = file.decorated_by(call)
        if call.name in self._framework.built_in:
            handlers = []
        elif not (decorated or handlers):
            return
        if not self._is_route(call, router, paths, handlers, is_decorator=bool(decorated)):
            return
        if handlers and file.language == "go" and (inner := self._served_router(handlers[-1])):
            yield mount(Role.ADDS, inner[0], call.line, join(router.prefix, inner[1]), router.reference)
            return
        if decorated:
            stated = [call.keywords.get("response_model")]
            handler = function_handler(file, decorated.function, decorated.symbol, stated)
            lines = decorated.lines
        else:
            handler = given_handler(file, handlers[0 if self._is_handler_first else -1] if handlers else None)
            lines = call.line, call.node.lines[1]
        for link in (
            *islice(chained_before(call.receiver), _MAX_LINKS),
            *islice(chained_after(call.node), _MAX_LINKS),
        ):
            if link.name == "Methods":
                methods += (method for given in link.arguments for method in http_methods(file, given))
        # A class answers the methods that it defines.
        default = ANY if decorated and decorated.kind == "type" else FRAMEWORKS.method_of(call.name)
        if router.is_part:
            yield mount(Role.PART, router.reference, call.line)
        for method, path in product(methods or [default], paths or [""]):
            # Go's patterns may begin with the method.
            verb, _, rest = path.partition(" ")
            if (verb := verb.removeprefix("${http.Method").removesuffix("}").upper()) in METHODS:
                method, path = verb, rest.strip()
            full = join(router.prefix, path, keep_slash=file.language == "python")
            if not full and file.language == "python":
                yield mount(Role.EMPTY, router.reference, call.line)
            context = (*router.lines, *evaluation.lines)
            yield endpoint(method, full, call.line, lines, handler, router.reference, context)

    def _arguments(self, call: Call, evaluation: Evaluation) -> tuple[list[str], list[str], list[Syntax]]:
        """The methods, the paths and the handlers. Frameworks order them differently."""
        file = self._file
        methods = http_methods(file, call.keywords.get("methods"))
        given = [
            call.keywords[key] for key in FRAMEWORKS.routes.path_keywords if key in call.keywords
        ] + call.arguments
        if len(given) > 2 and (leading := http_methods(file, given[0]) or http_methods(file, given[1])):
            methods = leading
            del given[0 if http_methods(file, given[0]) else 1]
        if call.name == "add_resource":
            return methods, [evaluation.part(path) for path in given[1:]], given[:1]
        has_own_path = file.language != "javascript" or not self._is_on_route(call)
        paths = []
        if given and has_own_path and call.name not in ("Handler", "HandlerFunc"):
            paths = [evaluation.part(item) for item in items(given.pop(0))]
        given += (call.keywords[key] for key in FRAMEWORKS.routes.handler_keywords if key in call.keywords)
        handlers = [item for node in given for item in items(node) if string(file, item) is None]
        return methods, paths, [node for node in handlers if node.type not in ("object", "none", "nil")]

    def _is_on_route(self, call: Call) -> bool:
        """As in `router.route("/x").get(handler)`."""
        return any(
            link.name in self._framework.groups for link in islice(chained_before(call.receiver), _MAX_LINKS)
        )

    def _is_route(
        self, call: Call, router: Router, paths: list[str], handlers: list[Syntax], *, is_decorator: bool
    ) -> bool:
        if any("://" in path or path == "${}" for path in paths):
            return False
        if not paths:
            return router.is_certain and bool(router.prefix)
        has_slash = all(path.rpartition(" ")[2].startswith(("/", "${")) and "/" in path for path in paths)
        if is_decorator:
            return router.is_certain or has_slash or paths == [""] or call.name == "route"
        if call.name in self._framework.routes:
            is_root = paths == [""] and call.name in METHODS
            return router.is_certain or has_slash or is_root or self._framework.has_extensions
        if self._file.language == "python":
            return False
        if router.is_certain:
            return True
        # A client's callback takes an error first, and a handler takes the request.
        names = [given.name for given in parameters(handlers[-1])] if is_function(handlers[-1]) else []
        takes_request = bool({"req", "request", "w"} & set(names[:1]))
        return has_slash and (takes_request or self._references.is_likely(call.receiver))

    def _served_router(self, handler: Syntax) -> tuple[str, str] | None:
        """A router that is itself given as a handler, and the prefix that is stripped for it."""
        call, prefix = as_call(handler), ""
        if call and call.name == "StripPrefix" and len(call.arguments) == 2:
            prefix, handler = Evaluation(self._file).part(call.arguments[0]), call.arguments[1]
        # It may be wrapped in middleware, here or where a variable is given its value.
        node: Syntax | None = handler
        for _ in range(_MAX_WRAPPERS):
            if (inner := self._references.router(node)) and (
                inner.is_certain or self._is_stripped_for(node, prefix)
            ):
                return inner.reference, prefix
            variable = self._file.variable(node) if node else None
            call = as_call(variable.value if variable else node)
            node = call.argument(-1) if call else None
        return None

    def _is_stripped_for(self, node: Syntax | None, prefix: str) -> bool:
        """What a function with no arguments gives is taken for a router, unlike `http.FileServer(folder)`."""
        call = as_call(node)
        return bool(prefix and call and not call.arguments)

    def _mounts(self, call: Call, role: Role) -> Iterator[Fact]:
        if not (outer := self._references.router(call.receiver)):
            return
        given = [*call.arguments, *(call.keywords[key] for key in ("router", "app") if key in call.keywords)]
        path = call.argument(None, *FRAMEWORKS.routes.prefix_keywords)
        if call.name == "add_namespace" and given[1:]:
            path = given.pop()
        if given[1:] and self._is_prefix(given[0]):
            path = given.pop(0)
        for prefix, inner in self._listed(path, given):
            if router := self._references.router(inner):
                full = join(outer.prefix, Evaluation(self._file).part(prefix) if prefix else "")
                if outer.is_part:
                    yield mount(Role.PART, outer.reference, call.line)
                yield mount(role if prefix else Role.ADDS, router.reference, call.line, full, outer.reference)

    def _is_prefix(self, node: Syntax) -> bool:
        """Whether it is a string, or looks like a constant of another file, such as `config.prefix`."""
        if any(string(self._file, item) is not None for item in items(node)):
            return True
        return bool(
            dotted(node).isupper() or _PREFIX_NAME.search(dotted(node)) or self._file.looped_over(node)
        )

    def _listed(self, path: Syntax | None, given: list[Syntax]) -> Iterator[tuple[Syntax | None, Syntax]]:
        """Also reads `routes.forEach(route => router.use(route.path, route.router))`."""
        keys = [dotted(node).partition(".")[2] for node in (path, *given[-1:])]
        loop = self._file.looped_over(given[-1]) if given else None
        if loop is None:
            paths: list[Syntax | None] = [*items(path)] or [None]
            yield from product(paths, [item for node in given for item in items(node)])
            return
        for item in items(loop):
            if not keys[1]:
                yield path, item
            elif keys[1] in (row := entries(item)):
                yield row.get(keys[0], path), row[keys[1]]

    def _passed(self, call: Call) -> Iterator[Fact]:
        """A function that is given a router adds its endpoints to that router."""
        # A Go struct keeps a router in a field, for its methods in any file of the package.
        for key, given in call.keywords.items() if call.constructs else ():
            if self._references.is_likely(given) and (router := self._references.router(given)):
                yield mount(Role.ADDS, f"?{call.name}:{key}", call.line, router.prefix, router.reference)
        candidates = list(enumerate(call.arguments))
        if self._framework.has_extensions and call.receiver:
            candidates.append((0, call.receiver))
        for position, given in candidates:
            if self._references.is_likely(given) and (router := self._references.router(given)):
                name = f"{self._references.function(call)}({position})"
                yield mount(Role.ADDS, name, call.line, router.prefix, router.reference)

    def _passed_to_group(self, call: Call) -> Iterator[Fact]:
        """As in chi's `r.Route("/users", userRoutes)`."""
        router, function = self._references.router(call.node), call.argument(-1)
        if router and router.is_certain and dotted(function) and string(self._file, function) is None:
            holder, _, name = dotted(function).rpartition(".")
            yield mount(Role.ADDS, f"?{holder}:{name}(0)", call.line, router.prefix, router.reference)

    def _aliases(self) -> Iterator[Fact]:
        file = self._file
        values = [(node.first, file.owner(node) or DEFAULT) for node in file.nodes("return_statement")]
        values += ((node.field("value"), DEFAULT) for node in file.nodes("export_statement"))
        for variable in file.variables:
            if variable.name == "module.exports":
                values += ((value, key) for key, value in entries(variable.value).items())
                values.append((variable.value, DEFAULT))
            elif variable.name.startswith(("exports.", "module.exports.")):
                values.append((variable.value, variable.name.rpartition(".")[2]))
        for node in file.nodes("export_specifier"):
            values.append((node.field("name"), (node.field("alias", "name") or node).text))
        for value, name in values:
            router = self._references.router(value)
            if value and router and router.is_certain and router.reference != name:
                yield mount(Role.ALIAS, router.reference, value.line, owner=name)
            elif value and name == DEFAULT and (found := file.definition_named(dotted(value))):
                yield mount(Role.ALIAS, f"{found.symbol}(0)", value.line, owner=f"{DEFAULT}(0)")
