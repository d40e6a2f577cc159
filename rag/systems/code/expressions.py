"""Calls, annotations, member access and collections, in one shape for every language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from istok.rag.systems.code.syntax import FUNCTIONS, MAX_DEPTH, Syntax, words

NAMES = words("""
    identifier type_identifier field_identifier property_identifier private_property_identifier name
    package_identifier namespace_identifier variable_name shorthand_property_identifier this self
""")
# `a.b`, `a::b` and `a->b`: the first child is the owner, and the last is the member.
MEMBERS = words("""
    attribute member_expression field_access selector_expression member_access_expression field_expression
    navigation_expression scoped_identifier scoped_type_identifier qualified_identifier qualified_name
    qualified_type nested_type_identifier method_reference class_constant_access_expression user_type
    member_binding_expression callable_reference
""")
_GENERIC = words("generic_name generic_type generic_function template_function template_method")
_TYPE_ARGUMENTS = ("type_arguments", "type_argument_list")
_CONSTRUCTIONS = words("new_expression object_creation_expression composite_literal struct_expression")
CALLS = _CONSTRUCTIONS | words("""
    call call_expression method_invocation invocation_expression function_call_expression macro_invocation
    member_call_expression nullsafe_member_call_expression scoped_call_expression method_reference
""")
_ARGUMENT_LISTS = (
    "arguments", "argument_list", "value_arguments", "attribute_argument_list", "annotation_argument_list"
)  # fmt: skip
_ARGUMENTS = words("argument value_argument attribute_argument array_element_initializer")
PAIRS = words("keyword_argument element_value_pair pair keyed_element")
_LISTS = words("""
    list tuple set array element_value_array_initializer collection_literal array_creation_expression
    implicit_array_creation_expression collection_expression initializer_expression
""")
_RECORDS = words("object dictionary literal_value initializer_expression array_creation_expression")
_ANNOTATIONS = words("decorator annotation marker_annotation attribute")
_ANNOTATION_LISTS = words("modifiers parameter_modifiers attribute_list attribute_group attribute_item")
_DOTTED = re.compile(r"[\w$#]+(?:(?:[?!]*\.|::|\??->|\\)[\w$#]+)*")


@dataclass(frozen=True, slots=True)
class Call:
    """A call, a construction or an annotation."""

    node: Syntax
    name: str
    line: int
    receiver: Syntax | None = None
    arguments: list[Syntax] = field(default_factory=list)
    keywords: dict[str, Syntax] = field(default_factory=dict)
    # The receiver's text, if it is a name.
    qualifier: str = ""

    @property
    def full_name(self) -> str:
        return f"{self.qualifier}.{self.name}" if self.receiver else self.name

    @property
    def type_arguments(self) -> Syntax | None:
        inner = member(self.node.field("function", "name"))[1]
        return self.node.child(*_TYPE_ARGUMENTS) or (
            inner and inner.parent and inner.parent.child(*_TYPE_ARGUMENTS)
        )

    @property
    def constructs(self) -> bool:
        return self.node.type in _CONSTRUCTIONS

    def argument(self, position: int | None, *keywords: str) -> Syntax | None:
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


def as_call(node: Syntax | None) -> Call | None:
    if node is None or node.type not in CALLS:
        return None
    read: dict[int, Call | None] = node.calls
    if node.raw.id not in read:
        read[node.raw.id] = _read_call(node)
    return read[node.raw.id]


def _read_call(node: Syntax) -> Call | None:
    if node.type == "method_reference":
        return _call(node, node)
    callee = node.field("function", "constructor", "name", "macro", "type") or node.first
    if callee and callee.type == "call_expression" and (block := node.child("annotated_lambda")):
        # Kotlin's `f(a) { ... }` is one call.
        call = _call(callee, callee.first)
        return call and replace(call, node=node, arguments=[*call.arguments, block.bare])
    return _call(node, callee)


def member(node: Syntax | None) -> tuple[Syntax | None, Syntax | None]:
    """The owner and the name in `owner.name`. A plain name has no owner."""
    owner = None
    for _ in range(MAX_DEPTH):
        if node is None or node.type in NAMES:
            return owner, node
        node = node.bare
        if node.type in MEMBERS:
            parts = [part for part in node.children if part.type not in _TYPE_ARGUMENTS]
            owner, node = parts[0].bare if parts[1:] else None, parts[-1] if parts else None
        elif node.type in _GENERIC:
            node = node.first
        elif node.type not in NAMES:
            break
    return None, None


def last_name(node: Syntax | None) -> str:
    name = member(node)[1]
    return name.text if name else ""


def dotted(node: Syntax | None) -> str:
    """Its text if it is a name such as `self.db.session`, and otherwise nothing."""
    if node is None or node.type not in MEMBERS:
        return node.text if node and node.type in NAMES else ""
    text = "".join(node.text.split())
    return text if _DOTTED.fullmatch(text) else ""


def chained_after(node: Syntax) -> Iterator[Call]:
    """The calls `b` and `c` of `node.b().c()`."""
    for outer in node.ancestors():
        if outer.start != node.start:
            return
        if (call := as_call(outer)) and call.receiver == node:
            yield call
            node = outer


def chained_before(node: Syntax | None) -> Iterator[Call]:
    """The calls `c`, `b` and `a` of `a().b().c()`."""
    for _ in range(MAX_DEPTH):
        if not (call := as_call(node)):
            return
        yield call
        node = call.receiver


def enclosing_call(node: Syntax) -> Call | None:
    """The call that `node` is an argument of."""
    for outer in node.ancestors():
        if outer.type in CALLS:
            call = as_call(outer)
            return call if call and node in (*call.arguments, *call.keywords.values()) else None
        if not (outer.wraps or outer.type in _ARGUMENT_LISTS or outer.type in _ARGUMENTS | PAIRS):
            break
    return None


def items(node: Syntax | None) -> list[Syntax]:
    """The items of a list, or else the one value."""
    if node is None:
        return []
    if node.type not in _LISTS:
        return [node]
    node = node.child("initializer_expression") or node
    return [_keyed(child)[1] for child in node.children]


def entries(node: Syntax | None) -> dict[str, Syntax]:
    """The values of an object or a dictionary, by key."""
    if node is None or node.type not in _RECORDS:
        return {}
    return {key: value for key, value in map(_keyed, node.children) if key}


def annotations(node: Syntax) -> list[Call]:
    """The decorators, annotations or attributes of a declaration."""
    holders: list[Syntax] = []
    for sibling in node.earlier_siblings():
        if sibling.type in ("decorator", "attribute_item", "parameter_modifiers"):
            holders.insert(0, sibling)
        elif not sibling.type.endswith("comment"):
            break
    for child in node.children:
        if child.type in _ANNOTATION_LISTS or child.type == "decorator":
            holders.append(child)
    return [call for holder in holders for call in annotations_in(holder)]


def type_names(node: Syntax | None) -> list[str]:
    """The names in a type such as `Page<shop.Order>`, without their packages."""
    return re.findall(r"(?<![\w$])[^\W\d]\w*+(?!\.\w|::\w|\\)", node.text) if node else []


def is_function(node: Syntax | None) -> bool:
    return node is not None and node.type in FUNCTIONS


def annotations_in(node: Syntax) -> Iterator[Call]:
    if node.type in _ANNOTATION_LISTS:
        for child in node.children:
            yield from annotations_in(child)
    elif node.type in _ANNOTATIONS and (inner := node.field("name") or node.first):
        if inner.type == "use_site_target":
            inner = node.children[-1]
        if inner.type == "constructor_invocation":
            node, inner = inner, inner.children[0]
        if call := as_call(inner) or _call(node, inner):
            yield call


def _call(node: Syntax, callee: Syntax | None) -> Call | None:
    receiver, name = member(callee)
    if callee is None or name is None or not name.text:
        return None
    if explicit := node.field("object", "scope"):
        receiver = explicit.bare
    elif callee.type == "member_binding_expression" and node.parent:
        receiver = node.parent.field("condition")
    arguments, keywords = [], {}
    given = node.child(*_ARGUMENT_LISTS, "literal_value")
    for key, value in map(_keyed, given.children if given else ()):
        if key:
            keywords[key] = value
        else:
            arguments.append(value)
    if block := node.child("annotated_lambda"):
        arguments.append(block.bare)
    keywords |= entries(node.field("initializer"))
    return Call(node, name.text, name.line, receiver, arguments, keywords, dotted(receiver))


def _keyed(node: Syntax) -> tuple[str, Syntax]:
    """An argument or an entry as its key, which may be empty, and its value."""
    if node.type in PAIRS or node.type in _ARGUMENTS or node.type == "assignment_expression":
        if parts := node.children:
            return parts[0].text.strip("\"'") if parts[1:] else "", parts[-1].bare
    elif node.type == "shorthand_property_identifier":
        return node.text, node
    return "", node.bare
