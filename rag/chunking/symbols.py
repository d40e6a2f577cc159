"""Syntax trees: parsing within a time limit, and which nodes define something, under what name."""

import re
import time
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

from istok.rag.chunking.blocks import Block
from istok.rag.chunking.packing import Line
from istok.rag.limits import MAX_CHUNK_CHARS

GRAMMARS = {
    **dict.fromkeys((".py", ".pyi", ".pyw"), "python"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    # A .h file may be either language, and the C++ grammar reads both.
    **dict.fromkeys((".cpp", ".cc", ".cxx", ".c++", ".h", ".hpp", ".hh", ".hxx"), "cpp"),
    **dict.fromkeys((".kt", ".kts"), "kotlin"),
    ".tsx": "tsx",
    ".c": "c",
    ".cs": "c_sharp",
    ".go": "go",
    ".java": "java",
    ".php": "php",
    ".rs": "rust",
}

MAX_PARSED_BYTES = 2_000_000
MAX_PARSE_SECONDS = 3.0
_MINIFIED_LINE_BYTES = 500
_FEED_BYTES = 1024
_DEEP_INDENT = re.compile(rb"\n[ \t]{250}")
_OPERATOR_RUN = re.compile(rb"(?<![-+*/\s])\s*+(?:[-+*/]\s*+){1000}")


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
_FUNCTION_VALUES = _types("arrow_function function_expression generator_function class object")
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
_MAX_DEPTH = 24
_GENERICS = re.compile(r"(?<!operator)(?:<[\w\s,:'&*<>]+>|\[[\w\s,]+\])")


def parse(suffix: str, source: bytes) -> Node | None:
    """The syntax tree, or None for code that is generated, minified or too slow."""
    if len(source) > MAX_PARSED_BYTES or not is_hand_written(source):
        return None
    deadline = time.thread_time() + MAX_PARSE_SECONDS

    def feed(offset: int, _point: object) -> bytes:
        # Recovery from errors can take quadratic time. An early end of input stops it.
        return source[offset : offset + _FEED_BYTES] if time.thread_time() < deadline else b""

    parser = Parser(language(GRAMMARS[suffix]))
    tree = parser.parse(feed)
    # This reuses the tree, whose nodes then read their text from `source` and not through `feed`.
    return parser.parse(source, tree).root_node if time.thread_time() < deadline else None


def is_hand_written(source: bytes) -> bool:
    is_minified = len(source) > _MINIFIED_LINE_BYTES * (source.count(b"\n") + 1)
    # A long run of bare operators exhausts the parser's memory, and hundreds of indents crash Python's.
    return not (is_minified or _OPERATOR_RUN.search(source) or _DEEP_INDENT.search(source))


@cache
def language(grammar: str) -> Language:
    package = import_module(f"tree_sitter_{grammar.replace('tsx', 'typescript')}")
    # Two of the packages hold several grammars.
    if grammar in ("typescript", "tsx"):
        return Language(package.language_tsx() if grammar == "tsx" else package.language_typescript())
    return Language(package.language_php() if grammar == "php" else package.language())


def code_blocks(node: Node, lines: Sequence[Line], owner: str = "", depth: int = 0) -> Iterator[Block]:
    """The outermost definitions in `node`, with their comments and decorators. A long one has its own."""

    def is_long(first: int, end: int) -> bool:
        return sum(len(line.text) + 1 for line in lines[first:end]) - 1 > MAX_CHUNK_CHARS

    preamble: int | None = None
    above_end = -1
    for child in node.named_children if depth <= _MAX_DEPTH else ():
        (first, _), (last, column) = child.start_point, child.end_point
        # Some nodes take in their line's end.
        end = last + (1 if column or last == first else 0)
        start = first if preamble is None or first > above_end else preamble
        if found := definition(child):
            symbol = f"{owner}.{found[0]}" if owner else found[0]
            inner = [*code_blocks(found[1], lines, symbol, depth + 1)] if is_long(start, end) else []
            yield Block((symbol,), (start + 1, end), inner)
        elif child.type in _SCOPES or is_long(first, end):
            yield from code_blocks(child, lines, owner, depth + 1)
        # A comment at the end of a line of code is about that line.
        preamble = start if is_preamble(child) and (start < first or first >= above_end) else None
        above_end = end


def definition(node: Node) -> tuple[str, Node] | None:
    """The name that `node` defines, and the node inside any wrappers that does so."""
    if node.type in WRAPPERS:
        wrapped = [each for child in node.named_children if child.type in WRAPPERS for each in child.children]
        found = [*filter(None, map(_own_definition, node.named_children))]
        found = found or [*filter(None, map(_own_definition, wrapped))]
        return found[0] if len(found) == 1 else None
    return _own_definition(node)


def is_preamble(node: Node) -> bool:
    """Whether it belongs to the definition just below it."""
    return node.type.endswith("comment") or node.type in _PREAMBLES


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
        # As in `const Button = memo(() => ...)`.
        call = value.child_by_field_name("arguments") if value and value.type == "call_expression" else None
        passed = {child.type for child in call.named_children} - {"object"} if call else set()
        return name if value and _FUNCTION_VALUES & {value.type, *passed} else None
    return None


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
