"""What answers an endpoint: a function with its types, an annotated controller, or a Python view."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from more_itertools import map_reduce
from tree_sitter import Node

from istok.rag.facts import Fact
from istok.rag.systems.code import routing, syntax
from istok.rag.systems.code.declarations import Definition, Variable, parameters
from istok.rag.systems.code.queries import Match
from istok.rag.systems.code.resolver import Resolver, string, texts, values
from istok.rag.systems.code.routing import ANY, Role, join, mount, unique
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
_FRAMEWORK_BASES = ("Controller", "ControllerBase")
_ABSTRACT = re.compile(rb"\b(?:abstract\s[\w\s]*|interface\s+)$")
_Marked = tuple[Definition, Match]


class Handler(NamedTuple):
    symbol: str = ""
    takes: tuple[str, ...] = ()
    returns: tuple[str, ...] = ()

    def endpoint(self, method: str, path: str, owner: str, lines: tuple[int, int], stated: list[int]) -> Fact:
        """`stated` holds the route's own line, and then the others that its path rests on."""
        fact = Fact("endpoint", f"{method} {join('', path) or '/'}", stated[0], lines, self.symbol, owner)
        context = tuple(sorted({*stated} - {stated[0]}))
        return replace(fact, takes=self.takes, returns=self.returns, context_lines=context)


def http_methods(file: SourceFile, match: Match) -> list[str]:
    """From `"GET"`, `http.MethodGet` or a list of them, or else from the route's own name."""
    given = (item for node in match.nodes("method") for item in values(file, node))
    names = ((string(file, item) or last_name(item)).upper().removeprefix("METHOD") for item in given)
    own = match["verb"].split() or [method for method in routing.METHODS if method in match.call.name.upper()]
    return [name for name in names if name in routing.METHODS] or own or [ANY]


def function_handler(file: SourceFile, function: Node, symbol: str, stated: Sequence[Node] = ()) -> Handler:
    """`stated` holds the types that annotations say it returns."""
    if file.language == "go":
        return Handler(symbol, _coded(file, function, _DECODERS), _coded(file, function, _ENCODERS))
    marks = {each: {mark.name for mark in each.annotations} for each in parameters(function)}
    bodies = [each for each in marks if marks[each] & _REQUEST_MARKS]
    given = bodies or [each for each in marks if not _is_supplied(each, marks[each])]
    takes = own_types(each.type for each in given if not marks[each] & _SCALAR_MARKS)
    returned = syntax.part(function, "return_type", "returns", "result", "type")
    returned = syntax.after(function, ":") if file.grammar == "kotlin" else returned
    return Handler(symbol, takes, own_types(stated) or own_types([returned]))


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


def controllers(file: SourceFile) -> Iterator[Fact]:
    marks = map_reduce(_marked(file, "controller", "type"), lambda it: it[0], lambda it: it[1])
    actions = map_reduce(_marked(file, "action", "function"), lambda it: it[0].parent)
    for each in filter(None, dict.fromkeys((*marks, *actions))):
        # A client describes the endpoints that it calls.
        if not any("client" in mark for mark in marks.get(each, ())):
            yield from _class(file, each, marks.get(each, []), actions.get(each, []))
    for node, match in file.matches("base").items():
        name, paths = file.marked[node].symbol if node in file.marked else "*", match.nodes("path")
        owner = file.owner(node) if name == "*" else ""
        fact = mount(Role(match["role"]), name, match.call.line, "".join(texts(file, paths)[:1]), owner)
        excluded = [syntax.entries(item).get("path", item) for item in syntax.items(match.node("exclude"))]
        yield replace(fact, members=(*fact.members, *(join("", path) for path in texts(file, excluded))))


def views(file: SourceFile) -> Iterator[Fact]:
    """The methods and the paths that a Python view answers, below the path that it is given elsewhere."""
    found = {}
    for node, match in file.matches("view").items():
        answer = file.subject(node)
        view = answer and (answer.parent or answer)
        if not (answer and view and re.search(match["base"], bases := " ".join(view.bases))):
            continue
        fields = {field.name: field.value for field in view.fields}
        below = routing.readable(string(file, match.node("path")) or answer.name) if "path" in match else ""
        item = f"{{{string(file, fields.get('lookup_field')) or 'pk'}}}/" if "ViewSet" in bases else ""
        types = own_types([fields.get("serializer_class")])
        # A verb that ends in a slash is answered for one item, and not for the collection.
        for verb in http_methods(file, match):
            path = item + below if verb.endswith("/") or match.node("detail") else below
            name = f"{verb.rstrip('/')} {path.rstrip('/')}"
            takes, returns = types if verb.startswith("P") else (), () if "DELETE" in verb else types
            fact = mount(Role.VIEW, name, answer.line, answer.symbol, view.name)
            found[view, name] = replace(fact, takes=takes, returns=returns)
    yield from found.values()


def _marked(file: SourceFile, site: str, kind: str) -> Iterator[_Marked]:
    for node, match in file.matches(site).items():
        found = file.definition_at(node) if "implicit" in match else file.marked.get(node)
        if found and found.kind == kind:
            yield found, match


def _class(file: SourceFile, own: Definition, marks: list[Match], actions: list[_Marked]) -> Iterator[Fact]:
    prefixes = [prefix for mark in marks if "path" in mark for prefix in _paths(file, mark)]
    end = (syntax.part(own.node, "name") or own.node).start_byte
    is_abstract = _ABSTRACT.search(file.source[max(own.node.start_byte, end - 100) : end])
    is_bare = not (prefixes or is_abstract) and all(base in _FRAMEWORK_BASES for base in own.bases[:1])
    # In `[HttpGet] [Route("x")]`, the second only gives the path.
    with_verbs = {method for method, match in actions if http_methods(file, match) != [ANY]}
    for method, match in actions:
        verbs = [verb for verb in http_methods(file, match) if verb != ANY or method not in with_verbs]
        handler = function_handler(file, file.function_of(method), method.symbol, match.nodes("returns"))
        for verb, (path, lines) in product(verbs, _paths(file, match)):
            is_absolute = path.startswith(tuple(match["absolute"].split()))
            path = path.removeprefix("~") or (match["conventional"] if is_bare else "")
            for prefix, context in prefixes if prefixes and not is_absolute else [("", [])]:
                full = routing.fill_tokens(join(prefix, path), method.symbol)
                owner = "" if is_absolute else own.name
                yield handler.endpoint(verb, full, owner, method.lines, lines + context)
    fact = mount(Role.CONTROLLER, own.name, own.line, prefixes[0][0] if prefixes else "")
    yield replace(fact, takes=(*own.bases,))
    if is_abstract:
        yield mount(Role.PART, own.name, own.line)


def _paths(file: SourceFile, match: Match) -> list[tuple[str, list[int]]]:
    """Each with its own line, and then the lines of its constants."""
    given = [(item, [syntax.line(node)]) for node in match.nodes("path") for item in syntax.items(node)]
    return [(Resolver(file, lines).text(item), lines) for item, lines in given] or [("", [match.call.line])]
