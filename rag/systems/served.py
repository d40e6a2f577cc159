"""A service's endpoints with their full paths and their handlers, and which container serves each."""

from collections import defaultdict
from collections.abc import Mapping, MutableMapping, Sequence

from istok.rag.facts import StoredFact
from istok.rag.systems.code.mounts import with_full_paths
from istok.rag.systems.code.routing import Role, join
from istok.rag.systems.frameworks import FRAMEWORKS
from istok.rag.systems.layout import is_code
from istok.rag.systems.owners import Owners, is_proto
from istok.rag.systems.projects import Draft
from istok.rag.systems.values import Values
from istok.rag.text.names import name_key, name_words

# What a container is called that serves a kind of fact.
_CONTAINERS = {
    "gRPC": ("grpc", "rpc"),
    "endpoint": ("http", "rest", "api", "web", "gunicorn", "uvicorn"),
    "consumes": ("worker", "consumer"),
}


def endpoints_of(
    service: Draft | None, owned: Mapping[Draft | None, Sequence[StoredFact]], owners: Owners, values: Values
) -> list[StoredFact]:
    """Those in code first. Of a proto file's copies one is taken: the service's own, or else a shared one."""
    routed = [each for each in owned[service] if each.fact.kind in ("endpoint", "mount")]
    in_code = [each for each in routed if is_code(each.document.name)]
    # The base types of its controllers may lie in a library.
    bases = {
        name for each in in_code if each.fact.members[:1] == (Role.CONTROLLER,) for name in each.fact.takes
    }
    for each in owned[None] if service and bases else ():
        name = {"endpoint": each.fact.owner, "mount": each.fact.name}.get(each.fact.kind)
        if name in bases and owners.in_one_system(each, in_code[0]):
            in_code.append(each)
    base_path = _base_path(owned[service]) if service else ""

    def fill(path: str, stated: StoredFact) -> str:
        is_below = base_path and stated.document.name.endswith((".java", ".kt"))
        return values.one(join(base_path, path) if is_below else path, stated, service)

    def distance(stored: StoredFact) -> tuple[bool, bool]:
        holder = owners.holder_of(stored.document.uri)
        return holder is not service, holder is not None

    distinct: dict[tuple[str, str, str], StoredFact] = {}
    for each in sorted((each for each in routed if not is_code(each.document.name)), key=distance):
        distinct.setdefault((each.fact.name, each.fact.owner, "" if is_proto(each) else each.uri), each)
    return [*with_full_paths(in_code, fill), *distinct.values()]


def handlers_of(
    endpoints: Sequence[StoredFact], service: Draft, owners: Owners
) -> dict[StoredFact, StoredFact]:
    """The definition that each one's handler names, where only one fits best."""
    handlers = {}
    for endpoint in endpoints:
        holder, _, name = endpoint.fact.value.rpartition(".")
        kind = "grpc" if is_proto(endpoint) else "http"
        about = set(name_words(f"{holder} {endpoint.fact.owner} {kind} server handler controller"))
        fits: defaultdict[tuple[object, ...], list[StoredFact]] = defaultdict(list)
        for each in owners.facts_named("definition", name, service) if name.isidentifier() else ():
            if is_code(each.document.name) and endpoint.fact.owner != "gateway":
                shared = about & set(name_words(f"{each.fact.owner} {each.document.path}"))
                is_named = bool(holder) and each.fact.owner == holder
                is_near = each.document == endpoint.document
                fits[each.fact.owner in endpoint.fact.labels, is_named, is_near, len(shared)].append(each)
        if fits and len(best := fits[max(fits)]) == 1:
            handlers[endpoint] = best[0]
    return handlers


def by_container(
    services: Sequence[Draft],
    endpoints: MutableMapping[Draft | None, list[StoredFact]],
    sent: MutableMapping[Draft, list[StoredFact]],
) -> None:
    """Among containers of one folder, an endpoint or a consumer moves to the one that is named for it."""
    alike: defaultdict[str, list[Draft]] = defaultdict(list)
    for service in services:
        if service.folders:
            alike[service.folders[0]].append(service)
    for main, *others in (group for group in alike.values() if group[1:]):
        words = {each: _words(each) for each in (main, *others)}
        common = set.intersection(*words.values())
        served, endpoints[main] = endpoints[main], []
        messages, sent[main] = sent.get(main, []), []
        for fact in (*served, *messages):
            kind = "gRPC" if is_proto(fact) and " " not in fact.fact.name else fact.fact.kind
            about = {*_CONTAINERS.get(kind, ()), *name_words(fact.document.uri.removeprefix(main.folders[0]))}
            fits = {each: len((own - common) & about) * (kind in _CONTAINERS) for each, own in words.items()}
            best = max(fits, key=fits.__getitem__)
            (endpoints[best] if fact.fact.kind == "endpoint" else sent.setdefault(best, [])).append(fact)


def _words(service: Draft) -> set[str]:
    deployed = (each.fact for each in service.declarations if each.fact.service)
    return {word for fact in deployed for word in name_words(f"{fact.name} {fact.command}")}


def _base_path(facts: Sequence[StoredFact]) -> str:
    """A deployment's value comes before the file's, and the default profile's before any other."""
    settings = (each for each in facts if each.fact.kind == "setting" and each.fact.value)
    ordered = sorted(
        settings, key=lambda each: (not each.fact.service, each.fact.owner, len(each.document.name))
    )
    values = {name_key(each.fact.name): each.fact.value for each in reversed(ordered)}
    return "".join(
        join("", values.get(name_key(key), "")).rstrip("/") for key in FRAMEWORKS.routes.base_paths
    )
