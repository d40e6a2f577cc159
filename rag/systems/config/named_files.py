"""The table of files that are known by name, and whose facts have no bearing on their chunks."""

import re
from importlib import import_module

from istok.rag.facts import Fact

_MAX_CHARS = 500_000
# A file's name in lower case, and the module and function that read it. A module is imported on first use.
_READERS = {
    r"pom\.xml": ("builds", "maven_facts"),
    r"build\.gradle(\.kts)?": ("builds", "gradle_facts"),
    r"go\.mod": ("builds", "go_facts"),
    r"pyproject\.toml|cargo\.toml": ("builds", "toml_facts"),
    r".*\.(cs|fs|vb)proj": ("builds", "dotnet_facts"),
    r"(.*\.)?(docker|container)file([-._][\w-]+)?": ("builds", "dockerfile_facts"),
    r".*\.properties": ("settings", "properties_facts"),
    # Sources skip a real .env file, so these are samples.
    r"(.*\.)?env\.(.*\.)?(example|sample|template|dist)|.*(example|sample)\.env": (
        "settings",
        "dotenv_facts",
    ),
}
_PATTERNS = {re.compile(name): reader for name, reader in _READERS.items()}


def named_file_facts(name: str, text: str) -> list[Fact]:
    for pattern, (module, function) in _PATTERNS.items():
        if pattern.fullmatch(name.lower()) and len(text) <= _MAX_CHARS:
            facts: list[Fact] = getattr(import_module(f"{__package__}.{module}"), function)(name, text)
            return facts
    return []
