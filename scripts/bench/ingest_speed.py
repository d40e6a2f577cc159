"""Times an ingest until every file is searchable by keyword, and then a sync with nothing changed.

    uv run python -m scripts.bench.ingest_speed ../shared/eval/aws-docs

The commands run as a user runs them, start-up included, with the default settings. Embedding begins only
after the last file is searchable, so the ingest is interrupted there, and the syncs run without an embedder:
they then do what they do in a base whose vectors are finished, but for counting those in Chroma.
`--vectors` waits for the vectors instead.
"""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from istok.rag.base import close_bases, open_base
from istok.rag.evaluation.sets import write_corpus
from istok.rag.ingest.upkeep import status
from istok.rag.store.origins import load_origins

ISTOK = [sys.executable, "-m", "istok.cli.main"]
SYNCS = 5


def time_ingest(corpus: Path, *, vectors: bool) -> None:
    started = time.perf_counter()
    database = Path(os.environ["ISTOK_HOME"], "istok.db")
    with subprocess.Popen([*ISTOK, "ingest", str(corpus)], stdout=subprocess.DEVNULL) as process:
        while True:
            ended = process.poll() is not None
            if database.exists() and any(origin.synced_at for origin in load_origins(open_base().database)):
                break
            if ended:
                sys.exit("The ingest failed.")
            time.sleep(0.1)
        seconds, state = time.perf_counter() - started, status(open_base())
        print(f"searchable by keyword: {seconds:.1f} s ({state.documents:,} files, {state.chunks:,} chunks)")
        if not vectors:
            process.send_signal(signal.SIGINT)
            os.environ["ISTOK_EMBEDDER"] = "none"
        elif process.wait():
            sys.exit("The ingest failed.")
        else:
            print(f"with vectors: {time.perf_counter() - started:.1f} s")
    close_bases()


def time_syncs() -> None:
    seconds = []
    for _ in range(SYNCS):
        started = time.perf_counter()
        output = subprocess.run([*ISTOK, "sync", "--json"], capture_output=True, check=True).stdout
        seconds.append(time.perf_counter() - started)
        report = json.loads(output)
        if report["added"] or report["updated"] or report["removed"]:
            sys.exit(f"The sync found changes where there were none: {report}")
    print(
        f"sync of {report['unchanged']:,} unchanged files: median {statistics.median(seconds):.2f} s, "
        f"slowest {max(seconds):.2f} s of {SYNCS}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path, help="a question set's folder, with its corpus.jsonl.gz")
    parser.add_argument("--vectors", action="store_true", help="also wait for the vectors, and time them")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch, "corpus")
        write_corpus(arguments.set, corpus)
        # Away from any .env, which might name a team's database.
        os.chdir(scratch)
        for name in ("ISTOK_DATABASE_URL", "ISTOK_CHROMA_URL"):
            os.environ.pop(name, None)
        os.environ["ISTOK_HOME"] = str(Path(scratch, "home"))
        time_ingest(corpus, vectors=arguments.vectors)
        time_syncs()


if __name__ == "__main__":
    main()
