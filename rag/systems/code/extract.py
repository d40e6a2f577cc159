"""The facts of one source file."""

from pathlib import PurePosixPath

from tree_sitter import Node

from istok.rag.chunking.grammars import GRAMMARS
from istok.rag.facts import Fact
from istok.rag.systems.code.endpoints.constants import path_constants
from istok.rag.systems.code.endpoints.controllers import controller_endpoints
from istok.rag.systems.code.endpoints.django import django_endpoints
from istok.rag.systems.code.endpoints.registered import registered_endpoints
from istok.rag.systems.code.endpoints.spring_functions import spring_function_endpoints
from istok.rag.systems.code.links import links
from istok.rag.systems.code.settings import settings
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
    path_constants,
    settings,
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
    return sorted(facts, key=lambda fact: fact.line)
