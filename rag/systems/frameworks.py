"""The rows of frameworks.toml. They match calls and annotations, which have one shape in every language."""

import tomllib
from pathlib import Path
from re import Pattern
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

from istok.rag.systems.code.routing import ANY, METHODS, Role

Words = Annotated[frozenset[str], BeforeValidator(str.split)]
# Words whose order counts.
Choices = Annotated[tuple[str, ...], BeforeValidator(str.split)]


class _Row(BaseModel, frozen=True, extra="forbid"):
    pass


class Routers(_Row, frozen=True):
    """The frameworks of a language that add endpoints by calling a router."""

    # The calls that make a router, and the types of a router. `parts` serve nothing until mounted.
    makers: Words
    types: Words
    parts: Words
    # Makers whose first argument is the router that they add to, and calls whose first argument is a prefix.
    wrappers: Words = frozenset()
    named: Words = frozenset()
    # Routes whose names no HTTP client shares, and verbs such as `get`, which count only on a router.
    routes: Words = frozenset()
    verbs: Words
    # The calls that give a router with a longer prefix, or pass one to a function.
    groups: Words
    mounts: dict[str, Role] = {}
    # Routes that the framework itself answers, with no handler.
    built_in: Words = frozenset()
    # The imports of the frameworks that take their middleware after the handler.
    handler_first: Words = frozenset()
    # Whether `router.Extend()` may pass the router to an extension method.
    has_extensions: bool = False


class Controllers(_Row, frozen=True):
    """The frameworks of a language that mark a class's methods with annotations."""

    routes: Words
    # The annotations that hold a class's path, and the others that make it a controller.
    prefixes: Words
    marks: Words = frozenset()
    # A class with one of these calls the endpoints that it describes.
    clients: Words = frozenset()
    # A class with no prefix counts only in a file that holds this.
    library: str = ""
    # A method's path that starts like this ignores the class's prefix.
    absolute: Choices = ()
    # The path of a method that has none, in a class that has none.
    conventional: str = ""


class _Routes(_Row, frozen=True):
    # What a router is called where neither its value nor its type is in the file.
    router_names: Words
    path_keywords: Choices
    prefix_keywords: Choices
    handler_keywords: Choices
    # The settings that put a prefix before all of a service's paths, the outermost first.
    base_paths: Choices


class _Handlers(_Row, frozen=True):
    # The annotations of a parameter that is the request's body or query, and of one that is a single value.
    request_marks: Words
    scalar_marks: Words
    # The annotations and types of a parameter that the framework supplies.
    supplied_marks: Words
    supplied_type: Pattern[str]
    # Go's handlers name their types only where they decode and encode them.
    decoders: Words
    encoders: Words
    # Types that tell nothing of what an endpoint takes or returns.
    standard_types: Words


class _Clients(_Row, frozen=True):
    # Calls and annotations whose first argument is a service's name, and calls that make an HTTP request.
    lookups: Words
    requests: Words
    # How each language's generated gRPC client is made, matched against `receiver.name`.
    stubs: dict[str, Pattern[str]]


class _Names(_Row, frozen=True):
    # Calls whose result stands for the name in their first argument.
    declarations: Words
    # The fields and arguments whose values are followed from file to file.
    carriers: Pattern[str]
    # Fields that say too little to be looked up without their owner.
    vague: Words


class Migration(_Row, frozen=True):
    language: str = ""
    # Matched against `receiver.name`. The table is the first argument, unless one of these keywords names it.
    call: Pattern[str]
    table: Choices = ("name",)
    change: Literal["", "alter", "drop", "rename"] = ""


class Messaging(_Row, frozen=True):
    """A call, an annotation or a base type that publishes or consumes."""

    role: Literal["publishes", "consumes"]
    # A binding has a queue receive the messages of a key.
    kind: Literal["topic", "queue", "task", "periodic task", "message", "binding"] = "topic"
    calls: Words
    # The language, patterns in the file and in the receiver or its type, and the least count of arguments.
    language: str = ""
    library: str = ""
    receiver: str = ""
    least: int = 0
    # What its first argument must be called.
    first: str = ""
    # Where these are: keywords, positions, `all` positions, the `receiver` or its own name (`callee`), the
    # argument that a `chain` starts with, the annotated `function`, or a message's `type`.
    name: Choices
    exchange: Choices = ()
    queue: Choices = ()


class _Frameworks(_Row, frozen=True):
    methods: dict[str, Words]
    routers: dict[str, Routers]
    controllers: dict[str, Controllers]
    routes: _Routes
    handlers: _Handlers
    clients: _Clients
    # Objects that give a setting by its key, from the environment or from a file.
    configurations: dict[str, Pattern[str]]
    names: _Names
    # The words in the images of servers that a team runs but does not write.
    images: dict[str, Words]
    migrations: list[Migration]
    messages: list[Messaging]

    def method_of(self, route: str) -> str:
        named = (method for method in METHODS if method in route.upper())
        return next(named, next((method for method, routes in self.methods.items() if route in routes), ANY))


FRAMEWORKS = _Frameworks(**tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")))
