"""The value that code falls back on when a setting is missing."""

from itertools import islice, pairwise

from istok.rag.systems.code.expressions import as_call, chained_after, enclosing_call, is_function
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.strings import BINARY, FALLBACK_OPERATORS, string
from istok.rag.systems.code.syntax import Syntax, words

_NOTHING = words("None null nil undefined ...")
_FALLBACK_CALLS = words("unwrap_or unwrap_or_else orElse")
# These keep the value, or only change its type.
_CONVERSIONS = words("int float bool str Number String parseInt parseFloat ofNullable")
_TO_STRING = words("to_string to_owned into")
_EMPTY = ('== ""', "== null", "== 0", "is None", "not ", "(!", "IsNullOr")
_CHOICES = words("ternary_expression conditional_expression")


def written(file: SourceFile, node: Syntax | None) -> str:
    """A string's text, a constant's value, or else the code as it is written."""
    if node and is_function(node):
        node = node.field("body")
    if (call := as_call(node)) and call.name in _TO_STRING:
        node = call.receiver
    if node is None or node.text in _NOTHING or "throw" in node.type:
        return ""
    if (text := string(file, node)) is not None and "${}" not in text:
        return text
    variable = file.variable(node)
    is_number = variable and variable.value and variable.value.text[:1].isdigit()
    return " ".join((variable.value if is_number and variable and variable.value else node).text.split())


def default_around(file: SourceFile, read: Syntax) -> str:
    """From `read || x`, `read.unwrap_or(x)`, `read ? read : x`, or an `if` next to it."""
    node = read
    for _ in range(8):
        if (outer := node.parent) is None:
            break
        chained = next(chained_after(node), None)
        if chained and chained.name in _FALLBACK_CALLS:
            return written(file, chained.argument(0))
        if outer.type in BINARY and outer.operator in FALLBACK_OPERATORS:
            right = outer.field("right")
            if right and right != node and "env" not in right.text.lower() and not _is_condition(outer):
                return written(file, right)
            node = outer
        elif outer.type in _CHOICES and (default := _other_choice(outer, node)):
            return written(file, default)
        elif outer.wraps or (outer.type == "unary_expression" and outer.operator == "+"):
            node = outer
        elif chained:
            node = chained.node
        elif (call := enclosing_call(node)) and call.name in _CONVERSIONS:
            node = call.node
        else:
            break
    return written(file, _assigned_otherwise(file, read))


def _is_condition(node: Syntax) -> bool:
    return any(outer.field("condition") == inner for inner, outer in _steps(node, 3))


def _other_choice(choice: Syntax, read: Syntax) -> Syntax | None:
    if choice.field("condition") == read and not (body := choice.field("body", "consequence")):
        return choice.field("alternative")
    parts = choice.children
    body = choice.field("body", "consequence") or parts[0]
    return parts[-1] if body == read else None


def _assigned_otherwise(file: SourceFile, read: Syntax) -> Syntax | None:
    """The `x` of `v = read; if v == "" { v = x }`, or of `v = x; if read != "" { v = read }`."""
    holder = file.variable_holding(read)
    test = next((outer for outer in islice(read.ancestors(), 6) if outer.type == "if_statement"), None)
    if test:
        condition, body = test.field("condition"), test.field("consequence")
        stands_for = {read.text, *([holder.name] if holder else [])}
        is_about_it = condition and (read.start < condition.end or read.text in condition.text)
        for variable in file.variables_in(body) if body and is_about_it else ():
            if variable.value and variable.value.text in stands_for:
                earlier = file.variable(test, variable.name)
                return earlier.value if earlier and not as_call(earlier.value) else None
    if holder and (later := file.next_assignment(holder)):
        test = next(
            (outer for outer in islice(later.node.ancestors(), 4) if outer.type == "if_statement"), None
        )
        condition = test.field("condition") if test else None
        if condition and holder.name in condition.text and any(sign in condition.text for sign in _EMPTY):
            return later.value
        if condition and condition.text in ("!ok", "!exists", "!found"):
            return later.value
    return None


def _steps(node: Syntax, count: int) -> list[tuple[Syntax, Syntax]]:
    chain = [node, *islice(node.ancestors(), count)]
    return list(pairwise(chain))
