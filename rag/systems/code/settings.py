"""The environment variables and other settings that code reads, with their defaults: `@setting`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tree_sitter import Node

from istok.rag.facts import Fact
from istok.rag.systems.code import syntax
from istok.rag.systems.code.addresses import is_remote_host, local_port, without_password
from istok.rag.systems.code.declarations import parameters
from istok.rag.systems.code.links import HOST_NAME
from istok.rag.systems.code.resolver import FALLBACK_OPERATORS, NOTHING, string
from istok.rag.systems.code.source import SourceFile, within
from istok.rag.systems.code.syntax import as_call, part, text, words

VARIABLE = re.compile(r"[A-Z][A-Z0-9_]+")
KEY = re.compile(r"[A-Za-z_][\w.:-]{0,199}")
_PLACEHOLDER = re.compile(r"\$\{([\w.-]+)(?::((?:[^{}]|\{[^{}]*\})*))?\}")
_NULLS = words("None null nil undefined ...")
_FALLBACK_CALLS = words("unwrap_or unwrap_or_else orElse")
# These keep the value, or only change its type.
_CONVERSIONS = words(
    "int float bool str Number String parseInt parseFloat ofNullable to_string to_owned into"
)
_EMPTY = re.compile(r'== (?:""|null|0)|is None|not |\(!|IsNullOr|^!(?:ok|exists|found)$')


def settings(file: SourceFile) -> Iterator[Fact]:
    # The file's own functions that read the variable that one of their parameters names, with their defaults.
    helpers: dict[str, tuple[int, str]] = {}

    def read(node: Node, key: Node | None, default: str, form: str = "{}") -> Iterator[Fact]:
        variable = file.variable(key)
        if variable and variable.is_parameter and (helper := file.definition_at(variable.node)):
            if variable in (given := parameters(file.function_of(helper))):
                helpers.setdefault(helper.name, (given.index(variable), default * (" " not in default)))
        elif key and KEY.fullmatch(name := string(file, key) or ""):
            yield setting(
                file, node, form.replace("{}", name), default or _default_around(file, node), syntax.line(key)
            )

    found: list[Fact] = []
    sites = file.matches("setting")
    for node, match in sites.items():
        default = written(file, match.node("default"))
        if "label" in match.captures and not _is_assigned(node):
            found.append(
                setting(file, node, text(match.node("label")), default or _default_around(file, node))
            )
        elif "placeholders" in match:
            given = _PLACEHOLDER.findall(syntax.whole_text(node)[:1000])
            found += (as_key(setting(file, node, *each)) for each in given)
        elif not _is_assigned(node) and (
            string(file, match.node("name")) or not ("key" in match or "guess" in match)
        ):
            facts = read(node, match.node("name"), default, match["format"] or "{}")
            # What only may be a read, as `getEnvOr(…)`, counts for a name in capitals.
            found += (
                as_key(each) if "key" in match else each
                for each in facts
                if "guess" not in match or VARIABLE.fullmatch(each.name)
            )
    # Helpers may call helpers, and each round finds one more level.
    for call in file.calls * 3 if helpers else ():
        if call.name in helpers:
            position, default = helpers[call.name]
            given_default = call.argument(None, "default") or next(
                iter(call.arguments[position + 1 :][-1:]), None
            )
            found += read(call.node, call.argument(position), written(file, given_default) or default)
    return with_links(found)


def setting(file: SourceFile, node: Node, name: str, default: str, line: int = 0) -> Fact:
    value, owner = without_password(default), file.owner(node)
    return Fact(
        "setting", name, line or syntax.line(node), syntax.lines(node), value, owner, is_variable=True
    )


def as_key(fact: Fact) -> Fact:
    """A setting that may come from a file, and is a variable only if it looks like one."""
    return replace(fact, is_variable=bool(VARIABLE.fullmatch(fact.name)))


def with_links(reads: Iterable[Fact]) -> Iterator[Fact]:
    """A function's reads of one name are one fact, and one with a default is preferred."""
    facts: dict[tuple[str, str], Fact] = {}
    for read in sorted(reads, key=lambda read: (not read.value, read.line)):
        facts.setdefault((read.name, read.owner), read)
    for fact in facts.values():
        yield fact
        if HOST_NAME.search(fact.name) and is_remote_host(fact.value):
            yield Fact("link", fact.value, fact.line, fact.lines, fact.value, fact.owner)
        elif port := local_port(fact.value):
            yield Fact("link", port, fact.line, fact.lines, fact.value, fact.name)


def written(file: SourceFile, node: Node | None) -> str:
    """A default: a string's text, a constant's value, or else the code as it is written."""
    node = part(node, "body") if syntax.is_function(node) else node
    if (call := as_call(node)) and call.name in _CONVERSIONS and call.receiver:
        node = call.receiver
    if node is None or text(node) in _NULLS or re.search("throw|^object$|class_literal", node.type):
        return ""
    if (found := string(file, node)) is not None and NOTHING not in found:
        return found
    variable = file.variable(node)
    if variable and variable.is_parameter:
        return ""
    return " ".join(text(variable.value if variable and text(variable.value)[:1].isdigit() else node).split())


def _default_around(file: SourceFile, read: Node) -> str:
    """From `read || x`, `read.unwrap_or(x)`, `read ? read : x`, or an `if` next to it."""
    node = read
    for outer in syntax.ancestors(read, 8):
        call, parts = as_call(outer), syntax.children(outer)
        if call and call.name in _FALLBACK_CALLS:
            return written(file, call.argument(0))
        if outer.type in syntax.BINARY and syntax.operator(outer) in FALLBACK_OPERATORS:
            is_condition = any(
                syntax.is_within(outer, part(each, "condition") or read)
                for each in syntax.ancestors(outer, 3)
            )
            if parts[-1] != node and "env" not in text(parts[-1]).lower() and not is_condition:
                return written(file, parts[-1])
        elif outer.type in ("ternary_expression", "conditional_expression"):
            if node == (part(outer, "body", "consequence") or parts[0]):
                return written(file, parts[-1])
        elif (call and not (call.name in _CONVERSIONS or call.node.start_byte == node.start_byte)) or not (
            call
            or syntax.wraps(outer)
            or outer.type in syntax.MEMBERS
            or re.search("argument|unary", outer.type)
        ):
            break
        node = outer
    return written(file, _assigned_otherwise(file, read))


def _assigned_otherwise(file: SourceFile, read: Node) -> Node | None:
    """The `x` of `v = x; if read != "" { v = read }`, or of `v = read; if v == "" { v = x }`."""
    holder = file.holders.get(read)
    if (test := _test_around(read)) and (condition := part(test, "condition")):
        is_about_it = read.start_byte < condition.end_byte or text(read) in text(condition)
        for variable in within(file.variables, part(test, "consequence") or test) if is_about_it else ():
            if text(variable.value) in (text(read), holder and holder.name):
                earlier = file.variable(test, variable.name)
                return earlier.value if earlier and not as_call(earlier.value) else None
    statements = (each.next_named_sibling for each in syntax.ancestors(read, 4)) if holder else ()
    test = next((each for each in statements if each and each.type == "if_statement"), None)
    if (
        holder
        and test
        and _EMPTY.search(asked := text(part(test, "condition")))
        and (holder.name in asked or asked[0] == "!")
    ):
        return next((each.value for each in within(file.variables, test) if each.name == holder.name), None)
    return None


def _test_around(node: Node) -> Node | None:
    return next((outer for outer in syntax.ancestors(node, 6) if outer.type == "if_statement"), None)


def _is_assigned(node: Node) -> bool:
    outer = node.parent
    return bool(outer and re.search("assignment|delete", outer.type) and syntax.first(outer) == node)
