"""The facts of sample source files."""

from textwrap import dedent

from istok.rag.facts import StoredFact
from istok.rag.readers.code import read
from istok.rag.systems.code.mounts import with_full_paths
from istok.rag.values import Document


def code_facts(name, text):
    return list(read(name, text).facts)


def facts_of(kind, name, text):
    """The first line of the sample is the one after its opening quotes."""
    return [fact for fact in code_facts(name, dedent(text).removeprefix("\n")) if fact.kind == kind]


def service_endpoints(files):
    stored = [
        StoredFact(fact, 1, Document(f"file:///shop/{path}", path))
        for path, text in files.items()
        for kind in ("endpoint", "mount")
        for fact in facts_of(kind, path.rpartition("/")[2], text)
    ]
    return [found.fact for found in with_full_paths(stored)]


def handlers(endpoints):
    return {fact.name: fact.value for fact in endpoints}
