"""The map of a team's systems, as values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from istok.rag.facts import Fact, StoredFact
from istok.rag.systems.layout import nearest
from istok.rag.text.names import name_key
from istok.rag.values import Hit


@dataclass(frozen=True, slots=True)
class Link:
    """One place that says that the service `source` calls or needs the service `target`."""

    source: str
    target: str
    stated: StoredFact


@dataclass(frozen=True, slots=True)
class Message:
    """One place where a service publishes or consumes a topic, a queue or a task."""

    # Its fact's `name` is the topic, its `value` the kind, and its `lines` those of the function around it.
    stated: StoredFact
    # The places at the other end, each with its service: a publisher's consumers, or a consumer's publishers.
    peers: tuple[tuple[str, StoredFact], ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Service:
    # No two in a map have the same one: namesakes are `shop/db` and `billing/db`, with `db` as an alias.
    name: str
    aliases: tuple[str, ...] = ()
    # Uri prefixes. A worker that is built from another service's code has that service's folder.
    folders: tuple[str, ...] = ()
    declarations: tuple[StoredFact, ...] = ()
    endpoints: tuple[StoredFact, ...] = ()
    settings: tuple[StoredFact, ...] = ()
    tables: tuple[StoredFact, ...] = ()
    # Those in code and in a gateway's routes come first, and those in a deployment's files last.
    calls: tuple[Link, ...] = ()
    callers: tuple[Link, ...] = ()
    publishes: tuple[Message, ...] = ()
    consumes: tuple[Message, ...] = ()
    # Calls to APIs that are not on the map. A link's target is the host, or the gRPC service.
    outside: tuple[Link, ...] = ()
    # By endpoint: the definition of its handler, where that is found.
    handlers: Mapping[StoredFact, StoredFact] = field(default_factory=dict)
    # What is not known about it, so that its lists may be partial.
    gaps: tuple[StoredFact, ...] = ()
    # The ConfigMaps that it shares with others. Of their settings, `settings` has those that it reads.
    config_maps: tuple[str, ...] = ()
    # `own`, or `database`, `broker` or `monitoring` for a server that the team only runs.
    kind: str = "own"


@dataclass(frozen=True, slots=True)
class Places:
    """Where each service's text is, from the most exact to the least."""

    # By a file's uri: the lines of compose services and Kubernetes objects.
    blocks: Mapping[str, list[tuple[tuple[int, int], Service]]] = field(default_factory=dict)
    # By a proto file's uri and the name of a gRPC service or message. None for one that is not one service's.
    symbols: Mapping[tuple[str, str], Service | None] = field(default_factory=dict)
    # Files and folders. None for a file that lies in one service's folder and is about others.
    prefixes: Mapping[str, Service | None] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class SystemMap:
    services: tuple[Service, ...] = ()
    # The endpoints, settings and tables that belong to no service.
    unowned: tuple[StoredFact, ...] = ()
    places: Places = field(default_factory=Places, repr=False)
    # The settings of the ConfigMaps that several services read.
    shared: tuple[StoredFact, ...] = ()

    def service_of(self, hit: Hit) -> Service | None:
        """By the block that the chunk lies in, or else by the deepest folder that holds its file."""
        uri, places = hit.document.uri, self.places
        if uri in places.blocks and (lines := hit.chunk.line_range(0, len(hit.chunk.places))):
            for (first, last), service in places.blocks[uri]:
                if first <= lines[1] and lines[0] <= last:
                    return service
        symbols = hit.chunk.heading.partition(" > ")[0].split(", ")
        named = {places.symbols.get((uri, symbol)) for symbol in symbols} - {None}
        if len(named) == 1:
            return named.pop()
        return places.prefixes.get(nearest(uri, places.prefixes) or "")

    def named(self, name: str) -> list[Service]:
        """The services of that name, or else with that alias, whatever its letter case and punctuation."""
        key = name_key(name)
        return (
            [service for service in self.services if service.name == name]
            or [service for service in self.services if name_key(service.name) == key]
            or [service for service in self.services if key in map(name_key, service.aliases)]
        )


def gap(place: StoredFact, cause: str, sentence: str) -> StoredFact:
    return replace(place, fact=Fact("gap", sentence, place.fact.line, place.fact.lines, cause))
