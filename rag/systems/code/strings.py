"""The text that an expression gives, as far as one file tells."""

import re
from collections.abc import Iterator

from istok.rag.systems.code.declarations import Variable
from istok.rag.systems.code.expressions import Call, as_call, dotted, last_name
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.syntax import MAX_DEPTH, Syntax, words

STRINGS = words("""
    string string_literal interpreted_string_literal raw_string_literal verbatim_string_literal
    template_string interpolated_string_expression encapsed_string multiline_string_literal heredoc nowdoc
""")
BINARY = words("binary_operator boolean_operator binary_expression")
FALLBACK_OPERATORS = ("or", "||", "??", "?:")
_INTERPOLATIONS = words("interpolation template_substitution")
_CONTENT = re.compile(r"content|fragment|escape|nowdoc_string")
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r"}
FORMATTERS = words("Sprintf sprintf format Format formatted")
_FORMAT_FIELD = re.compile(r"%[sdv]|\{\d?\}")
_KEY = re.compile(r"[\w.]+")
_KOTLIN_NAME = re.compile(r"[^\W\d]\w*")
# Constants built from constants can double in length at every step.
_MAX_CONSTANTS = 16
_MAX_CONSTANT_BYTES = 2000


class Evaluation:
    """Joins literals, constants and format calls, and notes the lines of the constants."""

    def __init__(self, file: SourceFile, unset: str | None = "") -> None:
        self._file = file
        # What Go's `os.Getenv` stands for. An optional prefix of a path is as a rule empty.
        self._unset = unset
        self._constants = 0
        self._depth = 0
        self.lines: list[int] = []

    def text(self, node: Syntax | None) -> str | None:
        """None if it is not known to be a string."""
        if node is None or self._depth > MAX_DEPTH:
            return None
        self._depth += 1
        text = self._text(node.bare)
        self._depth -= 1
        return text

    def _text(self, node: Syntax) -> str | None:
        if node.type in STRINGS:
            return "".join(self._pieces(node))
        if node.type == "concatenated_string":
            return "".join(map(self.part, node.children))
        if node.type in BINARY:
            return self._operation(node)
        if call := as_call(node):
            return self._result(call)
        return self._constant(self._file.variable(node))

    def _constant(self, variable: Variable | None) -> str | None:
        value = variable.value if variable and self._constants < _MAX_CONSTANTS else None
        if not (variable and value) or value.end - value.start > _MAX_CONSTANT_BYTES:
            return None
        self._constants += 1
        if (text := self.text(value)) is not None:
            self.lines.append(variable.line)
        return text

    def part(self, node: Syntax) -> str:
        text = self.text(node)
        return self._unknown(node) if text is None else text

    def _unknown(self, node: Syntax) -> str:
        """A lookup such as `config.get("app.prefix")` goes by its key."""
        call = as_call(node.bare)
        key = (
            call.arguments[0].text.strip("\"'")
            if call and call.name.startswith("get") and call.arguments
            else ""
        )
        return f"${{{key if _KEY.fullmatch(key) else dotted(node.bare)}}}"

    def _operation(self, node: Syntax) -> str | None:
        left, right = node.field("left"), node.field("right")
        if _is_sum(node):
            # A long sum is a deep tree, which is unrolled here to spare the stack.
            terms = []
            while _is_sum(node) and (left := node.field("left")) and (right := node.field("right")):
                terms.append(right)
                node = left
            texts = {term: self.text(term) for term in (node, *reversed(terms))} if terms else {}
            if any(text is not None for text in texts.values()):
                return "".join(self._unknown(side) if text is None else text for side, text in texts.items())
        elif node.operator in FALLBACK_OPERATORS:
            return self.text(left) or self.text(right)
        elif node.operator == "%" and right:
            return self._formatted(left, right.children if right.type == "tuple" else [right])
        return None

    def _result(self, call: Call) -> str | None:
        if call.name in FORMATTERS:
            if call.receiver and call.receiver.type in STRINGS:
                return self._formatted(call.receiver, call.arguments)
            return self._formatted(call.argument(0), call.arguments[1:])
        if call.name == "nameof":
            return last_name(call.argument(0))
        if call.full_name == "os.Getenv":
            return self._unset
        # A variable of the environment stands for its default.
        return self.text(call.argument(1, "default")) if "env" in call.full_name.lower() else None

    def _formatted(self, template: Syntax | None, values: list[Syntax]) -> str | None:
        text, parts = self.text(template), map(self.part, values)
        return text and _FORMAT_FIELD.sub(lambda _: next(parts, "${}"), text)

    def _pieces(self, node: Syntax) -> Iterator[str]:
        is_kotlin_name = False
        for child in node.children:
            if child.type in _INTERPOLATIONS:
                inner = [part for part in child.children if part.type != "interpolation_brace"]
                yield self.part(inner[0]) if inner else ""
            elif child.type == "variable_name":
                yield self.part(child)
            elif child.type.endswith("_body"):
                yield from self._pieces(child)
            elif child.type == "escape_sequence":
                yield _ESCAPES.get(child.text, child.text[1:])
            elif _CONTENT.search(child.type):
                text = child.whole_text
                # Kotlin's grammar leaves `$name` as two pieces of text.
                if is_kotlin_name:
                    name = _KOTLIN_NAME.match(text)
                    text = self._named(name[0], child) + text[name.end() :] if name else f"${text}"
                is_kotlin_name = text == "$" and self._file.language == "java" and child.end < node.end - 1
                yield "" if is_kotlin_name else text

    def _named(self, name: str, place: Syntax) -> str:
        text = self._constant(self._file.variable(place, name))
        return f"${{{name}}}" if text is None else text


def string(file: SourceFile, node: Syntax | None) -> str | None:
    return Evaluation(file, unset=None).text(node)


def whole_strings(file: SourceFile) -> Iterator[tuple[Syntax, Syntax]]:
    """Each string with all that is joined to it, and its first literal. Docstrings are left out."""
    end = 0
    for literal in sorted(file.nodes(*STRINGS), key=lambda node: node.start):
        if literal.start < end:
            continue
        whole = literal
        while whole.parent and (_is_sum(whole.parent) or whole.parent.type == "concatenated_string"):
            whole = whole.parent
        end = whole.end
        if whole.parent and whole.parent.type != "expression_statement":
            yield whole, literal


def _is_sum(node: Syntax) -> bool:
    return node.type in BINARY and node.operator in ("+", ".")
