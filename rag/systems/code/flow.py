"""The names that a file defines and passes on, for the resolver in values.py to follow between files."""

import re
from collections.abc import Iterator
from itertools import chain

from istok.rag.facts import Fact
from istok.rag.systems.code.declarations import Variable, parameters
from istok.rag.systems.code.expressions import (
    PAIRS,
    Call,
    as_call,
    chained_before,
    dotted,
    is_function,
    items,
    member,
)
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.strings import STRINGS, Evaluation
from istok.rag.systems.code.syntax import MAX_DEPTH, Syntax
from istok.rag.systems.frameworks import FRAMEWORKS

_CARRIER = FRAMEWORKS.names.carriers.search
# No topic and no path has a space.
_NAME = re.compile(r"[\w/{}$:.<>*#(),-]{1,200}")
_CONSTANT = re.compile(r"(?:\w+\.)*[A-Z][A-Z0-9_]+|[A-Z]\w+\.[A-Z]\w+")
_KEY = re.compile(r"[\w.:-]+")
_GETTER = re.compile("^[gG]et(?:_|(?=[A-Z]))")
_CONTEXT = re.compile(r"(?i:ctx|context(?:\(\))?)$|^context\.(?:Background|TODO|With)")
_CONSTRUCTORS = ("__init__", "constructor")
# These give their receiver's or their argument's text.
_CONVERSIONS = frozenset(("String", "string", "str", "toString", "ToString", "Split", "split", "build"))
_LIST_MAKERS = frozenset(("of", "asList", "singleton", "singletonList", "listOf", "arrayOf"))
_MAX_ITEMS = 32
_MAX_ARGUMENTS = 6


class Flow(Evaluation):
    """Writes what the file does not tell as a reference: `${config.topic}`, or `${Bus.send(0,topic)}`."""

    def __init__(self, file: SourceFile) -> None:
        super().__init__(file, unset=None)
        self._steps = 0

    def texts(self, node: Syntax | None) -> list[str]:
        """One for each item of a list."""
        node = (
            node.first
            if node and node.type in ("list_splat", "spread_element", "variadic_argument")
            else node
        )
        variable = self._file.variable(node) if node else None
        listed = _items(variable.value) if variable and not variable.is_parameter else []
        return [self.part(item) for item in (listed if listed[1:] else _items(node))[:_MAX_ITEMS]]

    def _unknown(self, node: Syntax) -> str:
        node, file = node.bare, self._file
        self._steps += 1
        if self._steps > MAX_DEPTH:
            return "${}"
        if node.type == "annotation" and (given := node.field("arguments")) and given.first:
            return self.part(given.first.field("value") or given.first)
        if call := as_call(node):
            return self._returned(call)
        if "subscript" in node.type or node.type in ("element_access_expression", "index_expression"):
            return _reference(self.text(node.children[-1]) or node.children[-1].text.strip("[]\"'"))
        if variable := file.variable(node):
            return self._held(variable)
        if looped := file.looped_over(node):
            return self.part(looped)
        owner, name = member(node)
        holder = file.variable(owner) if owner else None
        if holder and (declared := _declared(as_call(holder.value))):
            return self.part(declared)
        if owner and name and name.text == "value":
            return self.part(owner)
        if owner and name and owner.text in ("this", "self"):
            return _reference(f"{file.owner(node).rpartition('.')[0]}.{name.text}")
        return _reference(dotted(node))

    def _returned(self, call: Call) -> str:
        if declared := _declared(call):
            return self.part(declared)
        if call.name in _CONVERSIONS:
            inner = call.receiver if call.receiver and call.qualifier != "strings" else call.argument(0)
            return self.part(inner) if inner else "${}"
        if call.arguments:
            is_lookup = re.search("get|env", call.name, re.IGNORECASE)
            return _reference(self.text(call.arguments[0]) or "") if is_lookup else "${}"
        return _reference(f"{call.qualifier}.{_GETTER.sub('', call.name)}".lstrip("."))

    def _held(self, variable: Variable) -> str:
        for mark in variable.annotations:
            if mark.name == "Value" and mark.arguments:
                return self.part(mark.arguments[0])
        if variable.value:
            return self.part(next(iter(_items(variable.value)), variable.value))
        function = self._file.definition_at(variable.node)
        if not (function and variable.is_parameter and function.kind == "function"):
            return _reference(f"{function.symbol}.{variable.name}" if function else variable.name)
        given = [each for each in parameters(function.function) if each.name not in ("self", "cls")]
        names = [each.name for each in given if not _CONTEXT.search(each.name)]
        called = function.owner if function.name in _CONSTRUCTORS else function.symbol
        return (
            f"${{{called}({names.index(variable.name)},{variable.name})}}"
            if variable.name in names
            else "${}"
        )


def own_arguments(call: Call) -> list[Syntax]:
    """Without Go's context, so that a position means the same in every language."""
    has_context = call.arguments and _CONTEXT.search(call.arguments[0].text)
    return call.arguments[1:] if has_context else call.arguments


def passed_names(file: SourceFile, call: Call) -> Iterator[str]:
    """The arguments that may be a topic or a path, as `position=text` or `keyword=text`."""
    for key, given in chain(enumerate(own_arguments(call)[:_MAX_ARGUMENTS]), call.keywords.items()):
        if given.type in STRINGS or _CARRIER(given.text) or _CONSTANT.fullmatch(given.text):
            yield from (f"{key}={text}" for text in _names(file, given))


def constants(file: SourceFile) -> Iterator[Fact]:
    """Constants, and what a function returns or puts in a field if that may be a topic or a path."""
    assigned = [(each.name, each.node, each.value) for each in file.variables if not each.is_parameter]
    local = {node for name, node, _ in assigned if "." not in name and is_function(node.scope)}
    for pair in file.nodes(*PAIRS):
        if parts := pair.children:
            assigned.append((parts[0].text.strip("\"'"), pair, parts[-1].bare))
    for node in file.nodes("return_statement"):
        if _CARRIER(name := file.owner(node).rpartition(".")[2]) and node.first:
            assigned.append((_GETTER.sub("", name), node, node.first.bare))
    for name, node, value in assigned:
        if not value or node in local or (is_function(node.scope) and not _CARRIER(name + value.text)):
            continue
        around = file.definition_at(node)
        bases = tuple(around.bases) if around and around.kind == "type" else ()
        holders = [around.symbol] if around and around.kind != "function" else []
        owner = ".".join((*holders, *_keys(node)))
        lines = around.lines if around and bases else node.lines
        for text in _names(file, value):
            yield Fact("constant", name.rpartition(".")[2], node.line, lines, text, owner, members=bases)


def _keys(node: Syntax) -> list[str]:
    """The keys of the objects around an entry, the outermost first."""
    return [outer.children[0].text.strip("\"'") for outer in node.ancestors() if outer.type in PAIRS][::-1]


def _names(file: SourceFile, node: Syntax) -> list[str]:
    return [text for text in Flow(file).texts(node) if _NAME.fullmatch(text) and "${}" not in text]


def _items(node: Syntax | None) -> list[Syntax]:
    call = as_call(node)
    is_slice = call and call.node.type == "composite_literal"
    if node and node.type == "composite_literal" and not is_slice and (body := node.field("body")):
        return [item.bare for item in body.children]
    return call.arguments if call and call.name in _LIST_MAKERS else items(node)


def _declared(call: Call | None) -> Syntax | None:
    links = chained_before(call.node) if call else ()
    found = next((link for link in links if link.name in FRAMEWORKS.names.declarations), None)
    return found.argument(0, "queue", "name") if found else None


def _reference(name: str) -> str:
    return f"${{{name.replace(':', '.')}}}" if _KEY.fullmatch(name) else "${}"
