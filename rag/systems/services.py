"""The map of a team's systems, as values."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from istok.rag.facts import StoredFact
from istok.rag.systems.layout import nearest
from istok.rag.text.terms import name_key, name_words
from istok.rag.values import Hit

# The words in the images of servers that a team runs but does not write.
_SERVERS = {
    "monitoring": """prometheus grafana jaeger jaegertracing zipkin loki tempo promtail kibana logstash otel
        alertmanager exporter cadvisor seq flower""",
    "broker": "kafka zookeeper rabbitmq nats redpanda activemq artemis pulsar kafdrop mosquitto",
    "database": """postgres postgresql postgis mysql mariadb mongo mongodb redis valkey memcached minio
        elasticsearch opensearch clickhouse cassandra mssql neo4j eventstore cockroach etcd pgadmin4 adminer
        pgbouncer""",
}
_ROLE = re.compile(r"(?<=\w\w)s?(?:(?:micro)?service|server|svc|srv|api|app|depl(?:oyment)?|grpc|http){0,3}$")


def name_core(name: str) -> str:
    """What `orders`, `OrderService` and `orders-api` have in common."""
    return _ROLE.sub("", name_key(name), count=1)


class Link(NamedTuple):
    """One place that says that the service `source` calls or needs the service `target`."""

    source: str
    target: str
    stated: StoredFact


class Message(NamedTuple):
    """One place where a service publishes or consumes a topic, a queue or a task."""

    # Its fact's `name` is the topic, its `value` the kind, and its `lines` those of the function around it.
    stated: StoredFact
    # The places at the other end, each with its service: a publisher's consumers, or a consumer's publishers.
    peers: tuple[tuple[str, StoredFact], ...]


@dataclass(slots=True, eq=False)
class Service:
    """It is filled in while the map is put together, and only read from then on."""

    # The folder within which its names hold, and those names with the best one first.
    system: str
    names: tuple[str, ...] = ()
    # Uri prefixes. A worker that is built from another service's code has that service's folders.
    folders: tuple[str, ...] = ()
    declarations: tuple[StoredFact, ...] = ()
    # For one that a project's own compose file declares: that project's folder, which narrows `system`.
    home: str = ""
    # No two in a map have the same one: namesakes are `shop/db` and `billing/db`, with `db` as an alias.
    name: str = ""
    # `own`, or `database`, `broker` or `monitoring` for a server that the team only runs.
    kind: str = "own"
    endpoints: tuple[StoredFact, ...] = ()
    # By endpoint: the definition of its handler, where that is found.
    handlers: Mapping[StoredFact, StoredFact] = field(default_factory=dict)
    settings: tuple[StoredFact, ...] = ()
    tables: tuple[StoredFact, ...] = ()
    # Those in code and in a gateway's routes come first, and those in a deployment's files last.
    calls: tuple[Link, ...] = ()
    callers: tuple[Link, ...] = ()
    # Calls to APIs that are not on the map. A link's target is the host, or the gRPC service.
    outside: tuple[Link, ...] = ()
    publishes: tuple[Message, ...] = ()
    consumes: tuple[Message, ...] = ()
    # What is not known about it, so that its lists may be partial.
    gaps: tuple[StoredFact, ...] = ()
    # The ConfigMaps that it shares with others. Of their settings, `settings` has those that it reads.
    config_maps: tuple[str, ...] = ()

    @property
    def aliases(self) -> tuple[str, ...]:
        return tuple(each for each in dict.fromkeys(self.names) if name_key(each) and each != self.name)

    @property
    def keys(self) -> set[str]:
        return set(map(name_key, self.names)) - {""}


# By a file's uri: the lines of its compose services and Kubernetes objects.
Blocks = Mapping[str, list[tuple[tuple[int, int], Service]]]


def only(services: Iterable[Service | None]) -> Service | None:
    found = set(services) - {None}
    return found.pop() if len(found) == 1 else None


def kind_of(service: Service) -> str:
    """By its image or, if it is built here, by the image that its Dockerfile starts from."""
    words: set[str] = set()
    for fact in (each.fact for each in service.declarations):
        if fact.owner == "Dockerfile" or not service.folders:
            image = re.sub(r":[^/]*$", "", fact.image).lower()
            # A maker's other images, as `grafana/k6`, are often built upon.
            words.update(name_words(image.rpartition("/")[2] if service.folders else image))
    return next((kind for kind, known in _SERVERS.items() if words.intersection(known.split())), "own")


@dataclass(frozen=True, slots=True)
class SystemMap:
    services: tuple[Service, ...] = ()
    # The endpoints, settings and tables that belong to no service.
    unowned: tuple[StoredFact, ...] = ()
    # The settings of the ConfigMaps that several services read.
    shared: tuple[StoredFact, ...] = ()
    blocks: Blocks = field(default_factory=dict)
    # Whose a file or a folder is, by its uri, and a proto file's service or message, by `uri#Name`.
    places: Mapping[str, Service | None] = field(default_factory=dict)

    def service_of(self, hit: Hit) -> Service | None:
        """By the block that the chunk lies in, or else by the deepest folder that holds its file."""
        uri = hit.document.uri
        if uri in self.blocks and (lines := hit.chunk.line_range(0, len(hit.chunk.places))):
            for (first, last), service in self.blocks[uri]:
                if first <= lines[1] and lines[0] <= last:
                    return service
        symbols = hit.chunk.heading.partition(" > ")[0].split(", ")
        named = only(self.places.get(f"{uri}#{symbol}") for symbol in symbols)
        return named or self.places.get(nearest(uri, self.places))

    def named(self, name: str) -> list[Service]:
        """The services of that name, or else with that alias, whatever its letter case and punctuation."""
        key = name_key(name)
        return (
            [service for service in self.services if service.name == name]
            or [service for service in self.services if name_key(service.name) == key]
            or [service for service in self.services if key in service.keys]
        )

    def given_to(self, *services: Service) -> list[StoredFact]:
        """All the settings of the shared ConfigMaps that they read."""
        read = {name for each in services for name in each.config_maps}
        return [each for each in self.shared if each.fact.config_maps[0] in read]
