"""Names in Helm templates, filled in from their chart's values."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from istok.rag.facts import StoredFact
from istok.rag.systems.layout import folder_name, nearest, parent, upwards

_ACTION = re.compile(r"\{\{.*?\}\}")
_VALUE = re.compile(r"\.Values\.([\w.]+)")
_OWN_NAME = re.compile(r'\.(?:Chart|Release)\.Name\b|(?:include|template) "[^"]*(?:\.name|[Ff]ull[Nn]ame)"')
_DEFAULT = re.compile(r'\bdefault "([^"]*)"')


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
    packages = {
        chart for folder, chart in charts.items() if held[folder] and chart.fact.name not in held[folder]
    }
    return [each for each in found if each.fact.owner != "Chart" or each not in packages]


def _filled(stored: StoredFact, chart: str, values: dict[str, str]) -> list[StoredFact]:
    def value_of(action: re.Match[str]) -> str:
        stated = (values.get(key) for key in _VALUE.findall(action[0]))
        own = chart if _OWN_NAME.search(action[0]) else ""
        return next(filter(None, (*stated, *_DEFAULT.findall(action[0]), own)), action[0])

    fact, fill = stored.fact, partial(_ACTION.sub, value_of)
    # A workload whose name cannot be worked out is taken for the chart's own.
    service = chart if "{{" in fill(fact.service) else fill(fact.service)
    name = service if fact.kind == "service" else fill(fact.name)
    labels, maps = (tuple(map(fill, each)) for each in (fact.labels, fact.config_maps))
    filled = stored.changed(
        name=name, service=service, image=fill(fact.image), labels=labels, config_maps=maps
    )
    return [filled] if name and "{{" not in name else []
