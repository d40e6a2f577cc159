"""The operations and schemas of an OpenAPI 3 or Swagger 2 description."""

from collections.abc import Iterable, Iterator
from functools import reduce
from urllib.parse import unquote

from istok.rag.facts import Fact
from istok.rag.systems.config.tree import Node

_METHODS = frozenset(("get", "put", "post", "delete", "options", "head", "patch", "trace"))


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
