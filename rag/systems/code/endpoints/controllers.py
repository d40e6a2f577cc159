"""Endpoints that are annotated methods of a class: Spring, NestJS and ASP.NET."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from istok.rag.facts import Fact
from istok.rag.systems.code.declarations import Definition
from istok.rag.systems.code.endpoints.handlers import endpoint, function_handler, http_methods
from istok.rag.systems.code.expressions import Call, as_call, entries, items, last_name
from istok.rag.systems.code.routing import ANY, Role, fill_tokens, join, mount
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.strings import Evaluation, string
from istok.rag.systems.code.syntax import Syntax
from istok.rag.systems.frameworks import FRAMEWORKS, Controllers

_SUCCESS = re.compile(r"20\d|\.(?:OK|Created|Accepted)")
_FRAMEWORK_BASES = ("Controller", "ControllerBase")


def controller_endpoints(file: SourceFile) -> Iterator[Fact]:
    if not (framework := FRAMEWORKS.controllers.get(file.language)):
        return
    methods = defaultdict(list)
    for found in file.definitions:
        if found.kind == "function":
            methods[found.parent].append(found)
    for found in file.definitions:
        if found.kind == "type":
            yield from _controller(file, framework, found, methods[found])
    for call in file.calls:
        if call.name == "setGlobalPrefix" and call.arguments:
            yield _global_prefix(file, call)
        elif call.name == "enableVersioning" and (last_name(call.argument(None, "type")) or "URI") == "URI":
            yield mount(
                Role.VERSION, "*", call.line, string(file, call.argument(None, "defaultVersion")) or ""
            )


def _controller(
    file: SourceFile, framework: Controllers, controller: Definition, methods: list[Definition]
) -> Iterator[Fact]:
    marks = controller.annotations
    holders = [mark for mark in marks if mark.name in framework.prefixes]
    is_foreign = not holders and framework.library.encode() not in file.root.source
    if is_foreign or any(mark.name in framework.clients for mark in marks):
        return
    prefixes = [prefix for mark in holders for prefix in _paths(file, mark)]
    bases = [] if holders else [base for base in controller.bases[:1] if base not in _FRAMEWORK_BASES]
    if file.language == "javascript":
        yield from _versions(file, controller, methods)
    found = False
    for method in methods:
        for verb, (path, lines), mark in _routes(file, framework, method):
            stated = [_stated_type(other) for other in method.annotations]
            handler = function_handler(file, method.function, method.symbol, stated)
            is_absolute = path.startswith(framework.absolute)
            if not (path or prefixes or bases or _is_abstract(controller)):
                path = framework.conventional
            for prefix, context in prefixes if prefixes and not is_absolute else [("", [])]:
                full = fill_tokens(join(prefix, path.removeprefix("~")), method.symbol)
                owner = "" if is_absolute else controller.name
                yield endpoint(verb, full, mark.line, method.lines, handler, owner, [*context, *lines[1:]])
                found = True
    if found or holders or any(mark.name in framework.marks for mark in marks):
        fact = mount(Role.CONTROLLER, controller.name, controller.line, prefixes[0][0] if prefixes else "")
        yield replace(fact, takes=(*controller.bases,))
        if _is_abstract(controller):
            yield mount(Role.PART, controller.name, controller.line)


def _is_abstract(found: Definition) -> bool:
    name = found.node.field("name")
    head = found.node.source[found.node.start : name.start if name else 0]
    return re.search(rb"\b(?:abstract\s[\w\s]*|interface\s+)$", head[-100:]) is not None


def _routes(
    file: SourceFile, framework: Controllers, method: Definition
) -> Iterator[tuple[str, tuple[str, list[int]], Call]]:
    marks = [mark for mark in method.annotations if mark.name in framework.routes]
    # In `[HttpGet] [Route("x")]`, one has the method and the other the path.
    shared = [mark for mark in marks if FRAMEWORKS.method_of(mark.name) == ANY]
    for mark in [mark for mark in marks if mark not in shared] or shared:
        verbs = http_methods(file, mark.keywords.get("method")) or [FRAMEWORKS.method_of(mark.name)]
        for holder in [mark] if mark.arguments or mark in shared else shared or [mark]:
            for verb, path in product(verbs, _paths(file, holder)):
                yield verb, path, holder


def _paths(file: SourceFile, mark: Call) -> list[tuple[str, list[int]]]:
    """Each with the annotation's line, and then the lines of its constants."""
    given = mark.argument(0, "value", "path", "template")
    listed = mark.arguments if len(mark.arguments) > 1 else items(given)
    if (call := as_call(given)) and call.name == "arrayOf":
        listed = call.arguments
    paths = []
    for item in listed:
        evaluation = Evaluation(file)
        paths.append((evaluation.part(item), [mark.line, *evaluation.lines]))
    return paths or [("", [mark.line])]


def _versions(file: SourceFile, controller: Definition, methods: list[Definition]) -> Iterator[Fact]:
    """From NestJS's `@Controller({version: "1"})` and `@Version("2")`."""
    for found in (controller, *methods):
        for mark in found.annotations:
            given = mark.argument(0) if mark.name == "Version" else mark.argument(None, "version")
            if given and mark.name in ("Version", "Controller"):
                first = next(iter(items(given)), None)
                yield mount(Role.VERSION, found.symbol, mark.line, string(file, first) or "")


def _stated_type(mark: Call) -> Syntax | None:
    """From `[ProducesResponseType(typeof(Order), 200)]` or `@ApiOkResponse({type: Order})`."""
    if mark.name in ("ApiOkResponse", "ApiCreatedResponse"):
        return mark.argument(None, "type")
    if mark.name == "ProducesResponseType" and _SUCCESS.search(mark.node.text):
        return mark.type_arguments or next((given for given in mark.arguments if given.field("type")), None)
    return None


def _global_prefix(file: SourceFile, call: Call) -> Fact:
    fact = mount(Role.GLOBAL, "*", call.line, Evaluation(file).part(call.arguments[0]))
    excluded = (
        string(file, entries(item).get("path", item)) for item in items(call.argument(None, "exclude"))
    )
    return replace(fact, members=(*fact.members, *(join("", path) for path in excluded if path)))
