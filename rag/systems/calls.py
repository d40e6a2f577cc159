"""The calls between services: by a host, a client, a port, a variable's name or the path of a request."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from istok.rag.facts import StoredFact
from istok.rag.systems.code.addresses import is_request
from istok.rag.systems.code.routing import MISSING
from istok.rag.systems.frameworks import FRAMEWORKS
from istok.rag.systems.layout import is_code
from istok.rag.systems.owners import Owners, is_inner_host
from istok.rag.systems.projects import Draft
from istok.rag.systems.services import Link
from istok.rag.systems.values import Values
from istok.rag.text.names import name_words

Facts = Mapping[Draft | None, Sequence[StoredFact]]

# An address under such a key is where others come from or are sent to, and the service does not call it.
_NOT_CALLED = re.compile(r"cors|origin|redirect|callback|allowed|swagger|advertised|listen", re.IGNORECASE)
_ADDRESS_WORDS = frozenset(("url", "uri", "host", "hostname", "addr", "address", "dsn", "endpoint"))
_PORT_SETTINGS = ("ports", "server.port", "PORT")
_API = re.compile(r"(?<![a-z])(?:api|endpoint)", re.IGNORECASE)
_LITERAL = re.compile(r"[\w.-]+")


class Calls:
    def __init__(self, owners: Owners, values: Values, owned: Facts, endpoints: Facts) -> None:
        self._owners, self._endpoints = owners, endpoints
        self._links = {service: _used_links(owned.get(service, ())) for service in owners.services}
        self._owned = owned
        for shared in filter(_is_called, owned.get(None, ())):
            is_client = is_code(shared.document.name) and not is_request(shared.fact)
            for user, call in values.users(shared) if is_client else ():
                fact = replace(shared.fact, line=call.fact.line, lines=call.fact.lines, owner=call.fact.owner)
                self._links[user].append(replace(call, fact=fact))
        self._ports: defaultdict[tuple[str, str], set[Draft]] = defaultdict(set)
        self._paths: defaultdict[tuple[str, ...], set[Draft]] = defaultdict(set)
        self._routes: defaultdict[tuple[str, ...], set[Draft]] = defaultdict(set)
        for service in owners.services:
            self._index(service)

    def of(self, service: Draft, names: Mapping[Draft, str]) -> tuple[list[Link], list[Link]]:
        """Its calls to the services of the map, and those that lead outside it."""
        inner, outer = {}, {}
        for each in (*self._links[service], *self._named_by_variables(service)):
            target = self._target(service, each)
            if target and target is not service:
                inner[target, each.uri] = Link(names[service], names[target], each)
            elif not target and _is_outside(each):
                outer[each.fact.name, each.uri] = Link(names[service], each.fact.name, each)
        return sorted(inner.values(), key=distance), list(outer.values())

    def _index(self, service: Draft) -> None:
        for each in self._owned.get(service, ()):
            if each.fact.kind == "setting" and each.fact.name in _PORT_SETTINGS:
                # Of compose's `8081:80`, the first is this machine's.
                for port in re.findall(r"(?<![\d.])\d{2,5}(?![\d.])", each.fact.value)[:1]:
                    self._ports[service.system, f":{port}"].add(service)
        for each in self._endpoints.get(service, ()):
            segments = _segments(each.fact.name.partition(" ")[2].removeprefix(MISSING))
            if each.fact.owner == "gateway":
                self._routes[tuple(takewhile(bool, segments))].add(service)
            else:
                # A client's base address may hold the first segment, such as `/api`.
                for start in (0, 1, 2):
                    self._paths[segments[start:]].add(service)

    def _target(self, service: Draft, link: StoredFact) -> Draft | None:
        if is_request(link.fact):
            return self._requested(service, _segments(link.fact.name))
        if link.fact.name.startswith(":"):
            # A port alone may be the service's own, or a browser's origin. Its key must say whose it is.
            found, key = _only(self._ports[service.system, link.fact.name]), link.fact.owner
            about = set(name_words(key)) - {"service", "app", "api", "server"}
            is_named = found and not about.isdisjoint(name_words(" ".join(found.names)))
            return found if found and (is_named or found.kind != "own" or ".routes" in key) else None
        return self._owners.meant_by(link.fact.name, link)

    def _requested(self, service: Draft, segments: tuple[str, ...]) -> Draft | None:
        """The one service with that endpoint, or else the one gateway with a route for it."""
        is_browser = not self._endpoints.get(service)
        # A backend also calls outside APIs, which have a `/users` too.
        if sum(map(bool, segments)) < 2 - is_browser:
            return None
        for found in (self._paths[segments], *(self._routes[segments[:end]] for end in (3, 2, 1))):
            near = {each for each in found if each.system == service.system}
            if candidates := near or (found if is_browser and segments[1:] else set()):
                return _only(candidates)
        return None

    def _named_by_variables(self, service: Draft) -> Iterator[StoredFact]:
        """`REDIS_URL` leads to the system's `redis`, where no file gives it a value."""
        settings = [each for each in self._owned.get(service, ()) if each.fact.kind == "setting"]
        valued = {name_words(each.fact.name) for each in settings if not _is_unset(each)}
        for each in settings:
            words = name_words(each.fact.name)
            if (
                words[1:]
                and words[-1] in _ADDRESS_WORDS
                and words not in valued
                and is_code(each.document.name)
            ):
                parts = ["".join(words[:end]) for end in range(len(words) - 1, 0, -1)]
                parts += sorted(filter(words[0].startswith, FRAMEWORKS.images["database"]))
                name = next((part for part in parts if self._owners.in_system(part, each)), "")
                if name and not _NOT_CALLED.search(each.fact.name):
                    yield replace(each, fact=replace(each.fact, kind="link", name=name, value=each.fact.name))


def distance(link: Link) -> tuple[bool, bool, bool]:
    """Calls in code and in a gateway's routes come first, and those in a deployment's files last."""
    fact, file = link.stated.fact, link.stated.document.name
    is_deployment = bool(fact.service or fact.config_maps) or file.startswith("values")
    is_setting = file.endswith((".yml", ".yaml", ".json", ".properties")) or "env" in file.split(".")
    return is_deployment, is_setting and ".routes" not in fact.owner, fact.owner == "depends_on"


def _used_links(facts: Sequence[StoredFact]) -> list[StoredFact]:
    """If the code reads some of a ConfigMap's addresses, only those count."""
    read = {each.fact.name for each in facts if each.fact.kind == "setting" and is_code(each.document.name)}
    links = list(filter(_is_called, facts))
    known = {each.fact.config_maps for each in links if each.fact.config_maps and each.fact.owner in read}
    return [each for each in links if each.fact.config_maps not in known or each.fact.owner in read]


def _is_called(stored: StoredFact) -> bool:
    is_key = not is_code(stored.document.name) or stored.fact.name.startswith(":")
    return stored.fact.kind == "link" and not (is_key and _NOT_CALLED.search(stored.fact.owner))


def _is_unset(setting: StoredFact) -> bool:
    return not setting.fact.value or "localhost" in setting.fact.value


def _is_outside(link: StoredFact) -> bool:
    """A gRPC client, or a public host that is requested or is plainly an API's, unlike a link to a page."""
    fact = link.fact
    if "gRPC" in fact.members:
        return fact.name.endswith("Service") or fact.value.lower().startswith(("pb.", "proto"))
    is_public = "." in fact.name and not is_inner_host(fact.name) and "example." not in fact.name
    is_api = "API" in fact.members or (
        not is_code(link.document.name) and _API.search(fact.owner + fact.value)
    )
    return is_public and bool(is_api) and fact.value.startswith("http")


def _segments(path: str) -> tuple[str, ...]:
    """A parameter is empty."""
    return tuple(part.lower() if _LITERAL.fullmatch(part) else "" for part in path.strip("/").split("/"))


def _only(drafts: set[Draft]) -> Draft | None:
    return next(iter(drafts)) if len(drafts) == 1 else None
