"""The map as a tool: the services, or what one of them offers and needs."""

from collections import Counter
from collections.abc import Iterator

from istok.rag.facts import StoredFact
from istok.rag.navigation.findings import MAX_BROUGHT, MAX_LISTED, Findings, Pointer
from istok.rag.navigation.view import View
from istok.rag.retrieval.ordering import interleaved
from istok.rag.systems.system_map import Service, load_map

_PARTIAL = "The map is read from code by parsers, and may miss things."


def service_map(view: View, service: str = "") -> Findings:
    system = load_map(view.connection, view.scope)
    if not system.services:
        return Findings("The map has no services. Use outline and grep.")
    found = system.named(service) if service.strip() else []
    if len(found) != 1:
        listed = [_summary(each) for each in found or system.services]
        problem = f"{'Several services are' if found else 'No service is'} called that. " * bool(
            service.strip()
        )
        note = f"{problem}Services: {len(listed)}. {_PARTIAL}"
        return Findings(note, (), tuple(listed[:MAX_LISTED]), len(listed[MAX_LISTED:]))
    kinds = [list(each) for each in _facts(found[0])]
    # The kinds take turns, so that a long list of settings does not hide the one table.
    facts = list(interleaved(kinds))
    fullest = Counter(each.chunk_id for _, each in facts if each.fact.kind != "setting")
    hits = view.hits(chunk_id for chunk_id, _ in fullest.most_common(MAX_BROUGHT - 1))
    pointers = [
        Pointer(each.document.full_path, (each.fact.line, each.fact.line), label, each.uri)
        for label, each in facts[:MAX_LISTED]
    ]
    return Findings(
        f"Facts: {len(facts)}. {_PARTIAL}", view.labelled(hits), tuple(pointers), len(facts[MAX_LISTED:])
    )


def _facts(service: Service) -> Iterator[Iterator[tuple[str, StoredFact]]]:
    yield (
        (f"endpoint {each.fact.name}" + f" -> {each.fact.value}" * bool(each.fact.value), each)
        for each in service.endpoints
    )
    yield iter(
        {link.target: (f"calls {link.target}", link.stated) for link in reversed(service.calls)}.values()
    )
    yield iter(
        {
            link.source: (f"called by {link.source}", link.stated) for link in reversed(service.callers)
        }.values()
    )
    yield ((f"table {each.fact.name}", each) for each in service.tables)
    yield ((f"setting {each.fact.name}", each) for each in service.settings)


def _summary(service: Service) -> Pointer:
    calls = ", ".join(dict.fromkeys(link.target for link in service.calls))
    label = f"service {service.name}: {len(service.endpoints)} endpoints" + f"; calls {calls}" * bool(calls)
    stated = next(iter((*service.declarations, *service.endpoints)), None)
    if stated is None:
        return Pointer("", label=label)
    return Pointer(stated.document.full_path, (stated.fact.line, stated.fact.line), label, stated.uri)
