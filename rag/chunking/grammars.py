"""The tree-sitter grammars, and parsing within a time limit."""

import re
import time
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

_PYTHON = ("python", "language")
_JAVASCRIPT = ("javascript", "language")
_TYPESCRIPT = ("typescript", "language_typescript")
_CPP = ("cpp", "language")
# Each is a package's name after `tree_sitter_`, and its function.
GRAMMARS = {
    **dict.fromkeys((".py", ".pyi", ".pyw"), _PYTHON),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), _JAVASCRIPT),
    **dict.fromkeys((".ts", ".mts", ".cts"), _TYPESCRIPT),
    # A .h file may be either language, and the C++ grammar reads both.
    **dict.fromkeys((".cpp", ".cc", ".cxx", ".c++", ".h", ".hpp", ".hh", ".hxx"), _CPP),
    **dict.fromkeys((".kt", ".kts"), ("kotlin", "language")),
    ".tsx": ("typescript", "language_tsx"),
    ".c": ("c", "language"),
    ".cs": ("c_sharp", "language"),
    ".go": ("go", "language"),
    ".java": ("java", "language"),
    ".php": ("php", "language_php"),
    ".rs": ("rust", "language"),
}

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

    tree = Parser(_language(*GRAMMARS[suffix])).parse(feed)
    return tree.root_node if time.thread_time() < deadline else None


def is_hand_written(source: bytes) -> bool:
    is_minified = len(source) > _MINIFIED_LINE_BYTES * (source.count(b"\n") + 1)
    # A long run of bare operators exhausts the parser's memory, and hundreds of indents crash Python's.
    return not (is_minified or _OPERATOR_RUN.search(source) or _DEEP_INDENT.search(source))


@cache
def _language(package: str, function: str) -> Language:
    return Language(getattr(import_module(f"tree_sitter_{package}"), function)())
