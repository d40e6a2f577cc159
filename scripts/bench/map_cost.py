"""Measures what the map adds to an ingest with vectors, and how its cost grows with the size of the base.

    uv run python -m scripts.bench.map_cost REPOSITORY...

All figures are CPU time. The map's cost is the time spent in the functions that parse files for facts, store
the facts and put the map together. That overstates it a little, as YAML, SQL and proto are parsed once for
both facts and chunks. Files are read in this process, where they can be timed, and not in the worker.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from istok.rag.base import close_bases, open_base
from istok.rag.ingest.sync import ingest
from istok.rag.readers import code, formats, structured
from istok.rag.store import catalog
from istok.rag.store.rows import Condition, count_chunks, uri_filter
from istok.rag.store.tables import map_facts
from istok.rag.systems import proto, sql
from istok.rag.systems.system_map import load_map
from istok.rag.uris import file_uri

GROWTH = 10
CACHED_LOADS = 200
TIMED = {
    "code": [(code, "code_facts")],
    "configuration": [
        *((structured, name) for name in ("parse_yaml", "parse_json", "read_documents")),
        *((formats, "named_file_facts"), (proto, "read_proto"), (sql, "read_sql")),
    ],
    "storing": [(catalog, name) for name in ("add_facts", "drop_facts", "renew_revision")],
}

spent: Counter[str] = Counter()


def timed(part: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        started = time.process_time_ns()
        try:
            return function(*arguments)
        finally:
            spent[part] += time.process_time_ns() - started

    return call


def cached_milliseconds(connection: sa.Connection, scope: Condition | None) -> float:
    load_map(connection, scope)
    started = time.process_time()
    for _ in range(CACHED_LOADS):
        load_map(connection, scope)
    return 1000 * (time.process_time() - started) / CACHED_LOADS


def measure(title: str, home: Path, sources: Sequence[Path]) -> tuple[float, float]:
    """Prints the figures of one ingest. Gives the map's seconds, and those of all the rest."""
    os.environ["ISTOK_HOME"] = str(home)
    spent.clear()
    base, started = open_base(), time.process_time()
    report = ingest(base, [str(source) for source in sources])
    with base.database.reading() as connection:
        services = timed("load_map", load_map)(connection, None).services
        total = time.process_time() - started
        scopes = (None, uri_filter([file_uri(sources[0])]))
        cached = " and ".join(f"{cached_milliseconds(connection, scope):.2f}" for scope in scopes)
        facts = connection.scalar(sa.select(sa.func.count()).select_from(map_facts))
        print(f"{title}: {report.added:,} files, {count_chunks(connection):,} chunks, ", end="")
    close_bases()
    print(f"{report.chunks_embedded:,} embedded, {facts:,} facts, {len(services):,} services")
    parts = ", ".join(f"{part} {nanoseconds / 1e9:.2f}" for part, nanoseconds in spent.items())
    own = spent.total() / 1e9
    print(f"  the map {own:.2f} s ({parts}) of {total:.1f} s")
    print(f"  a cached load_map, without and with a scope: {cached} ms")
    return own, total - own


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repositories", type=Path, nargs="+", help="folders, each ingested as a source")
    repositories = [folder.resolve() for folder in parser.parse_args().repositories]
    for part, functions in TIMED.items():
        for module, name in functions:
            setattr(module, name, timed(part, getattr(module, name)))
    formats.needs_isolation = lambda name: False
    with tempfile.TemporaryDirectory() as scratch:
        # Away from any .env, which might name a team's database.
        os.chdir(scratch)
        for name in ("ISTOK_DATABASE_URL", "ISTOK_CHROMA_URL"):
            os.environ.pop(name, None)
        own, rest = measure("with vectors", Path(scratch, "vectors"), repositories)
        print(f"the map adds {own / rest:.1%} to an ingest with vectors")
        # Copies would be embedded only once, so growth is measured without vectors.
        os.environ["ISTOK_EMBEDDER"] = "none"
        copies = [
            shutil.copytree(folder, Path(scratch, "copies", f"{folder.name}-{number}"), symlinks=True)
            for number in range(GROWTH)
            for folder in repositories
        ]
        small, _ = measure("one copy", Path(scratch, "small"), copies[: len(repositories)])
        large, _ = measure(f"{GROWTH} copies", Path(scratch, "large"), copies)
        print(f"at {GROWTH} times the size the map costs {large / small:.1f} times as much")


if __name__ == "__main__":
    main()
