"""What a parsed YAML or JSON file is, and so which blocks and facts it has."""

import re
from collections.abc import Mapping, Sequence

from istok.rag.chunking.blocks import Block
from istok.rag.facts import Fact, FactKind, unparsed
from istok.rag.systems.config.compose import compose_services, service_facts
from istok.rag.systems.config.kubernetes import chart_facts, object_facts, object_title
from istok.rag.systems.config.openapi import is_openapi, openapi_facts
from istok.rag.systems.config.settings import tree_settings, with_spring_facts
from istok.rag.systems.config.tree import Node

# Most JSON is data, so it gives settings only under these names.
_JSON_SETTINGS = re.compile(r"(?:.*[-._])?(?:appsettings|settings|config)(?:[-._].*)?\.json[c5]?")
_DECLARING = re.compile(
    r'\A(?:application|appsettings|package\.json|(?:docker-)?compose)|^[{\s"]{0,9}(?:openapi|swagger|apiVersion)"?:',
    re.M,
)
_MAX_KEY_CHARS = 80

# The nodes that are things of their own, each with its heading.
_Headings = Mapping[Node, tuple[str, ...]]


def read_documents(name: str, documents: Sequence[Node]) -> tuple[list[Block], list[Fact]]:
    blocks: list[Block] = []
    facts: list[Fact] = []
    for document in documents:
        if document.is_broken:
            # A Helm template need not be YAML until it is filled in, and other YAML or JSON is mere data.
            if _DECLARING.search(f"{name}\n{document.text}") and "\ue000" not in document.text:
                facts.append(unparsed(document.first))
            continue
        for each in document["items"].items if document["kind"].text == "List" else [document]:
            headings, declared = _declared(name.lower(), each)
            blocks.append(_block(each, (), headings))
            facts += declared
    return blocks, facts


def _declared(name: str, document: Node) -> tuple[_Headings, list[Fact]]:
    if title := object_title(document):
        return {document: (title,)}, object_facts(document)
    if is_openapi(document):
        found = list(openapi_facts(document))
        return {node: (fact.name,) for node, fact in found}, [fact for _, fact in found]
    if services := compose_services(name, document):
        facts = [fact for service in services for fact in service_facts(service)]
        return {service: ("services", service.key) for service in services}, facts
    if name in ("chart.yaml", "chart.yml"):
        return {}, chart_facts(document)
    if name == "package.json":
        return {}, _package_facts(document)
    if document.entries and (name.endswith((".yaml", ".yml")) or _JSON_SETTINGS.fullmatch(name)):
        return {}, with_spring_facts(tree_settings(document))
    return {}, []


def _package_facts(package: Node) -> list[Fact]:
    if package["workspaces"]:
        return []
    name = package["name"]
    # A package that others import may have a start script too, for its demo.
    is_run = package["scripts"]["start"] and not (package["exports"] or package["peerDependencies"])
    kind: FactKind = "service" if is_run else "module"
    return [Fact(kind, name.text.rpartition("/")[2], name.first or package.first, package.lines, owner="npm")]


def _block(node: Node, path: tuple[str, ...], headings: _Headings) -> Block:
    key = node.key or (node["name"].text if path else "")
    # A value on one line is too small to name a chunk.
    is_named = key and node.last > node.first
    path = headings.get(node) or ((*path, key[:_MAX_KEY_CHARS]) if is_named else path)
    children = [_block(child, path, headings) for child in node.children] if node.last > node.first else []
    return Block(path, node.lines, children, node in headings)
