"""Settings that a framework puts into the fields of a type: `@settings`, `@prefix` and Go's tags."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from istok.rag.facts import Fact
from istok.rag.systems.code import syntax
from istok.rag.systems.code.declarations import Definition
from istok.rag.systems.code.handlers import type_of
from istok.rag.systems.code.queries import Match
from istok.rag.systems.code.resolver import string
from istok.rag.systems.code.routing import Role, mount
from istok.rag.systems.code.settings import KEY, VARIABLE, as_key, setting, with_links, written
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.syntax import part, text
from istok.rag.text.names import name_words

_TAG = re.compile(r'([\w-]+):"([^"]*)"')
_DEFAULT_TAGS = ("envDefault", "env-default", "default")
_MAX_NESTING = 4


def declared_settings(file: SourceFile) -> Iterator[Fact]:
    """With the prefixes of their types, which may be in another file."""
    found = list(_tagged(file) if file.language == "go" else _typed(file))
    yield from with_links(each for each in found if each.kind == "setting")
    yield from (each for each in found if each.kind == "mount")


def _typed(file: SourceFile) -> Iterator[Fact]:
    types = {
        file.marked.get(node) or file.definition_at(node): match
        for node, match in file.matches("settings").items()
    }
    # A type's options may lie in a class of their own within it.
    options = {
        (file.owner(node).removesuffix(".Config"), match["sets"]): string(file, match.node("name")) or ""
        for node, match in file.matches("prefix").items()
    }
    prefixes: dict[str, tuple[str, Match]] = {}
    for found in file.definitions if types else ():
        inherited, match = next(
            (prefixes[base] for base in found.bases if base in prefixes), ("", types.get(found))
        )
        if not match:
            continue
        if stated := string(file, match.node("path")):
            yield from map(as_key, _fields(file, found, f"{stated}.", "."))
        elif "path" not in match:
            prefix = options.get((found.symbol, "prefix"), inherited)
            prefixes[found.name] = prefix, match
            # `Type()` stands for the prefix that a subclass inherits.
            if prefix:
                yield mount(Role.VARIABLES, f"{found.name}()", found.line, prefix)
            elif (base := next(iter(found.bases), "")) != "BaseSettings":
                for name in (found.name, f"{found.name}()"):
                    yield mount(Role.VARIABLES, name, found.line, owner=f"{base}()")
            yield from _fields(file, found, prefix, options.get((found.symbol, "delimiter"), ""))


def _fields(
    file: SourceFile, holder: Definition, prefix: str, delimiter: str, depth: int = 0
) -> Iterator[Fact]:
    """As `a.max-size` where the delimiter is a dot, and else as `A_MAX_SIZE`."""
    for field in holder.fields:
        is_key = delimiter == "."
        name = prefix + "-".join(name_words(field.name)) if is_key else (prefix + field.name).upper()
        inner, default = file.definition_named(text(field.type)), field.value
        is_constant = field.name.isupper() if is_key else text(field.type).startswith("ClassVar")
        if (call := syntax.as_call(default)) and call.name == "Field":
            default = call.argument(0, "default")
            aliases = syntax.items(call.argument(None, "validation_alias", "alias", "env"))
            name = string(file, next(iter(aliases), None)) or name
        if inner and inner.fields and delimiter and "enum" not in inner.node.type and depth < _MAX_NESTING:
            yield from (
                _fields(file, inner, name + delimiter, delimiter, depth + 1) if inner is not holder else ()
            )
        elif field.type and not (is_constant or field.name.startswith(("_", "model_config", "self."))):
            yield setting(file, field.node, name, written(file, default), field.line)


def _tagged(file: SourceFile) -> Iterator[Fact]:
    # To envconfig, every exported field of these types is a variable.
    whole = set()
    for match in file.matches("prefix").values():
        kind, prefix = type_of(file, match.node("target")), string(file, match.node("path")) or ""
        yield mount(Role.VARIABLES, kind, match.call.line, prefix and prefix + match["delimiter"])
        whole |= {kind} if "whole" in match else set()
    fields = {each: _tags(each.node) for each in file.variables if each.node.type == "field_declaration"}
    whole |= {
        file.owner(each.node) for each, tags in fields.items() if {"envconfig", "split_words"} & {*tags}
    }
    for field, tags in fields.items():
        owner, kind = file.owner(field.node), "".join(syntax.type_names(field.type)[-1:])
        is_whole = owner in whole and field.name[0].isupper()
        if (
            not (tags or is_whole)
            or tags.get("ignored") == "true"
            or (field.type and field.type.type == "struct_type")
        ):
            continue
        outer = [node for node in syntax.ancestors(field.node) if node.type == "field_declaration"]
        prefix = "".join(_tag_prefix(node, is_whole) for node in reversed(outer))
        name, _, options = _tag_name(field.node, is_whole).partition(",")
        inner = file.definition_named(kind)
        if (inner and inner.fields) or kind.endswith("Config") or {"envPrefix", "env-prefix"} & {*tags}:
            if own := _tag_prefix(field.node, is_whole):
                whole |= {kind} if is_whole else set()
                yield mount(Role.VARIABLES, kind, field.line, prefix + own, owner)
        elif KEY.fullmatch(name):
            default = next(
                (tags[key] for key in _DEFAULT_TAGS if key in tags), options.partition("default=")[2]
            )
            yield setting(file, field.node, prefix + name, default, field.line)


def _tags(field: Node) -> dict[str, str]:
    tag = part(field, "tag")
    return dict(_TAG.findall(syntax.whole_text(tag)[:1000])) if tag else {}


def _tag_name(field: Node, is_whole: bool) -> str:
    tags, name = _tags(field), text(part(field, "name"))
    if stated := tags.get("env") or tags.get("envconfig", "").upper():
        return stated
    if VARIABLE.fullmatch(tags.get("mapstructure", "")):
        return tags["mapstructure"]
    return "_".join(name_words(name) if tags.get("split_words") == "true" else [name]).upper() * is_whole


def _tag_prefix(field: Node, is_whole: bool) -> str:
    tags = _tags(field)
    return tags.get("envPrefix") or tags.get("env-prefix") or f"{_tag_name(field, is_whole)}_" * is_whole
