"""The services of a Docker Compose or Swarm file."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from istok.rag.facts import Fact
from istok.rag.systems.config.settings import setting, tree_settings
from istok.rag.systems.config.tree import Node

_FILE_NAME = re.compile(r"(?:^|[-._])compose[-._]")


def compose_services(name: str, document: Node) -> list[Node]:
    """The services' blocks, if this is a compose file. One that overrides another is known by its name."""
    services = list(document["services"].entries.values())
    is_compose = _FILE_NAME.search(name) or any(each["image"].text or each["build"] for each in services)
    return [service for service in services if service.entries] if is_compose else []


def service_facts(service: Node) -> list[Fact]:
    facts = [_declaration(service), *_settings(service), *_dependencies(service)]
    return [replace(fact, service=service.key) for fact in facts]


def _declaration(service: Node) -> Fact:
    build = service["build"]
    context = (build.text or build["context"].text or ".") if build else ""
    dockerfile = build["dockerfile"].text
    names = [service["container_name"], service["hostname"]]
    names += (alias for network in service["networks"].entries.values() for alias in network["aliases"].items)
    return Fact(
        "service",
        service.key,
        service.first,
        service.lines,
        context,
        owner="compose",
        members=tuple(name.text for name in names if name.text and "$" not in name.text),
        image=service["image"].text,
        dockerfile=dockerfile and posixpath.join(context, dockerfile),
        command=" ".join(node.text for key in ("entrypoint", "command") for node in service[key].walk())[
            :200
        ],
        volumes=tuple(
            (each.text.partition(":")[0] or each["source"].text) for each in service["volumes"].items
        ),
    )


def _settings(service: Node) -> Iterator[Fact]:
    if image := service["image"]:
        yield setting("image", image.text, image.lines)[0]
    for key in ("ports", "expose"):
        for port in service[key].items:
            value = port.text or ":".join(filter(None, (port["published"].text, port["target"].text)))
            yield setting(key, value, port.lines)[0]
    environment = service["environment"]
    for variable in environment.entries.values():
        yield from setting(variable.key, variable.text, variable.lines, is_variable=True)
    for variable in environment.items:
        name, _, value = variable.text.partition("=")
        yield from setting(name, value, variable.lines, is_variable=True) if name else ()
    if service["deploy"]:
        yield from tree_settings(service["deploy"], "deploy")


def _dependencies(service: Node) -> Iterator[Fact]:
    for key in ("depends_on", "links"):
        for other in (*service[key].entries.values(), *service[key].items):
            name = other.key or other.text.partition(":")[0]
            yield Fact("link", name, other.first, other.lines, name, owner=key)
