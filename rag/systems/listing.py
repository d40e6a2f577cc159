"""The map as `istok map`, the REST service and MCP report it."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel

from istok.config.errors import UsageError
from istok.rag.facts import StoredFact
from istok.rag.store.access.scopes import scope_condition
from istok.rag.store.database import Database
from istok.rag.systems.services import Message
from istok.rag.systems.system_map import Link, Service, SystemMap, load_map
from istok.rag.values import Scope
from istok.rag.web_links import line_link

_NEAREST_NAMES = 3


class Stated(BaseModel):
    """The line that states a fact, the chunk that holds it, and the line on the web if it is there."""

    uri: str
    chunk_id: str
    url: str | None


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


def list_services(database: Database, scope: Scope, name: str | None = None) -> MapListing:
    """The services that the scope's files describe or, given a name, that one alone. It blocks."""
    with database.reading() as connection:
        system_map = load_map(connection, scope_condition(connection, scope))
    services = system_map.services if name is None else [_service_called(system_map, name)]
    read = {key for each in services for key in each.config_maps}
    shared = [each for each in system_map.shared if each.fact.config_maps[0] in read]
    # One service alone comes with all that it is given.
    return MapListing(
        services=[_listing_of(each, shared if name else ()) for each in services],
        shared_settings=[
            SharedSetting(config_map=each.fact.config_maps[0], **_setting(each)) for each in shared
        ],
    )


def _listing_of(service: Service, shared: Sequence[StoredFact]) -> ServiceListing:
    return ServiceListing(
        name=service.name,
        kind=service.kind,
        aliases=list(service.aliases),
        folders=list(service.folders),
        declarations=[Declaration(by=each.fact.owner, **_stated(each)) for each in service.declarations],
        endpoints=[_endpoint(each, service.handlers.get(each)) for each in service.endpoints],
        settings=[Setting(**_setting(each)) for each in dict.fromkeys((*service.settings, *shared))],
        tables=[
            Table(
                name=each.fact.name,
                columns=list(each.fact.members),
                is_altered=bool(each.fact.value),
                **_stated(each),
            )
            for each in service.tables
        ],
        calls=[_call(link.target, link) for link in service.calls],
        callers=[_call(link.source, link) for link in service.callers],
        outside=[_call(link.target, link) for link in service.outside],
        publishes=list(map(_topic, service.publishes)),
        consumes=list(map(_topic, service.consumes)),
        gaps=[Gap(cause=each.fact.value, reason=each.fact.name, **_stated(each)) for each in service.gaps],
        config_maps=sorted(service.config_maps),
    )


def _service_called(system_map: SystemMap, name: str) -> Service:
    """Raises UsageError, with the nearest names, unless exactly one service is called so."""
    found = system_map.named(name)
    if len(found) == 1:
        return found[0]
    shown = repr(name[:200].encode(errors="replace").decode())
    if found:
        raise UsageError(f"Several services are called {shown}: {', '.join(each.name for each in found)}.")
    known = {
        alias.casefold(): each.name for each in system_map.services for alias in (*each.aliases, each.name)
    }
    typed = name[:200].casefold()
    near = [
        *(alias for alias in known if typed and typed in alias),
        *get_close_matches(typed, known, len(known) or 1, 0.7),
    ]
    names = list(dict.fromkeys(known[alias] for alias in near))[:_NEAREST_NAMES]
    hint = f" The nearest names: {', '.join(names)}." if names else ""
    raise UsageError(f"The map has no service {shown}.{hint} `istok map` lists the services.")


def _stated(stored: StoredFact) -> dict[str, Any]:
    url = line_link(stored.document, stored.fact.line, stored.fact.line)
    return {"uri": stored.uri, "chunk_id": str(stored.chunk_id), "url": url}


def _setting(stored: StoredFact) -> dict[str, Any]:
    fact = stored.fact
    return {"name": fact.name, "value": fact.value, "is_variable": fact.is_variable, **_stated(stored)}


def _topic(message: Message) -> Topic:
    fact, peers = message.stated.fact, sorted({name for name, _ in message.peers})
    return Topic(name=fact.name, kind=fact.value, services=peers, **_stated(message.stated))


def _endpoint(stored: StoredFact, handler: StoredFact | None) -> Endpoint:
    fact = stored.fact
    return Endpoint(
        name=fact.name,
        handler=fact.value,
        handler_at=Stated(**_stated(handler)) if handler else None,
        takes=list(fact.takes),
        returns=list(fact.returns),
        **_stated(stored),
    )


def _call(service: str, link: Link) -> Call:
    return Call(
        service=service, address=link.stated.fact.value or link.stated.fact.name, **_stated(link.stated)
    )
