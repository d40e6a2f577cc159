"""Django's URL patterns and REST framework's routers, and the methods that a Python view answers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from istok.rag.facts import Fact
from istok.rag.systems.code.declarations import Definition
from istok.rag.systems.code.endpoints.handlers import (
    Handler,
    endpoint,
    given_handler,
    http_methods,
    own_types,
)
from istok.rag.systems.code.endpoints.routers import References
from istok.rag.systems.code.expressions import Call, as_call, dotted, enclosing_call, entries, member
from istok.rag.systems.code.imports import python_origin
from istok.rag.systems.code.routing import ANY, METHODS, Role, join, mount
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.strings import Evaluation, string
from istok.rag.systems.code.syntax import Syntax

_PATTERNS = ("path", "re_path", "url")
_GROUP = re.compile(r"\(\?P<(\w+)>(?:[^()]|\([^()]*\))*\)")
_VIEW_BASE = re.compile(r"View|Resource|ModelMixin")
_ACTIONS = {
    "list": "GET",
    "create": "POST",
    "retrieve": "GET",
    "update": "PUT",
    "partial_update": "PATCH",
    "destroy": "DELETE",
}
_COLLECTION_ACTIONS = ("list", "create")
# The words in the names of REST framework's base classes, and the actions that they bring.
_INHERITED = {
    "List(?=Model|Create|API)": ("list",),
    "Create(?=Model|API)": ("create",),
    "Retrieve": ("retrieve",),
    "Update(?=Model|Destroy|API)": ("update", "partial_update"),
    "Destroy": ("destroy",),
    "ReadOnlyModelViewSet": ("list", "retrieve"),
    "(?<!ReadOnly)ModelViewSet": tuple(_ACTIONS),
}
_METHOD_DECORATORS = {
    "require_GET": "GET",
    "require_POST": "POST",
    "api_view": "GET",
    "require_http_methods": "",
}


def django_endpoints(file: SourceFile) -> Iterator[Fact]:
    if file.language != "python":
        return
    yield from _views(file)
    if b"urls" not in file.root.source and b"routers" not in file.root.source:
        return
    references = References(file)
    for call in file.calls:
        if len(call.arguments) + ("view" in call.keywords) < 2:
            continue
        callee = call.node.field("function")
        if call.name in _PATTERNS and callee and (references.imported(callee) or "").startswith("django/"):
            yield from _pattern(references, call)
        elif call.name == "register" and call.receiver:
            yield from _view_set(references, call, call.receiver)
    for node in file.nodes("attribute"):
        # As in `urlpatterns += router.urls`.
        if node.text.endswith(".urls") and not enclosing_call(node) and (owner := _list_around(node)):
            yield mount(Role.ADDS, _included(references, node), node.line, owner=owner)


def _pattern(references: References, call: Call) -> Iterator[Fact]:
    file = references.file
    path, context = _own_path(file, call), []
    for outer in map(as_call, call.node.ancestors()):
        if outer and outer.name in _PATTERNS and outer.arguments:
            path = join(_own_path(file, outer), path)
            context.append(outer.line)
    view, owner = call.argument(1, "view"), _list_around(call.node)
    given = as_call(view)
    if given and given.name == "include":
        included = given.argument(0)
        if included and included.type == "tuple":
            included = included.first
        if included and included.type != "list":
            yield mount(Role.ADDS, _included(references, included), call.line, path, owner)
        return
    handler = Handler(given_handler(file, view).symbol)
    # As in `Orders.as_view({"get": "list"})`.
    listed = entries(given.argument(0)) if given else {}
    actions = {key.upper(): string(file, value) for key, value in listed.items()}
    for method, action in (actions or {ANY: None}).items():
        own = Handler(f"{handler.symbol}.{action}") if action else handler
        yield endpoint(method, path, call.line, call.node.lines, own, owner, context)


def _view_set(references: References, call: Call, router: Syntax) -> Iterator[Fact]:
    file = references.file
    variable = file.variable(router)
    maker = as_call(variable.value) if variable else None
    if not (maker.name if maker else dotted(router)).lower().endswith("router"):
        return
    if (prefix := string(file, call.arguments[0])) is not None:
        slash = maker and maker.keywords.get("trailing_slash")
        path = _readable(prefix) + ("" if slash and slash.text == "False" else "/")
        handler = Handler(given_handler(file, call.argument(1)).symbol)
        owner = references.imported(router) or dotted(router)
        yield endpoint(ANY, path, call.line, call.node.lines, handler, owner, ())


def _included(references: References, node: Syntax) -> str:
    if module := string(references.file, node):
        return python_origin(f"{module}.urlpatterns")
    holder, name = member(node)
    if holder and name and name.text == "urls":
        return references.imported(holder) or dotted(holder)
    return references.imported(node) or dotted(node)


def _list_around(node: Syntax) -> str:
    """The variable that holds a pattern."""
    for outer in node.ancestors():
        call = as_call(outer)
        if call and call.name in ("append", "extend"):
            return dotted(call.receiver)
        if outer.type in ("assignment", "augmented_assignment"):
            return dotted(outer.field("left"))
    return ""


def _own_path(file: SourceFile, call: Call) -> str:
    path = Evaluation(file).part(call.arguments[0])
    return path if call.name == "path" else _readable(path)


def _readable(pattern: str) -> str:
    return _GROUP.sub(r"<\1>", pattern).lstrip("^").rstrip("$").removesuffix("/?").replace("\\", "")


def _views(file: SourceFile) -> Iterator[Fact]:
    methods = defaultdict(list)
    for found in file.definitions:
        methods[found.parent].append(found)
    for found in methods[None]:
        if found.kind == "type" and any(map(_VIEW_BASE.search, found.bases)):
            serializers = (field.value for field in found.fields if field.name == "serializer_class")
            types = own_types(serializers)
            for name, (symbol, line) in dict(_answers(file, found, methods[found])).items():
                fact = mount(Role.VIEW, name, line, symbol, found.name)
                has_body, deletes = name.startswith(("POST", "PUT", "PATCH")), name.startswith("DELETE")
                yield replace(fact, takes=types if has_body else (), returns=() if deletes else types)
        elif found.kind == "function":
            for mark in found.annotations:
                if mark.name in _METHOD_DECORATORS:
                    for method in http_methods(file, mark.argument(0)) or [
                        _METHOD_DECORATORS[mark.name] or ANY
                    ]:
                        yield mount(Role.VIEW, f"{method} ", found.line, found.symbol, found.name)


def _answers(
    file: SourceFile, view: Definition, methods: list[Definition]
) -> Iterator[tuple[str, tuple[str, int]]]:
    """A method and a path below the view's own, with the symbol and the line that answer. Later ones win."""
    bases = " ".join(view.bases)
    lookup = next((string(file, field.value) for field in view.fields if field.name == "lookup_field"), None)
    detail = f"{{{lookup or 'pk'}}}" if "ViewSet" in bases else ""

    def named(action: str) -> str:
        return f"{_ACTIONS[action]} {'' if action in _COLLECTION_ACTIONS else detail}"

    for word, actions in _INHERITED.items():
        if re.search(word, bases):
            yield from ((named(action), (view.symbol, view.line)) for action in actions)
    for method in methods:
        place = method.symbol, method.line
        if method.name.upper() in METHODS:
            yield f"{method.name.upper()} ", place
        elif method.name in _ACTIONS and ("ViewSet" in bases or "APIView" in bases):
            yield named(method.name), place
        for mark in method.annotations:
            if mark.name == "action":
                is_detail = (flag := mark.keywords.get("detail")) and flag.text == "True"
                path = _readable(string(file, mark.keywords.get("url_path")) or method.name)
                for verb in http_methods(file, mark.argument(0, "methods")) or ["GET"]:
                    yield f"{verb} {f'{detail}/' if is_detail else ''}{path}", place
