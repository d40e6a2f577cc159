"""The map as a Mermaid flowchart, for a team's own documents."""

from collections.abc import Sequence

from istok.rag.systems.listing import ServiceListing


def flowchart(services: Sequence[ServiceListing]) -> str:
    """The services, their neighbours, and one arrow for each pair, dotted for messages."""
    calls = {(each.name, call.service) for each in services for call in each.calls}
    calls |= {(call.service, each.name) for each in services for call in each.callers}
    sent = {(each.name, peer) for each in services for topic in each.publishes for peer in topic.services}
    sent |= {(peer, each.name) for each in services for topic in each.consumes for peer in topic.services}
    sent = {(source, target) for source, target in sent if source != target}
    linked = {name for pair in calls | sent for name in pair}
    alone = sorted({each.name for each in services} - linked)
    # A name is never an id, since `end` and `class` are keywords and most punctuation is syntax.
    ids = {name: f"s{number}" for number, name in enumerate([*sorted(linked), *alone], 1)}
    nodes = [f'    {node}["{_label(name)}"]' for name, node in ids.items()]
    arrows = [f"    {ids[source]} --> {ids[target]}" for source, target in sorted(calls)]
    arrows += [f"    {ids[source]} -.-> {ids[target]}" for source, target in sorted(sent)]
    return "\n".join(["flowchart LR", *nodes, *arrows])


def _label(name: str) -> str:
    """Mermaid reads HTML, Markdown, icons and directives even in quotes, but not in its `#35;` codes."""
    return "".join(each if each.isalnum() or each in "-/" else f"#{ord(each)};" for each in name)
