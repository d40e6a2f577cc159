"""The map as a tool: the services, or what one of them offers and needs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import starmap

from more_itertools import interleave_longest, unique_everseen

from istok.rag.facts import StoredFact
from istok.rag.limits import MAX_POINTERS
from istok.rag.navigation.view import MAX_BROUGHT, Findings, Pointer, View
from istok.rag.systems.listing import Row, rows_of, summary_of
from istok.rag.systems.services import Service
from istok.rag.systems.system_map import load_map

_PARTIAL = "The map is read from code by parsers, and may miss things."


def service_map(view: View, service: str = "") -> Findings:
    system = load_map(view.connection, view.scope)
    if not system.services:
        return Findings("The map has no services. Use outline and grep.")
    found = system.named(service) if service.strip() else []
    if len(found) == 1:
        return _facts_of(found[0], view)
    problem = f"{'Several services are' if found else 'No service is'} called that. " * bool(service.strip())
    # Databases and brokers come last.
    listed = sorted(found or system.services, key=lambda each: each.kind != "own")
    pointers = tuple(
        _pointer(f"service {'; '.join(summary_of(each))}", *each.declarations, *each.endpoints)
        for each in listed[:MAX_POINTERS]
    )
    return Findings(f"{problem}Services: {len(listed)}. {_PARTIAL}", (), pointers, len(listed[MAX_POINTERS:]))


def _facts_of(service: Service, view: View) -> Findings:
    rows = rows_of(service)
    del rows["declared by"]
    # The kinds take turns, so that a long list of settings does not hide the one table.
    facts = list(interleave_longest(*starmap(_labelled, rows.items())))
    # The code at a topic's other end comes first, as no call in the code leads there.
    peers = [fact.chunk_id for each in (*service.publishes, *service.consumes) for _, fact in each.peers]
    fullest = Counter(each.chunk_id for _, each in facts if each.fact.kind != "setting")
    ids = [*list(dict.fromkeys(peers))[:2], *(chunk_id for chunk_id, _ in fullest.most_common(MAX_BROUGHT))]
    hits = view.labelled(view.hits(ids)[:MAX_BROUGHT])
    pointers = tuple(starmap(_pointer, facts[:MAX_POINTERS]))
    return Findings(f"Facts: {len(facts)}. {_PARTIAL}", hits, pointers, len(facts[MAX_POINTERS:]))


def _labelled(kind: str, rows: Sequence[Row]) -> Iterator[tuple[str, StoredFact]]:
    # The first of the links between two services is the one in code.
    for row in unique_everseen(rows, lambda row: row.name) if kind.startswith("call") else rows:
        if kind == "endpoint":
            yield f"{kind} {row.name} {row.stated.fact.value}".strip(), row.stated
        else:
            yield f"{kind} {row.name}", row.stated
            yield from ((f"{row.name} is {label}", place) for label, place in row.targets)


def _pointer(label: str, *places: StoredFact) -> Pointer:
    pointers = (Pointer(it.document.full_path, (it.fact.line, it.fact.line), label, it.uri) for it in places)
    return next(pointers, Pointer("", label=label))
