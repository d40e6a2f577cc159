"""Who publishes and who consumes each topic, queue and task."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from istok.rag.facts import StoredFact
from istok.rag.systems.code.routing import MISSING
from istok.rag.systems.owners import Owners
from istok.rag.systems.projects import Draft
from istok.rag.systems.services import Message, gap
from istok.rag.systems.values import Values

_NAME = re.compile(r"(?=.*[^\W_])[^\s{}]+")
_WILDCARDS = {"*": r"[^.]+", "#": ".*", ">": ".+", MISSING: r"[^.]+"}
_ROLES = ("publishes", "consumes")
_TASKS = ("task", "periodic task")


def with_names(
    owned: Mapping[Draft | None, Sequence[StoredFact]], owners: Owners, values: Values
) -> dict[Draft, list[StoredFact]]:
    """Each service's `publishes` and `consumes` with their names resolved, and a gap for those with none."""
    found: defaultdict[Draft, list[StoredFact]] = defaultdict(list)
    for service, facts in owned.items():
        for site in facts:
            for user, each in _resolved(site, service, owners, values) if site.fact.kind in _ROLES else ():
                found[user].append(each)
    consumed = {
        (each.fact.value, each.fact.name): each for own in found.values() for each in own if _consumes(each)
    }
    # A message that is routed by its type often passes an outbox, so it is published where it is made.
    for kind, name in consumed:
        for call in owners.facts_named("call", name) if kind == "message" else ():
            maker = owners.holder_of(call.document.uri)
            if maker and not any(each.fact.name == name and not _consumes(each) for each in found[maker]):
                found[maker].append(
                    replace(call, fact=replace(call.fact, kind="publishes", value=kind, members=()))
                )
    tasks = {_task(each.fact.name) for (kind, _), each in consumed.items() if kind == "task"}
    tasks |= {_task(each.fact.owner) for (kind, _), each in consumed.items() if kind == "task"}
    return {service: list(_known(facts, tasks)) for service, facts in found.items()}


def joined(
    sent: Mapping[Draft, Sequence[StoredFact]], names: Mapping[Draft, str]
) -> dict[Draft, list[Message]]:
    """Each place with those at its other end."""
    places = [
        (service, each) for service, facts in sent.items() for each in facts if each.fact.kind in _ROLES
    ]
    publishers: defaultdict[str, list[tuple[Draft, StoredFact]]] = defaultdict(list)
    for service, each in places:
        if not _consumes(each):
            for key in dict.fromkeys((_key(service, each, each.fact.name), *each.fact.members)):
                publishers[key].append((service, each))
    peers: defaultdict[tuple[Draft, StoredFact], list[tuple[str, StoredFact]]] = defaultdict(list)
    for service, each in places:
        fact = each.fact
        if not _consumes(each) or fact.value == "periodic task":
            continue
        keys = {_key(service, each, name) for name in (fact.name, fact.owner if fact.value == "task" else "")}
        if not _WILDCARDS.keys().isdisjoint(fact.name) and fact.value != "message":
            pattern = re.compile("".join(_WILDCARDS.get(sign) or re.escape(sign) for sign in fact.name[:60]))
            keys |= set(filter(pattern.fullmatch, publishers))
        for publisher, sender in dict.fromkeys(
            pair for key in sorted(keys) for pair in publishers.get(key, ())
        ):
            peers[service, each].append((names[publisher], sender))
            peers[publisher, sender].append((names[service], each))
    messages: defaultdict[Draft, list[Message]] = defaultdict(list)
    for service, each in places:
        messages[service].append(Message(each, tuple(peers[service, each])))
    return messages


def _resolved(
    site: StoredFact, service: Draft | None, owners: Owners, values: Values
) -> Iterator[tuple[Draft, StoredFact]]:
    """A place in a library counts for the services that supply its name, or else for those that call it."""
    is_used = False
    for value in values.all(site.fact.name, site, service):
        place = value.supplier or site
        if user := service or owners.holder_of(place.document.uri):
            is_used = True
            yield user, _named(site, value.text, place, user, values)
    for user, call in () if is_used else values.users(site):
        for value in values.all(site.fact.name, site, user):
            if not value.supplier:
                yield user, _named(site, value.text, call, user, values)


def _named(site: StoredFact, name: str, place: StoredFact, service: Draft, values: Values) -> StoredFact:
    exchanges, queues = (
        tuple(text for each in texts if (text := values.one(each, site, service)).strip(MISSING))
        for texts in (site.fact.members, site.fact.takes)
    )
    name = name if _NAME.fullmatch(name) else next(iter(exchanges), MISSING)
    fact = replace(
        place.fact, kind=site.fact.kind, name=name, value=site.fact.value, members=exchanges, takes=queues
    )
    return replace(place, fact=fact)


def _known(facts: Sequence[StoredFact], tasks: set[str]) -> Iterator[StoredFact]:
    listeners = {each.fact.name: each for each in facts if _consumes(each) and each.fact.value == "queue"}
    bound = [
        replace(listener, fact=replace(listener.fact, name=each.fact.name, members=each.fact.members))
        for each in facts
        if each.fact.value == "binding" and (listener := listeners.get(next(iter(each.fact.takes), MISSING)))
    ]
    direct = [each for each in facts if each.fact.value != "binding"]
    named = {(each.document.uri, each.fact.kind) for each in (*direct, *bound) if each.fact.name != MISSING}
    distinct = {(each.uri, each.fact.kind, each.fact.name): each for each in (*bound, *direct)}
    for each in distinct.values():
        # Many things have a method `delay` or `s`, so a single word counts only if a task is called so.
        is_task = each.fact.name in tasks or "." in each.fact.name or (tasks and "_" in each.fact.name)
        if each.fact.value == "task" and not is_task:
            continue
        if each.fact.name != MISSING:
            yield each
        elif (each.document.uri, each.fact.kind) not in named:
            yield gap(
                each, each.fact.kind, f"It {each.fact.kind} a topic or a queue whose name is not known."
            )


def _consumes(stored: StoredFact) -> bool:
    return stored.fact.kind == "consumes"


def _task(name: str) -> str:
    return name.rpartition(".")[2]


def _key(service: Draft, stored: StoredFact, name: str) -> str:
    """A task goes by its function's name, which means something only within its system."""
    return f"{service.system} {_task(name)}" if stored.fact.value in _TASKS else name
