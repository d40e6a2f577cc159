"""Names in Helm templates, filled in from their chart's values."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from istok.rag.facts import StoredFact
from istok.rag.systems.layout import folder_name, nearest, parent, upwards

_ACTION = re.compile(r"\{\{.*?\}\}")
_VALUE = re.compile(r"\.Values\.([\w.]+)")
_OWN_NAME = re.compile(r'\.(?:Chart|Release)\.Name\b|(?:include|template) "[^"]*(?:\.name|[Ff]ull[Nn]ame)"')
_DEFAULT = re.compile(r'\bdefault "([^"]*)"')


def with_chart_values(facts: Sequence[StoredFact]) -> list[StoredFact]:
    """Services and hosts get the names that the chart gives them. A setting's value stays as written."""
    values: defaultdict[str, dict[str, str]] = defaultdict(dict)
    names = {}
    for each in facts:
        if each.document.name in ("values.yaml", "values.yml") and each.fact.kind == "setting":
            values[parent(each.document.uri)][each.fact.name] = each.fact.value
        elif each.fact.owner == "Chart":
            names[parent(each.document.uri)] = each.fact.name
    charts = {*values, *names}
    found: list[StoredFact] = []
    for each in facts:
        if each.fact.service or each.fact.config_maps or "{{" in each.fact.name:
            chart = nearest(each.document.uri, charts)
            name = names.get(chart or "") or folder_name(chart or "")
            found += _filled(each, name, values.get(chart or "", {}))
        else:
            found.append(each)
    return _without_mere_packages(found, charts)


def _filled(stored: StoredFact, chart: str, values: dict[str, str]) -> Iterator[StoredFact]:
    def value_of(action: re.Match[str]) -> str:
        stated = (values.get(key) for key in _VALUE.findall(action[0]))
        own = chart if _OWN_NAME.search(action[0]) else ""
        return next(filter(None, (*stated, *_DEFAULT.findall(action[0]), own)), action[0])

    def fill(text: str) -> str:
        return _ACTION.sub(value_of, text)

    fact = stored.fact
    if "{{" not in "".join((fact.name, fact.service, fact.image, *fact.labels, *fact.config_maps)):
        yield stored
        return
    # A workload whose name cannot be worked out is taken for the chart's own.
    service = chart if "{{" in fill(fact.service) else fill(fact.service)
    name = service if fact.kind == "service" else fill(fact.name)
    if name and "{{" not in name:
        labels, config_maps = (tuple(map(fill, each)) for each in (fact.labels, fact.config_maps))
        fact = replace(
            fact, name=name, service=service, image=fill(fact.image), labels=labels, config_maps=config_maps
        )
        yield replace(stored, fact=fact)


def _without_mere_packages(facts: list[StoredFact], charts: set[str]) -> list[StoredFact]:
    """A chart is no service itself if it only holds other charts, or workloads with names of their own."""
    declared: defaultdict[str, set[str]] = defaultdict(set)
    for each in facts:
        if each.fact.kind == "service":
            above = upwards(parent(each.document.uri))
            for folder in charts.intersection(list(above)[each.fact.owner == "Chart" :]):
                declared[folder].add(each.fact.name)
    return [
        each
        for each in facts
        if each.fact.owner != "Chart"
        or each.fact.name in declared.get(parent(each.document.uri), {each.fact.name})
    ]
