"""The environment variables and other settings that code reads, with their defaults."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from istok.rag.facts import Fact
from istok.rag.systems.code.addresses import is_remote_host, without_password
from istok.rag.systems.code.declarations import Definition, Variable
from istok.rag.systems.code.defaults import default_around, written
from istok.rag.systems.code.expressions import Call, as_call, items
from istok.rag.systems.code.imports import imports
from istok.rag.systems.code.links import HOST_NAME
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.strings import string
from istok.rag.systems.code.syntax import Syntax, words

_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]+")
_KEY = re.compile(r"[A-Za-z_][\w.:-]{0,199}")
# The environment as a mapping.
_ENVIRONMENTS = words("os.environ process.env import.meta.env Bun.env Deno.env $_ENV System.getenv()")
_MAPPING_READS = words("get getOrDefault setdefault")
# Calls that read the environment, whatever the name looks like.
_READERS = re.compile(r"(?:^|[.:])(?:[gG]etenv|LookupEnv|GetEnvironmentVariable|env\.var(?:_os)?)$")
# Calls of libraries and helpers, such as `env.int`, `getEnvOr` or `env!`, which count for a name in capitals.
_LIKELY_READERS = re.compile(r"(?:^|\.)_?env\.\w+$|(?:(?<![A-Za-z])(?:get)?env|Env)(?![a-z])\w*$|^config$")
_WRITERS = re.compile(r"(?:^|_)(?:un)?(?:set|put|del|remove|clear|stub|with|add)", re.IGNORECASE)
# Objects that give a setting by its key, from the environment or from a file.
_CONFIGURATIONS = {
    "c_sharp": re.compile(
        r"(?i:config(?:uration)?)(?:\.Get(?:Value|ConnectionString|(?:Required)?Section))?$"
    ),
    "go": re.compile(r"^viper\.(?:Get\w*|SetDefault|BindEnv)$"),
    "java": re.compile(r"(?:^System|\benv|[eE]nvironment)\.get(?:Required)?Property$"),
    "javascript": re.compile(r"(?i:config(?:Service)?)\.get(?:OrThrow)?$"),
}
_SUBSCRIPTS = ("subscript", "subscript_expression", "element_access_expression")
_DEFAULT_KEYWORDS = ("default", "defaultValue", "fallback")
_TAG = re.compile(r'([\w-]+):"([^"]*)"')
_NAME_TAGS = ("env", "envconfig")
_DEFAULT_TAGS = ("envDefault", "env-default", "default")
_PLACEHOLDER = re.compile(r"\$\{([\w.-]+)(?::((?:[^{}]|\{[^{}]*\})*))?\}")


class _Read(NamedTuple):
    node: Syntax
    name: str
    default: str
    line: int
    is_variable: bool = True


class _Helper(NamedTuple):
    """A function of the file that reads the variable named by one of its parameters."""

    position: int
    default: str


def settings(file: SourceFile) -> Iterator[Fact]:
    """A function's reads of one name are one fact, and one with a default is preferred."""
    facts: dict[tuple[str, str], Fact] = {}
    for read in sorted(
        (*_Reads(file).all(), *_declared(file)), key=lambda read: (not read.default, read.line)
    ):
        owner, default = file.owner(read.node), without_password(read.default)
        fact = Fact(
            "setting", read.name, read.line, read.node.lines, default, owner, is_variable=read.is_variable
        )
        facts.setdefault((read.name, owner), fact)
    for fact in facts.values():
        yield fact
        if HOST_NAME.search(fact.name) and is_remote_host(fact.value):
            yield Fact("link", fact.value, fact.line, fact.lines, fact.value, fact.owner)


class _Reads:
    def __init__(self, file: SourceFile) -> None:
        self._file = file
        self._helpers: dict[str, _Helper] = {}
        self._environments = set(_ENVIRONMENTS)
        self._environments.update(name for name, origin in imports(file).items() if origin == "os:environ")
        self._environments.update(
            variable.name
            for variable in file.variables
            if variable.value and variable.value.text in _ENVIRONMENTS
        )
        self._configuration = _CONFIGURATIONS.get(file.language)

    def all(self) -> Iterator[_Read]:
        file = self._file
        yield from self._mapped()
        others = []
        for call in file.calls:
            if (
                call.name == "env"
                and call.node.type == "macro_invocation"
                and (tokens := call.node.children[-1])
            ):
                yield from self._read(call.node, tokens.first, None)
            elif call.arguments and (is_variable := self._reads_variable(call)) is not None:
                yield from self._read(call.node, call.arguments[0], _default_given(call, 0), is_variable)
            elif call.arguments:
                others.append(call)
        # Helpers may call helpers, and each round finds one more level.
        for _ in range(3):
            helped = [call for call in others if call.name in self._helpers]
            others = [call for call in others if call.name not in self._helpers]
            for call in helped:
                position, default = self._helpers[call.name]
                for read in self._read(call.node, call.argument(position), _default_given(call, position)):
                    yield read._replace(default=read.default or default)
        for call in others:
            if _LIKELY_READERS.search(call.full_name) and not _WRITERS.search(call.name):
                for position, given in enumerate(call.arguments[:2]):
                    if _VARIABLE.fullmatch(string(file, given) or ""):
                        yield from self._read(call.node, given, _default_given(call, position))
                        break

    def _reads_variable(self, call: Call) -> bool | None:
        """False for a setting that need not be a variable, and None for any other call."""
        is_mapping = (
            call.name in _MAPPING_READS and call.receiver and call.receiver.text in self._environments
        )
        if is_mapping or _READERS.search(call.full_name):
            return True
        return False if self._configuration and self._configuration.search(call.full_name) else None

    def _mapped(self) -> Iterator[_Read]:
        """As in `os.environ["A"]`, `"A" in os.environ`, `process.env.A` and `const {A = 1} = process.env`."""
        file = self._file
        for node in file.nodes(*_SUBSCRIPTS, "member_expression"):
            parts = node.children
            if len(parts) < 2 or _is_assigned(node):
                continue
            holder, key = parts[0].text, parts[-1]
            if node.type == "member_expression":
                if holder in self._environments and not (
                    node.parent and node.parent.field("function") == node
                ):
                    yield _Read(node, key.text, default_around(file, node), key.line)
            elif holder in self._environments:
                yield from self._read(node, key, None)
            elif self._configuration and self._configuration.search(holder) and (argument := key.first):
                yield from self._read(node, argument.first, None, is_variable=False)
        for node in file.nodes("comparison_operator"):
            if (parts := node.children) and parts[-1].text in self._environments:
                yield from self._read(node, parts[0], None)
        for node in file.nodes("object_pattern"):
            value = node.parent and node.parent.field("value")
            for part in node.children if value and value.bare.text in self._environments else ():
                if part.type != "rest_pattern":
                    default = (part.field("value") or part).field("right")
                    yield _Read(
                        part, (part.field("key", "left") or part).text, written(file, default), part.line
                    )

    def _read(
        self, node: Syntax, key: Syntax | None, default: Syntax | None, is_variable: bool = True
    ) -> Iterator[_Read]:
        file = self._file
        variable = file.variable(key) if key else None
        if variable and variable.is_parameter and (helper := file.definition_at(variable.node)):
            names = [parameter.name for parameter in file.parameters(helper) if parameter.name != "self"]
            if is_variable and variable.name in names:
                own_default = string(file, default) or ""
                self._helpers.setdefault(helper.name, _Helper(names.index(variable.name), own_default))
        elif key and _KEY.fullmatch(name := string(file, key) or ""):
            if (call := as_call(node)) and call.name == "GetConnectionString":
                name = f"ConnectionStrings:{name}"
            value = written(file, default) or default_around(file, node)
            yield _Read(node, name, value, key.line, is_variable or bool(_VARIABLE.fullmatch(name)))


def _default_given(call: Call, position: int) -> Syntax | None:
    if call.name in ("GetEnvironmentVariable", "BindEnv"):
        return None
    following = call.arguments[position + 1 :][-1:]
    return call.argument(None, *_DEFAULT_KEYWORDS) or next(
        (given for given in following if given.type not in ("object", "class_literal", "unary_expression")),
        None,
    )


def _is_assigned(node: Syntax) -> bool:
    outer = node.parent
    return bool(outer and ("assignment" in outer.type or "delete" in outer.type) and outer.first == node)


def _declared(file: SourceFile) -> Iterator[_Read]:
    """Settings that a framework puts into fields and parameters."""
    if file.language == "go":
        for variable in file.variables:
            yield from _tagged(variable)
    elif file.language == "java":
        for variable in file.variables:
            yield from _injected(file, variable.node, variable.annotations)
        for found in file.definitions:
            yield from _injected(file, found.node, found.annotations)
            yield from _properties(file, found)
    elif file.language == "python":
        # A subclass of `BaseSettings` from another file is known only by its name.
        prefixes: dict[str, str] = {}
        for found in file.definitions:
            if inherited := [base for base in found.bases if base.endswith("Settings") or base in prefixes]:
                prefixes[found.name] = _env_prefix(file, found) or prefixes.get(inherited[0], "")
                yield from _pydantic_fields(file, found, prefixes[found.name])


def _tagged(field: Variable) -> Iterator[_Read]:
    tag = field.node.field("tag")
    tags = dict(_TAG.findall(tag.whole_text[:1000])) if tag else {}
    # With this tag, envconfig takes the name from the field.
    if tags.get("split_words") == "true":
        tags.setdefault("envconfig", _split(field.name, "_").upper())
    if _VARIABLE.fullmatch(tags.get("mapstructure", "")):
        tags.setdefault("env", tags["mapstructure"])
    name, _, options = next((tags[key] for key in _NAME_TAGS if key in tags), "").partition(",")
    if _KEY.fullmatch(name):
        default = next((tags[key] for key in _DEFAULT_TAGS if key in tags), options.partition("default=")[2])
        yield _Read(field.node, name, default, field.line)


def _injected(file: SourceFile, node: Syntax, marks: list[Call]) -> Iterator[_Read]:
    for mark in marks:
        for given in (*mark.arguments, *mark.keywords.values()):
            for name, default in _PLACEHOLDER.findall(given.whole_text[:1000]):
                yield _Read(node, name, default, mark.line, bool(_VARIABLE.fullmatch(name)))


def _properties(file: SourceFile, holder: Definition) -> Iterator[_Read]:
    for mark in holder.annotations if holder.fields else ():
        if mark.name == "ConfigurationProperties" and (
            prefix := string(file, mark.argument(0, "prefix", "value"))
        ):
            for field in holder.fields:
                if not field.name.isupper():
                    name = _split(field.name, "-").lower()
                    yield _Read(field.node, f"{prefix}.{name}", written(file, field.value), field.line, False)


def _split(name: str, separator: str) -> str:
    return re.sub("(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", separator, name)


def _env_prefix(file: SourceFile, holder: Definition) -> str:
    for node in holder.node.walk():
        if node.type in ("keyword_argument", "assignment", "pair"):
            parts = node.children
            if parts and parts[0].text.strip("\"'") == "env_prefix":
                return string(file, parts[-1]) or ""
    return ""


def _pydantic_fields(file: SourceFile, holder: Definition, prefix: str) -> Iterator[_Read]:
    for field in holder.fields:
        is_constant = field.type and field.type.text.startswith("ClassVar")
        if not field.type or is_constant or field.name.startswith(("_", "model_config", "self.")):
            continue
        name, default = (prefix + field.name).upper(), field.value
        if (call := as_call(default)) and call.name == "Field":
            default = call.argument(0, "default")
            aliases = items(call.argument(None, "validation_alias", "alias", "env"))
            name = (string(file, aliases[0]) if aliases else None) or name
        yield _Read(field.node, name, written(file, default), field.line)
