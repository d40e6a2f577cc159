"""What a file declares, as typed facts with their exact lines."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from istok.rag.values import Document

FactKind = Literal[
    "service", "module", "endpoint", "setting", "table", "definition", "call", "link", "mount",
    "publishes", "consumes", "constant", "gap",
]  # fmt: skip
# The two ends of a topic.
ROLES: tuple[FactKind, ...] = ("publishes", "consumes")


@dataclass(frozen=True, slots=True)
class Fact:
    """One thing that one file states. `name` and `value` depend on the kind:

    | kind       | name                                   | value                                       |
    |------------|----------------------------------------|---------------------------------------------|
    | service    | the service's name                     | its folder, relative to the file, if stated |
    | module     | what a build file calls its project    |                                             |
    | endpoint   | `GET /owners/{id}` or `Cart/AddItem`   | the handler's symbol, or a gateway's target |
    | setting    | `server.port` or `DATABASE_HOST`       | the value, or the default                   |
    | table      | the table's name                       | a change to one: `alter`, `drop`, `rename`  |
    | definition | the symbol, without its owner          | `function` or `type`                        |
    | call       | the symbol that is called              | the receiver, as written                    |
    | link       | a host, service or client it refers to | the address, as written                     |
    | mount      | the router that is mounted, as written | the prefix that it is mounted at            |
    | publishes  | a topic, a queue or a task             | which of these it is                        |
    | consumes   | the same                               | the same                                    |
    | constant   | a constant, or a field that is set     | its text, with `${name}` for other names    |
    | gap        | what the map could not read or resolve |                                             |
    """

    kind: FactKind
    name: str
    # The line that states it, and all the lines of its declaration, counted from 1.
    line: int
    lines: tuple[int, int]
    value: str = ""
    # The symbol that it lies within (`Owner.save`), or the router that an endpoint or a mount is added to.
    # For a service, what declares it (`compose`, `Deployment`); for a setting, its profile; for a link in
    # configuration, its key; for an endpoint there, `OpenAPI`, `gateway` or the gRPC service.
    owner: str = ""
    # The service, where the file itself says whose it is, as a compose file's block does.
    service: str = ""
    # A service's other names, or a table's columns.
    # For a call, the names that it passes; for a constant, its class's bases; for a message, its exchange.
    members: tuple[str, ...] = ()
    # The names of the types that an endpoint takes and returns. A change to a table takes columns away
    # (`old>new` renames one) and returns the table's new name. A binding takes a queue, and a project
    # the projects that it is built with. A message that names only a channel returns that channel's setting.
    takes: tuple[str, ...] = ()
    returns: tuple[str, ...] = ()
    # Other lines of the file that it rests on, such as the controller's line that gives a path its prefix.
    context_lines: tuple[int, ...] = ()
    # For a setting: whether it is an environment variable.
    is_variable: bool = False
    # For a deployed service: its image, its Dockerfile relative to the file, the labels that its pods have or
    # that it selects (`app=vote`), and the ConfigMaps that it reads. A ConfigMap's facts name it there too.
    image: str = ""
    dockerfile: str = ""
    labels: tuple[str, ...] = ()
    config_maps: tuple[str, ...] = ()
    # For a deployed service: its command, and the files and folders that it mounts, relative to the file.
    command: str = ""
    volumes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class StoredFact:
    """A fact, and the chunk that holds its `line`."""

    fact: Fact
    chunk_id: int
    document: Document

    @property
    def uri(self) -> str:
        return f"{self.document.uri}#L{self.fact.line}"

    def changed(self, **fields: Any) -> Self:
        return replace(self, fact=replace(self.fact, **fields))


def unparsed(line: int) -> Fact:
    sentence = f"It could not be parsed (line {line}), so it is searchable as text but missing from the map."
    return Fact("gap", sentence, line, (line, line), "unparsed")
