"""The map as `istok map` and the REST service report it."""

from difflib import get_close_matches

from pydantic import BaseModel

from istok.config.errors import UsageError
from istok.rag.systems.facts import StoredFact
from istok.rag.systems.services import Link, Service, SystemMap

_NEAREST_NAMES = 3


class Declaration(BaseModel):
    # What declares the service: `compose`, `Deployment`, `Maven`, `Dockerfile`.
    by: str
    uri: str


class Endpoint(BaseModel):
    name: str
    # Its handler, or the target of a gateway's route.
    handler: str
    takes: list[str]
    returns: list[str]
    uri: str


class Setting(BaseModel):
    name: str
    value: str
    is_variable: bool
    uri: str


class Table(BaseModel):
    name: str
    columns: list[str]
    # True for a change to the table, whose columns are those that it adds.
    is_altered: bool
    uri: str


class Call(BaseModel):
    service: str
    address: str
    uri: str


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


def listing_of(service: Service) -> ServiceListing:
    return ServiceListing(
        name=service.name,
        aliases=list(service.aliases),
        folders=list(service.folders),
        declarations=[Declaration(by=each.fact.owner, uri=each.uri) for each in service.declarations],
        endpoints=[_endpoint(each) for each in service.endpoints],
        settings=[
            Setting(
                name=each.fact.name, value=each.fact.value, is_variable=each.fact.is_variable, uri=each.uri
            )
            for each in service.settings
        ],
        tables=[
            Table(
                name=each.fact.name,
                columns=list(each.fact.members),
                is_altered=bool(each.fact.value),
                uri=each.uri,
            )
            for each in service.tables
        ],
        calls=[_call(link.target, link) for link in service.calls],
        callers=[_call(link.source, link) for link in service.callers],
    )


def service_called(system_map: SystemMap, name: str) -> Service:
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


def _endpoint(stored: StoredFact) -> Endpoint:
    fact = stored.fact
    return Endpoint(
        name=fact.name, handler=fact.value, takes=list(fact.takes), returns=list(fact.returns), uri=stored.uri
    )


def _call(service: str, link: Link) -> Call:
    return Call(service=service, address=link.stated.fact.value or link.stated.fact.name, uri=link.stated.uri)
