"""A service's tables after all its migrations, and its variables with their prefixes."""

import re
from collections import defaultdict
from collections.abc import Sequence

from istok.rag.facts import Fact, StoredFact
from istok.rag.systems.code.routing import Role
from istok.rag.systems.layout import parent
from istok.rag.text.names import name_key

_MAX_NESTING = 6


def current_tables(facts: Sequence[StoredFact]) -> tuple[StoredFact, ...]:
    """Without the tables and columns that a later migration drops, and under their latest names."""
    kept: dict[int, StoredFact] = {}
    by_name: defaultdict[str, list[int]] = defaultdict(list)
    for number, each in enumerate(_in_order(facts)):
        fact, uri = each.fact, each.document.uri
        named = [at for at in by_name[name_key(fact.name)] if at in kept]
        # A script with no number, such as `reset.sql`, is not run after the others.
        if not re.search(r"\d", "/".join(each.document.path.split("/")[-2:])) and not fact.labels:
            named = [at for at in named if kept[at].document.uri == uri]
        # Two Django apps may each have a model of that name.
        earlier = [at for at in named if parent(kept[at].document.uri) == parent(uri)] or named
        for at in earlier:
            if fact.value == "drop":
                del kept[at]
            else:
                kept[at] = _changed(kept[at], fact)
        for name in fact.returns:
            by_name[name_key(name)] += earlier
        if not fact.value or (fact.value == "alter" and (fact.members or not fact.takes)):
            kept[number] = each
            for key in {name_key(fact.name), name_key(fact.owner)} - {""}:
                by_name[key].append(number)
    return tuple(kept.values())


def with_prefixes(facts: Sequence[StoredFact]) -> list[StoredFact]:
    """The variables of a settings type get its prefix, and those of the types that hold it."""
    holders: defaultdict[str, list[Fact]] = defaultdict(list)
    for each in facts:
        if each.fact.kind == "mount" and each.fact.members[0] == Role.VARIABLES:
            holders[each.fact.name].append(each.fact)

    def prefixes(name: str, depth: int) -> list[str]:
        inner = holders.get(name, ()) if depth < _MAX_NESTING else ()
        found = (outer + each.value for each in inner for outer in prefixes(each.owner, depth + 1))
        return list(dict.fromkeys(found))[:_MAX_NESTING] or [""]

    return [
        each.changed(name=prefix.upper() + each.fact.name) if prefix else each
        for each in facts
        for prefix in (prefixes(each.fact.owner, 0) if each.fact.is_variable and each.fact.owner else [""])
    ]


def _in_order(facts: Sequence[StoredFact]) -> list[StoredFact]:
    """By the numbers in their files' names, or by Alembic's chain of revisions."""
    before = {each.fact.labels[0]: each.fact.labels[1] for each in facts if each.fact.labels[1:]}

    def place(stored: StoredFact) -> tuple[int, list[str]]:
        revision, steps = next(iter(stored.fact.labels), ""), 0
        while revision in before and steps <= len(before):
            revision, steps = before[revision], steps + 1
        return steps, [
            part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", stored.document.uri)
        ]

    return sorted(facts, key=place)


def _changed(table: StoredFact, change: Fact) -> StoredFact:
    renamed = {old.casefold(): new for old, _, new in (each.partition(">") for each in change.takes)}
    columns = filter(None, (renamed.get(column.casefold(), column) for column in table.fact.members))
    return table.changed(name=next(iter(change.returns), table.fact.name), members=tuple(columns))
