"""Compares the map with what map_systems.toml lists for public systems.

    uv run python -m scripts.bench.map_accuracy CLONE...

A clone's folder has its repository's name. A gateway's routes are left out of the endpoints.
"""

import os
import re
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from istok.rag.base import close_bases, open_base
from istok.rag.ingest.sync import ingest
from istok.rag.systems.system_map import SystemMap, load_map

Items = set[tuple[str, str]]

SYSTEMS = tomllib.loads(Path(__file__).with_name("map_systems.toml").read_text(encoding="utf-8"))
PARAMETER = re.compile(r"\{[^/]*\}|<[^/]*>|(?<=/):\w+")


def map_of(clone: Path) -> SystemMap:
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(ISTOK_HOME=home, ISTOK_EMBEDDER="none", ISTOK_RERANKER="none")
        ingest(open_base(), [str(clone)])
        with open_base().database.reading() as connection:
            found = load_map(connection, None)
        close_bases()
    return found


def listed(system_map: SystemMap) -> dict[str, Items]:
    own = {
        each: each.folders[0].rpartition("/")[2]
        for each in system_map.services
        if each.folders and each.kind == "own"
    }
    folders = {service.name: folder for service, folder in own.items()}
    found: dict[str, Items] = {kind: set() for kind in ("endpoints", "calls", "publishes", "consumes")}
    for service, folder in own.items():
        served = (each.fact.name for each in service.endpoints if each.fact.owner != "gateway")
        found["endpoints"] |= {(folder, PARAMETER.sub("{}", name).lower()) for name in served}
        found["calls"] |= {(folder, folders[link.target]) for link in service.calls if link.target in folders}
        found["publishes"] |= {(folder, each.stated.fact.name.lower()) for each in service.publishes}
        sent = (each.stated.fact for each in service.consumes)
        found["consumes"] |= {(folder, fact.name.lower()) for fact in sent if fact.value != "periodic task"}
    return found


def labelled(system: dict[str, Any], kind: str) -> Items:
    if kind in ("calls", "also_true"):
        return {tuple(pair.split(" > ")) for pair in system.get(kind, ())}
    return {(service, name.lower()) for service, names in system[kind].items() for name in names}


def main() -> None:
    for clone in map(Path, sys.argv[1:]):
        name, system = next(each for each in SYSTEMS.items() if each[0].endswith(f"/{clone.name}"))
        print(name, "(tuned on)" if system["tuned"] else "(held out)")
        for kind, found in listed(map_of(clone)).items():
            true = labelled(system, kind)
            wrong = found - true - labelled(system, "also_true")
            print(f"  {kind}: {len(found & true)} of {len(true)} found, {len(wrong)} wrong")
            for verdict, items in (("missed", true - found), ("wrong", wrong)):
                for service, item in sorted(items):
                    print(f"    {verdict}: {service} {item}")


if __name__ == "__main__":
    main()
