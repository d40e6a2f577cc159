"""An endpoint's fact, with what its handler takes and returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from istok.rag.facts import Fact
from istok.rag.systems.code.declarations import Variable, parameters, return_type
from istok.rag.systems.code.expressions import (
    Call,
    as_call,
    dotted,
    is_function,
    items,
    last_name,
    member,
    type_names,
)
from istok.rag.systems.code.routing import METHODS, join, path_parameters, unique
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.strings import string
from istok.rag.systems.code.syntax import MAX_DEPTH, Syntax
from istok.rag.systems.frameworks import FRAMEWORKS

_KNOWN = FRAMEWORKS.handlers
# One function may be the handler of very many routes.
_MAX_HANDLER_CALLS = 200


@dataclass(frozen=True, slots=True)
class Handler:
    symbol: str = ""
    parameters: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()
    returns: tuple[str, ...] = ()


def endpoint(
    method: str,
    path: str,
    line: int,
    lines: tuple[int, int],
    handler: Handler,
    owner: str,
    context: Iterable[int],
) -> Fact:
    return Fact(
        "endpoint",
        f"{method} {join('', path) or '/'}",
        line,
        lines,
        handler.symbol,
        owner,
        members=unique((*path_parameters(path), *handler.parameters)),
        takes=handler.takes,
        returns=handler.returns,
        context_lines=tuple(sorted(set(context) - {line})),
    )


def http_methods(file: SourceFile, node: Syntax | None) -> list[str]:
    """From `"GET"`, `http.MethodGet`, `RequestMethod.GET`, or a list of them."""
    if node and node.type == "composite_literal" and (body := node.field("body")):
        listed = [item.bare for item in body.children]
    else:
        listed = items(node)
    names = (string(file, item) or (last_name(item) if member(item)[0] else "") for item in listed)
    return [method for name in names if (method := name.upper().removeprefix("METHOD")) in METHODS]


def function_handler(
    file: SourceFile, function: Syntax, symbol: str, stated: Sequence[Syntax | None] = ()
) -> Handler:
    """`stated` holds the types that annotations say it returns."""
    if file.language == "go":
        return Handler(
            symbol, (), _coded(file, function, _KNOWN.decoders), _coded(file, function, _KNOWN.encoders)
        )
    given = [parameter for parameter in parameters(function) if _is_from_request(parameter)]
    marked = [parameter for parameter in given if _KNOWN.request_marks & _marks(parameter)]
    others = [parameter for parameter in given if not _KNOWN.scalar_marks & _marks(parameter)]
    return Handler(
        symbol,
        tuple(parameter.name for parameter in given if parameter.type),
        own_types(parameter.type for parameter in marked or others),
        own_types(stated) or own_types([return_type(function)]),
    )


def given_handler(file: SourceFile, node: Syntax | None) -> Handler:
    """From an argument: a function, its name, or either inside wrappers such as `auth(handler)`."""
    for _ in range(MAX_DEPTH):
        call = as_call(node) if node and node.type != "method_reference" else None
        if not call:
            break
        inner = [given for given in call.arguments if is_function(given) or _may_be_handler(file, given)]
        if call.name in ("as_view", "bind"):
            node = call.receiver
        elif inner and not _makes_handler(file, call):
            node = inner[-1]
        else:
            return _named(file, call.receiver, call.name)
    if node and is_function(node):
        return function_handler(file, node, "")
    return _named(file, member(node)[0], last_name(node))


def own_types(types: Iterable[Syntax | None]) -> tuple[str, ...]:
    names = (name for node in types for name in type_names(node))
    return unique(name for name in names if name[0].isupper() and name not in _KNOWN.standard_types)


def type_of(file: SourceFile, node: Syntax | None) -> str:
    """The name of a value's type, where it is declared or constructed in the file."""
    variable = file.variable(node.bare) if node else None
    if variable and variable.type and variable.type.text != "var":
        return "".join(type_names(variable.type)[-1:])
    call = as_call(variable.value if variable else node and node.bare)
    if call and call.name == "new":
        return last_name(call.argument(0))
    return call.name if call and call.constructs else ""


def _named(file: SourceFile, owner: Syntax | None, name: str) -> Handler:
    written = dotted(owner)
    if owner and written in ("this", "self"):
        written = file.owner(owner).rpartition(".")[0]
    holder = type_of(file, owner) or written
    symbol = f"{holder}.{name}" if holder and name else name
    found = file.definition_named(symbol)
    if found and found.kind == "function":
        return function_handler(file, found.function, found.symbol)
    return Handler(symbol)


def _makes_handler(file: SourceFile, call: Call) -> bool:
    """Whether it is `listUsers(db)`, rather than `logged(listUsers)`."""
    variables = (file.variable(given) or file.field_named(last_name(given)) for given in call.arguments)
    return all(variable and not is_function(variable.value) for variable in variables)


def _may_be_handler(file: SourceFile, node: Syntax) -> bool:
    return bool(as_call(node) or (dotted(node) and string(file, node) is None))


def _marks(parameter: Variable) -> set[str]:
    return {mark.name for mark in parameter.annotations}


def _is_from_request(parameter: Variable) -> bool:
    marks = _marks(parameter)
    if marks & _KNOWN.request_marks:
        return True
    types = type_names(parameter.type)
    marks.update(types, type_names(parameter.value))
    return not (marks & _KNOWN.supplied_marks or any(map(_KNOWN.supplied_type.search, types[:1])))


def _coded(file: SourceFile, function: Syntax, coders: frozenset[str]) -> tuple[str, ...]:
    calls = file.calls_in(function)[:_MAX_HANDLER_CALLS]
    names = (type_of(file, call.argument(-1)) for call in calls if call.name in coders)
    own = (
        name
        for name in names
        if name and name not in _KNOWN.standard_types and not _KNOWN.supplied_type.search(name)
    )
    return unique(name for name in own if name not in ("string", "any", "byte", "error"))
