"""The map as a tool: the services, or what one of them offers and needs."""

from collections import Counter
from collections.abc import Iterator, Sequence

from istok.rag.facts import StoredFact
from istok.rag.limits import MAX_POINTERS
from istok.rag.navigation.findings import MAX_BROUGHT, Findings, Pointer
from istok.rag.navigation.view import View
from istok.rag.retrieval.ordering import interleaved
from istok.rag.systems.services import Message, Service
from istok.rag.systems.system_map import load_map

_PARTIAL = "The map is read from code by parsers, and may miss things."


def service_map(view: View, service: str = "") -> Findings:
    system = load_map(view.connection, view.scope)
    if not system.services:
        return Findings("The map has no services. Use outline and grep.")
    found = system.named(service) if service.strip() else []
    if len(found) != 1:
        # Databases and brokers come last.
        listed = [
            _summary(each) for each in sorted(found or system.services, key=lambda each: each.kind != "own")
        ]
        problem = f"{'Several services are' if found else 'No service is'} called that. " * bool(
            service.strip()
        )
        note = f"{problem}Services: {len(listed)}. {_PARTIAL}"
        return Findings(note, (), tuple(listed[:MAX_POINTERS]), len(listed[MAX_POINTERS:]))
    [own] = found
    # The kinds take turns, so that a long list of settings does not hide the one table.
    facts = list(interleaved(_facts(own)))
    # The code at a topic's other end comes first, as no call in the code leads there.
    peers = [fact.chunk_id for each in (*own.publishes, *own.consumes) for _, fact in each.peers]
    fullest = Counter(each.chunk_id for _, each in facts if each.fact.kind != "setting")
    ids = [*list(dict.fromkeys(peers))[:2], *(chunk_id for chunk_id, _ in fullest.most_common(MAX_BROUGHT))]
    pointers = tuple(_pointer(each, label) for label, each in facts[:MAX_POINTERS])
    hits = view.labelled(view.hits(ids)[:MAX_BROUGHT])
    return Findings(f"Facts: {len(facts)}. {_PARTIAL}", hits, pointers, len(facts[MAX_POINTERS:]))


def _facts(service: Service) -> list[list[tuple[str, StoredFact]]]:
    return [
        [(f"endpoint {each.fact.name} {each.fact.value}", each) for each in service.endpoints],
        [
            *_messages(service.publishes, "publishes", "consumes"),
            *_messages(service.consumes, "consumes", "publishes"),
        ],
        # The first of a service's links is the one in its code.
        [*{link.target: (f"calls {link.target}", link.stated) for link in service.calls[::-1]}.values()],
        [
            *{
                link.source: (f"called by {link.source}", link.stated) for link in service.callers[::-1]
            }.values()
        ],
        [(f"calls {link.target}, outside the system", link.stated) for link in service.outside],
        [(f"not known: {each.fact.name}", each) for each in service.gaps],
        [(f"table {each.fact.name}", each) for each in service.tables],
        [(f"setting {each.fact.name}", each) for each in service.settings],
    ]


def _messages(messages: Sequence[Message], verb: str, peers_verb: str) -> Iterator[tuple[str, StoredFact]]:
    for message in messages:
        topic = f"{message.stated.fact.value} {message.stated.fact.name}"
        yield f"{verb} {topic}", message.stated
        yield from ((f"{name} {peers_verb} {topic}", fact) for name, fact in message.peers)


def _summary(service: Service) -> Pointer:
    names = {
        "calls": [link.target for link in service.calls],
        "publishes": [each.stated.fact.name for each in service.publishes],
        "consumes": [each.stated.fact.name for each in service.consumes],
    }
    parts = [f"service {service.name}: {len(service.endpoints)} endpoints"]
    parts += [f"{verb} {', '.join(dict.fromkeys(listed))}" for verb, listed in names.items() if listed]
    stated = next(iter((*service.declarations, *service.endpoints)), None)
    return _pointer(stated, "; ".join(parts)) if stated else Pointer("", label="; ".join(parts))


def _pointer(stated: StoredFact, label: str) -> Pointer:
    return Pointer(stated.document.full_path, (stated.fact.line, stated.fact.line), label.strip(), stated.uri)
