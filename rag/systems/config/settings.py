"""Settings from YAML, JSON, properties and sample .env files, and the addresses in their values."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product

import javaproperties
from dotenv.parser import parse_stream

from istok.rag.facts import Fact, FactKind
from istok.rag.systems.code.addresses import hosts, is_remote_host, local_port, without_password
from istok.rag.systems.config.tree import Node

# A file with more values than this is data, such as translations or fixtures.
MAX_SETTINGS = 3000
_MAX_VALUE_CHARS = 300
_MAX_DEPTH = 12

_DEFAULTED = re.compile(r"\$\{[\w.-]+(?::-?)([^{}]*)\}")
_ACTION = re.compile(r"\{\{[^{}]*\}\}")
_STAND_IN = re.compile(r"action(\d+)_")
_UNKNOWN_PORT = re.compile(r":(?:\{\{[^{}]*\}\}|\$\{[^{}]*\})(?=$|[/,\s])")
_HOST_KEY = re.compile(r"(?:host(?:name)?|addr(?:ess)?|server|service[-_]?id)s?$", re.IGNORECASE)
_ROUTE_KEY = re.compile(r"((?:spring\.cloud\.gateway\.(?:[\w.]+\.)?|zuul\.)routes(?:\[\d+\]|\.[\w-]+))\.(.+)")
# Spring Cloud Stream gives a function's binding a topic, or else another name, which may have a topic.
_BINDING = re.compile(
    r"spring\.cloud\.stream\.(?P<renamed>function\.)?bindings\."
    r"(?:(?P<consumes>.*-in-\d+|input)|.*-out-\d+|output)(?(renamed)|\.destination)"
)


def setting(name: str, value: str, lines: tuple[int, int], *, is_variable: bool = False) -> list[Fact]:
    """A setting, and a link to each host in its value."""
    value = " ".join(value[: 10 * _MAX_VALUE_CHARS].split())
    shown = value if len(value) <= _MAX_VALUE_CHARS else value[: _MAX_VALUE_CHARS - 1] + "…"
    links = (Fact("link", to, lines[0], lines, without_password(shown), name) for to in _hosts(name, shown))
    return [Fact("setting", name, lines[0], lines, shown, is_variable=is_variable), *links] if name else []


def _hosts(name: str, value: str) -> list[str]:
    is_host = _HOST_KEY.search(name) is not None
    if not (is_host or ":" in value or "=" in value):
        return []
    # One default may lie within another.
    value = _UNKNOWN_PORT.sub(":80", _DEFAULTED.sub(r"\1", _DEFAULTED.sub(r"\1", value)))
    # A host may be a Helm action, which the map fills in from the chart's values.
    actions = {str(number): action for number, action in enumerate(_ACTION.findall(value))}
    for number, action in actions.items():
        value = value.replace(action, f"action{number}_", 1)
    found = [host for part in dict.fromkeys((value, *re.split(r"[\s,=]", value))) for host in hosts(part)]
    if is_host and is_remote_host(value):
        found.append(value)
    found += filter(None, [local_port(value)])
    return [_STAND_IN.sub(lambda each: actions.get(each[1], each[0]), host) for host in dict.fromkeys(found)]


def tree_settings(node: Node, prefix: str = "") -> list[Fact]:
    """Every value under its dotted key."""
    leaves = list(islice(_leaves(node, prefix, 0), MAX_SETTINGS + 1)) if node.values else []
    kept = leaves if len(leaves) <= MAX_SETTINGS else []
    return [fact for key, leaf in kept for fact in setting(key, leaf.text, leaf.lines)]


def properties_facts(name: str, text: str) -> list[Fact]:
    facts, line = [], 1
    try:
        for element in islice(javaproperties.parse(text), 3 * MAX_SETTINGS):
            last = line + element.source.rstrip("\n").count("\n")
            if isinstance(element, javaproperties.KeyValue):
                facts += setting(element.key, element.value, (line, last))
            line += element.source.count("\n")
    except javaproperties.InvalidUEscapeError:
        return []
    return with_declared(facts) if len(facts) <= MAX_SETTINGS else []


def dotenv_facts(name: str, text: str) -> list[Fact]:
    facts = []
    for binding in islice(parse_stream(io.StringIO(text)), MAX_SETTINGS):
        # A binding starts with the blank lines above it.
        written = binding.original.string
        first = binding.original.line + written[: len(written) - len(written.lstrip())].count("\n")
        if binding.key and binding.value is not None:
            lines = (first, first + written.strip().count("\n"))
            facts += setting(binding.key, binding.value, lines, is_variable=True)
    return facts


def with_declared(facts: list[Fact]) -> list[Fact]:
    """One document's settings, each with its profile, and the application, routes and topics they declare."""
    settings = {fact.name: fact for fact in facts if fact.kind == "setting"}
    found = list(_routes(settings))
    for key, fact in settings.items():
        # A local host says nothing without the port beside it.
        port = settings.get(key[:-4] + {"Host": "Port"}.get(key[-4:], "port"))
        if fact.value == "localhost" and port:
            found += setting(key, f"localhost:{port.value}", port.lines)[1:]
        if binding := _BINDING.fullmatch(key):
            role: FactKind = "consumes" if binding["consumes"] else "publishes"
            topic = f"${{spring.cloud.stream.bindings.{fact.value}.destination:{fact.value}}}"
            names = [topic] if binding["renamed"] else fact.value.split(",")
            found += (Fact(role, name, fact.line, fact.lines, "topic") for name in names)
    if application := settings.get("spring.application.name"):
        name = re.sub(r"\$\{[^:}]*:?([^}]*)\}", r"\1", application.value)
        found += [Fact("service", name, application.line, application.lines, owner="Spring")] if name else []
    profile = settings.get("spring.config.activate.on-profile") or settings.get("spring.profiles")
    if profile:
        facts = [replace(fact, owner=profile.value) if fact.kind == "setting" else fact for fact in facts]
    return facts + found


def _routes(settings: dict[str, Fact]) -> Iterator[Fact]:
    """The routes of Spring Cloud Gateway and of Zuul."""
    routes: dict[str, dict[str, Fact]] = {}
    for key, fact in settings.items():
        if part := _ROUTE_KEY.fullmatch(key):
            routes.setdefault(part[1], {})[part[2]] = fact
    for route in routes.values():
        target = next((route[key] for key in ("uri", "url", "serviceId", "service-id") if key in route), None)
        if target is None:
            continue
        lines = (min(fact.line for fact in route.values()), max(fact.lines[1] for fact in route.values()))
        methods = [method for method, _ in _predicate(route, "Method")] or ["ANY"]
        paths = [(route["path"].value, route["path"].line)] if "path" in route else _predicate(route, "Path")
        route_fact = Fact("endpoint", "", 0, lines, target.value, "gateway", context_lines=(target.line,))
        for (path, line), method in product(paths, methods):
            yield replace(route_fact, name=f"{method.upper()} {path}", line=line)


def _predicate(route: dict[str, Fact], name: str) -> list[tuple[str, int]]:
    """A predicate's arguments with their lines, from `Path=/a,/b` or from its `name` and `args`."""
    own = {key: fact for key, fact in route.items() if key.startswith("predicates")}
    arguments = tuple(key.removesuffix("name") + "args" for key in own if own[key].value == name)
    written = (it for key, it in own.items() if it.value.startswith(f"{name}=") or key.startswith(arguments))
    texts = ((each.value.removeprefix(f"{name}="), each.line) for each in written)
    parts = ((part.strip(), line) for text, line in texts for part in text.split(","))
    return [(part, line) for part, line in parts if name != "Path" or part.startswith(("/", "$"))]


def _leaves(node: Node, key: str, depth: int) -> Iterator[tuple[str, Node]]:
    if depth > _MAX_DEPTH or not node.values:
        yield key, node
        return
    for index, value in enumerate(node.values):
        inner = f"{key}[{index}]" if node.items else f"{key}.{value.key}" if key else value.key
        yield from _leaves(value, inner, depth + 1)
