"""The facts of one source file."""

from pathlib import PurePosixPath

from tree_sitter import Node

from istok.rag.chunking.grammars import GRAMMARS
from istok.rag.facts import Fact
from istok.rag.systems.code.addresses import is_request
from istok.rag.systems.code.controllers import controllers, views
from istok.rag.systems.code.links import links
from istok.rag.systems.code.messages import messages
from istok.rag.systems.code.routes import routes
from istok.rag.systems.code.settings import settings
from istok.rag.systems.code.settings_types import declared_settings
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.symbols import calls, constants, definitions
from istok.rag.systems.code.tables import tables

_FINDERS = (
    definitions,
    calls,
    controllers,
    views,
    routes,
    constants,
    messages,
    settings,
    declared_settings,
    links,
    tables,
)


def code_facts(name: str, root: Node, source: bytes) -> list[Fact]:
    """In the order of their lines. A file with syntax errors gives the facts of the parts that parse."""
    path = PurePosixPath(name)
    file = SourceFile(root, source, path.stem, GRAMMARS[path.suffix.lower()])
    facts = dict.fromkeys(fact for find in _FINDERS for fact in find(file) if fact.name)
    # A route is written much like a request.
    routed = {fact.line for fact in facts if fact.kind in ("endpoint", "mount")}
    kept = [fact for fact in facts if not (is_request(fact) and fact.line in routed)]
    if root.has_error and (first := next((fact for fact in kept if fact.kind == "endpoint"), None)):
        sentence = "This file has a syntax error, so the map may miss some of its endpoints."
        kept.append(Fact("gap", sentence, first.line, first.lines, "syntax"))
    return sorted(kept, key=lambda fact: fact.line)
