"""How endpoints and mounts are written as facts, for the code that finds them and the code that joins them.

A router is named by a reference:

- `router`, or `create_app.router` within a function: a variable of the same file;
- `Register(0)`: the first parameter of a function of the same file;
- `./users:default` or `app/api/items:router`: a symbol of an imported module;
- `?users handler:Register(0)`: a symbol of any file, and words that tell its namesakes apart.

A mount fact's first member is its role.
"""

import re
from collections.abc import Iterable
from enum import StrEnum

from istok.rag.facts import Fact

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")
ANY = "ANY"
# A part of a text that its file does not tell is written as `${name}`, and shown as MISSING if no file does.
UNKNOWN = re.compile(r"\$\{([^{}]*)\}")
MISSING = "…"
_GROUP = re.compile(r"\(\?P<(\w+)>(?:[^()]|\([^()]*\))*\)")


class Role(StrEnum):
    # The router `name` is added to the router `owner` under the prefix `value`.
    ADDS = "adds"
    # The same, and the prefix takes the place of the router's own.
    OVERRIDES = "overrides"
    # The router `name` has its own prefix, which the paths in its own file already begin with.
    PREFIX = "prefix"
    # The router `name` is exported or returned as `owner`.
    ALIAS = "alias"
    # The router or abstract controller `name` serves nothing until it is mounted or inherited.
    PART = "part"
    # The class `name`, with the prefix `value`, is a controller, and `takes` the routes of its base types.
    CONTROLLER = "controller"
    # The variables of the settings type `name` begin with `value`, after those of the type `owner`.
    VARIABLES = "variables"
    # Every annotated controller is under the prefix, except the paths in the other members.
    GLOBAL = "global"
    # Paths have a version after the global prefix: `value` for the controller or handler `name`, or for `*`.
    VERSION = "version"
    # The route on this line has the path `""`, which Python's frameworks tell from `"/"`.
    EMPTY = "empty"
    # The view `owner` answers `name`, such as `GET /{pk}/`, below any path that it is given, in `value`.
    VIEW = "view"
    # The gRPC service `name` is registered here, or implemented by the class `value`, which must be made.
    SERVES = "serves"


def mount(role: Role, name: str, line: int, value: str = "", owner: str = "") -> Fact:
    return Fact("mount", name, line, (line, line), value, owner, members=(role.value,))


def join(prefix: str, path: str, *, keep_slash: bool = False) -> str:
    """With one slash between the two. To most frameworks, the path `/` is just the prefix."""
    if not path or (path == "/" and prefix and not keep_slash):
        return prefix
    return f"{prefix.rstrip('/')}/{path.lstrip('/')}"


def unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def fill_tokens(path: str, handler: str) -> str:
    """ASP.NET's `[controller]` and `[action]`."""
    *_, controller, action = "", *handler.split(".")
    path = path.replace("[controller]", controller.removesuffix("Controller"))
    return path.replace("[action]", action.removesuffix("Async"))


def readable(pattern: str) -> str:
    """A regular expression as a path."""
    return _GROUP.sub(r"<\1>", pattern).lstrip("^").rstrip("$").removesuffix("/?").replace("\\", "")
