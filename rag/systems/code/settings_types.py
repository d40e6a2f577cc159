"""Settings that a framework puts into the fields of a type: Go's tags, Spring's properties and pydantic."""

import re
from collections.abc import Iterator

from istok.rag.facts import Fact
from istok.rag.systems.code.declarations import Definition, Variable
from istok.rag.systems.code.defaults import written
from istok.rag.systems.code.endpoints.handlers import type_of
from istok.rag.systems.code.expressions import Call, as_call, items, type_names
from istok.rag.systems.code.routing import Role, mount
from istok.rag.systems.code.settings import KEY, VARIABLE, Read, setting_facts
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.strings import string
from istok.rag.systems.code.syntax import Syntax
from istok.rag.text.names import name_words

_TAG = re.compile(r'([\w-]+):"([^"]*)"')
_DEFAULT_TAGS = ("envDefault", "env-default", "default")
_ENVCONFIG = re.compile(rb'envconfig|split_words:"')
_PLACEHOLDER = re.compile(r"\$\{([\w.-]+)(?::((?:[^{}]|\{[^{}]*\})*))?\}")
_MAX_NESTING = 4


def declared_settings(file: SourceFile) -> Iterator[Fact]:
    """With the prefixes of their types, which may be in another file."""
    read = {"go": _go, "java": _spring, "python": _pydantic}.get(file.language)
    found = list(read(file)) if read else []
    yield from setting_facts(file, (each for each in found if isinstance(each, Read)))
    yield from (each for each in found if isinstance(each, Fact))


def _go(file: SourceFile) -> Iterator[Read | Fact]:
    for call in file.calls:
        if call.full_name in ("envconfig.Process", "envconfig.MustProcess"):
            prefix = string(file, call.argument(0))
            yield mount(
                Role.VARIABLES, type_of(file, call.argument(1)), call.line, f"{prefix}_" if prefix else ""
            )
        elif call.full_name == "env.ParseWithOptions" and (given := as_call(call.argument(1))):
            prefix = string(file, given.keywords.get("Prefix")) or ""
            yield mount(Role.VARIABLES, type_of(file, call.argument(0)), call.line, prefix)
    processed = {type_of(file, call.argument(1)) for call in file.calls if call.qualifier == "envconfig"}
    fields = [each for each in file.variables if each.node.type == "field_declaration"]
    tagged = {file.owner(each.node) for each in fields if _ENVCONFIG.search(each.node.text.encode())}
    for field in fields:
        owner, kind = file.owner(field.node), "".join(type_names(field.type)[-1:])
        # To envconfig, every exported field is a variable.
        is_whole = owner in processed | tagged and field.name[0].isupper()
        tags = _tags(field.node)
        if tags.get("ignored") == "true" or (field.type and field.type.type == "struct_type"):
            continue
        outer = [node for node in field.node.ancestors() if node.type == "field_declaration"]
        prefix = "".join(_go_prefix(node, is_whole) for node in reversed(outer))
        name, _, options = _go_name(field.node, is_whole).partition(",")
        inner = file.definition_named(kind)
        if (inner and inner.fields) or kind.endswith("Config") or {"envPrefix", "env-prefix"} & {*tags}:
            if own := _go_prefix(field.node, is_whole):
                processed |= {kind} if is_whole else set()
                yield mount(Role.VARIABLES, kind, field.line, prefix + own, owner)
        elif KEY.fullmatch(name):
            default = next(
                (tags[key] for key in _DEFAULT_TAGS if key in tags), options.partition("default=")[2]
            )
            yield Read(field.node, prefix + name, default, field.line)


def _tags(field: Syntax) -> dict[str, str]:
    tag = field.field("tag")
    return dict(_TAG.findall(tag.whole_text[:1000])) if tag else {}


def _go_name(field: Syntax, is_whole: bool) -> str:
    tags, name = _tags(field), (field.field("name") or field).text
    if stated := tags.get("env") or tags.get("envconfig", "").upper():
        return stated
    if VARIABLE.fullmatch(tags.get("mapstructure", "")):
        return tags["mapstructure"]
    return "_".join(name_words(name) if tags.get("split_words") == "true" else [name]).upper() * is_whole


def _go_prefix(field: Syntax, is_whole: bool) -> str:
    tags = _tags(field)
    return tags.get("envPrefix") or tags.get("env-prefix") or f"{_go_name(field, is_whole)}_" * is_whole


def _spring(file: SourceFile) -> Iterator[Read]:
    for variable in file.variables:
        yield from _injected(variable.node, variable.annotations)
    for found in file.definitions:
        yield from _injected(found.node, found.annotations)
        for mark in found.annotations:
            given = mark.argument(0, "prefix", "value") if mark.name == "ConfigurationProperties" else None
            if prefix := string(file, given):
                yield from _properties(file, found, prefix)


def _injected(node: Syntax, marks: list[Call]) -> Iterator[Read]:
    for mark in marks:
        for given in (*mark.arguments, *mark.keywords.values()):
            for name, default in _PLACEHOLDER.findall(given.whole_text[:1000]):
                yield Read(node, name, default, mark.line, bool(VARIABLE.fullmatch(name)))


def _properties(file: SourceFile, holder: Definition, prefix: str, depth: int = 0) -> Iterator[Read]:
    for field in holder.fields:
        name = f"{prefix}.{'-'.join(name_words(field.name))}"
        inner = file.definition_named(field.type.text) if field.type else None
        if (
            inner
            and inner.node.type != "enum_declaration"
            and inner.parent is holder
            and depth < _MAX_NESTING
        ):
            yield from _properties(file, inner, name, depth + 1)
        elif not field.name.isupper():
            yield Read(field.node, name, written(file, field.value), field.line, False)


def _pydantic(file: SourceFile) -> Iterator[Read | Fact]:
    # A subclass of `BaseSettings` from another file is known only by its name.
    prefixes: dict[str, str] = {}
    for found in file.definitions:
        if inherited := [base for base in found.bases if base.endswith("Settings") or base in prefixes]:
            own = _option(file, found, "env_prefix")
            prefixes[found.name] = prefix = own or prefixes.get(inherited[0], "")
            # `Type()` stands for the prefix that a subclass inherits.
            if prefix:
                yield mount(Role.VARIABLES, f"{found.name}()", found.line, prefix)
            elif inherited[0] != "BaseSettings":
                for name in (found.name, f"{found.name}()"):
                    yield mount(Role.VARIABLES, name, found.line, owner=f"{inherited[0]}()")
            delimiter = _option(file, found, "env_nested_delimiter")
            for field in found.fields:
                inner = file.definition_named(field.type.text) if field.type and delimiter else None
                for each in inner.fields if inner else [field]:
                    yield from _pydantic_field(file, each, prefix + (field.name + delimiter) * bool(inner))


def _option(file: SourceFile, holder: Definition, name: str) -> str:
    for node in holder.node.walk():
        if node.type in ("keyword_argument", "assignment", "pair"):
            parts = node.children
            if parts and parts[0].text.strip("\"'") == name:
                return string(file, parts[-1]) or ""
    return ""


def _pydantic_field(file: SourceFile, field: Variable, prefix: str) -> Iterator[Read]:
    is_constant = field.type and field.type.text.startswith("ClassVar")
    if not field.type or is_constant or field.name.startswith(("_", "model_config", "self.")):
        return
    name, default = (prefix + field.name).upper(), field.value
    if (call := as_call(default)) and call.name == "Field":
        default = call.argument(0, "default")
        aliases = items(call.argument(None, "validation_alias", "alias", "env"))
        name = (string(file, aliases[0]) if aliases else None) or name
    yield Read(field.node, name, written(file, default), field.line)
