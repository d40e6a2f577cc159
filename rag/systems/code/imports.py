"""Where the names that a file imports come from."""

import re
from collections.abc import Iterator

from istok.rag.systems.code.expressions import as_call, member
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.syntax import Syntax

# What a JavaScript module exports as a whole.
DEFAULT = "default"


def imports(file: SourceFile) -> dict[str, str]:
    """By local name, `module:symbol`. Modules have slashes, and relative ones begin with a dot."""
    read = {"python": _python, "javascript": _javascript, "go": _go}.get(file.language)
    return dict(read(file)) if read else {}


def python_origin(name: str) -> str:
    """`..api.router` as `../api:router`."""
    bare = name.lstrip(".")
    dots = len(name) - len(bare)
    *modules, symbol = bare.split(".")
    return "/".join([*([".."] * (dots - 1) or ["."] * dots), *modules]) + f":{symbol}"


def required(node: Syntax | None) -> str | None:
    """The origin of `require("./api")` or `require("./api").router`."""
    if node is None or b"require" not in node.source[node.start : node.start + 8]:
        return None
    owner, name = member(node)
    call = as_call(owner or node)
    if call and call.name == "require" and (module := call.argument(0)):
        return f"{_unquoted(module)}:{name.text if owner and name else DEFAULT}"
    return None


def _python(file: SourceFile) -> Iterator[tuple[str, str]]:
    for statement in file.nodes("import_from_statement", "import_statement"):
        module = statement.field("module_name")
        start = "" if not module else module.text if module.text.endswith(".") else f"{module.text}."
        for imported in statement.fields("name"):
            name = imported.field("name") or imported
            yield (imported.field("alias") or name).text, python_origin(start + name.text)


def _javascript(file: SourceFile) -> Iterator[tuple[str, str]]:
    for statement in file.nodes("import_statement", "export_statement"):
        source, clause = statement.field("source"), statement.child("import_clause", "export_clause")
        for node in clause.walk() if source and clause else ():
            if name := node.field("name"):
                yield (node.field("alias") or name).text, f"{_unquoted(source)}:{name.text}"
            elif node.type == "identifier" and node.parent and not node.parent.field("name"):
                yield node.text, f"{_unquoted(source)}:{DEFAULT}"
    for declarator in file.nodes("variable_declarator"):
        if (origin := required(declarator.field("value"))) and (name := declarator.field("name")):
            if name.type == "identifier":
                yield name.text, origin
            for part in name.children:
                key, alias = part.field("key") or part, part.field("value") or part
                yield alias.text, f"{origin.rpartition(':')[0]}:{key.text}"


def _go(file: SourceFile) -> Iterator[tuple[str, str]]:
    for spec in file.nodes("import_spec"):
        path, alias = re.sub(r"/v\d+$", "", _unquoted(spec.field("path"))), spec.field("name")
        yield alias.text if alias else path.rpartition("/")[2], f"{path}:"


def _unquoted(node: Syntax | None) -> str:
    return node.text.strip("\"'`") if node else ""
