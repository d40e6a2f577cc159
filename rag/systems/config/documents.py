"""What a file of configuration or an OpenAPI description is, and so which blocks and facts it has."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from urllib.parse import unquote

from istok.rag.chunking.blocks import Block
from istok.rag.facts import Fact, unparsed
from istok.rag.systems.config import builds, deployments, settings
from istok.rag.systems.config.tree import Node

_MAX_CHARS = 500_000
_MAX_KEY_CHARS = 80
# By a file's name in lower case.
_READERS = {
    r"pom\.xml": builds.maven_facts,
    r"build\.gradle(\.kts)?": builds.gradle_facts,
    r"go\.mod": builds.go_facts,
    r"pyproject\.toml|cargo\.toml": builds.toml_facts,
    r".*\.(cs|fs|vb)proj": builds.dotnet_facts,
    r"(.*\.)?(docker|container)file([-._][\w-]+)?": builds.dockerfile_facts,
    r".*\.properties": settings.properties_facts,
    r".*\.conf(\.template)?": deployments.nginx_facts,
    # Sources skip a real .env file, so these are samples.
    r"(.*\.)?env\.(.*\.)?(example|sample|template|dist)|.*(example|sample)\.env": settings.dotenv_facts,
}
_COMPOSE = re.compile(r"(?:^|[-._])compose[-._]")
# Most JSON is data, so it gives settings only under these names.
_SETTINGS = re.compile(
    r".*\.ya?ml|(.*[-._])?((app|launch)?settings|config|conf|ocelot|krakend)([-._].*)?\.json[c5]?"
)
_DECLARING = re.compile(
    r'\A(?:application|appsettings|package\.json|(?:docker-)?compose)|^[{\s"]{0,9}(?:openapi|swagger|apiVersion)"?:',
    re.M,
)

# The nodes that are things of their own, each with its heading.
_Headings = Mapping[Node, tuple[str, ...]]
_METHODS = frozenset(("get", "put", "post", "delete", "options", "head", "patch", "trace"))


def named_file_facts(name: str, text: str) -> list[Fact]:
    """Of a file that is known by its name, and whose facts have no bearing on its chunks."""
    read = next((read for pattern, read in _READERS.items() if re.fullmatch(pattern, name.lower())), None)
    return read(name, text) if read and len(text) <= _MAX_CHARS else []


def read_documents(name: str, documents: Sequence[Node]) -> tuple[list[Block], list[Fact]]:
    """Of a YAML or JSON file."""
    blocks: list[Block] = []
    facts: list[Fact] = []
    for document in documents:
        if not document.is_broken:
            for each in document["items"].items if document["kind"].text == "List" else [document]:
                headings, declared = _declared(name.lower(), each)
                blocks.append(_block(each, (), headings))
                facts += declared
        # A Helm template need not be YAML until it is filled in, and other YAML or JSON is mere data.
        elif _DECLARING.search(f"{name}\n{document.text}") and "\ue000" not in document.text:
            facts.append(unparsed(document.first))
    return blocks, facts


def _declared(name: str, document: Node) -> tuple[_Headings, list[Fact]]:
    if document["apiVersion"].text and (kind := document["kind"].text):
        title = f"{kind} {document['metadata']['name'].text}".strip()
        return {document: (title,)}, deployments.object_facts(document)
    if (document["openapi"].text or document["swagger"].text) and document["info"]:
        found = list(openapi_facts(document))
        return {node: (fact.name,) for node, fact in found}, [fact for _, fact in found]
    services = [each for each in document["services"].entries.values() if each.entries]
    # A compose file that overrides another is known only by its name.
    if any(_COMPOSE.search(name) or each["image"].text or each["build"] for each in services):
        facts = [fact for service in services for fact in deployments.compose_facts(service)]
        return {service: ("services", service.key) for service in services}, facts
    if name in ("chart.yaml", "chart.yml"):
        return {}, deployments.chart_facts(document)
    if name == "package.json":
        return {}, builds.package_facts(document)
    is_settings = document.entries and _SETTINGS.fullmatch(name)
    return {}, settings.with_declared(settings.tree_settings(document)) if is_settings else []


def _block(node: Node, path: tuple[str, ...], headings: _Headings) -> Block:
    # A value on one line is too small to name a chunk.
    is_long = node.last > node.first
    key = node.key or (node["name"].text if path else "")
    path = headings.get(node) or ((*path, key[:_MAX_KEY_CHARS]) if key and is_long else path)
    children = [_block(child, path, headings) for child in node.children] if is_long else []
    return Block(path, node.lines, children, node in headings)


def openapi_facts(document: Node) -> Iterator[tuple[Node, Fact]]:
    """Each operation and schema, with its fact."""

    def resolved(node: Node) -> Node:
        """What a reference to a shared parameter, body or response of the same file stands for."""
        file, *keys = node["$ref"].text.split("/")
        return reduce(lambda found, key: found[unquote(key)], keys, document) if file == "#" else node

    base = document["basePath"] or next(iter(document["servers"].items), Node())["url"]
    prefix = base.text.rstrip("/")
    if "//" in prefix or not prefix.startswith("/"):
        prefix = "".join(prefix.split("//", 1)[-1].partition("/")[1:])
    for path in document["paths"].values:
        for operation in (each for each in path.values if each.key in _METHODS):
            parameters = [resolved(each) for part in (path, operation) for each in part["parameters"].items]
            fact = Fact(
                "endpoint",
                f"{operation.key.upper()} {prefix}{path.key}",
                # The path's own line is in the same chunk only for its first operation.
                path.first if [operation] == path.children[:1] else operation.first,
                operation.lines,
                operation["operationId"].text,
                owner="OpenAPI",
                takes=_types([resolved(operation["requestBody"]), *parameters]),
                returns=_types(resolved(it) for it in operation["responses"].values if it.key[:1] == "2"),
                context_lines=(path.first, base.first) if prefix else (path.first,),
            )
            yield operation, fact
    for schema in (document["components"]["schemas"] or document["definitions"]).entries.values():
        yield schema, Fact("definition", schema.key, schema.first, schema.lines, "type")


def _types(nodes: Iterable[Node]) -> tuple[str, ...]:
    references = (inner.text for node in nodes for inner in node.walk() if inner.key == "$ref")
    return tuple(dict.fromkeys(each.rpartition("/")[2] for each in references if "/examples/" not in each))
