"""Times a one-shot `istok ask` with everything cached, against another version in the same run.

    git worktree add ../istok-before 4d96c6f && uv sync --project ../istok-before
    uv run python -m scripts.bench.start_time --against ../istok-before/.venv/bin/istok

Each version ingests the corpus into a base of its own and keeps its own copy of the encoders. No model is
set. After one untimed question each, the versions take turns.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ISTOK = [sys.executable, "-m", "istok.cli.main"]
EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "kb"


def timed(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds on the clock and on the processors."""
    settings = {
        "ISTOK_HOME": str(folder / "home"),
        "ISTOK_CACHE": str(folder / "cache"),
        "ISTOK_MODEL": "none",
    }
    before, start = os.times(), time.perf_counter()
    subprocess.run(command, env={**os.environ, **settings}, cwd=folder, check=True, capture_output=True)
    wall, after = time.perf_counter() - start, os.times()
    return wall, after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--against", metavar="COMMAND", help="the other version's `istok`")
    parser.add_argument("--corpus", type=Path, default=EXAMPLES)
    parser.add_argument("--question", default="На каком порту работает billing?")
    parser.add_argument("--runs", type=int, default=7)
    arguments = parser.parse_args()
    versions = {"this": ISTOK}
    if arguments.against:
        program, *rest = shlex.split(arguments.against)
        versions["other"] = [str(Path(program).absolute()) if os.sep in program else program, *rest]

    times: dict[str, list[tuple[float, float]]] = {name: [] for name in versions}
    with tempfile.TemporaryDirectory() as scratch:
        for name, istok in versions.items():
            (folder := Path(scratch, name)).mkdir()
            timed([*istok, "ingest", str(arguments.corpus.resolve())], folder)
            timed([*istok, "ask", arguments.question], folder)
        for _ in range(arguments.runs):
            for name, istok in versions.items():
                times[name].append(timed([*istok, "ask", arguments.question], Path(scratch, name)))

    medians = {
        name: [statistics.median(each) for each in zip(*runs, strict=True)] for name, runs in times.items()
    }
    for name, (wall, processor) in medians.items():
        print(f"{name}: {wall:.2f} s, {processor:.2f} s of processor time (medians of {arguments.runs})")
    if "other" in medians:
        wall, processor = (
            this / other for this, other in zip(medians["this"], medians["other"], strict=True)
        )
        print(f"this / other: {wall:.2f} on the clock, {processor:.2f} in processor time")


if __name__ == "__main__":
    main()
