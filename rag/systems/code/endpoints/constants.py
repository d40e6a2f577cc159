"""Constants that hold paths, which routes in other files may be built from."""

import re
from collections.abc import Iterator

from istok.rag.facts import Fact
from istok.rag.systems.code.expressions import is_function, last_name
from istok.rag.systems.code.routing import Role, mount
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.strings import string

_PATH = re.compile(r"(?:/|api\b|\$\{[\w.]+\}/)[\w/{}$:.<>*-]{0,200}")


def path_constants(file: SourceFile) -> Iterator[Fact]:
    for variable in file.variables:
        if variable.value and not is_function(variable.node.scope):
            path = string(file, variable.value)
            if path and _PATH.fullmatch(path):
                yield mount(Role.CONSTANT, variable.name, variable.line, path, file.owner(variable.node))
    # JavaScript keeps its constants and its settings in objects.
    for pair in file.nodes("pair") if file.language == "javascript" else ():
        name = last_name(pair.field("key"))
        if not is_function(pair.scope) or name.lower().endswith("prefix"):
            path = string(file, pair.field("value"))
            if name and path and _PATH.fullmatch(path):
                yield mount(Role.CONSTANT, name, pair.line, path, file.owner(pair))
