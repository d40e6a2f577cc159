"""The environment variables and other settings that code reads, with their defaults."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from istok.rag.facts import Fact
from istok.rag.systems.code.addresses import is_remote_host, local_port, without_password
from istok.rag.systems.code.defaults import default_around, written
from istok.rag.systems.code.expressions import Call, as_call
from istok.rag.systems.code.imports import imports
from istok.rag.systems.code.links import HOST_NAME
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.strings import string
from istok.rag.systems.code.syntax import Syntax, words
from istok.rag.systems.frameworks import FRAMEWORKS

VARIABLE = re.compile(r"[A-Z][A-Z0-9_]+")
KEY = re.compile(r"[A-Za-z_][\w.:-]{0,199}")
# The environment as a mapping.
_ENVIRONMENTS = words("os.environ process.env import.meta.env Bun.env Deno.env $_ENV System.getenv()")
_MAPPING_READS = words("get getOrDefault setdefault")
# Calls that read the environment, whatever the name looks like.
_READERS = re.compile(r"(?:^|[.:])(?:[gG]etenv|LookupEnv|GetEnvironmentVariable|env\.var(?:_os)?)$")
# Calls of libraries and helpers, such as `env.int`, `getEnvOr` or `env!`, which count for a name in capitals.
_LIKELY_READERS = re.compile(r"(?:^|\.)_?env\.\w+$|(?:(?<![A-Za-z])(?:get)?env|Env)(?![a-z])\w*$|^config$")
_WRITERS = re.compile(r"(?:^|_)(?:un)?(?:set|put|del|remove|clear|stub|with|add)", re.IGNORECASE)
_SUBSCRIPTS = ("subscript", "subscript_expression", "element_access_expression")
_DEFAULT_KEYWORDS = ("default", "defaultValue", "fallback")


class Read(NamedTuple):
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
    return setting_facts(file, _Reads(file).all())


def setting_facts(file: SourceFile, reads: Iterable[Read]) -> Iterator[Fact]:
    """A function's reads of one name are one fact, and one with a default is preferred."""
    facts: dict[tuple[str, str], Fact] = {}
    for read in sorted(reads, key=lambda read: (not read.default, read.line)):
        owner, default = file.owner(read.node), without_password(read.default)
        fact = Fact(
            "setting", read.name, read.line, read.node.lines, default, owner, is_variable=read.is_variable
        )
        facts.setdefault((read.name, owner), fact)
    for fact in facts.values():
        yield fact
        if HOST_NAME.search(fact.name) and is_remote_host(fact.value):
            yield Fact("link", fact.value, fact.line, fact.lines, fact.value, fact.owner)
        elif port := local_port(fact.value):
            yield Fact("link", port, fact.line, fact.lines, fact.value, fact.name)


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
        self._configuration = FRAMEWORKS.configurations.get(file.language)

    def all(self) -> Iterator[Read]:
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
                    if VARIABLE.fullmatch(string(file, given) or ""):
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

    def _mapped(self) -> Iterator[Read]:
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
                    yield Read(node, key.text, default_around(file, node), key.line)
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
                    yield Read(
                        part, (part.field("key", "left") or part).text, written(file, default), part.line
                    )

    def _read(
        self, node: Syntax, key: Syntax | None, default: Syntax | None, is_variable: bool = True
    ) -> Iterator[Read]:
        file = self._file
        variable = file.variable(key) if key else None
        if variable and variable.is_parameter and (helper := file.definition_at(variable.node)):
            names = [parameter.name for parameter in file.parameters(helper) if parameter.name != "self"]
            if is_variable and variable.name in names:
                own_default = string(file, default) or ""
                self._helpers.setdefault(helper.name, _Helper(names.index(variable.name), own_default))
        elif key and KEY.fullmatch(name := string(file, key) or ""):
            if (call := as_call(node)) and call.name == "GetConnectionString":
                name = f"ConnectionStrings:{name}"
            value = written(file, default) or default_around(file, node)
            yield Read(node, name, value, key.line, is_variable or bool(VARIABLE.fullmatch(name)))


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
