"""The facts of sample source files."""

from textwrap import dedent

from istok.rag.facts import StoredFact
from istok.rag.formats.dispatch import read_file
from istok.rag.readers.texts import read_code
from istok.rag.systems.system_map import assembled
from istok.rag.values import Document


def code_facts(name, text):
    return list(read_code(name, text)[1])


def facts_of(kind, name, text):
    """The first line of the sample is the one after its opening quotes."""
    return [fact for fact in code_facts(name, dedent(text).removeprefix("\n")) if fact.kind == kind]


def map_of(files):
    """The map of files given by their paths, put together with no store."""
    stored = [
        StoredFact(fact, 1, Document(f"file:///shop/{path}", path))
        for path, text in files.items()
        for fact in read_file(path.rpartition("/")[2], dedent(text).removeprefix("\n").encode()).facts
    ]

    def find(kind, names):
        wanted = {name.casefold() for name in names}
        return [each for each in stored if each.fact.kind == kind and each.fact.name.casefold() in wanted]

    mapped = [each for each in stored if each.fact.kind not in ("definition", "call", "constant")]
    return assembled(mapped, [(f"file:///shop/{path}", path) for path in files], find)


def service_endpoints(files):
    found = map_of({"Dockerfile": "FROM scratch", **files})
    return [each.fact for service in found.services for each in service.endpoints]


def handlers(endpoints):
    return {fact.name: fact.value for fact in endpoints}
