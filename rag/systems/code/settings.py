"""The environment variables and other settings that code reads or puts into a type, with their defaults."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from istok.rag.facts import Fact
from istok.rag.systems.code import syntax
from istok.rag.systems.code.addresses import HOST_NAME, is_remote_host, local_port, without_password
from istok.rag.systems.code.declarations import Definition, parameters
from istok.rag.systems.code.resolver import FALLBACK_OPERATORS, NOTHING, string
from istok.rag.systems.code.routing import Role, mount
from istok.rag.systems.code.source import SourceFile, within
from istok.rag.systems.code.syntax import ancestors, as_call, part, text, words
from istok.rag.text.terms import name_words

_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]+")
_KEY = re.compile(r"[A-Za-z_][\w.:-]{0,199}")
_PLACEHOLDER = re.compile(r"\$\{([\w.-]+)(?::((?:[^{}]|\{[^{}]*\})*))?\}")
_NULLS = words("None null nil undefined ...")
_FALLBACK_CALLS = words("unwrap_or unwrap_or_else orElse")
# These keep the value, or only change its type.
_CONVERSIONS = words("int float bool str Number String parseInt parseFloat ofNullable")
_IS_EMPTY = r'\b{0}\)? (?:== (?:""|null|0)|is None)|(?:not |!|IsNullOr\w+\(){0}\b|^!(?:ok|exists|found)$'
_TAG = re.compile(r'([\w-]+):"([^"]*)"')
_MAX_NESTING = 4


def settings(file: SourceFile) -> Iterator[Fact]:
    """A function's reads of one name are one fact, and one with a default is preferred."""
    found = [*_reads(file), *(_tagged(file) if file.language == "go" else _typed(file))]
    yield from (each for each in found if each.kind != "setting")
    reads = sorted((each for each in found if each.kind == "setting"), key=lambda it: (not it.value, it.line))
    for fact in {(each.name, each.owner): each for each in reversed(reads)}.values():
        yield fact
        if HOST_NAME.search(fact.name) and is_remote_host(fact.value):
            yield Fact("link", fact.value, fact.line, fact.lines, fact.value, fact.owner)
        elif port := local_port(fact.value):
            yield Fact("link", port, fact.line, fact.lines, fact.value, fact.name)


def _setting(file: SourceFile, node: Node, name: str, default: str, *, is_key: bool = False) -> Fact:
    """A key may come from a file, and is a variable only if it looks like one."""
    fact = Fact("setting", name, syntax.line(node), syntax.lines(node), without_password(default))
    return replace(fact, owner=file.owner(node), is_variable=not is_key or bool(_VARIABLE.fullmatch(name)))


def _reads(file: SourceFile) -> Iterator[Fact]:
    # The file's own functions that read the variable that one of their parameters names, with their defaults.
    helpers: dict[str, tuple[int, str]] = {}

    def name_at(key: Node | None, default: str) -> str:
        variable = file.variable(key)
        helper = file.definition_at(variable.node) if variable else None
        if variable and helper and variable in (given := parameters(file.function_of(helper))):
            helpers.setdefault(helper.name, (given.index(variable), default))
        return string(file, key) or ""

    for node, match in file.matches("setting").items():
        key, default = match.node("name"), _written(file, match.node("default"))
        is_sure = "key" not in match and "guess" not in match
        name = text(match.node("label")) or (name_at(key, default) if is_sure else string(file, key) or "")
        outer = node.parent or node
        is_written = re.search("assignment|delete", outer.type) and syntax.first(outer) == node
        if "placeholders" in match:
            given = _PLACEHOLDER.findall(syntax.whole_text(node)[:1000])
            yield from (_setting(file, node, *each, is_key=True) for each in given)
        # What only may be a read, as `getEnvOr(…)`, counts for a name in capitals.
        elif (_VARIABLE if "guess" in match else _KEY).fullmatch(name) and not is_written:
            name = (match["format"] or "{}").replace("{}", name)
            yield _setting(file, node, name, default or _default_around(file, node), is_key="key" in match)
    # Helpers may call helpers, and each round finds one more level.
    for call in (each for each in file.calls * 3 if each.name in helpers):
        position, default = helpers[call.name]
        last = call.argument(-1 if call.arguments[position + 1 :] else None, "default")
        default = _written(file, last) or default
        if _KEY.fullmatch(name := name_at(call.argument(position), default)):
            yield _setting(file, call.node, name, default or _default_around(file, call.node))


def _written(file: SourceFile, node: Node | None) -> str:
    """A default: a string's text, a constant's value, or else the code as it is written."""
    node = part(node, "body") if syntax.is_function(node) else node
    if (call := as_call(node)) and call.receiver and call.name in ("to_string", "to_owned", "into"):
        node = call.receiver
    if (found := string(file, node)) is not None and NOTHING not in found:
        return found
    variable = file.variable(node)
    is_none = not node or text(node) in _NULLS or re.search("throw|^object$|class_literal", node.type)
    if is_none or (variable and variable.is_parameter):
        return ""
    return " ".join(text(variable.value if variable and text(variable.value)[:1].isdigit() else node).split())


def _default_around(file: SourceFile, read: Node) -> str:
    """From `read || x`, `read.unwrap_or(x)`, `read ? read : x`, or an `if` next to it."""
    node = read
    for outer in ancestors(read, 8):
        call, parts = as_call(outer), syntax.children(outer)
        is_fallback = outer.type in syntax.BINARY and syntax.operator(outer) in FALLBACK_OPERATORS
        is_choice = outer.type in ("ternary_expression", "conditional_expression")
        if call and call.name in _FALLBACK_CALLS:
            return _written(file, call.argument(0))
        if is_choice and node == (part(outer, "body", "consequence") or parts[0]):
            return _written(file, parts[-1])
        if is_fallback and parts[-1] != node and "env" not in text(parts[-1]).lower():
            tests = (part(each, "condition") for each in ancestors(outer, 3))
            is_condition = any(test and syntax.is_within(outer, test) for test in tests)
            return "" if is_condition else _written(file, parts[-1])
        is_wrapper = outer.type in syntax.MEMBERS or re.search("argument|unary", outer.type)
        is_converted = call and (call.name in _CONVERSIONS or outer.start_byte == node.start_byte)
        if not (is_fallback or is_wrapper or is_converted or syntax.wraps(outer)):
            break
        node = outer
    return _written(file, _assigned_otherwise(file, read))


def _assigned_otherwise(file: SourceFile, read: Node) -> Node | None:
    """The `x` of `v = x; if read != "" { v = read }`, or of `v = read; if v == "" { v = x }`."""
    name = file.holders[read].name if read in file.holders else text(read)
    near = (each for outer in ancestors(read, 6) for each in (outer, outer.next_named_sibling))
    test = next((each for each in near if each and each.type == "if_statement"), None)
    condition = text(part(test, "condition"))
    for variable in within(file.variables, part(test, "consequence") or test) if test else ():
        if variable.name == name and re.search(_IS_EMPTY.format(re.escape(name)), condition):
            return variable.value
        is_about_it = test and (syntax.is_within(read, test) or name in condition)
        if is_about_it and text(variable.value) in (text(read), name):
            earlier = file.variable(test, variable.name)
            return earlier.value if earlier and not as_call(earlier.value) else None
    return None


def _typed(file: SourceFile) -> Iterator[Fact]:
    """The fields of Spring's and pydantic's types. A pydantic type's prefix may be in another file."""
    types = {file.subject(node): match for node, match in file.matches("settings").items()}
    # A type's options may lie in a class of their own within it.
    options = {
        (file.owner(node).removesuffix(".Config"), match["sets"]): string(file, match.node("name")) or ""
        for node, match in file.matches("prefix").items()
    }
    prefixes: dict[str, str] = {}
    for found in file.definitions if types else ():
        inherited = [prefixes[base] for base in found.bases if base in prefixes]
        if found in types and (stated := string(file, types[found].node("path"))):
            yield from _fields(file, found, f"{stated}.", ".")
        elif found.bases and (inherited or found in types):
            prefix = prefixes[found.name] = options.get((found.symbol, "prefix"), "".join(inherited[:1]))
            # `Type()` stands for the prefix that a subclass inherits.
            if prefix:
                yield mount(Role.VARIABLES, f"{found.name}()", found.line, prefix)
            elif found.bases[0] != "BaseSettings":
                for name in (found.name, f"{found.name}()"):
                    yield mount(Role.VARIABLES, name, found.line, owner=f"{found.bases[0]}()")
            yield from _fields(file, found, prefix, options.get((found.symbol, "delimiter"), ""))


def _fields(file: SourceFile, holder: Definition, prefix: str, sign: str, depth: int = 0) -> Iterator[Fact]:
    """As `a.max-size` where the sign between levels is a dot, and else as `A_MAX_SIZE`."""
    is_key = sign == "."
    for field in holder.fields:
        name = prefix + "-".join(name_words(field.name)) if is_key else (prefix + field.name).upper()
        inner, default = file.definition_named(text(field.type)), field.value
        is_constant = field.name.isupper() if is_key else text(field.type).startswith("ClassVar")
        if (call := as_call(default)) and call.name == "Field":
            default = call.argument(0, "default")
            aliases = syntax.items(call.argument(None, "validation_alias", "alias", "env"))
            name = string(file, next(iter(aliases), None)) or name
        if sign and inner and inner is not holder and "enum" not in inner.node.type and depth < _MAX_NESTING:
            yield from _fields(file, inner, name + sign, sign, depth + 1)
        elif field.type and not (is_constant or field.name.startswith(("_", "model_config", "self."))):
            fact = _setting(file, field.node, name, _written(file, default), is_key=is_key)
            yield replace(fact, line=field.line)


def _tagged(file: SourceFile) -> Iterator[Fact]:
    """The fields of Go's structs, whose tags are strings that the grammar leaves unparsed."""
    fields = {each: _tags(each.node) for each in file.variables if each.node.type == "field_declaration"}
    # To envconfig, every exported field of these types is a variable.
    whole = {file.owner(each.node) for each, tags in fields.items() if {"envconfig", "split_words"} & {*tags}}
    for match in file.matches("prefix").values():
        kind, prefix = file.type_of(match.node("target")), string(file, match.node("path")) or ""
        yield mount(Role.VARIABLES, kind, match.call.line, prefix and prefix + match["delimiter"])
        whole |= {kind} if "whole" in match else set()
    for field, tags in fields.items():
        owner, kind = file.owner(field.node), "".join(syntax.type_names(field.type)[-1:])
        is_whole = owner in whole and field.name[0].isupper()
        # Code reads the field, and settings go by its tag.
        tag = next(filter(None, map(tags.get, ("env", "envconfig", "mapstructure", "yaml"))), "")
        if key := tag.partition(",")[0]:
            yield Fact("constant", field.name, field.line, syntax.lines(field.node), f"${{{key}}}", owner)
        if not (tags or is_whole) or tags.get("ignored") == "true" or syntax.child(field.node, "struct_type"):
            continue
        outer = [node for node in ancestors(field.node) if node.type == "field_declaration"]
        prefix = "".join(_tag_names(node, is_whole)[1] for node in reversed(outer))
        (name, own), inner = _tag_names(field.node, is_whole), file.definition_named(kind)
        name, _, options = name.partition(",")
        if (inner and inner.fields) or kind.endswith("Config") or {"envPrefix", "env-prefix"} & {*tags}:
            whole |= {kind} if is_whole else set()
            yield from [mount(Role.VARIABLES, kind, field.line, prefix + own, owner)] if own else ()
        elif _KEY.fullmatch(name):
            default = tags.get("envDefault") or tags.get("env-default") or tags.get("default")
            yield _setting(file, field.node, prefix + name, default or options.partition("default=")[2])


def _tags(field: Node) -> dict[str, str]:
    tag = part(field, "tag")
    return dict(_TAG.findall(syntax.whole_text(tag)[:1000])) if tag else {}


def _tag_names(field: Node, is_whole: bool) -> tuple[str, str]:
    """The variable that a field stands for, and the prefix that it gives to the fields within it."""
    tags, own = _tags(field), text(part(field, "name"))
    implied = "_".join(name_words(own) if tags.get("split_words") == "true" else [own]).upper() * is_whole
    mapped = tags["mapstructure"] if _VARIABLE.fullmatch(tags.get("mapstructure", "")) else ""
    name = tags.get("env") or tags.get("envconfig", "").upper() or mapped or implied
    return name, tags.get("envPrefix") or tags.get("env-prefix") or f"{name}_" * is_whole
