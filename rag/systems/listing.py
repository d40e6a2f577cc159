"""The map as `istok map`, the REST service and MCP report it: as JSON, in words and as a flowchart."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from pydantic import BaseModel
from rapidfuzz import process, utils

from istok.config.errors import UsageError
from istok.rag.facts import StoredFact
from istok.rag.store.access.scopes import scope_condition
from istok.rag.store.database import Database
from istok.rag.systems.services import Link, Message
from istok.rag.systems.system_map import Service, SystemMap, load_map
from istok.rag.values import Scope
from istok.rag.web_links import line_link

_NEAREST_NAMES = 3
_LEAST_LIKENESS = 70


class Stated(BaseModel):
    """The line that states a fact, the chunk that holds it, and the line on the web if it is there."""

    uri: str
    chunk_id: str
    url: str | None

    @classmethod
    def at(cls, stored: StoredFact, **fields: Any) -> Self:
        """Of the fact's own fields, it takes those that the class has."""
        fact, url = stored.fact, line_link(stored.document, stored.fact.line, stored.fact.line)
        fields |= {"name": fact.name, "value": fact.value, "is_variable": fact.is_variable}
        fields |= {"takes": fact.takes, "returns": fact.returns}
        return cls(uri=stored.uri, chunk_id=str(stored.chunk_id), url=url, **fields)


class Declaration(Stated):
    # What declares the service: `compose`, `Deployment`, `Maven`, `Dockerfile`.
    by: str


class Endpoint(Stated):
    name: str
    # Its handler, or the target of a gateway's route.
    handler: str
    # Where the handler is defined, if that is known.
    handler_at: Stated | None
    takes: list[str]
    returns: list[str]


class Setting(Stated):
    name: str
    value: str
    is_variable: bool


class Table(Stated):
    name: str
    columns: list[str]
    # True for a change to the table, whose columns are those that it adds.
    is_altered: bool


class Call(Stated):
    service: str
    address: str


class Topic(Stated):
    name: str
    # `topic`, `queue`, `task`, `periodic task`, or `message` for one that is routed by its type.
    kind: str
    # The services at its other end.
    services: list[str]


class Gap(Stated):
    # `unparsed`, `syntax`, `folder`, `publishes` or `consumes`, and the same as a sentence.
    cause: str
    reason: str


class SharedSetting(Setting):
    config_map: str


class ServiceListing(BaseModel):
    name: str
    kind: str
    aliases: list[str]
    folders: list[str]
    declarations: list[Declaration]
    endpoints: list[Endpoint]
    settings: list[Setting]
    tables: list[Table]
    calls: list[Call]
    callers: list[Call]
    outside: list[Call]
    publishes: list[Topic]
    consumes: list[Topic]
    gaps: list[Gap]
    config_maps: list[str]


class MapListing(BaseModel):
    services: list[ServiceListing]
    shared_settings: list[SharedSetting]


class Row(NamedTuple):
    """A service's fact in words. Unlike its `detail`, its `name` holds none of the source's text."""

    name: str
    stated: StoredFact
    detail: str = ""
    # Where it leads: to its handler, or to the other ends of its topic.
    targets: tuple[tuple[str, StoredFact], ...] = ()


def find_services(database: Database, scope: Scope, name: str | None) -> tuple[SystemMap, Sequence[Service]]:
    """The services that the scope's files describe or, given a name, that one alone. It blocks."""
    with database.reading() as connection:
        system_map = load_map(connection, scope_condition(connection, scope))
    found = system_map.services if name is None else system_map.named(name)
    if name is None or len(found) == 1:
        return system_map, found
    shown = name[:200].encode(errors="replace").decode()
    if found:
        raise UsageError(f"Several services are called {shown!r}: {', '.join(each.name for each in found)}.")
    known = {alias: each.name for each in system_map.services for alias in (*each.aliases, each.name)}
    near = process.extract(shown, [*known], processor=utils.default_process, score_cutoff=_LEAST_LIKENESS)
    names = ", ".join([*dict.fromkeys(known[alias] for alias, *_ in near)][:_NEAREST_NAMES])
    hint = f" The nearest names: {names}." if names else ""
    raise UsageError(f"The map has no service {shown!r}.{hint} `istok map` lists the services.")


def list_services(database: Database, scope: Scope, name: str | None = None) -> MapListing:
    system_map, services = find_services(database, scope, name)
    shared = system_map.given_to(*services)
    # One service alone comes with all that it is given.
    return MapListing(
        services=[_listing_of(each, shared if name else ()) for each in services],
        shared_settings=[SharedSetting.at(each, config_map=each.fact.config_maps[0]) for each in shared],
    )


def rows_of(service: Service, shared: Sequence[StoredFact] = ()) -> dict[str, list[Row]]:
    """By the words that they follow, as in "calls billing" or "table orders"."""
    settings = dict.fromkeys((*service.settings, *shared))
    return {
        "declared by": [Row(each.fact.owner, each) for each in service.declarations],
        "endpoint": [_endpoint_row(each, service.handlers.get(each)) for each in service.endpoints],
        "calls": [_call_row(link.target, link.stated) for link in service.calls],
        "called by": [_call_row(link.source, link.stated) for link in service.callers],
        "outside API": [_call_row(link.target, link.stated) for link in service.outside],
        "publishes": [_topic_row(each, "to", "consumed by") for each in service.publishes],
        "consumes": [_topic_row(each, "from", "published by") for each in service.consumes],
        "not known": [Row(each.fact.name, each) for each in service.gaps],
        "table": list(map(_table_row, service.tables)),
        "setting": [Row(it.fact.name, it, it.fact.value and f"= {it.fact.value}") for it in settings],
    }


def summary_of(service: Service) -> list[str]:
    """How much it has, and then whom it calls and which topics it uses."""
    names = {kind: dict.fromkeys(row.name for row in rows) for kind, rows in rows_of(service).items() if rows}
    counts = (f"{kind}s: {len(names[kind])}" for kind in ("endpoint", "setting", "table") if kind in names)
    uses = (f"{it} {', '.join(names[it])}" for it in ("calls", "publishes", "consumes") if it in names)
    return [f"{service.name} ({', '.join(counts)})".removesuffix(" ()"), *uses]


def _endpoint_row(endpoint: StoredFact, handler: StoredFact | None) -> Row:
    fact = endpoint.fact
    types = {"takes": fact.takes, "returns": fact.returns}
    parts = [fact.value, *(f"{verb} {', '.join(names)}" for verb, names in types.items() if names)]
    targets = (("handled", handler),) if handler and handler.chunk_id != endpoint.chunk_id else ()
    return Row(fact.name, endpoint, f"-> {'; '.join(filter(None, parts))}" if any(parts) else "", targets)


def _call_row(service: str, link: StoredFact) -> Row:
    return Row(service, link, "" if link.fact.value in ("", service) else f"({link.fact.value})")


def _topic_row(message: Message, direction: str, other_end: str) -> Row:
    fact, peers = message.stated.fact, ", ".join(sorted(dict(message.peers)))
    targets = tuple((f"{other_end} {name}", place) for name, place in message.peers)
    return Row(fact.name, message.stated, f"({fact.value}){peers and f' {direction} {peers}'}", targets)


def _table_row(table: StoredFact) -> Row:
    columns = ", ".join(table.fact.members)
    if table.fact.value:
        return Row(table.fact.name, table, f"is altered{columns and f' to add {columns}'}")
    return Row(table.fact.name, table, columns and f"({columns})")


def _listing_of(service: Service, shared: Sequence[StoredFact]) -> ServiceListing:
    at = {each: Stated.at(found) for each, found in service.handlers.items()}

    def call(link: Link) -> Call:
        other, fact = link.target if link.source == service.name else link.source, link.stated.fact
        return Call.at(link.stated, service=other, address=fact.value or fact.name)

    def topics(messages: Iterable[Message]) -> list[Topic]:
        return [Topic.at(it, kind=it.fact.value, services=sorted(dict(peers))) for it, peers in messages]

    return ServiceListing(
        name=service.name,
        kind=service.kind,
        aliases=list(service.aliases),
        folders=list(service.folders),
        declarations=[Declaration.at(each, by=each.fact.owner) for each in service.declarations],
        endpoints=[Endpoint.at(it, handler=it.fact.value, handler_at=at.get(it)) for it in service.endpoints],
        settings=list(map(Setting.at, dict.fromkeys((*service.settings, *shared)))),
        tables=[
            Table.at(it, columns=it.fact.members, is_altered=bool(it.fact.value)) for it in service.tables
        ],
        calls=list(map(call, service.calls)),
        callers=list(map(call, service.callers)),
        outside=list(map(call, service.outside)),
        publishes=topics(service.publishes),
        consumes=topics(service.consumes),
        gaps=[Gap.at(each, cause=each.fact.value, reason=each.fact.name) for each in service.gaps],
        config_maps=list(service.config_maps),
    )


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
