"""The text that an expression gives: literals, constants, format calls, fields and parameters.

What the file does not tell is written as a reference, which values.py follows into other files:
`${config.topic}` for a constant or a setting, and `${Bus.send(0,topic)}` for a parameter. Either may end in
`:default`.
"""

import re
from collections.abc import Iterator

from tree_sitter import Node

from istok.rag.systems.code import syntax
from istok.rag.systems.code.declarations import Variable, parameters
from istok.rag.systems.code.queries import is_context
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.syntax import BINARY, STRINGS, Call, as_call, children, dotted, part, text, words

NOTHING = "${}"
FALLBACK_OPERATORS = ("or", "||", "??", "?:")
FORMATTERS = words("Sprintf sprintf format Format formatted")
GETTER = re.compile("^[gG]et(?:_|(?=[A-Z]))")
# These give their receiver's or their argument's text.
_CONVERSIONS = words("String string str toString ToString Split split build trim Trim strip rstrip")
_SUBSCRIPTS = words("subscript subscript_expression element_access_expression index_expression")
_LOOPS = words("for_statement for_in_statement enhanced_for_statement foreach_statement")
_CONTENT = re.compile(r"content|fragment|escape|nowdoc_string")
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r"}
_FORMAT_FIELD = re.compile(r"%[sdv]|\{\d?\}")
_KEY = re.compile(r"[\w.:-]+")
_PARAMETER = re.compile(r"\$\{[\w.]*\(\d+,(\w+)\)")
_DEFAULTED = re.compile(r"\$\{[^{}:]*:([^{}]+)\}")
_MAX_ITEMS = 32
# Constants built from constants can double in length at every step.
_MAX_NAMES = 24
_MAX_CONSTANT_BYTES = 2000


class Resolver:
    """Resolves one expression, and notes the lines of the constants that it used."""

    def __init__(self, file: SourceFile, lines: list[int] | None = None, *, is_path: bool = False) -> None:
        self._file, self._is_path = file, is_path
        self._names = self._depth = 0
        self._lookups, self._declarations = file.matches("setting"), file.matches("declaration")
        self.lines = [] if lines is None else lines

    def known(self, node: Node | None) -> str | None:
        """None unless it is known to be a string."""
        if node is None or self._depth > syntax.MAX_STEPS:
            return None
        self._depth += 1
        node = syntax.bare(node)
        if node.type in STRINGS:
            found: str | None = "".join(self._pieces(node))
        elif node.type in BINARY:
            found = self._operation(node)
        else:
            call = as_call(node)
            found = self._result(call) if call else self._constant(self._file.variable(node))
        self._depth -= 1
        return found

    def text(self, node: Node | None) -> str:
        found = self.known(node)
        return self._reference(node) if found is None else found

    def _constant(self, variable: Variable | None) -> str | None:
        if not (variable and variable.value) or self._names > _MAX_NAMES:
            return None
        self._names += 1
        is_short = variable.value.end_byte - variable.value.start_byte <= _MAX_CONSTANT_BYTES
        if (found := self.known(variable.value) if is_short else None) is None:
            return None
        self.lines.append(variable.line)
        is_default = variable.is_parameter and "{" not in found
        return f"{self._parameter(variable)[:-1]}:{found}}}" if is_default else found

    def _operation(self, node: Node) -> str | None:
        left, right, sign = part(node, "left"), part(node, "right"), syntax.operator(node)
        if sign in FALLBACK_OPERATORS:
            return self.known(left) or self._setting(left, right) or self.known(right)
        if sign == "%" and right:
            return self._formatted(left, syntax.items(right))
        # A long sum is a deep tree, which is unrolled here to spare the stack.
        terms = []
        while is_sum(node) and (left := part(node, "left")) and (right := part(node, "right")):
            terms.append(right)
            node = left
        texts = {term: self.known(term) for term in (node, *reversed(terms))} if terms else {}
        if all(each is None for each in texts.values()):
            return None
        return "".join(self._reference(term) if found is None else found for term, found in texts.items())

    def _result(self, call: Call) -> str | None:
        if call.name in FORMATTERS:
            own = self._formatted(call.receiver, call.arguments)
            return own or self._formatted(call.argument(0), call.arguments[1:])
        if call.name == "nameof":
            return syntax.last_name(call.argument(0))
        # An optional prefix of a path is as a rule empty.
        if self._is_path and call.full_name == "os.Getenv":
            return f"${{{self.known(call.argument(0))}:}}"
        lookup = self._lookups.get(call.node)
        return self._setting(call.node, lookup.node("default")) if lookup else None

    def _setting(self, read: Node | None, default: Node | None) -> str | None:
        """A setting with its default, which a deployment may override."""
        lookup, value = self._lookups.get(syntax.bare(read)) if read else None, self.known(default)
        key = lookup and value and (text(lookup.node("label")) or self.known(lookup.node("name")))
        return f"{_reference(key)[:-1]}:{value}}}" if key and "{" not in f"{key}{value}" else value

    def _formatted(self, template: Node | None, values: list[Node]) -> str | None:
        found, parts = self.known(template), map(self.text, values)
        return found and _FORMAT_FIELD.sub(lambda _: next(parts, NOTHING), found)

    def _pieces(self, node: Node) -> Iterator[str]:
        follows_dollar = False
        for piece in children(node):
            if piece.type in ("interpolation", "template_substitution"):
                yield self.text(next((each for each in children(piece) if "brace" not in each.type), None))
            elif piece.type == "variable_name":
                yield self.text(piece)
            elif piece.type.endswith("_body") or piece.type in STRINGS:
                yield from self._pieces(piece)
            elif piece.type == "escape_sequence":
                yield _ESCAPES.get(text(piece), text(piece)[1:])
            elif _CONTENT.search(piece.type):
                written = syntax.whole_text(piece)
                # Kotlin's grammar leaves `$name` as two pieces of text.
                if follows_dollar and (name := re.match(r"[^\W\d]\w*", written)):
                    value = self._constant(self._file.variable(piece, name[0])) or _reference(name[0])
                    written = value + written[name.end() :]
                elif follows_dollar:
                    yield "$"
                follows_dollar = written == "$" and self._file.grammar == "kotlin"
                yield "" if follows_dollar else written
        yield "$" * follows_dollar

    def _reference(self, node: Node | None) -> str:
        self._names += 1
        if node is None or self._names > 2 * _MAX_NAMES:
            return NOTHING
        if declared := self._declared(node := syntax.bare(node)):
            return self.text(declared)
        if call := as_call(node):
            return self._returned(call)
        if node.type in BINARY:
            sides = children(node)[: 2 if is_sum(node) else syntax.operator(node) in FALLBACK_OPERATORS]
            return "".join(map(self.text, sides)) or NOTHING
        if node.type in _SUBSCRIPTS:
            key = children(node)[-1]
            return _reference(self.known(key) or text(key).strip("[]\"'"))
        if (listed := values(self._file, node)) != [node] and listed:
            return self.text(listed[0])
        if variable := self._file.variable(node):
            return self._held(variable)
        owner, name = syntax.member(node)
        return self._member(owner, text(name))

    def _declared(self, node: Node) -> Node | None:
        """The name in a call such as `QueueDeclare(name)`, which its result stands for."""
        found = map(self._declarations.get, (node, *(link.node for link in syntax.chained_before(node))))
        return next((match.node("name") for match in found if match), None)

    def _returned(self, call: Call) -> str:
        is_of_constant = syntax.last_name(call.receiver).isupper() and not call.arguments
        if call.name in _CONVERSIONS or is_of_constant:
            return self.text(call.argument(0) if text(call.receiver) in ("", "strings") else call.receiver)
        if not call.arguments:
            return self._member(call.receiver, GETTER.sub("", call.name))
        # A lookup such as `config.get("app.prefix")` goes by its key.
        is_lookup = call.node in self._lookups or re.search("get|env", call.name, re.IGNORECASE)
        return _reference(self.known(call.arguments[0]) or "") if is_lookup else NOTHING

    def _held(self, variable: Variable) -> str:
        file = self._file
        for mark in variable.annotations:
            if declared := self._declared(mark.node):
                return self.text(declared)
        is_field = file.fields.get(variable.name) == variable
        # A field is given its value in a constructor.
        given = file.assigned.get(variable.name, variable) if is_field and not variable.value else variable
        if given.value and not given.is_parameter and file.variable(given.value) != variable:
            return self.text(given.value)
        # A parameter of a declared type is given a bean, which goes by its name.
        if variable.is_parameter and variable.type not in self._declarations:
            return self._parameter(variable)
        return _reference(f"{file.owner(variable.node) * is_field}.{variable.name}".lstrip("."))

    def _parameter(self, variable: Variable) -> str:
        function = self._file.definition_at(variable.node)
        given = parameters(self._file.function_of(function)) if function else []
        names = [each.name for each in given if not is_context(each.name)]
        if function and variable in given and variable.name in names:
            return f"${{{function.called_as}({names.index(variable.name)},{variable.name})}}"
        return NOTHING

    def _member(self, owner: Node | None, name: str) -> str:
        holder = self._file.variable(owner)
        if holder and holder.value and (declared := self._declared(holder.value)):
            return self.text(declared)
        if owner and name == "value":
            return self.text(owner)
        last = call.name if (call := as_call(owner)) else syntax.last_name(owner)
        own = self._file.own_type(owner) or dotted(owner) or last
        return _reference(f"{own}.{name}".lstrip(".")) if name else NOTHING


def string(file: SourceFile, node: Node | None) -> str | None:
    """The text of what is known to be a string, with defaults in place of the references that have them."""
    found = Resolver(file).known(node)
    return found and _DEFAULTED.sub(r"\1", _PARAMETER.sub(r"${\1", found))


def texts(file: SourceFile, nodes: list[Node]) -> tuple[str, ...]:
    """One for each item of a list."""
    return tuple(Resolver(file).text(item) for node in nodes for item in values(file, node))


def values(file: SourceFile, node: Node, steps: int = 3) -> list[Node]:
    """The items of a list, also where a variable holds it or a loop goes over it, or else the node itself."""
    name, _, key = dotted(node).partition(".")
    variable = file.variable(node, name)
    if not (name and steps):
        return syntax.items(node)[:_MAX_ITEMS]
    if (not variable or variable.is_parameter) and (looped := looped_over(node, name)):
        listed = values(file, looped, steps - 1)
        return [syntax.entries(item).get(key, node) for item in listed] if key else listed
    held = file.variable(node)
    if held and held.value and not held.is_parameter:
        listed = values(file, held.value, steps - 1)
        return [node] if listed == [held.value] else listed
    return [node]


def whole_strings(file: SourceFile) -> Iterator[Node]:
    """Each string with all that is joined to it. Docstrings are left out."""
    end = 0
    for node in file.nodes(STRINGS | BINARY):
        if node.start_byte >= end and (node.type in STRINGS or is_sum(node)):
            end = node.end_byte
            if node.parent and node.parent.type != "expression_statement":
                yield node


def is_sum(node: Node) -> bool:
    return node.type in BINARY and syntax.operator(node) in ("+", ".")


def looped_over(node: Node, name: str) -> Node | None:
    for outer in syntax.ancestors(node, syntax.MAX_STEPS // 4):
        head = syntax.child(outer, "range_clause") or outer if outer.type in _LOOPS else None
        if name in syntax.type_names(part(head, "left", "name")):
            return part(head, "right", "value")
        call = as_call(syntax.calling(outer)) if syntax.is_function(outer) else None
        if call and call.name in ("forEach", "map") and name in [each.name for each in parameters(outer)]:
            return call.receiver
    return None


def _reference(name: str) -> str:
    return f"${{{name.replace(':', '.')}}}" if _KEY.fullmatch(name) else NOTHING
