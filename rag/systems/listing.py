"""The map as `istok map`, the REST service and MCP report it."""

from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel

from istok.config.errors import UsageError
from istok.rag.facts import StoredFact
from istok.rag.store.database import Database
from istok.rag.store.scopes import scope_condition
from istok.rag.systems.system_map import Link, Service, SystemMap, load_map
from istok.rag.values import Scope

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


class ServiceListing(BaseModel):
    name: str
    aliases: list[str]
    folders: list[str]
    declarations: list[Declaration]
    endpoints: list[Endpoint]
    settings: list[Setting]
    tables: list[Table]
    calls: list[Call]
    callers: list[Call]


class MapListing(BaseModel):
    services: list[ServiceListing]


def list_services(database: Database, scope: Scope, name: str | None = None) -> MapListing:
    """The services that the scope's files describe or, given a name, that one alone. It blocks."""
    with database.reading() as connection:
        system_map = load_map(connection, scope_condition(connection, scope))
    services = system_map.services if name is None else [_service_called(system_map, name)]
    return MapListing(services=[_listing_of(each) for each in services])


def _listing_of(service: Service) -> ServiceListing:
    return ServiceListing(
        name=service.name,
        aliases=list(service.aliases),
        folders=list(service.folders),
        declarations=[Declaration(by=each.fact.owner, **_stated(each)) for each in service.declarations],
        endpoints=[_endpoint(each) for each in service.endpoints],
        settings=[
            Setting(
                name=each.fact.name, value=each.fact.value, is_variable=each.fact.is_variable, **_stated(each)
            )
            for each in service.settings
        ],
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
    url = stored.document.url
    if url and stored.uri.startswith("gitlab://"):
        url += f"#L{stored.fact.line}"
    return {"uri": stored.uri, "chunk_id": str(stored.chunk_id), "url": url}


def _endpoint(stored: StoredFact) -> Endpoint:
    fact = stored.fact
    return Endpoint(
        name=fact.name,
        handler=fact.value,
        takes=list(fact.takes),
        returns=list(fact.returns),
        **_stated(stored),
    )


def _call(service: str, link: Link) -> Call:
    return Call(
        service=service, address=link.stated.fact.value or link.stated.fact.name, **_stated(link.stated)
    )
