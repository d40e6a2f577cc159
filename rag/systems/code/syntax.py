"""Names, calls, annotations and collections, in one shape for every language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

# Longer text is no name, and reading it at every link of a chain of calls would take quadratic time.
MAX_NAME_BYTES = 200
MAX_STEPS = 64


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FUNCTIONS = words("""
    function_definition function_declaration function_item method_definition method_declaration
    constructor_declaration local_function_statement generator_function_declaration
    arrow_function function_expression func_literal lambda lambda_expression lambda_literal
    anonymous_function closure_expression
""")
NAMES = words("""
    identifier type_identifier field_identifier property_identifier private_property_identifier name
    package_identifier namespace_identifier variable_name shorthand_property_identifier this self super
    shorthand_property_identifier_pattern
""")
# `a.b`, `a::b` and `a->b`: the first child is the owner, and the last is the member.
MEMBERS = words("""
    attribute member_expression field_access selector_expression member_access_expression field_expression
    navigation_expression scoped_identifier scoped_type_identifier qualified_identifier qualified_name
    qualified_type nested_type_identifier method_reference class_constant_access_expression user_type
    member_binding_expression callable_reference
""")
_CONSTRUCTIONS = words("new_expression object_creation_expression composite_literal struct_expression")
CALLS = _CONSTRUCTIONS | words("""
    call call_expression method_invocation invocation_expression function_call_expression macro_invocation
    member_call_expression nullsafe_member_call_expression scoped_call_expression method_reference
    explicit_constructor_invocation
""")
STRINGS = words("""
    string string_literal interpreted_string_literal raw_string_literal verbatim_string_literal
    template_string interpolated_string_expression encapsed_string multiline_string_literal heredoc nowdoc
    concatenated_string
""")
BINARY = words("binary_operator boolean_operator binary_expression")
PAIRS = words("keyword_argument element_value_pair pair keyed_element")
LISTS = words("""
    list tuple set array element_value_array_initializer collection_literal array_creation_expression
    implicit_array_creation_expression collection_expression initializer_expression array_initializer
    composite_literal
""")
ANNOTATIONS = words("decorator annotation marker_annotation attribute_list")
RETURNS = words("return_statement")
TYPE_ARGUMENTS = ("type_arguments", "type_argument_list")
# These give the value of their first child.
_TRANSPARENT = words("""
    parenthesized_expression await await_expression non_null_expression as_expression satisfies_expression
    literal_element reference_expression try_expression expression_list postfix_unary_expression
    annotated_lambda list_splat spread_element variadic_argument collection_element expression_element
""")
_GENERIC = words("generic_name generic_type generic_function template_function template_method")
_ARGUMENT_LISTS = words(
    "arguments argument_list value_arguments attribute_argument_list annotation_argument_list literal_value"
)
_ARGUMENTS = PAIRS | words("argument value_argument attribute_argument array_element_initializer")
_RECORDS = words("object dictionary literal_value initializer_expression array_creation_expression")
_LIST_MAKERS = words("of asList singleton singletonList listOf arrayOf setOf List")
_ANNOTATION_LISTS = words("modifiers parameter_modifiers attribute_list attribute_group attribute_item")
_DOTTED = re.compile(r"[\w$#]+(?:(?:[?!]*\.|::|\??->|\\)[\w$#]+)*")


@dataclass(slots=True)
class Call:
    """A call, a construction or an annotation."""

    node: Node
    # Where its name is written.
    callee: Node
    name: str = ""
    receiver: Node | None = None
    arguments: list[Node] = field(default_factory=list)
    keywords: dict[str, Node] = field(default_factory=dict)

    @property
    def line(self) -> int:
        return line(self.callee)

    @property
    def full_name(self) -> str:
        return f"{dotted(self.receiver)}.{self.name}" if self.receiver else self.name

    @property
    def constructs(self) -> bool:
        return self.node.type in _CONSTRUCTIONS

    @property
    def type_arguments(self) -> Node | None:
        return child(self.node, *TYPE_ARGUMENTS) or child(self.callee.parent or self.node, *TYPE_ARGUMENTS)

    def argument(self, position: int | None, *keywords: str) -> Node | None:
        """By keyword, by its key in an object of options, or else by position."""
        if keywords:
            named = {key: value for given in self.arguments for key, value in entries(given).items()}
            named |= self.keywords
            if found := next((named[key] for key in keywords if key in named), None):
                return found
        if position is None or not -len(self.arguments) <= position < len(self.arguments):
            return None
        given = self.arguments[position]
        return None if keywords and given.type == "object" else given


def whole_text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def text(node: Node | None) -> str:
    """Empty if it is too long to be a name."""
    return whole_text(node) if node and node.end_byte - node.start_byte <= MAX_NAME_BYTES else ""


def unquoted(node: Node | None) -> str:
    return text(node).strip("\"'`")


def line(node: Node) -> int:
    return node.start_point[0] + 1


def lines(node: Node) -> tuple[int, int]:
    last, column = node.end_point
    # Some nodes take in their line's end.
    return line(node), max(line(node), last + bool(column))


def children(node: Node | None) -> list[Node]:
    """Without comments."""
    return [each for each in node.named_children if not each.is_extra] if node else []


def first(node: Node | None) -> Node | None:
    return next(iter(children(node)), None)


def child(node: Node, *types: str) -> Node | None:
    return next((each for each in node.named_children if each.type in types), None)


def part(node: Node | None, *fields: str) -> Node | None:
    """The first of these fields that it has."""
    return next(filter(None, map(node.child_by_field_name, fields)), None) if node else None


def after(node: Node, sign: str) -> Node | None:
    """The child that follows a sign, for grammars that give it no field."""
    rest = iter(node.children)
    any(each.type == sign for each in rest)
    return next((each for each in rest if each.is_named and not each.is_extra), None)


def operator(node: Node) -> str:
    return next((each.type for each in node.children[:4] if not each.is_named), "")


def wraps(node: Node) -> bool:
    return node.type in _TRANSPARENT or (node.type == "unary_expression" and operator(node) in ("&", "!!"))


def bare(node: Node) -> Node:
    """Without brackets, casts, `await`, `&` and `...`."""
    while wraps(node) and (inner := first(node)):
        node = inner
    return node


def ancestors(node: Node, most: int = MAX_STEPS) -> Iterator[Node]:
    for _ in range(most):
        if not (outer := node.parent):
            return
        yield (node := outer)


def is_within(node: Node, outer: Node) -> bool:
    return outer.start_byte <= node.start_byte and node.end_byte <= outer.end_byte


def is_function(node: Node | None) -> bool:
    return node is not None and node.type in FUNCTIONS


def member(node: Node | None) -> tuple[Node | None, Node | None]:
    """The owner and the name in `owner.name`. A plain name has no owner."""
    owner = None
    while node and node.type not in NAMES:
        if node.type in MEMBERS:
            parts = [each for each in children(node) if each.type not in TYPE_ARGUMENTS]
            owner, node = bare(parts[0]) if parts[1:] else None, parts[-1] if parts else None
        elif node.type in _GENERIC or wraps(node):
            node = first(node)
        else:
            return None, None
    return owner, node


def last_name(node: Node | None) -> str:
    return text(member(node)[1])


def dotted(node: Node | None) -> str:
    """Its text if it is a name such as `self.db.session`, and otherwise nothing."""
    if node is None or node.type not in MEMBERS:
        return text(node) if node and node.type in NAMES else ""
    written = "".join(text(node).split())
    return written if _DOTTED.fullmatch(written) else ""


def type_names(node: Node | None) -> list[str]:
    """The names in a type such as `Page<shop.Order>`, without their packages."""
    return re.findall(r"(?<![\w$])[^\W\d]\w*+(?!\.\w|::\w|\\)", text(node))


def as_call(node: Node | None) -> Call | None:
    if node is None or node.type not in CALLS:
        return None
    if node.type == "method_reference":
        return _call(node, node)
    callee = part(node, "function", "constructor", "name", "macro", "type") or first(node)
    # Go's `New[T](a)` is parsed like an item of a list.
    callee = part(callee, "operand") if callee and callee.type == "index_expression" else callee
    block = child(node, "annotated_lambda")
    # Kotlin's `f(a) { ... }` is one call.
    is_split = block and callee and callee.type == "call_expression"
    call = _call(callee, first(callee)) if callee and is_split else _call(node, callee)
    if call and block:
        call.node = node
        call.arguments.append(bare(block))
    return call


def chained_after(node: Node) -> Iterator[Call]:
    """The calls `b` and `c` of `node.b().c()`."""
    for outer in ancestors(node, MAX_STEPS // 4):
        if outer.start_byte != node.start_byte:
            return
        if (call := as_call(outer)) and call.receiver == node:
            yield call
            node = outer


def chained_before(node: Node | None) -> Iterator[Call]:
    """The calls `c`, `b` and `a` of `a().b().c()`."""
    for _ in range(MAX_STEPS // 4):
        if not (call := as_call(node)):
            return
        yield call
        node = call.receiver


def calling(node: Node) -> Node | None:
    """The call that `node` is an argument of."""
    for outer in ancestors(node):
        if outer.type in _ARGUMENT_LISTS or outer.type == "annotated_lambda":
            return outer.parent
        if not (wraps(outer) or outer.type in _ARGUMENTS):
            break
    return None


def items(node: Node | None) -> list[Node]:
    """The items of a list, or else the one value."""
    if node is None:
        return []
    call = as_call(node)
    if call and call.name in _LIST_MAKERS:
        return children(part(node, "initializer")) or call.arguments
    if call or node.type not in LISTS:
        return [node]
    held = child(node, "initializer_expression", "literal_value", "array_initializer")
    return [keyed(item)[1] for item in children(held or node)]


def entries(node: Node | None) -> dict[str, Node]:
    """The values of an object or a dictionary, by key."""
    listed = children(node) if node and node.type in _RECORDS else []
    return {key: value for key, value in map(keyed, listed) if key}


def keyed(node: Node) -> tuple[str, Node]:
    """An argument or an entry as its key, which may be empty, and its value."""
    if (node.type in _ARGUMENTS or node.type == "assignment_expression") and (parts := children(node)):
        return unquoted(parts[0]) if parts[1:] else "", bare(parts[-1])
    return text(node) if node.type == "shorthand_property_identifier" else "", bare(node)


def annotations(node: Node) -> list[Call]:
    """The decorators, annotations or attributes of a declaration."""
    holders = [each for each in children(node) if each.type in _ANNOTATION_LISTS or each.type == "decorator"]
    above = node.prev_named_sibling
    while above and (above.is_extra or above.type in ("decorator", "attribute_item", "parameter_modifiers")):
        holders.insert(0, above)
        above = above.prev_named_sibling
    return [call for holder in holders for call in annotations_in(holder)]


def annotations_in(node: Node) -> Iterator[Call]:
    if node.type in _ANNOTATION_LISTS:
        for each in children(node):
            yield from annotations_in(each)
    elif node.type in ANNOTATIONS | {"attribute"} and (inner := part(node, "name") or first(node)):
        if inner.type == "use_site_target":
            inner = children(node)[-1]
        if inner.type == "constructor_invocation":
            node, inner = inner, children(inner)[0]
        if call := as_call(inner) or _call(node, inner):
            yield call


def _call(node: Node, callee: Node | None) -> Call | None:
    receiver, name = member(callee)
    if callee is None or name is None or not text(name):
        return None
    if explicit := part(node, "object", "scope"):
        receiver = bare(explicit)
    elif callee.type == "member_binding_expression":
        receiver = part(node.parent, "condition")
    call = Call(node, name, text(name), receiver, keywords=entries(part(node, "initializer")))
    given = next((each for each in node.named_children if each.type in _ARGUMENT_LISTS), None)
    for key, value in map(keyed, children(given)):
        if key:
            call.keywords[key] = value
        else:
            call.arguments.append(value)
    return call
