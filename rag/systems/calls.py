"""The calls between services: by a host, a client, a port, a variable's name or the path of a request."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import takewhile

from more_itertools import map_reduce, unique_everseen

from istok.rag.facts import StoredFact
from istok.rag.systems.code.addresses import hosts, is_remote_host, is_request, local_port, without_password
from istok.rag.systems.code.routing import MISSING
from istok.rag.systems.layout import is_code, is_grpc, is_proto
from istok.rag.systems.owners import Owners, is_inner_host, keys_read
from istok.rag.systems.services import Link, Service, only
from istok.rag.systems.values import Values
from istok.rag.text.terms import name_key, name_words

# An address under such a key is where others come from or are sent to, and the service does not call it.
_NOT_CALLED = re.compile(r"(?i)cors|origin|redirect|callback|allowed|swagger|advert|listen|audience|issuer$")
_ADDRESS = re.compile(r"(.+?)(?: (?:base|url|uri|host|hostname|addr|address|dsn|endpoint))+")
_PORT_KEY = re.compile(r"(?:server|http|grpc|app)?port|ports|.*applicationurl")
_API = re.compile(r"(?<![a-z])(?:api|endpoint)", re.IGNORECASE)
_SERVICE_KEY = re.compile(r"(?i)service.*(?:ur[il]|addr)")
_LEAST_BEGINNING = 5
_BEHIND_A_GATEWAY = 3
_LITERAL = re.compile(r"[\w.-]+")


def add_calls(owners: Owners, values: Values) -> None:
    """Fills in each service's `calls`, `callers` and `outside`."""
    calls = _Calls(owners, values)
    for service in owners.services:
        found = ((target, link) for target, link in calls.links[service] if target is not service)
        by_target = map_reduce(found, lambda pair: pair[0], lambda pair: pair[1])
        outside = filter(_is_outside, by_target.pop(None, ()))
        service.outside = _distinct(Link(service.name, each.fact.name, each) for each in outside)
        service.calls = _distinct(
            Link(service.name, target.name, link)
            for target, links in by_target.items()
            if target and any(calls.is_call(service, target, each) for each in links)
            for link in links
        )
    callers = map_reduce((link for each in owners.services for link in each.calls), lambda link: link.target)
    for service in owners.services:
        service.callers = _distinct(callers.get(service.name, ()))


class _Calls:
    def __init__(self, owners: Owners, values: Values) -> None:
        self._owners, self._values = owners, values
        # A client that a library makes counts where a service asks the library for it.
        self._borrowed: defaultdict[Service, list[StoredFact]] = defaultdict(list)
        for shared in filter(_is_called, owners.facts(None, "link")):
            fact = shared.fact
            for user, call in values.users(shared) if is_code(shared) and not is_request(fact) else ():
                link = call.changed(kind="link", name=fact.name, value=fact.value, members=fact.members)
                self._borrowed[user].append(link)
        # By what they answer to: a port, a gRPC service's name, a path's segments, or a route's first ones.
        self._serving: defaultdict[str | tuple[str, ...], set[Service]] = defaultdict(set)
        for service in owners.services:
            for key in _served(service):
                self._serving[key].add(service)
        # By service: all that it refers to, each with the service that this is, if any.
        self.links = {
            service: [(self._target(service, each), each) for each in self._links(service)]
            for service in owners.services
        }
        # A message whose sender waits for the reply is a call too.
        named = {each.name: each for each in owners.services}
        for service, (sent, peers) in ((it, each) for it in owners.services for each in it.publishes):
            link = sent.changed(kind="link", value=sent.fact.name, members=("reply",))
            self.links[service] += [(named[name], link) for name, _ in peers if sent.fact.value == "request"]
        self._requesting = {
            service
            for service, own in self.links.items()
            if any(is_request(each.fact) or "API" in each.fact.members for _, each in own)
        }

    def is_call(self, service: Service, target: Service, link: StoredFact) -> bool:
        """Whether the link is enough by itself to say so."""
        layout, fact = self._owners.layout, link.fact
        if (
            _is_route(link)
            or "reply" in fact.members
            or not (self._owners.has_code(service) and self._owners.has_code(target))
        ):
            return True
        # A path alone does not say that the request passes by the gateway whose address the service has.
        if is_request(fact) and any(target in self._fronted(each) for each, _ in self.links[service] if each):
            return False
        # This is only the order in which they start, unless the target's one file starts a ready server.
        if fact.owner == "depends_on":
            return layout.code[target.folders[0]] == 1 and not (target.endpoints or target.consumes)
        # A browser app answers no calls: its address is where users come from or are sent to.
        if not target.endpoints:
            return not self._has_pages(target)
        if service in self._requesting or "gRPC" in fact.members or any(map(is_proto, target.endpoints)):
            return True
        # Its code makes no requests, so only a library may, and that needs a host.
        # A container's `localhost` is no other container, so it is an address for users.
        is_hint = fact.name.startswith("${") or (
            fact.name.startswith(":") and (is_code(link) or fact.service)
        )
        # The address of the gateway in front of it is the origin that its code allows.
        behind = {each for each, _ in self.links[target] if each and each.endpoints}
        is_read = name_key(fact.owner) in keys_read(filter(is_code, service.settings))
        return not (is_hint or (is_read and service in behind and len(behind) >= _BEHIND_A_GATEWAY))

    def _has_pages(self, service: Service) -> bool:
        return not self._owners.layout.with_pages.isdisjoint(service.folders)

    def _fronted(self, gateway: Service) -> set[Service | None]:
        is_named = not {"gateway", "proxy"}.isdisjoint(name_words(gateway.name))
        return {each for each, link in self.links[gateway] if is_named or _is_route(link)} - {gateway}

    def _links(self, service: Service) -> Iterator[StoredFact]:
        links = [*filter(_is_called, self._owners.facts(service, "link")), *self._borrowed[service]]
        # Of the addresses that variables give it, only those that it reads count, if it reads any by name.
        # A database's or a broker's is often read by a library.
        read = keys_read(each for each in service.settings if is_code(each) or not each.fact.is_variable)
        given = [each for each in links if each.fact.owner.isupper() and not is_code(each)]
        given = [each for each in given if (target := self._target(service, each)) and target.kind == "own"]
        unread = {each for each in given if name_key(each.fact.owner) not in read}
        for link in links:
            if link not in unread or unread.issuperset(given):
                yield from self._spelled_out(link, service) or [link]
        # `REDIS_URL` leads to the system's `redis`, where no file gives it a host.
        stated = (each.fact for each in service.settings)
        settled = {name_key(it.name) for it in stated if is_remote_host(it.value) or any(hosts(it.value))}
        for each in service.settings:
            name, value = each.fact.name, each.fact.value
            is_read = is_code(each) or local_port(value) or ("${" in value and not each.fact.service)
            if is_read and name_key(name) not in settled and not _NOT_CALLED.search(name):
                address = without_password(value) if local_port(value) else name
                yield each.changed(kind="link", name=f"${{{name}}}", value=address, members=())

    def _spelled_out(self, link: StoredFact, service: Service) -> list[StoredFact]:
        """A link for each host in an address that is put together from other files' values."""
        fact = link.fact
        if not (fact.name.startswith("${") or (is_request(fact) and fact.value.startswith("${"))):
            return []
        found = []
        for value in self._values.all(fact.value or fact.name, link, service):
            address = value.text.replace(MISSING, "${}")
            names = [*hosts(address)] or [address if is_remote_host(address) else local_port(address)]
            found += [link.changed(name=name, value=without_password(value.text)) for name in names if name]
        # The path may tell what the host does not, as a local port or a public domain.
        return [*found, link] if found and not self._target(service, found[0]) else found

    def _target(self, service: Service, link: StoredFact) -> Service | None:
        fact = link.fact
        if is_request(fact):
            return self._requested(service, segments_of(fact.name)) or self._in_key(fact.value, link)
        if fact.name.startswith("${"):
            return self._in_key(fact.name, link)
        if fact.name.startswith(":"):
            # A port alone may be the service's own, or a browser's origin. Something must say that it is not.
            found = only(each for each in self._serving[fact.name] if each.system == service.system)
            about, meant = {*name_words(fact.owner)}, self._in_key(f"${{{fact.owner}}}", link)
            # A gateway stands for whatever a browser app asks for, and to others for the APIs behind it.
            if self._has_pages(service) or "api" in about or (meant and not self._has_pages(meant)):
                about.add("gateway")
            about -= {"service", "app", "api", "server"}
            is_named = found and about.intersection(name_words(" ".join(found.names)))
            is_sure = is_named or _is_route(link) or "API" in fact.members or _SERVICE_KEY.search(fact.owner)
            return found if found and (is_sure or found.kind != "own") else None
        servers = self._serving[name_key(fact.name)] if "gRPC" in fact.members else set()
        near = [each for each in servers if each.system == service.system]
        # A client's name is only a label where it has an address too.
        found = only(near) or self._in_key(fact.value, link)
        return found or self._owners.meant_by(fact.name, link) or only(servers)

    def _in_key(self, address: str, link: StoredFact) -> Service | None:
        """The service that an address is named for, as in `${PUBLIC_ORDERS_URL}` or `${REDIS_CACHE_HOST}`."""
        named = _ADDRESS.fullmatch(" ".join(name_words(address.partition("}")[0])))
        words = named[1].split() if named and address.startswith("${") else []
        endings = ["".join(words[start:]) for start in range(len(words))]
        # A server's name may be any of the words, or begin one, as in `REDISCLOUD_URL`.
        beginnings = [word[:end] for word in words for end in range(_LEAST_BEGINNING, len(word))]
        for name in (*endings, *words, *beginnings):
            found = self._owners.meant_by(name, link)
            is_near = found and found.system == self._owners.layout.system_of(link)
            if found and is_near and (name in endings or found.kind != "own"):
                return found
        return None

    def _requested(self, service: Service, segments: tuple[str, ...]) -> Service | None:
        """The one service with that endpoint, or else, for a browser, the one gateway with a route for it."""
        is_browser = not service.endpoints
        # A backend also calls outside APIs, which have a `/users` too.
        if sum(map(bool, segments)) < 2 - is_browser:
            return None
        for key in (segments, *((*segments[:end], "*") for end in (3, 2, 1) if is_browser)):
            near = {each for each in self._serving[key] if each.system == service.system}
            if candidates := near or (self._serving[key] if is_browser and segments[1:] else ()):
                return only(candidates)
        return None


def _served(service: Service) -> Iterator[str | tuple[str, ...]]:
    for each in service.settings:
        if _PORT_KEY.fullmatch(name_key(each.fact.name)):
            # Of compose's `8081:80`, the first is this machine's.
            first_ones = re.findall(r"(?<![\d.])(\d{2,5})(?![\d.])[^;]*", each.fact.value)
            yield from (f":{port}" for port in first_ones)
    for each in service.endpoints:
        segments = segments_of(each.fact.name.partition(" ")[2].removeprefix(MISSING))
        if is_grpc(each):
            # Generated code calls `Cart` `CART_SERVICE_NAME`.
            yield from (name_key(each.fact.owner) + ending for ending in ("", "service"))
        elif each.fact.owner == "gateway":
            yield (*takewhile(bool, segments), "*")
        else:
            # A client's base address may hold the first segments, such as `/api`.
            yield from (segments[start:] for start in (0, 1, 2))


@lru_cache(maxsize=4096)
def segments_of(path: str) -> tuple[str, ...]:
    """A parameter is empty."""
    return tuple(part.lower() if _LITERAL.fullmatch(part) else "" for part in path.strip("/").split("/"))


def _distinct(links: Iterable[Link]) -> tuple[Link, ...]:
    return tuple(sorted(unique_everseen(links, lambda it: (*it[:2], it.stated.uri)), key=_distance))


def _distance(link: Link) -> tuple[bool, bool, bool]:
    """Calls in code and in a gateway's routes come first, and those in a deployment's files last."""
    fact = link.stated.fact
    is_deployment = bool(fact.service or fact.config_maps) or link.stated.document.name.startswith("values")
    return is_deployment, not (is_code(link.stated) or _is_route(link.stated)), fact.owner == "depends_on"


def _is_route(link: StoredFact) -> bool:
    return not ({"routes", "clusters"}.isdisjoint(name_words(link.fact.owner)) or is_code(link))


def _is_called(link: StoredFact) -> bool:
    has_key = not is_code(link) or link.fact.name.startswith(":")
    return not (has_key and _NOT_CALLED.search(link.fact.owner))


def _is_outside(link: StoredFact) -> bool:
    """A gRPC client, or a public host that is requested or is plainly an API's, unlike a link to a page."""
    fact = link.fact
    if "gRPC" in fact.members:
        return fact.name.endswith("Service") or fact.value.lower().startswith(("pb.", "proto"))
    is_public = "." in fact.name and is_remote_host(fact.name) and not is_inner_host(fact.name)
    is_api = "API" in fact.members or (not is_code(link) and _API.search(fact.owner + fact.value))
    return is_public and "example." not in fact.name and bool(is_api) and fact.value.startswith("http")
