"""Functions, types, variables, parameters and fields, in one shape for every language."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal

from istok.rag.chunking.symbols import is_preamble
from istok.rag.systems.code.expressions import MEMBERS, NAMES, Call, annotations, dotted, type_names
from istok.rag.systems.code.syntax import FUNCTIONS, Syntax, words

PARAMETERS = words("""
    typed_parameter typed_default_parameter default_parameter required_parameter optional_parameter
    formal_parameter parameter parameter_declaration simple_parameter class_parameter
    property_promotion_parameter assignment_pattern
""")
VARIABLES = PARAMETERS | words("""
    assignment assignment_expression assignment_statement short_var_declaration variable_declarator
    const_spec var_spec field_declaration property_declaration public_field_definition field_definition
    property_signature const_element property_element let_declaration const_item static_item init_declarator
    enum_constant enum_entry enum_member_declaration enum_variant enum_assignment enumerator enum_case
    enum_body
""")
_PARAMETER_LISTS = ("function_value_parameters", "lambda_parameters", "parameter_list", "primary_constructor")
_BASES = words("""
    argument_list class_heritage superclass super_interfaces delegation_specifiers base_list base_clause
    extends_interfaces
""")
_KOTLIN_TYPES = ("user_type", "nullable_type")
_FUNCTION_WORDS = words("function method constructor destructor macro")
# What JavaScript puts before a name only to export it or to make it a method.
_NOT_OWNERS = words("module exports prototype this")


@dataclass(frozen=True, slots=True)
class Variable:
    """A parameter, a field, a variable, or one assignment to it."""

    node: Syntax
    name: str
    line: int
    type: Syntax | None = None
    value: Syntax | None = None

    @property
    def is_parameter(self) -> bool:
        return self.node.type in PARAMETERS or self.node.type in NAMES

    @property
    def annotations(self) -> list[Call]:
        # In Java and C#, `@A int a, b;` has the annotation outside the declarator.
        node = self.node
        while node.type in ("variable_declarator", "variable_declaration") and node.parent:
            node = node.parent
        return annotations(node)


@dataclass(slots=True, eq=False)
class Definition:
    node: Syntax
    # With its decorators, or the `export` before it.
    outer: Syntax
    name: str
    owner: str
    # A group only holds definitions, as an object literal or Rust's `impl` does.
    kind: Literal["function", "type", "group"]
    parent: "Definition | None"
    fields: list[Variable] = field(default_factory=list)

    @property
    def symbol(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name

    @property
    def line(self) -> int:
        return (self.node.field("name", "declarator") or self.node).line

    @property
    def lines(self) -> tuple[int, int]:
        """With the comments and annotations just above it."""
        first, last = self.outer.lines
        for above in self.outer.earlier_siblings():
            before = above.previous
            ends_code = before and not is_preamble(before.raw) and before.lines[1] == above.line
            if not is_preamble(above.raw) or above.lines[1] < first - 1 or ends_code:
                break
            first = above.line
        return first, last

    @property
    def function(self) -> Syntax:
        """The node with the parameters, which for `const f = wrap(() => ...)` lies inside."""
        if self.node.type in FUNCTIONS:
            return self.node
        return next((inner for inner in self.node.walk() if inner.type in FUNCTIONS), self.node)

    @property
    def annotations(self) -> list[Call]:
        return annotations(self.node)

    @property
    def bases(self) -> list[str]:
        listed = [child for child in self.node.children if child.type in _BASES]
        arguments = ("type_arguments", "type_argument_list")
        inner = {
            name
            for child in listed
            for node in child.walk()
            if node.type in arguments
            for name in type_names(node)
        }
        names = (name for child in listed for name in type_names(child) if name not in inner)
        return [name for name in names if name not in ("extends", "implements")]


def as_definition(node: Syntax, outer: Syntax, symbol: str, parent: Definition | None) -> Definition | None:
    kind: Literal["function", "type", "group"] = "type"
    if value := node.field("value", "right"):
        # In a function, `const names = items.map(item => ...)` is a mere variable.
        if value.type == "call_expression" and parent and parent.kind == "function":
            return None
        if value.type == "call_expression" or "function" in value.type:
            kind = "function"
        elif value.type == "object":
            kind = "group"
    if _FUNCTION_WORDS.intersection(node.type.split("_")):
        kind = "function"
    elif node.type in ("impl_item", "mod_item"):
        kind = "group"
    *owners, name = symbol.split(".")
    if kind == "group" and parent and parent.kind == "function":
        return None
    if name in _NOT_OWNERS and owners:
        return None
    owners = [*([parent.symbol] if parent else []), *(part for part in owners if part not in _NOT_OWNERS)]
    return Definition(node, outer, name, ".".join(owners), kind, parent)


def variables(node: Syntax) -> Iterator[Variable]:
    """What a node of one of the types in VARIABLES declares or assigns."""
    if node.type == "enum_body":
        yield from (Variable(node, name.text, name.line) for name in node.fields("name"))
        return
    holder = node.child("variable_declaration") if node.type == "property_declaration" else None
    holder = holder or node
    names = holder.fields("name") or _listed(holder.field("left", "pattern", "property"))
    names = names or [_declared(declarator) for declarator in node.fields("declarator")]
    if (not names and not node.field("type")) or node.type == "typed_parameter":
        names = _listed(holder.child("identifier", "name"))
    values = _listed(node.field("value", "right", "default_value") or node.after("="))
    kind = node.field("type") or holder.child(*_KOTLIN_TYPES)
    if node.type == "variable_declarator" and node.parent:
        kind = kind or node.parent.field("type")
    for name, value in zip_longest(names, values[: len(names)]):
        if (name.type in NAMES or name.type in MEMBERS) and (text := dotted(name)):
            yield Variable(node, text, name.line, kind, value and value.bare)


def parameters(function: Syntax) -> list[Variable]:
    listed = function.field("parameters", "parameter") or function.child(*_PARAMETER_LISTS)
    if listed is None:
        return []
    found: list[Variable] = []
    for node in (listed.child("class_parameters") or listed).children or [listed]:
        if node.type in PARAMETERS:
            found += variables(node)
        elif node.type in ("identifier", "implicit_parameter", "variable_declaration"):
            found.append(Variable(node, node.text, node.line))
    return found


def return_type(function: Syntax) -> Syntax | None:
    if function.child("function_value_parameters"):
        return function.after(":")
    return function.field("return_type", "returns", "result", "type")


def _listed(node: Syntax | None) -> list[Syntax]:
    return [] if node is None else node.children if node.type == "expression_list" else [node]


def _declared(node: Syntax) -> Syntax:
    """The name in C's `*name[8]`."""
    while node.type in ("pointer_declarator", "array_declarator") and (inner := node.field("declarator")):
        node = inner
    return node
