"""A source file: what it defines, calls and assigns, and where the frameworks' queries match it."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from functools import cache, cached_property
from typing import TypeVar

from tree_sitter import Node, Query

from istok.rag.chunking.symbols import DEFINING, language
from istok.rag.systems.code import declarations, syntax
from istok.rag.systems.code.declarations import PARAMETERS, VARIABLES, Definition, Variable, parameters
from istok.rag.systems.code.queries import FOLDERS, Framework, Match, cursor, frameworks, own_arguments
from istok.rag.systems.code.syntax import CALLS, FUNCTIONS, Call, as_call, dotted, is_function, member, text

# What a JavaScript module exports as a whole.
DEFAULT = "default"
_SELVES = ("self", "this", "$this", "cls")
_SCOPES = FUNCTIONS | syntax.words("""
    class class_definition class_declaration abstract_class_declaration interface_declaration
    object_declaration record_declaration enum_declaration struct_declaration struct_item struct_type
    class_specifier struct_specifier object_type
""")
_LISTED = syntax.STRINGS | syntax.BINARY | syntax.PAIRS | syntax.ANNOTATIONS | syntax.RETURNS
_Placed = TypeVar("_Placed", Call, Variable)


class SourceFile:
    def __init__(self, root: Node, source: bytes, stem: str, grammar: str) -> None:
        self.root, self.source, self.stem, self.grammar = root, source, stem, grammar
        self.language = FOLDERS.get(grammar, (grammar,))[0]
        self.definitions: list[Definition] = []
        self.calls: list[Call] = []
        self.variables: list[Variable] = []
        self._nodes: dict[str, list[Node]] = defaultdict(list)
        self._named: dict[str, list[Definition]] = defaultdict(list)
        # Functions and types in the order of the text, and the one around each.
        self._scopes: list[Node] = []
        self._outer: dict[Node, Node | None] = {}
        # By scope and name. Members such as `self.router` are known throughout the file.
        self._bound: dict[tuple[Node | None, str], list[Variable]] = defaultdict(list)
        self.matches, self._matches_of = cache(self._matches_for), cache(self._run)
        # Each value's variable, the fields of all types, and the first assignment to each name.
        self.holders: dict[Node, Variable] = {}
        self.fields: dict[str, Variable] = {}
        self.assigned: dict[str, Variable] = {}
        found = cursor(_outline(grammar)).captures(root).get("node", [])
        for node in sorted(found, key=lambda node: (node.start_byte, -node.end_byte, -node.descendant_count)):
            self._read(node)
        marks = (mark for node in self.nodes(syntax.ANNOTATIONS) for mark in syntax.annotations_in(node))
        self._callees = {call.callee: call for call in (*self.calls, *marks)}

    def nodes(self, types: frozenset[str]) -> list[Node]:
        found = (node for kind in types for node in self._nodes.get(kind, ()))
        return sorted(found, key=lambda node: (node.start_byte, -node.end_byte))

    def _matches_for(self, *kinds: str) -> dict[Node, Match]:
        """By their calls, in the order of the text. The first pattern that fits a site wins."""
        found: dict[Node, Match] = {}
        for framework in frameworks(self.grammar):
            for match in self._matches_of(framework) if framework.kinds.intersection(kinds) else ():
                if match.kind in kinds and match.call.node not in found and self._fits(match):
                    found[match.call.node] = match
        return dict(sorted(found.items(), key=lambda pair: pair[1].call.callee.start_byte))

    @cached_property
    def imports(self) -> dict[str, str]:
        """By local name, `module:symbol`. Modules have slashes, and relative ones begin with a dot."""
        found = {}
        for match in self.matches("import").values():
            module, symbol = syntax.unquoted(match.node("module")), text(match.node("symbol"))
            if self.language == "python":
                origin = python_origin(module + "." * bool(module.strip(".")) + symbol)
            else:
                module = re.sub(r"/v\d+$", "", module) if self.language == "go" else module
                origin = f"{module}:{symbol or DEFAULT}"
            found[text(match.node("alias")) or symbol or module.rpartition("/")[2]] = origin
        return found

    @cached_property
    def marked(self) -> dict[Node, Definition]:
        """The definition that each annotation is on."""
        return {mark.node: each for each in self.definitions for mark in syntax.annotations(each.node)}

    def definition_at(self, node: Node) -> Definition | None:
        """The innermost definition around a node."""
        index = bisect_right(self.definitions, node.start_byte, key=lambda found: found.node.start_byte)
        found = self.definitions[index - 1] if index else None
        while found and found.node.end_byte < node.end_byte:
            found = found.parent
        return found

    def owner(self, node: Node) -> str:
        found = self.definition_at(node)
        return found.symbol if found else ""

    def subject(self, node: Node) -> Definition | None:
        """What an annotation is on, or else the definition around a node."""
        return self.marked.get(node) or self.definition_at(node)

    def definition_named(self, name: str) -> Definition | None:
        """None if there are several."""
        found = self._named.get(name, ())
        return found[0] if len(found) == 1 else None

    def function_of(self, found: Definition) -> Node:
        """The node with the parameters, which for `const f = wrap(() => ...)` lies inside."""
        index = bisect_left(self._scopes, found.node.start_byte, key=lambda scope: scope.start_byte)
        inner = (each for each in self._scopes[index : index + 1] if syntax.is_within(each, found.node))
        return next(inner, found.node)

    def scope(self, node: Node) -> Node | None:
        """The function or the type around a node."""
        index = bisect_right(self._scopes, node.start_byte, key=lambda scope: scope.start_byte)
        scope = self._scopes[index - 1] if index else None
        while scope and (scope.end_byte < node.end_byte or scope == node):
            scope = self._outer[scope]
        return scope

    def variable(self, node: Node | None, name: str = "") -> Variable | None:
        """The declaration or the latest assignment that gives a name its value at this place."""
        if not (node and (name := name or dotted(node))):
            return None
        scopes = [None if "." in name else self.scope(node)]
        while scopes[-1]:
            scopes.append(self._outer[scopes[-1]])
        for scope in scopes:
            if bound := self._bound.get((scope, name)):
                if index := bisect_right(bound, node.start_byte, key=lambda each: each.node.end_byte):
                    return bound[index - 1]
                # A field or a constant may be declared below its use.
                if not is_function(scope) and bound[0].node.start_byte > node.start_byte:
                    return bound[0]
        owner, own_name = map(text, member(node))
        if holder := self.definition_named(owner):
            return next((each for each in holder.fields if each.name == own_name), None)
        scope = self.scope(node) if owner in _SELVES else None
        while scope and (is_function(scope) or (scope, own_name) not in self._bound):
            scope = self._outer[scope]
        return self._bound[scope, own_name][0] if scope else None

    def held(self, node: Node | None) -> Variable | None:
        """The variable that a name stands for, or else any field of that name."""
        return self.variable(node) or self.fields.get(syntax.last_name(node))

    def own_type(self, node: Node | None) -> str:
        """The type that `self`, `this` or a Go method's receiver stands for, and else nothing."""
        listed = variable.node.parent if (variable := self.variable(node)) else None
        is_self = text(node) in _SELVES or (listed and listed == syntax.part(listed.parent, "receiver"))
        return self.owner(node).rpartition(".")[0] if node and is_self else ""

    def type_of(self, node: Node | None) -> str:
        """The name of a value's type, where it is declared or constructed in the file."""
        variable = self.variable(node)
        if variable and text(variable.type) not in ("", "var"):
            return "".join(syntax.type_names(variable.type)[-1:])
        call = as_call(variable.value if variable else node)
        if call and call.name == "new":
            return syntax.last_name(call.argument(0))
        return call.name if call and call.constructs else ""

    def origin(self, node: Node | None) -> str | None:
        """Where a name is imported from, or what `require("./api")` and `require("./api").router` give."""
        if (call := as_call(node)) and call.name == "require":
            return f"{syntax.unquoted(call.argument(0))}:{DEFAULT}"
        owner, name = member(node)
        if dotted(node) in self.imports or not (text(node) and owner and (origin := self.origin(owner))):
            return self.imports.get(dotted(node))
        module, _, symbol = origin.rpartition(":")
        if self.language == "python":
            return f"{module}/{symbol}:{text(name)}".lstrip("/")
        return f"{'?' * (self.language == 'go')}{module}:{text(name)}"

    def _read(self, node: Node) -> None:
        kind = node.type
        if kind in _LISTED:
            self._nodes[kind].append(node)
        elif kind in CALLS and (call := as_call(node)):
            # Kotlin's `f(a) { ... }` has just been read as one call.
            if not (self.calls and self.calls[-1].callee == call.callee):
                self.calls.append(call)
        elif kind in _SCOPES:
            self._outer[node] = self.scope(node)
            self._scopes.append(node)
            for variable in parameters(node) if kind in FUNCTIONS else ():
                if variable.node.type not in PARAMETERS:
                    self._bind(variable)
        elif kind in VARIABLES or kind in PARAMETERS:
            for variable in declarations.variables(node):
                self._bind(variable)
        if kind in DEFINING and (found := declarations.as_definition(node, self.definition_at(node))):
            self.definitions.append(found)
            for name in {found.name, found.symbol}:
                self._named[name].append(found)

    def _bind(self, variable: Variable) -> None:
        node, name = variable.node, variable.name
        scope, around = self.scope(node), self.definition_at(node)
        self.variables.append(variable)
        self._bound[None if "." in name else scope, name].append(variable)
        if variable.value:
            self.holders[variable.value] = variable
            if node.type in declarations.ASSIGNMENTS and is_function(scope):
                self.assigned.setdefault(name.rpartition(".")[2], variable)
        if around is None or scope is None:
            return
        if around.kind == "type" and scope == self.function_of(around):
            is_of_method = variable.is_parameter and around.node.type == "interface_declaration"
            if not (is_of_method or is_function(variable.value)):
                around.fields.append(variable)
                self.fields[name] = variable
        elif around.name in declarations.CONSTRUCTORS and around.parent:
            is_promoted = syntax.child(node, "accessibility_modifier", "visibility_modifier", "readonly")
            if is_promoted or name.partition(".")[0] in _SELVES:
                around.parent.fields.append(variable)
                self.fields.setdefault(name, variable)

    def _site(self, node: Node) -> Call:
        """The call or the annotation that a node names. Any other node is a call of its own entries."""
        return self._callees.get(node) or Call(node, node, text(node), keywords=syntax.entries(node))

    def _run(self, framework: Framework) -> list[Match]:
        found = framework.matches(self.root, self.source, self._site)
        options = {match.call.node: match for match in found if match.kind == "option"}
        for match in (each for each in found if options and each.kind != "option"):
            node, marked = match.call.node, self.marked.get(match.call.node)
            beside = (*syntax.chained_before(match.call.receiver), *syntax.chained_after(node))
            calls = syntax.annotations(marked.node) if marked else beside
            match.options = [options[each.node] for each in calls if each.node in options]
        return found

    def _fits(self, match: Match) -> bool:
        """The conditions that a query cannot state, since they follow a name or count without comments."""
        call = match.call
        if len(own_arguments(call)) + len(call.keywords) < int(match["least"] or 0):
            return False
        if match["after"] and match["after"] not in [each.name for each in syntax.chained_before(call.node)]:
            return False
        if "function" in match and match.kind == "consumes":
            return call.node in self.marked
        if "name" in match and all(map(is_function, match.nodes("name") + match.nodes("exchange"))):
            return False
        if "receiver" not in match:
            return True
        receiver = match.node("of") or call.receiver
        held = self.held(receiver)
        about = [*map(text, (receiver, held.type, held.value) if held else [receiver])]
        about.append(self.imports.get(about[0], ""))
        return any(re.search(match["receiver"], each, re.IGNORECASE) for each in about)


def within(found: list[_Placed], node: Node) -> list[_Placed]:
    """Those of a file's calls or variables that lie in a node."""
    start, end = (bisect_left(found, edge, key=lambda each: each.node.start_byte) for edge in node.byte_range)
    return found[start:end]


def python_origin(name: str) -> str:
    """`..api.router` as `../api:router`."""
    dots = len(name) - len(name.lstrip("."))
    *modules, symbol = name[dots:].split(".")
    return "/".join([*([".."] * (dots - 1) or ["."] * dots), *modules]) + f":{symbol}"


@cache
def _outline(grammar: str) -> Query:
    """A query for every node that a file is read by."""
    known, kinds = language(grammar), _LISTED | CALLS | _SCOPES | VARIABLES | PARAMETERS | DEFINING
    numbers = {kind: known.id_for_node_kind(kind, True) for kind in kinds}
    patterns = (f"({kind})" for kind in kinds if (at := numbers[kind]) and known.node_kind_is_visible(at))
    return Query(known, f"[{' '.join(patterns)}] @node")
