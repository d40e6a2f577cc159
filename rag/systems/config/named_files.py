"""The table of files that are known by name, and whose facts have no bearing on their chunks."""

import re

from istok.rag.facts import Fact
from istok.rag.systems.config import builds, nginx, settings

_MAX_CHARS = 500_000
# By a file's name in lower case.
_READERS = {
    r"pom\.xml": builds.maven_facts,
    r"build\.gradle(\.kts)?": builds.gradle_facts,
    r"go\.mod": builds.go_facts,
    r"pyproject\.toml|cargo\.toml": builds.toml_facts,
    r".*\.(cs|fs|vb)proj": builds.dotnet_facts,
    r"(.*\.)?(docker|container)file([-._][\w-]+)?": builds.dockerfile_facts,
    r".*\.properties": settings.properties_facts,
    r".*\.conf(\.template)?": nginx.nginx_facts,
    # Sources skip a real .env file, so these are samples.
    r"(.*\.)?env\.(.*\.)?(example|sample|template|dist)|.*(example|sample)\.env": settings.dotenv_facts,
}


def named_file_facts(name: str, text: str) -> list[Fact]:
    read = next((read for pattern, read in _READERS.items() if re.fullmatch(pattern, name.lower())), None)
    return read(name, text) if read and len(text) <= _MAX_CHARS else []
