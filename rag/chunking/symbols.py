"""Which nodes of a syntax tree define something, and under what name. Grammars name their nodes alike."""

import re

from tree_sitter import Node


def _types(names: str) -> frozenset[str]:
    return frozenset(names.split())


_NAMED = _types("""
    function_definition function_declaration generator_function_declaration function_item function_signature
    function_signature_item local_function_statement macro_definition preproc_function_def
    method_definition method_declaration method_signature abstract_method_signature method_elem
    constructor_declaration compact_constructor_declaration destructor_declaration
    class class_definition class_declaration abstract_class_declaration object_declaration record_declaration
    interface_declaration trait_declaration trait_item annotation_type_declaration delegate_declaration
    struct_declaration struct_item union_item enum_declaration enum_item mod_item
    type_spec type_alias type_alias_declaration type_item type_definition
""")
# In C these also merely mention a type, as in `struct stat info;`.
_NAMED_WITH_BODY = frozenset(("class_specifier", "struct_specifier", "union_specifier", "enum_specifier"))
# JavaScript names most functions by assigning them: the fields that hold the name and the value.
_ASSIGNMENTS = {
    "variable_declarator": ("name", "value"),
    "public_field_definition": ("name", "value"),
    "field_definition": ("property", "value"),
    "assignment_expression": ("left", "right"),
    "pair": ("key", "value"),
}
_FUNCTION_VALUES = frozenset(
    ("arrow_function", "function_expression", "generator_function", "class", "object")
)
# These add a keyword, decorators or a semicolon to the definition inside them.
WRAPPERS = _types("""
    decorated_definition export_statement ambient_declaration template_declaration type_declaration
    lexical_declaration variable_declaration expression_statement
""")
# These only group definitions, and are left out of their names.
_SCOPES = _types("""
    namespace_definition namespace_declaration file_scoped_namespace_declaration internal_module module
    linkage_specification declaration_list compound_statement statement_block block class_body
    field_declaration_list type_declaration preproc_if preproc_ifdef preproc_else preproc_elif ERROR
""")
# No other node defines anything by itself.
DEFINING = _NAMED | _NAMED_WITH_BODY | {"impl_item", *_ASSIGNMENTS}
_PREAMBLES = frozenset(("decorator", "attribute_item", "annotation", "annotated_expression"))
_MAX_NAME_BYTES = 200
_GENERICS = re.compile(r"(?<!operator)(?:<[\w\s,:'&*<>]+>|\[[\w\s,]+\])")


def definition(node: Node) -> tuple[str, Node] | None:
    """The name that `node` defines, and the node inside any wrappers that does so."""
    if node.type in WRAPPERS:
        found = [inner for child in node.named_children if (inner := _own_definition(child))]
        if not found:
            wrapped = (
                inner
                for child in node.named_children
                if child.type in WRAPPERS
                for inner in child.named_children
            )
            found = [inner for child in wrapped if (inner := _own_definition(child))]
        return found[0] if len(found) == 1 else None
    return _own_definition(node)


def is_preamble(node: Node) -> bool:
    """Whether it belongs to the definition just below it."""
    return node.type.endswith("comment") or node.type in _PREAMBLES


def is_scope(node: Node) -> bool:
    return node.type in _SCOPES


def _own_definition(node: Node) -> tuple[str, Node] | None:
    name = _text(_name_node(node))
    if not name:
        return None
    receiver = node.child_by_field_name("receiver")
    if receiver and receiver.named_children:
        owner = _text(receiver.named_children[0].child_by_field_name("type")).lstrip("*")
        name = f"{owner}.{name}" if owner else name
    return name, node


def _name_node(node: Node) -> Node | None:
    if node.type in _NAMED:
        return node.child_by_field_name("name") or _declared(node)
    if node.type in _NAMED_WITH_BODY and node.child_by_field_name("body"):
        return node.child_by_field_name("name")
    if node.type == "impl_item":
        return node.child_by_field_name("type")
    if node.type in _ASSIGNMENTS:
        name, value = (node.child_by_field_name(field) for field in _ASSIGNMENTS[node.type])
        if value and (value.type in _FUNCTION_VALUES or _wraps_function(value)):
            return name
    return None


def _wraps_function(value: Node) -> bool:
    """As in `const Button = memo(() => ...)`."""
    arguments = value.child_by_field_name("arguments") if value.type == "call_expression" else None
    return bool(
        arguments and any(child.type in _FUNCTION_VALUES - {"object"} for child in arguments.named_children)
    )


def _declared(node: Node) -> Node | None:
    """The name at the heart of a C declarator such as `*(*name)(int)`."""
    declarator = node.child_by_field_name("declarator")
    while declarator and declarator.type.endswith("declarator") and declarator.named_children:
        declarator = declarator.child_by_field_name("declarator") or declarator.named_children[-1]
    return declarator


def _text(node: Node | None) -> str:
    if node is None or node.end_byte - node.start_byte > _MAX_NAME_BYTES:
        return ""
    name = (node.text or b"").decode(errors="replace")
    # A comma would be mistaken for the one between symbols.
    return " ".join(_GENERICS.sub("", name).replace("::", ".").replace(",", " ").split()).strip("\"'`")
