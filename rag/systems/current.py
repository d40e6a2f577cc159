"""Facts that other files complete: tables after migrations, variables' prefixes, and names in Helm charts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from istok.rag.facts import Fact, StoredFact
from istok.rag.systems.code.routing import Role
from istok.rag.systems.layout import folder_name, nearest, parent, upwards
from istok.rag.text.terms import name_key

_MAX_NESTING = 6
_ACTION = re.compile(r"\{\{.*?\}\}")
_VALUE = re.compile(r"\.Values\.([\w.]+)")
_OWN_NAME = re.compile(r'\.(?:Chart|Release)\.Name\b|(?:include|template) "[^"]*(?:\.name|[Ff]ull[Nn]ame)"')
_DEFAULT = re.compile(r'\bdefault "([^"]*)"')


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

    def place(stored: StoredFact) -> tuple[int, str]:
        revision, steps = next(iter(stored.fact.labels), ""), 0
        while revision in before and steps <= len(before):
            revision, steps = before[revision], steps + 1
        return steps, re.sub(r"\d+", lambda number: number[0].zfill(20), stored.document.uri)

    return sorted(facts, key=place)


def _changed(table: StoredFact, change: Fact) -> StoredFact:
    renamed = {old.casefold(): new for old, _, new in (each.partition(">") for each in change.takes)}
    columns = filter(None, (renamed.get(column.casefold(), column) for column in table.fact.members))
    return table.changed(name=next(iter(change.returns), table.fact.name), members=tuple(columns))


def with_chart_values(facts: Sequence[StoredFact]) -> list[StoredFact]:
    """Services and hosts get the names that the chart gives them. A setting's value stays as written."""
    charts = {parent(each.document.uri): each for each in facts if each.fact.owner == "Chart"}
    values: defaultdict[str, dict[str, str]] = defaultdict(dict, {folder: {} for folder in charts})
    for each in facts:
        if each.document.name in ("values.yaml", "values.yml") and each.fact.kind == "setting":
            values[parent(each.document.uri)][each.fact.name] = each.fact.value
    found = []
    for each in facts:
        fact = each.fact
        if "{{" in "".join((fact.name, fact.service, fact.image, *fact.labels, *fact.config_maps)):
            folder = nearest(each.document.uri, values)
            name = charts[folder].fact.name if folder in charts else folder_name(folder)
            found += _filled(each, name, values.get(folder, {}))
        else:
            found.append(each)
    # A chart is no service itself if it only holds other charts, or workloads with names of their own.
    held: defaultdict[str, set[str]] = defaultdict(set)
    for each in (each for each in found if each.fact.kind == "service"):
        for folder in charts.keys() & upwards(parent(each.document.uri)):
            held[folder].update(() if each is charts[folder] else [each.fact.name])
    packages = {chart for at, chart in charts.items() if held[at] and chart.fact.name not in held[at]}
    return [each for each in found if each.fact.owner != "Chart" or each not in packages]


def _filled(stored: StoredFact, chart: str, values: dict[str, str]) -> list[StoredFact]:
    def value_of(action: re.Match[str]) -> str:
        stated = (values.get(key) for key in _VALUE.findall(action[0]))
        own = chart if _OWN_NAME.search(action[0]) else ""
        return next(filter(None, (*stated, *_DEFAULT.findall(action[0]), own)), action[0])

    fact, fill = stored.fact, partial(_ACTION.sub, value_of)
    # A workload whose name cannot be worked out is taken for the chart's own.
    own = chart if "{{" in fill(fact.service) else fill(fact.service)
    name = own if fact.kind == "service" else fill(fact.name)
    labels, maps = (tuple(map(fill, each)) for each in (fact.labels, fact.config_maps))
    filled = stored.changed(name=name, service=own, image=fill(fact.image), labels=labels, config_maps=maps)
    return [filled] if name and "{{" not in name else []
