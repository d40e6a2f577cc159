"""Functions, types, variables, parameters and fields, in one shape for every language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Literal

from tree_sitter import Node

from istok.rag.chunking.symbols import WRAPPERS, definition, is_preamble
from istok.rag.systems.code import syntax
from istok.rag.systems.code.syntax import Call, child, children, dotted, line, part, text, words

PARAMETERS = words("""
    typed_parameter typed_default_parameter default_parameter required_parameter optional_parameter
    formal_parameter parameter parameter_declaration simple_parameter class_parameter
    property_promotion_parameter assignment_pattern variadic_parameter_declaration
""")
ASSIGNMENTS = words("assignment assignment_expression assignment_statement")
VARIABLES = ASSIGNMENTS | words("""
    short_var_declaration variable_declarator const_spec var_spec field_declaration property_declaration
    public_field_definition field_definition property_signature const_element property_element let_declaration
    const_item static_item init_declarator enum_constant enum_entry enum_member_declaration enum_variant
    enum_assignment enumerator enum_case enum_body object_assignment_pattern
""")
CONSTRUCTORS = words("__init__ constructor __construct")
_PARAMETER_LISTS = ("function_value_parameters", "lambda_parameters", "parameter_list", "primary_constructor")
_BASES = words("""
    argument_list class_heritage superclass super_interfaces delegation_specifiers base_list base_clause
    extends_interfaces
""")
# The name of a base type, and then its arguments, which are skipped.
_BASE = re.compile(r"(?!extends\b|implements\b)(?:\w+\.)*\b(\w+)\s*(?:<(?:[^<>]|<[^<>]*>)*>|\([^()]*\))*")
_FUNCTION_WORDS = words("function method constructor destructor macro")
# What JavaScript puts before a name only to export it or to make it a method.
_NOT_OWNERS = words("module exports prototype this")


@dataclass(frozen=True, slots=True)
class Variable:
    """A parameter, a field, a variable, or one assignment to it."""

    node: Node
    name: str
    line: int
    type: Node | None = None
    value: Node | None = None

    @property
    def is_parameter(self) -> bool:
        return self.node.type in PARAMETERS or self.node.type in syntax.NAMES

    @property
    def annotations(self) -> list[Call]:
        # In Java and C#, `@A int a, b;` has the annotation outside the declarator.
        node = self.node
        while node.type in ("variable_declarator", "variable_declaration") and node.parent:
            node = node.parent
        return syntax.annotations(node)


@dataclass(eq=False)
class Definition:
    node: Node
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
    def called_as(self) -> str:
        return self.owner if self.name in CONSTRUCTORS else self.symbol

    @property
    def line(self) -> int:
        return line(part(self.node, "name", "declarator") or self.node)

    @cached_property
    def lines(self) -> tuple[int, int]:
        """With its `export`, and the comments and annotations just above it."""
        node = self.node
        while (outer := node.parent) and outer.type in WRAPPERS and definition(outer):
            node = outer
        start, last = syntax.lines(node)
        above = node.prev_named_sibling
        while above and is_preamble(above) and syntax.lines(above)[1] >= start - 1:
            before = above.prev_named_sibling
            # A comment at the end of a line of code is about that line.
            if before and not is_preamble(before) and syntax.lines(before)[1] == line(above):
                break
            start, above = line(above), before
        return start, last

    @cached_property
    def bases(self) -> list[str]:
        listed = (text(each) for each in children(self.node) if each.type in _BASES)
        return _BASE.findall(" ".join(listed))


def as_definition(node: Node, parent: Definition | None) -> Definition | None:
    if not (named := definition(node)):
        return None
    *owners, name = named[0].split(".")
    value = held.type if (held := part(node, "value", "right")) else ""
    kind: Literal["function", "type", "group"] = "type"
    if "function" in value or value == "call_expression" or _FUNCTION_WORDS & {*node.type.split("_")}:
        kind = "function"
    elif value == "object" or node.type in ("impl_item", "mod_item"):
        kind = "group"
    # In a function, `const names = items.map(item => ...)` is a mere variable.
    is_local = parent and parent.kind == "function" and (kind == "group" or value == "call_expression")
    if is_local or (name in _NOT_OWNERS and owners):
        return None
    owners = [*([parent.symbol] if parent else []), *(each for each in owners if each not in _NOT_OWNERS)]
    return Definition(node, name, ".".join(owners), kind, parent)


def variables(node: Node) -> Iterator[Variable]:
    """What a node of one of the types in VARIABLES or PARAMETERS declares or assigns."""
    holder = (node.type == "property_declaration" and child(node, "variable_declaration")) or node
    names = holder.children_by_field_name("name") or _listed(part(holder, "left", "pattern", "property"))
    names = names or [_declared(declarator) for declarator in node.children_by_field_name("declarator")]
    if (not names and not part(node, "type")) or node.type == "typed_parameter":
        names = _listed(child(holder, "identifier", "name"))
    value = part(node, "value", "right", "default_value") or syntax.after(node, "=")
    if node.type in ("enum_constant", "enum_entry"):
        value = syntax.first(child(node, "argument_list", "value_arguments"))
    kind = part(node, "type") or child(holder, "user_type", "nullable_type")
    if node.type == "variable_declarator":
        kind = kind or part(node.parent, "type")
    names = [name for name in names if name.is_named]
    for name, given in zip_longest(names, _listed(value)[: len(names)]):
        if written := syntax.unquoted(name) if name.type == "string" else dotted(name):
            yield Variable(node, written, line(name), kind, given and syntax.keyed(given)[1])


def parameters(function: Node) -> list[Variable]:
    """Without Python's `self`, so that a position means the same as in a call."""
    listed = part(function, "parameters", "parameter") or child(function, *_PARAMETER_LISTS)
    found: list[Variable] = []
    for node in (children(child(listed, "class_parameters") or listed) or [listed]) if listed else ():
        if node.type in PARAMETERS:
            found += variables(node)
        elif node.type in ("identifier", "implicit_parameter", "variable_declaration"):
            found.append(Variable(node, text(node), line(node)))
    return [each for each in found if each.name not in ("self", "cls")]


def _listed(node: Node | None) -> list[Node]:
    return [] if node is None else children(node) if node.type == "expression_list" else [node]


def _declared(node: Node) -> Node:
    """The name in C's `*name[8]`."""
    while node.type in ("pointer_declarator", "array_declarator") and (inner := part(node, "declarator")):
        node = inner
    return node
