"""What the map and the history add to a first ingest, in processor time.

    uv run python -m scripts.bench.map_cost CLONE...

The history's share is the difference between two ingests. The map cannot be turned off, so its functions are
timed: those that store facts during the ingest, and those that read them on a second pass over the files.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

from istok.rag import uris
from istok.rag.base import close_bases, open_base
from istok.rag.formats.dispatch import read_file
from istok.rag.ingest.sync import ingest
from istok.rag.readers import texts
from istok.rag.store.documents import catalog
from istok.rag.store.index.map_facts import add_facts, files_in_search
from istok.rag.systems.code.extract import code_facts
from istok.rag.systems.config.documents import named_file_facts, read_documents
from istok.rag.systems.system_map import load_map

FINDERS: list[Callable[..., Any]] = [code_facts, named_file_facts, read_documents]
spent: list[float] = []


def timed(function: Callable[..., Any]) -> Callable[..., Any]:
    def run(*arguments: Any) -> Any:
        start = time.thread_time()
        result = function(*arguments)
        spent.append(time.thread_time() - start)
        return result

    return run


def ingest_seconds(clones: list[str], **settings: str) -> float:
    """In a process of its own, so that its readers and git are counted."""
    before = sum(os.times()[2:4])
    with tempfile.TemporaryDirectory() as home:
        command = [str(Path(sys.executable).with_name("istok")), "ingest", *clones]
        subprocess.run(command, env=os.environ | settings | {"ISTOK_HOME": home}, capture_output=True)
    return sum(os.times()[2:4]) - before


def map_seconds(clones: list[str]) -> float:
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(ISTOK_HOME=home, ISTOK_EMBEDDER="none", ISTOK_HISTORY_COMMITS="0")
        with patch.object(catalog, "add_facts", timed(add_facts)):
            ingest(open_base(), clones)
        with open_base().database.reading() as connection:
            timed(load_map)(connection, None)
            files = [Path(uris.decode(uri[len("file://") :])) for uri, _ in files_in_search(connection, None)]
        close_bases()
    finders: dict[str, Any] = {each.__name__: timed(each) for each in FINDERS}
    with patch.multiple(texts, **finders):
        for file in filter(Path.is_file, files):
            read_file(file.name, file.read_bytes())
    return sum(spent)


def main() -> None:
    clones = sys.argv[1:]
    whole, without_history = ingest_seconds(clones), ingest_seconds(clones, ISTOK_HISTORY_COMMITS="0")
    shares = {"history": whole - without_history, "map": map_seconds(clones)}
    rest = whole - sum(shares.values())
    print(f"an ingest without either: {rest:.1f} s")
    for name, seconds in (*shares.items(), ("both", whole - rest)):
        print(f"{name}: {seconds:.1f} s, {seconds / rest:+.0%}")


if __name__ == "__main__":
    main()
