"""An endpoint's fact, with what its handler takes and returns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tree_sitter import Node

from istok.rag.facts import Fact
from istok.rag.systems.code import syntax
from istok.rag.systems.code.declarations import Variable, parameters
from istok.rag.systems.code.queries import Match
from istok.rag.systems.code.resolver import string, values
from istok.rag.systems.code.routing import ANY, METHODS, join, path_parameters, unique
from istok.rag.systems.code.source import SourceFile, within
from istok.rag.systems.code.syntax import as_call, dotted, is_function, last_name, type_names, words

# The annotations of a parameter that is the request's body or query, and of one that is a single value.
_REQUEST_MARKS = words(
    "RequestBody ModelAttribute RequestPart Body Query FromBody FromForm FromQuery AsParameters"
)
_SCALAR_MARKS = words("PathVariable PathParam QueryParam Param FromRoute RequestHeader Headers FromHeader")
# The annotations and types of a parameter that the framework supplies.
_SUPPLIED_MARKS = words("""
    Depends Security BackgroundTasks Request Response NextFunction Req Res FromServices CancellationToken
    ClaimsPrincipal AuthenticationPrincipal Principal HttpServletRequest HttpServletResponse Model ModelMap
    BindingResult RedirectAttributes Context
""")
_SUPPLIED_TYPE = re.compile(
    r"(?:Context|Service|Manager|Client|Provider|Repository|Factory|Dep)$|^I[A-Z][a-z]+er$"
)
# Go's handlers name their types only where they decode and encode them.
_DECODERS = words(
    "Decode Unmarshal Bind BindJSON ShouldBind ShouldBindJSON ShouldBindQuery BodyParser DecodeJSON"
)
_ENCODERS = words("Encode Marshal JSON IndentedJSON")
# Types that tell nothing of what an endpoint takes or returns.
_STANDARD_TYPES = words("""
    Annotated Any Array Boolean Collection Date DateTime Dict Double Float Guid IEnumerable IList Instant Int
    Integer Iterable List Literal LocalDate LocalDateTime Long Map None Object Optional Sequence Set String
    UUID Union Unit Void Dictionary Record Partial Promise Observable Task ValueTask CompletableFuture Mono
    Flux Flow Page ResponseEntity HttpEntity ActionResult IActionResult IResult Results Ok Created NotFound
    NoContent BadRequest Response ModelAndView MutableMap H Body Query Path Header Form File Cookie
    string any byte error
""")
# One function may be the handler of very many routes.
_MAX_HANDLER_CALLS = 200


class Handler(NamedTuple):
    symbol: str = ""
    parameters: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()
    returns: tuple[str, ...] = ()

    def endpoint(self, method: str, path: str, owner: str, lines: tuple[int, int], stated: list[int]) -> Fact:
        """`stated` holds the route's own line, and then the others that its path rests on."""
        fact = Fact("endpoint", f"{method} {join('', path) or '/'}", stated[0], lines, self.symbol, owner)
        fact = replace(fact, takes=self.takes, returns=self.returns)
        members = unique((*path_parameters(path), *self.parameters))
        return replace(fact, members=members, context_lines=tuple(sorted({*stated} - {stated[0]})))


def http_methods(file: SourceFile, match: Match) -> list[str]:
    """From `"GET"`, `http.MethodGet` or a list of them, or else from the route's own name."""
    given = (item for node in match.nodes("method") for item in values(file, node))
    names = ((string(file, item) or last_name(item)).upper().removeprefix("METHOD") for item in given)
    own = match["verb"].split() or [method for method in METHODS if method in match.call.name.upper()]
    return [name for name in names if name in METHODS] or own or [ANY]


def function_handler(file: SourceFile, function: Node, symbol: str, stated: Sequence[Node] = ()) -> Handler:
    """`stated` holds the types that annotations say it returns."""
    if file.language == "go":
        return Handler(symbol, (), _coded(file, function, _DECODERS), _coded(file, function, _ENCODERS))
    marks = {each: {mark.name for mark in each.annotations} for each in parameters(function)}
    given = [each for each in marks if marks[each] & _REQUEST_MARKS or not _is_supplied(each, marks[each])]
    bodies = [each for each in given if marks[each] & _REQUEST_MARKS]
    takes = own_types(each.type for each in bodies or given if not marks[each] & _SCALAR_MARKS)
    returned = syntax.part(function, "return_type", "returns", "result", "type")
    returned = syntax.after(function, ":") if file.grammar == "kotlin" else returned
    returns = own_types(stated) or own_types([returned])
    return Handler(symbol, tuple(each.name for each in given if each.type), takes, returns)


def given_handler(file: SourceFile, node: Node | None) -> Handler:
    """From an argument: a function, its name, or either inside wrappers such as `auth(handler)`."""
    while node and node.type != "method_reference" and (call := as_call(node)):
        inner = [each for each in call.arguments if is_function(each) or as_call(each) or dotted(each)]
        inner = [each for each in inner if string(file, each) is None]
        # `listUsers(db)` makes a handler, and `logged(listUsers)` wraps one.
        makes = all(held and not is_function(held.value) for held in map(file.held, call.arguments))
        if call.name not in ("as_view", "bind") and (makes or not inner):
            return _named(file, call.receiver, call.name)
        node = call.receiver if call.name in ("as_view", "bind") else inner[-1]
    if node and is_function(node):
        return function_handler(file, node, "")
    return _named(file, syntax.member(node)[0], last_name(node))


def own_types(types: Iterable[Node | None]) -> tuple[str, ...]:
    names = (name for node in types for name in type_names(node))
    return unique(name for name in names if name[0].isupper() and name not in _STANDARD_TYPES)


def _named(file: SourceFile, owner: Node | None, name: str) -> Handler:
    holder = file.own_type(owner) or file.type_of(owner) or dotted(owner)
    symbol = f"{holder}.{name}" if holder and name else name
    found = file.definition_named(symbol)
    if found and found.kind == "function":
        return function_handler(file, file.function_of(found), found.symbol)
    return Handler(symbol)


def _is_supplied(parameter: Variable, marks: set[str]) -> bool:
    types = type_names(parameter.type)
    is_marked = _SUPPLIED_MARKS & {*marks, *types, *type_names(parameter.value)}
    return bool(is_marked or any(map(_SUPPLIED_TYPE.search, types[:1])))


def _coded(file: SourceFile, function: Node, coders: frozenset[str]) -> tuple[str, ...]:
    calls = within(file.calls, function)[:_MAX_HANDLER_CALLS]
    names = filter(None, (file.type_of(call.argument(-1)) for call in calls if call.name in coders))
    return unique(name for name in names if not (name in _STANDARD_TYPES or _SUPPLIED_TYPE.search(name)))
