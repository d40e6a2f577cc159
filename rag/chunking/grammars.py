"""The tree-sitter grammars, and parsing within a time limit."""

import re
import time
from functools import cache
from pkgutil import resolve_name

from tree_sitter import Language, Node, Parser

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
# These come in packages of several grammars.
_DIALECTS = {"typescript": "typescript", "tsx": "typescript", "php": "php"}

MAX_PARSED_BYTES = 2_000_000
MAX_PARSE_SECONDS = 3.0
_MINIFIED_LINE_BYTES = 500
_FEED_BYTES = 1024
_DEEP_INDENT = re.compile(rb"\n[ \t]{250}")
_OPERATOR_RUN = re.compile(rb"(?<![-+*/\s])\s*+(?:[-+*/]\s*+){1000}")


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
    entry = f"{_DIALECTS[grammar]}:language_{grammar}" if grammar in _DIALECTS else f"{grammar}:language"
    return Language(resolve_name(f"tree_sitter_{entry}")())
