"""One pass over a file's syntax tree, which gathers what the finders of facts look at."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import TypeVar

from istok.rag.chunking.symbols import DEFINING, definition
from istok.rag.systems.code.declarations import (
    VARIABLES,
    Definition,
    Variable,
    as_definition,
    parameters,
    variables,
)
from istok.rag.systems.code.expressions import (
    CALLS,
    Call,
    as_call,
    dotted,
    enclosing_call,
    is_function,
    member,
)
from istok.rag.systems.code.syntax import FUNCTIONS, MAX_DEPTH, Syntax

_Placed = TypeVar("_Placed", Call, Variable)
_SELVES = ("self", "this", "$this", "cls")


class SourceFile:
    def __init__(self, root: Syntax, stem: str, language: str) -> None:
        self.root = root
        self.stem = stem
        self.language = language
        self.definitions: list[Definition] = []
        self.calls: list[Call] = []
        self.variables: list[Variable] = []
        self._nodes: dict[str, list[Syntax]] = defaultdict(list)
        self._named: dict[str, list[Definition]] = defaultdict(list)
        # By scope and name. Members such as `self.router` are known throughout the file.
        self._bound: dict[tuple[Syntax | None, str], list[Variable]] = defaultdict(list)
        self._holders: dict[Syntax, Variable] = {}
        self._fields: dict[str, Variable] = {}
        self._parameters: dict[Definition, list[Variable]] = {}
        self._read()

    def nodes(self, *types: str) -> list[Syntax]:
        return [node for kind in types for node in self._nodes.get(kind, ())]

    def definition_at(self, node: Syntax) -> Definition | None:
        """The innermost definition around a node."""
        index = bisect_right(self.definitions, node.start, key=lambda found: found.node.start)
        found = self.definitions[index - 1] if index else None
        while found and found.node.end < node.end:
            found = found.parent
        return found

    def owner(self, node: Syntax) -> str:
        found = self.definition_at(node)
        return found.symbol if found else ""

    def definition_named(self, name: str) -> Definition | None:
        """None if there are several."""
        found = self._named.get(name, ())
        return found[0] if len(found) == 1 else None

    def parameters(self, function: Definition) -> list[Variable]:
        if function not in self._parameters:
            self._parameters[function] = parameters(function.function)
        return self._parameters[function]

    def decorated_by(self, call: Call) -> Definition | None:
        decorator = call.node.parent
        if not (decorator and decorator.type == "decorator" and decorator.parent):
            return None
        decorated = decorator.parent.field("definition")
        return self.definition_at(decorated) if decorated else None

    def calls_in(self, node: Syntax) -> list[Call]:
        return _within(self.calls, node)

    def variables_in(self, node: Syntax) -> list[Variable]:
        return _within(self.variables, node)

    def field_named(self, name: str) -> Variable | None:
        return self._fields.get(name)

    def variable_holding(self, value: Syntax) -> Variable | None:
        return self._holders.get(value)

    def next_assignment(self, variable: Variable) -> Variable | None:
        bound = self._bound.get(_key(variable), [])
        index = bisect_right(bound, variable.node.start, key=lambda other: other.node.start)
        return bound[index] if index < len(bound) else None

    def looped_over(self, node: Syntax) -> Syntax | None:
        """The list whose items a loop gives to `node`, which is `item` or `item.key`."""
        name = dotted(node).partition(".")[0]
        for outer in node.ancestors():
            listed = None
            if outer.type in ("for_statement", "for_in_statement") and dotted(outer.field("left")) == name:
                listed = outer.field("right")
            elif outer.type in FUNCTIONS and (call := enclosing_call(outer)) and call.name == "forEach":
                listed = call.receiver
            if name and listed:
                variable = self.variable(listed)
                return variable.value if variable else listed
        return None

    def variable(self, node: Syntax, name: str = "") -> Variable | None:
        """The declaration or the latest assignment that gives a name its value at this place."""
        if not (name := name or dotted(node)):
            return None
        for scope in (*node.scopes(), None):
            if bound := self._bound.get((scope, name)):
                index = bisect_right(bound, node.start, key=lambda variable: variable.node.end)
                if index:
                    return bound[index - 1]
                # A field or a constant may be declared below its use.
                if not (scope and scope.type in FUNCTIONS) and bound[0].node.start > node.start:
                    return bound[0]
        owner, own_name = member(node)
        if not owner or not own_name:
            return None
        holder = self.definition_named(owner.text)
        for scope in node.scopes() if owner.text in _SELVES else [holder.node] if holder else []:
            if scope.type not in FUNCTIONS and (bound := self._bound.get((scope, own_name.text))):
                return bound[0]
        return None

    def _read(self) -> None:
        wrappers: dict[int, Syntax] = {}
        around: list[Definition] = []
        for node in self.root.walk(leaves=False):
            self._nodes[node.type].append(node)
            while around and around[-1].node.end <= node.start:
                around.pop()
            parent = around[-1] if around else None
            if node.type in VARIABLES:
                for variable in variables(node):
                    self._bind(variable, parent)
            elif node.type in FUNCTIONS:
                for variable in parameters(node):
                    if variable.node.type not in VARIABLES:
                        self._bind(variable, None)
            elif node.type in CALLS and not _is_half_a_call(node) and (call := as_call(node)):
                self.calls.append(call)
            if (
                node.type in DEFINING
                and len(around) < MAX_DEPTH
                and (named := definition(node.raw, node.source))
            ):
                symbol, inner = named
                outer = wrappers.setdefault(inner.id, node)
                if inner == node.raw and (found := as_definition(node, outer, symbol, parent)):
                    self.definitions.append(found)
                    for name in {found.name, found.symbol}:
                        self._named[name].append(found)
                    around.append(found)

    def _bind(self, variable: Variable, around: Definition | None) -> None:
        scope = variable.node.scope
        self.variables.append(variable)
        if variable.value:
            self._holders[variable.value] = variable
        self._bound[_key(variable)].append(variable)
        if around is None or scope is None:
            return
        if around.kind == "type" and scope.type not in FUNCTIONS:
            is_of_method = variable.is_parameter and around.node.type == "interface_declaration"
            if not (is_of_method or is_function(variable.value)) and (
                scope.scope == around.node.scope or scope.start <= around.node.start
            ):
                around.fields.append(variable)
                self._fields[variable.name] = variable
        elif around.name in ("__init__", "constructor", "__construct") and around.parent:
            is_promoted = variable.node.child("accessibility_modifier", "visibility_modifier")
            if is_promoted or variable.name.partition(".")[0] in _SELVES:
                around.parent.fields.append(variable)
                self._fields.setdefault(variable.name, variable)


def _key(variable: Variable) -> tuple[Syntax | None, str]:
    return None if "." in variable.name else variable.node.scope, variable.name


def _within(found: list[_Placed], node: Syntax) -> list[_Placed]:
    first, end = (
        bisect_left(found, edge, key=lambda item: item.node.start) for edge in (node.start, node.end)
    )
    return found[first:end]


def _is_half_a_call(node: Syntax) -> bool:
    """Whether it is the `f(a)` of Kotlin's `f(a) { ... }`."""
    outer = node.parent
    return bool(outer and outer.type == node.type == "call_expression" and outer.child("annotated_lambda"))
