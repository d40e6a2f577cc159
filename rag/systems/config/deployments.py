"""The services that Compose, Swarm, Kubernetes and Helm declare, and nginx's routes."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from istok.rag.facts import Fact
from istok.rag.systems.code.addresses import without_password
from istok.rag.systems.config.settings import setting, tree_settings
from istok.rag.systems.config.tree import Node

_MAX_COMMAND_CHARS = 200
_CONFIG_MAP_KEYS = ("configMapRef", "configMapKeyRef", "configMap")
_PASSES = ("proxy_pass", "grpc_pass", "uwsgi_pass", "fastcgi_pass")
# A comment, a sign, or a word, which may hold a template's `${HOST}`.
_TOKEN = re.compile(r"#.*|[;{}]|(?:\$\{\w+\}|[^\s;{}])+")
_AROUND_HOST = re.compile(r"^(?:\w+://)?(?:[^/@]*@)?|[:/].*")


def compose_facts(service: Node) -> list[Fact]:
    build = service["build"]
    context = (build.text or build["context"].text or ".") if build else ""
    volumes = {
        each["target"].text or target.partition(":")[0]: source or each["source"].text
        for each in service["volumes"].items
        for source, _, target in [each.text.partition(":")]
    }
    # A container for development runs the code that is mounted where it works, whatever its image holds.
    workplace = f"{service['working_dir'].text}/"
    mounted = (workplace.replace(at, volumes[at], 1) for at in volumes if workplace.startswith(f"{at}/"))
    names = [service["container_name"], service["hostname"]]
    names += (alias for network in service["networks"].values for alias in network["aliases"].items)
    declared = replace(
        _declared(service.key, service.first, service, "compose", service),
        value=next((path for path in mounted if path.startswith(".")), context),
        members=tuple(name.text for name in names if name.text and "$" not in name.text),
        dockerfile=context and posixpath.join(context, build["dockerfile"].text or "Dockerfile"),
        volumes=tuple(volumes.values()),
    )
    return [replace(fact, service=service.key) for fact in (declared, *_compose_settings(service))]


def object_facts(document: Node) -> list[Fact]:
    kind, name, spec = document["kind"].text, document["metadata"]["name"], document["spec"]
    pod = spec["jobTemplate"]["spec"]["template"] or spec["template"] or document
    containers = pod["spec"]["containers"].items
    declared = _declared(name.text, name.first, document, kind, next(iter(containers), Node()))
    facts: list[Fact] = []
    if containers:
        read = dict.fromkeys(node["name"].text for node in pod.walk() if node.key in _CONFIG_MAP_KEYS)
        # A Knative Service runs containers itself, and must not be taken for one that selects pods.
        owner, labels = "Knative" if kind == "Service" else kind, _pairs(pod["metadata"]["labels"])
        facts += [replace(declared, owner=owner, labels=labels, config_maps=(*read,))]
        facts += (fact for container in containers for fact in _container_settings(container))
        facts += _plain([spec], "replicas", "schedule")
    elif kind == "Service":
        facts += [replace(declared, labels=_pairs(spec["selector"]))]
        facts += _plain(spec["ports"].items, "port", "targetPort", "nodePort")
    elif kind == "Ingress":
        # It often has the name of the service that it leads to.
        own = name.text if "ingress" in name.text else f"{name.text}-ingress"
        facts += [replace(declared, name=own), *_ingress_routes(spec)]
    elif kind == "ConfigMap":
        return [
            replace(fact, config_maps=(name.text,))
            for entry in document["data"].values
            # A value of many lines is a whole file.
            if "\n" not in entry.text.strip()
            for fact in setting(entry.key, entry.text, entry.lines, is_variable=entry.key.isupper())
        ]
    return [replace(fact, service=facts[0].name) for fact in facts if name.text]


def chart_facts(document: Node) -> list[Fact]:
    name = document["name"]
    is_run = name.text and document["type"].text != "library"
    return [Fact("service", name.text, name.first, document.lines, owner="Chart")] if is_run else []


def _declared(name: str, line: int, block: Node, tool: str, container: Node) -> Fact:
    words = (node.text for key in ("entrypoint", "command", "args") for node in container[key].walk())
    image, command = container["image"].text, " ".join(filter(None, words))[:_MAX_COMMAND_CHARS]
    return Fact("service", name, line, block.lines, owner=tool, image=image, command=command)


def _compose_settings(service: Node) -> Iterator[Fact]:
    yield from _plain([service], "image")
    for key in ("ports", "expose"):
        for port in service[key].items:
            value = port.text or ":".join(filter(None, (port["published"].text, port["target"].text)))
            yield setting(key, value, port.lines)[0]
    for variable in service["environment"].values:
        name, _, value = (variable.key, "", variable.text) if variable.key else variable.text.partition("=")
        yield from setting(name, value, variable.lines, is_variable=True)
    yield from tree_settings(service["deploy"], "deploy")
    for key in ("depends_on", "links"):
        for other in service[key].values:
            name = other.key or other.text.partition(":")[0]
            yield Fact("setting", key, other.first, other.lines, name)
            yield Fact("link", name, other.first, other.lines, name, owner=key)


def _container_settings(container: Node) -> Iterator[Fact]:
    yield from _plain([container], "image")
    yield from _plain(container["ports"].items, "containerPort")
    for variable in container["env"].items:
        name, value = variable["name"], variable["value"]
        key = variable["valueFrom"]["configMapKeyRef"]["key"].text
        for fact in setting(name.text, value.text, variable.lines, is_variable=True):
            # An address is on the value's line.
            line = (value if fact.kind == "link" else name).first
            yield replace(fact, line=line, members=(key,) * bool(key))
    yield from tree_settings(container["resources"], "resources")


def _ingress_routes(spec: Node) -> Iterator[Fact]:
    for route in (path for rule in spec["rules"].items for path in rule["http"]["paths"].items):
        if target := route["backend"]["service"]["name"] or route["backend"]["serviceName"]:
            name = f"ANY {route['path'].text or '/'}"
            yield Fact("endpoint", name, (route["path"] or target).first, route.lines, target.text, "gateway")
            yield Fact("link", target.text, target.first, route.lines, target.text, "Ingress")


def _plain(nodes: list[Node], *keys: str) -> list[Fact]:
    """Settings whose values are no addresses, though an image's name may look like one."""
    return [setting(key, it[key].text, it[key].lines)[0] for it in nodes for key in keys if it[key].text]


def _pairs(labels: Node) -> tuple[str, ...]:
    return tuple(f"{label.key}={label.text}" for label in labels.values)


def nginx_facts(name: str, text: str) -> list[Fact]:
    directives = list(_directives(text)) if "_pass" in text else []
    # An upstream or a variable stands for the hosts that it is given.
    aliases: dict[str, list[str]] = {}
    for (verb, *given), block, _ in directives:
        if verb == "server" and given and block[:1] == ["upstream"]:
            aliases.setdefault(block[-1], []).append(given[0])
        elif verb == "set" and given[1:]:
            aliases.setdefault(given[0], []).append(given[1])
    facts = []
    for (verb, *given), block, line in directives:
        if verb in _PASSES and given and block[:1] == ["location"]:
            target = without_password(given[0])
            facts.append(Fact("endpoint", f"ANY {block[-1]}", line, (line, line), target, "gateway"))
            hosts = [_AROUND_HOST.sub("", it) for it in aliases.get(_AROUND_HOST.sub("", target), [target])]
            facts += (Fact("link", host, line, (line, line), target, "nginx.routes") for host in hosts)
    return facts


def _directives(text: str) -> Iterator[tuple[list[str], list[str], int]]:
    """Each one's words, the words that open its block, and its line."""
    blocks: list[list[str]] = [[]]
    words: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        for token in _TOKEN.findall(line):
            if token == "{":
                blocks.append(words)
            elif token == "}" and blocks[1:]:
                blocks.pop()
            elif token == ";" and words:
                yield words, blocks[-1], number
            if token in (";", "{", "}"):
                words = []
            elif not token.startswith("#"):
                words.append(token.strip("\"'"))
