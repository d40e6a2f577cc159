"""The text that an expression gives, as far as one file tells."""

import re
from collections.abc import Iterator

from istok.rag.systems.code.expressions import Call, as_call, dotted, last_name
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.syntax import Syntax, words

STRINGS = words("""
    string string_literal interpreted_string_literal raw_string_literal verbatim_string_literal
    template_string interpolated_string_expression encapsed_string multiline_string_literal heredoc nowdoc
""")
BINARY = words("binary_operator boolean_operator binary_expression")
FALLBACK_OPERATORS = ("or", "||", "??", "?:")
# A part that the file does not tell is written as `${name}`.
UNKNOWN = re.compile(r"\$\{([^{}]*)\}")
_INTERPOLATIONS = words("interpolation template_substitution")
_CONTENT = re.compile(r"content|fragment|escape|nowdoc_string")
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r"}
FORMATTERS = words("Sprintf sprintf format Format formatted")
_FORMAT_FIELD = re.compile(r"%[sdv]|\{\d?\}")
_KOTLIN_NAME = re.compile(r"(?<!\\)\$(?=[^\W\d])(\w+)")
# Constants built from constants can double in length at every step.
_MAX_STEPS = 100


class Evaluation:
    """Joins literals, constants and format calls, and notes the lines of the constants."""

    def __init__(self, file: SourceFile) -> None:
        self._file = file
        self._steps = 0
        self.lines: list[int] = []

    def text(self, node: Syntax | None) -> str | None:
        """None if it is not known to be a string."""
        self._steps += 1
        if node is None or self._steps > _MAX_STEPS:
            return None
        node = node.bare
        if node.type in STRINGS:
            return "".join(self._pieces(node))
        if node.type == "concatenated_string":
            return "".join(map(self.part, node.children))
        if node.type in BINARY:
            return self._operation(node)
        if call := as_call(node):
            return self._result(call)
        if (variable := self._file.variable(node)) and (text := self.text(variable.value)) is not None:
            self.lines.append(variable.line)
            return text
        return None

    def part(self, node: Syntax) -> str:
        text = self.text(node)
        return _unknown(node) if text is None else text

    def _operation(self, node: Syntax) -> str | None:
        left, right = node.field("left"), node.field("right")
        if left and right and node.operator in ("+", "."):
            texts = {side: self.text(side) for side in (left, right)}
            if any(text is not None for text in texts.values()):
                return "".join(_unknown(side) if text is None else text for side, text in texts.items())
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
                    text = _KOTLIN_NAME.sub(lambda name, at=child: self._named(name[1], at), "$" + text, 1)
                is_kotlin_name = text == "$" and self._file.language == "java" and child.end < node.end - 1
                yield "" if is_kotlin_name else text

    def _named(self, name: str, place: Syntax) -> str:
        variable = self._file.variable(place, name)
        text = self.text(variable.value) if variable else None
        return f"${{{name}}}" if text is None else text


def string(file: SourceFile, node: Syntax | None) -> str | None:
    return Evaluation(file).text(node)


def whole_strings(file: SourceFile) -> Iterator[tuple[Syntax, Syntax]]:
    """Each string with all that is joined to it, and its first literal. Docstrings are left out."""
    end = 0
    for literal in sorted(file.nodes(*STRINGS), key=lambda node: node.start):
        if literal.start < end:
            continue
        whole = literal
        for outer in literal.ancestors():
            is_sum = outer.type in BINARY and outer.operator in ("+", ".")
            if not (is_sum or outer.type == "concatenated_string"):
                break
            whole = outer
        end = whole.end
        if whole.parent and whole.parent.type != "expression_statement":
            yield whole, literal


def _unknown(node: Syntax) -> str:
    return f"${{{dotted(node.bare)}}}"
