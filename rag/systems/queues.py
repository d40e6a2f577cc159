"""Who publishes and who consumes each topic, queue and task."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter

from more_itertools import map_reduce

from istok.rag.facts import ROLES, StoredFact
from istok.rag.systems.code.routing import MISSING
from istok.rag.systems.owners import Owners
from istok.rag.systems.services import Message, Service
from istok.rag.systems.values import Value, Values

_NAME = re.compile(r"(?=.*[^\W_])[^\s{}]+")
_WILDCARDS = {"*": r"[^.]+", "#": ".*", ">": ".+", MISSING: r"[^.]+"}

_Site = tuple[Service, StoredFact]


def named_messages(owners: Owners, values: Values) -> Mapping[Service, list[StoredFact]]:
    """Each service's `publishes` and `consumes` with their names resolved, and a gap for those with none."""
    sites = list(_resolved(owners, values))
    sites += _bound(sites)
    sites = [(service, each) for service, each in sites if each.fact.value != "binding"]
    consumed = [each.fact for _, each in sites if each.fact.kind == "consumes"]
    published = {(service, each.fact.name) for service, each in sites if each.fact.kind == "publishes"}
    # A message that is routed by its type often passes an outbox, so it is published where it is made.
    for name in dict.fromkeys(fact.name for fact in consumed if fact.value == "message"):
        calls = (each for each in owners.facts_named("call", name) if each.fact.name == name)
        for maker, (call, *_) in map_reduce(calls, owners.holder_of).items():
            if maker and (maker, name) not in published:
                sites.append((maker, call.changed(kind="publishes", value="message", members=())))
    tasks = {_task(name) for fact in consumed if fact.value == "task" for name in (fact.name, fact.owner)}
    named = {(each.document.uri, each.fact.kind) for _, each in sites if each.fact.name != MISSING}
    found = defaultdict(list)
    for service, each in {(it[0], it[1].uri, it[1].fact.kind, it[1].fact.name): it for it in sites}.values():
        name, role = each.fact.name, each.fact.kind
        # Many things have a method `delay` or `s`, so a single word counts only if a task is called so.
        if each.fact.value == "task" and not (name in tasks or "." in name or (tasks and "_" in name)):
            continue
        if name != MISSING:
            found[service].append(each)
        elif (each.document.uri, role) not in named:
            sentence = f"It {role} a topic or a queue whose name is not known."
            found[service].append(each.changed(kind="gap", name=sentence, value=role))
    return found


def add_messages(facts: Mapping[Service, Sequence[StoredFact]]) -> None:
    """Fills in each service's `publishes` and `consumes`, with the places at their other ends."""
    sites = map_reduce(((it, each) for it, own in facts.items() for each in own), lambda it: it[1].fact.kind)
    publishers: defaultdict[str, list[_Site]] = defaultdict(list)
    for service, each in sites.get("publishes", ()):
        for key in {_key(service, each, each.fact.name), *each.fact.members}:
            publishers[key].append((service, each))
    peers: defaultdict[_Site, dict[tuple[str, StoredFact], None]] = defaultdict(dict)
    for service, each in sites.get("consumes", ()):
        fact = each.fact
        keys = {_key(service, each, name) for name in (fact.name, fact.owner if fact.value == "task" else "")}
        if not _WILDCARDS.keys().isdisjoint(fact.name) and fact.value != "message":
            pattern = re.compile("".join(_WILDCARDS.get(sign) or re.escape(sign) for sign in fact.name[:60]))
            keys |= set(filter(pattern.fullmatch, publishers))
        for publisher, sent in (site for key in sorted(keys) for site in publishers.get(key, ())):
            # One routing key on two exchanges is two things.
            is_apart = fact.members and sent.fact.members and {*fact.members}.isdisjoint(sent.fact.members)
            if fact.value != "periodic task" and not is_apart:
                peers[service, each][publisher.name, sent] = peers[publisher, sent][service.name, each] = None
    for service, own in facts.items():
        service.publishes, service.consumes = (
            tuple(Message(each, (*peers[service, each],)) for each in own if each.fact.kind == role)
            for role in ROLES
        )


def _resolved(owners: Owners, values: Values) -> Iterator[_Site]:
    """A place in a library counts for the services that supply its name, or else for those that call it."""
    sites = [(it, each) for it in (*owners.services, None) for each in owners.facts(it, *ROLES)]
    statement = attrgetter("document.name", "fact.owner", "fact.kind", "fact.name")
    copies = map_reduce(sites, lambda site: statement(site[1]), lambda site: site[0])
    for service, site in sites:
        # Services copy files from each other. A function that only another copy's service calls is unused.
        if (holders := copies[statement(site)])[1:] and site.fact.owner:
            callers = set(map(owners.holder_of, owners.facts_named("call", _task(site.fact.owner))))
            if callers.isdisjoint((service, None)) and callers.intersection(holders):
                continue
        found = [
            (user, name.strip(), value.supplier or site)
            for value in _topics(site, service, values)
            for name in value.text.split(",")
            if (user := service or owners.holder_of(value.supplier or site))
        ] or [
            (user, value.text, call)
            for user, call in values.users(site)
            for value in _topics(site, user, values)
            if not value.supplier
        ]
        known = {user for user, name, _ in found if _NAME.fullmatch(name)}
        for user, name, place in (it for it in found if it[0] not in known or _NAME.fullmatch(it[1])):
            exchanges, queues = (
                tuple(text for each in texts if (text := values.one(each, site, user)).strip(MISSING))
                for texts in (site.fact.members, site.fact.takes)
            )
            name = name if _NAME.fullmatch(name) else next(iter(exchanges), MISSING)
            kind, value = site.fact.kind, site.fact.value
            yield user, place.changed(kind=kind, name=name, value=value, members=exchanges, takes=queues)


def _topics(site: StoredFact, service: Service | None, values: Values) -> Iterator[Value]:
    """Code may name only a channel. The fact then `returns` the setting that gives that channel its topic."""
    for channel in values.all(site.fact.name, site, service):
        setting = next(iter(site.fact.returns), "{}").replace("{}", channel.text)
        yield from (channel._replace(text=each.text) for each in values.all(setting, site, service))


def _bound(sites: Sequence[_Site]) -> list[_Site]:
    """A queue's listener gets what is bound to that queue, whichever service of the system binds it."""

    def queue(service: Service, name: str) -> object:
        return service if name == MISSING else (service.system, name)

    listening = (site for site in sites if (site[1].fact.kind, site[1].fact.value) == ("consumes", "queue"))
    listeners = map_reduce(listening, lambda site: queue(site[0], site[1].fact.name))
    return [
        (consumer, listener.changed(name=each.fact.name, members=each.fact.members))
        for service, each in sites
        if each.fact.value == "binding"
        for consumer, listener in listeners.get(queue(service, next(iter(each.fact.takes), MISSING)), ())
    ]


def _task(name: str) -> str:
    return name.rpartition(".")[2]


def _key(service: Service, stored: StoredFact, name: str) -> str:
    """A task goes by its function's name, which means something only within its system."""
    return f"{service.system} {_task(name)}" if stored.fact.value.endswith("task") else name
