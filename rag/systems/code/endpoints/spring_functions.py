"""Spring's routes that are written as code: router functions, and the gateway's RouteLocator."""

from collections.abc import Iterator
from itertools import product

from istok.rag.facts import Fact
from istok.rag.systems.code.addresses import without_password
from istok.rag.systems.code.endpoints.handlers import Handler, endpoint, given_handler, http_methods
from istok.rag.systems.code.expressions import Call, as_call, chained_before, enclosing_call
from istok.rag.systems.code.routing import ANY, METHODS, join
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.strings import Evaluation, string

_PACKAGES = (b"org.springframework.web.reactive.function.server", b"org.springframework.web.servlet.function")
_GATEWAY = b"RouteLocator"
_ROUTES = ("route", "andRoute")
_NESTS = ("nest", "andNest", "path")


def spring_function_endpoints(file: SourceFile) -> Iterator[Fact]:
    if file.language != "java":
        return
    has_functions = any(package in file.root.source for package in _PACKAGES)
    has_gateway = _GATEWAY in file.root.source
    for call in file.calls:
        if has_functions and call.name in METHODS and call.arguments:
            yield _router_function(file, call)
        elif has_gateway and call.name == "uri" and call.arguments:
            yield from _gateway_route(file, call)


def _router_function(file: SourceFile, call: Call) -> Fact:
    evaluation = Evaluation(file)
    path = evaluation.text(call.arguments[0])
    # In `route(GET("/x").and(...), handler)`, it is a predicate and the handler comes after it.
    registration = call
    if path is not None and len(call.arguments) == 1:
        outer = (as_call(node) for node in call.node.ancestors())
        registration = next((found for found in outer if found and found.name in _ROUTES), call)
    path, lines = path or "", evaluation.lines
    for node in call.node.ancestors():
        nest = enclosing_call(node)
        if nest and nest.name in _NESTS and node == nest.arguments[-1] and (prefix := _prefix(file, nest)):
            path = join(prefix, path)
            lines.append(nest.line)
    handler = given_handler(file, registration.arguments[-1])
    return endpoint(call.name, path, call.line, (call.line, registration.node.lines[1]), handler, "", lines)


def _prefix(file: SourceFile, nest: Call) -> str | None:
    """From `path("/x", ...)`, `nest(path("/x"), ...)` or Kotlin's `"/x".nest { ... }`."""
    given = nest.arguments[0] if nest.arguments[1:] else nest.receiver
    predicate = next((link for link in chained_before(given) if link.name == "path"), None)
    return string(file, predicate.argument(0) if predicate else given)


def _gateway_route(file: SourceFile, call: Call) -> Iterator[Fact]:
    links = list(chained_before(call.receiver))
    target = Handler(without_password(Evaluation(file).part(call.arguments[0])))
    given = [argument for link in links if link.name == "method" for argument in link.arguments]
    methods = [method for argument in given for method in http_methods(file, argument) or [argument.text]]
    for link in links:
        for method, argument in product(methods or [ANY], link.arguments if link.name == "path" else ()):
            if path := string(file, argument):
                yield endpoint(method, path, link.line, call.node.lines, target, "", ())
