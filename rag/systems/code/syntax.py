"""A node of a syntax tree, with its text and its place. Grammars name their nodes alike."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from tree_sitter import Node

# Longer text is no name, and reading it at every link of a chain of calls would take quadratic time.
MAX_NAME_BYTES = 200
MAX_DEPTH = 64


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FUNCTIONS = words("""
    function_definition function_declaration function_item method_definition method_declaration
    constructor_declaration local_function_statement generator_function_declaration
    arrow_function function_expression func_literal lambda lambda_expression lambda_literal
    anonymous_function closure_expression
""")
_SCOPES = FUNCTIONS | words("""
    class class_definition class_declaration abstract_class_declaration interface_declaration
    object_declaration record_declaration enum_declaration struct_declaration struct_item struct_type
    class_specifier struct_specifier object_type
""")
# These give the value of their first child.
_TRANSPARENT = words("""
    parenthesized_expression await await_expression non_null_expression as_expression satisfies_expression
    literal_element reference_expression try_expression expression_list postfix_unary_expression
    annotated_lambda
""")


class Syntax:
    """Tree-sitter finds a parent or a sibling by searching from the root, so they are kept here."""

    __slots__ = ("calls", "end", "parent", "previous", "raw", "scope", "source", "start", "type")

    def __init__(self, raw: Node, source: bytes, parent: "Syntax | None" = None) -> None:
        self.raw = raw
        self.type = raw.type
        self.start, self.end = raw.byte_range
        self.source = source
        self.parent = parent
        # The calls of the whole tree that have been read, by node.
        self.calls: dict[int, Any] = parent.calls if parent else {}
        self.previous: Syntax | None = None
        # The function or type around it, or the whole file.
        self.scope: Syntax | None = parent and (
            parent if parent.type in _SCOPES or not parent.scope else parent.scope
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Syntax) and self.raw == other.raw

    def __hash__(self) -> int:
        return self.raw.id

    @property
    def line(self) -> int:
        return self.raw.start_point[0] + 1

    @property
    def lines(self) -> tuple[int, int]:
        last, column = self.raw.end_point
        # Some nodes take in their line's end.
        return self.line, max(self.line, last + bool(column))

    @property
    def whole_text(self) -> str:
        return self.source[self.start : self.end].decode(errors="replace")

    @property
    def text(self) -> str:
        """Empty if it is too long to be a name."""
        if self.end - self.start > MAX_NAME_BYTES:
            return ""
        return self.source[self.start : self.end].decode(errors="replace")

    @property
    def children(self) -> list["Syntax"]:
        return self._linked([raw for raw in self.raw.named_children if not raw.type.endswith("comment")])

    @property
    def first(self) -> "Syntax | None":
        return next(iter(self.children), None)

    @property
    def operator(self) -> str:
        return next((child.type for child in self.raw.children[:4] if not child.is_named), "")

    @property
    def bare(self) -> "Syntax":
        """Without brackets, casts, `await` and `&`."""
        node = self
        while node.wraps and (inner := node.first):
            node = inner
        return node

    @property
    def wraps(self) -> bool:
        return self.type in _TRANSPARENT or (self.type == "unary_expression" and self.operator in ("&", "!!"))

    def field(self, *names: str) -> "Syntax | None":
        """The first of these fields that it has."""
        for name in names:
            if raw := self.raw.child_by_field_name(name):
                return Syntax(raw, self.source, self)
        return None

    def fields(self, name: str) -> list["Syntax"]:
        found = self.raw.children_by_field_name(name)
        return [Syntax(raw, self.source, self) for raw in found if raw.is_named]

    def child(self, *types: str) -> "Syntax | None":
        for raw in self.raw.named_children:
            if raw.type in types:
                return Syntax(raw, self.source, self)
        return None

    def after(self, *tokens: str) -> "Syntax | None":
        """The child that follows one of these signs, for grammars that give it no field."""
        children = iter(self.raw.children)
        any(raw.type in tokens for raw in children)
        raw = next((raw for raw in children if raw.is_named and not raw.is_extra), None)
        return Syntax(raw, self.source, self) if raw else None

    def ancestors(self) -> Iterator["Syntax"]:
        return islice(self._chain(lambda node: node.parent), MAX_DEPTH)

    def scopes(self) -> Iterator["Syntax"]:
        return islice(self._chain(lambda node: node.scope), MAX_DEPTH)

    def earlier_siblings(self) -> Iterator["Syntax"]:
        return self._chain(lambda node: node.previous)

    def walk(self, *, leaves: bool = True) -> Iterator["Syntax"]:
        """This node and all within it, in the order of the text. Comments count as more than leaves."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            inner = [raw for raw in node.raw.named_children if leaves or raw.child_count or raw.is_extra]
            if inner:
                stack += reversed(node._linked(inner))

    def _chain(self, step: Callable[["Syntax"], "Syntax | None"]) -> Iterator["Syntax"]:
        node = step(self)
        while node:
            yield node
            node = step(node)

    def _linked(self, nodes: list[Node]) -> list["Syntax"]:
        children = []
        previous = None
        for raw in nodes:
            child = Syntax(raw, self.source, self)
            child.previous = previous
            children.append(previous := child)
        return children
