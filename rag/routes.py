"""HTTP routes, as source code declares them and as documents list them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

METHODS = "GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS"
_PATH = r"/[\w./{}<>:*~$-]{0,200}"
_RELATIVE_PATH = r"[\w{:][\w./{}:*-]{0,200}"
_QUOTED_PATH = rf"(?:(?:path|value) ?= ?)?[rf]?[\"'`](?P<path>{_PATH}|)[\"'`]"
_DECLARATIONS = (
    # FastAPI, Express, Gin, Spring, ASP.NET and their kin: the method is in the name of the call.
    re.compile(
        rf"(?:[.@:\[]|\bMap|\bHttp)(?P<method>{METHODS})(?:Mapping)?\(\s*{_QUOTED_PATH}", re.IGNORECASE
    ),
    re.compile(rf"\b(?:route|api_route|add_url_rule|HandleFunc|Handle)\(\s*{_QUOTED_PATH}(?P<rest>[^\n]*)"),
    re.compile(rf"\b(?P<method>{METHODS})[`*]*[ |]+[`*]*(?P<path>{_PATH})"),
)
# NestJS, Spring and ASP.NET also take a path with no leading slash, or none at all.
_ANNOTATION = re.compile(
    rf"(?:@|\[Http)(?P<method>{METHODS.title()})(?:Mapping)?"
    rf"(?:\(\s*(?:(?:path|value) ?= ?)?[\"'](?P<path>{_RELATIVE_PATH})[\"']|\(\)|\]|(?<=Mapping)$)",
    re.MULTILINE,
)
_PREFIX = re.compile(
    rf"(?:prefix\s*[=:]\s*|\b(?:RequestMapping|(?:Map)?Group|Route|Controller|use|mount)\(\s*)"
    rf"[\"'`]({_PATH})[\"'`]|(?-i:@Controller|@RequestMapping|\[Route)\(\s*[\"']({_RELATIVE_PATH})[\"']",
    re.IGNORECASE,
)
# A prefix that holds for some routes only: those in its block, as in chi, or on its variable, as in Gin.
_BLOCK = re.compile(rf"\b[Rr]oute\(\s*\"(?P<path>{_PATH})\".*\{{\s*$", re.MULTILINE)
_GROUP = re.compile(rf"\b(?P<name>\w+) :?= (?P<parent>\w+)\.(?:Map)?Group\(\s*\"(?P<path>{_PATH})\"")
_PARAMETER = re.compile(r"\{[^/]*\}|<[^/]*>|:\w+|\$\{?\w+\}?|\*")


@dataclass(frozen=True, slots=True)
class Route:
    # Empty when the declaration does not say.
    methods: frozenset[str]
    path: str
    start: int
    # The text groups its routes, so `path` has whichever of the text's prefixes apply to it.
    is_grouped: bool = False


def routes_in(text: str) -> list[Route]:
    found = [
        Route(frozenset([match["method"].upper()]), f"/{match['path'] or ''}".rstrip("/"), match.start())
        for match in _ANNOTATION.finditer(text)
    ]
    for declaration in _DECLARATIONS:
        for match in declaration.finditer(text):
            named = match.groupdict().get("method") or match["rest"]
            if not match.groupdict().get("method") and _BLOCK.match(text, match.start()):
                continue
            methods = frozenset(re.findall(rf"\b(?:{METHODS})\b", named.upper()))
            if not methods and text[: match.start()].rpartition("\n")[2].lstrip().startswith("@"):
                methods = frozenset(["GET"])
            if match["path"] or "@" in text[: match.start() + 1].rpartition("\n")[2]:
                found.append(Route(methods, match["path"].rstrip(".:"), match.start()))
    if _BLOCK.search(text) or _GROUP.search(text):
        found = [
            replace(route, path=_group_prefix(text[: route.start]) + route.path, is_grouped=True)
            for route in found
        ]
    return sorted(found, key=lambda route: route.start)


def _group_prefix(before: str) -> str:
    """The prefix of the route that is declared where `before` ends."""
    *lines, own_line = before.split("\n")
    prefix, depth = "", len(own_line) - len(own_line.lstrip())
    receiver = re.split(r"\W", own_line)[-1]
    for line in filter(str.strip, reversed(lines)):
        if (group := _GROUP.search(line)) and group["name"] == receiver:
            prefix, receiver = group["path"].rstrip("/") + prefix, group["parent"]
        if (indent := len(line) - len(line.lstrip())) < depth:
            depth = indent
            if block := _BLOCK.search(line):
                prefix = block["path"].rstrip("/") + prefix
    return prefix


def prefixes_in(text: str) -> list[str]:
    return [(absolute or f"/{relative}").rstrip("/") for absolute, relative in _PREFIX.findall(text)]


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
