"""The facts of one source file."""

from pathlib import PurePosixPath

from tree_sitter import Node

from istok.rag.chunking.grammars import GRAMMARS
from istok.rag.facts import Fact
from istok.rag.systems.code.addresses import is_request
from istok.rag.systems.code.endpoints.controllers import controller_endpoints
from istok.rag.systems.code.endpoints.django import django_endpoints
from istok.rag.systems.code.endpoints.registered import registered_endpoints
from istok.rag.systems.code.endpoints.spring_functions import spring_function_endpoints
from istok.rag.systems.code.flow import constants
from istok.rag.systems.code.links import links
from istok.rag.systems.code.messages import messages
from istok.rag.systems.code.settings import settings
from istok.rag.systems.code.settings_types import declared_settings
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.symbols import calls, definitions
from istok.rag.systems.code.syntax import Syntax
from istok.rag.systems.code.tables import tables

_FINDERS = (
    definitions,
    calls,
    controller_endpoints,
    registered_endpoints,
    spring_function_endpoints,
    django_endpoints,
    constants,
    messages,
    settings,
    declared_settings,
    links,
    tables,
)
# These share their frameworks.
_FAMILIES = {"typescript": "javascript", "kotlin": "java", "cpp": "c"}


def code_facts(name: str, root: Node, source: bytes) -> list[Fact]:
    """In the order of their lines. A file with syntax errors gives the facts of the parts that parse."""
    grammar = GRAMMARS[PurePosixPath(name).suffix.lower()][0]
    file = SourceFile(Syntax(root, source), PurePosixPath(name).stem, _FAMILIES.get(grammar, grammar))
    facts = dict.fromkeys(fact for find in _FINDERS for fact in find(file) if fact.name)
    # A route is written much like a request.
    routes = {fact.line for fact in facts if fact.kind in ("endpoint", "mount")}
    kept = [fact for fact in facts if not (is_request(fact) and fact.line in routes)]
    if root.has_error and (first := next((fact for fact in kept if fact.kind == "endpoint"), None)):
        sentence = "This file has a syntax error, so the map may miss some of its endpoints."
        kept.append(Fact("gap", sentence, first.line, first.lines, "syntax"))
    return sorted(kept, key=lambda fact: fact.line)
