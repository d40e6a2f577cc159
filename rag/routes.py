"""HTTP routes, as source code declares them and as documents list them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

METHODS = "GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS"
_PATH = r"/[\w./{}<>:*~$-]{0,200}"
_QUOTED_PATH = rf"(?:(?:path|value) ?= ?)?[rf]?[\"'`](?P<path>{_PATH}|)[\"'`]"
_DECLARATIONS = (
    # FastAPI, Express, Gin, Spring, ASP.NET and their kin: the method is in the name of the call.
    re.compile(
        rf"(?:[.@:\[]|\bMap|\bHttp)(?P<method>{METHODS})(?:Mapping)?\(\s*{_QUOTED_PATH}", re.IGNORECASE
    ),
    re.compile(rf"\b(?:route|api_route|add_url_rule|HandleFunc|Handle)\(\s*{_QUOTED_PATH}(?P<rest>[^\n]*)"),
    re.compile(rf"\b(?P<method>{METHODS})[`*]*[ |]+[`*]*(?P<path>{_PATH})"),
)
_PREFIX = re.compile(
    rf"(?:prefix\s*[=:]\s*|\b(?:RequestMapping|Group|Route|Controller|use|mount)\(\s*)[\"'`]({_PATH})[\"'`]",
    re.IGNORECASE,
)
_PARAMETER = re.compile(r"\{[^/]*\}|<[^/]*>|:\w+|\$\{?\w+\}?|\*")


@dataclass(frozen=True, slots=True)
class Route:
    # Empty when the declaration does not say.
    methods: frozenset[str]
    path: str
    start: int


def routes_in(text: str) -> list[Route]:
    found = []
    for declaration in _DECLARATIONS:
        for match in declaration.finditer(text):
            named = match.groupdict().get("method") or match["rest"]
            methods = frozenset(re.findall(rf"\b(?:{METHODS})\b", named.upper()))
            if not methods and text[: match.start()].rpartition("\n")[2].lstrip().startswith("@"):
                methods = frozenset(["GET"])
            if match["path"] or "@" in text[: match.start() + 1].rpartition("\n")[2]:
                found.append(Route(methods, match["path"].rstrip(".:"), match.start()))
    return sorted(found, key=lambda route: route.start)


def prefixes_in(text: str) -> list[str]:
    return [prefix.rstrip("/") for prefix in _PREFIX.findall(text)]


def fits(path: str, template: str, prefixes: Iterable[str] = (), *, with_values: bool = False) -> bool:
    """Whether `path` is the route `template`, perhaps below a prefix. With `with_values`, as in an
    example call, a parameter may be filled in."""
    asked = _segments(path)
    for prefix in ("", *prefixes):
        declared = _segments(prefix + template)
        if len(asked) == len(declared) and all(
            one == other or (_PARAMETER.fullmatch(other) and (with_values or _is_same_parameter(one, other)))
            for one, other in zip(asked, declared, strict=True)
        ):
            return True
    return False


def _is_same_parameter(written: str, declared: str) -> bool:
    name, declared_name = (re.sub(r"<\w+:|:\w+}|[\W_]", "", each).lower() for each in (written, declared))
    return _PARAMETER.fullmatch(written) is not None and name in (declared_name, "id")


def _segments(path: str) -> list[str]:
    return [segment for segment in path.partition("?")[0].split("/") if segment]
