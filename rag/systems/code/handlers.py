"""An endpoint's fact, with what its handler takes and returns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from istok.rag.facts import Fact
from istok.rag.systems.code import syntax
from istok.rag.systems.code.declarations import Variable, parameters
from istok.rag.systems.code.queries import Match
from istok.rag.systems.code.resolver import string, values
from istok.rag.systems.code.routing import ANY, METHODS, join, path_parameters, unique
from istok.rag.systems.code.source import SELVES, SourceFile, within
from istok.rag.systems.code.syntax import as_call, dotted, is_function, last_name, text, type_names, words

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


@dataclass(frozen=True, slots=True)
class Handler:
    symbol: str = ""
    parameters: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()
    returns: tuple[str, ...] = ()

    def endpoint(
        self, name: tuple[str, str], line: int, lines: tuple[int, int], owner: str, context: Iterable[int]
    ) -> Fact:
        method, path = name
        return Fact(
            "endpoint",
            f"{method} {join('', path) or '/'}",
            line,
            lines,
            self.symbol,
            owner,
            members=unique((*path_parameters(path), *self.parameters)),
            takes=self.takes,
            returns=self.returns,
            context_lines=tuple(sorted(set(context) - {line})),
        )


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
    returns = own_types(stated) or own_types(
        [syntax.after(function, ":") if file.grammar == "kotlin" else returned]
    )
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


def type_of(file: SourceFile, node: Node | None) -> str:
    """The name of a value's type, where it is declared or constructed in the file."""
    variable = file.variable(node)
    if variable and text(variable.type) not in ("", "var"):
        return "".join(type_names(variable.type)[-1:])
    call = as_call(variable.value if variable else node)
    if call and call.name == "new":
        return last_name(call.argument(0))
    return call.name if call and call.constructs else ""


def _named(file: SourceFile, owner: Node | None, name: str) -> Handler:
    holder = file.owner(owner).rpartition(".")[0] if owner and text(owner) in SELVES else dotted(owner)
    holder = type_of(file, owner) or holder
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
    names = (type_of(file, call.argument(-1)) for call in calls if call.name in coders)
    return unique(
        name for name in names if name and name not in _STANDARD_TYPES and not _SUPPLIED_TYPE.search(name)
    )
