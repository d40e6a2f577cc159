"""The time of a search and of a question with no model, against another version in the same run.

    python scripts/bench/speed.py SET --keep DIR --against ../other/.venv/bin/python
    .ci/services python scripts/bench/speed.py SET --keep DIR       # PostgreSQL against SQLite

SET is a folder with questions.jsonl and a corpus folder. Each contender ingests it into a base of its own,
and they take turns on each question. No question is asked twice, so no cache has seen it.
For PostgreSQL read the clock, on idle cores: the processor time leaves out the servers'.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

ONE_SHOTS = 3
WARM_UP = "как это работает"
SCOPES = (16, 17, 200)


def work(corpus: Path) -> None:
    """Does each job that comes as a line of JSON, and prints its processor and clock seconds."""
    from istok.agents import answer
    from istok.rag.base import open_base
    from istok.rag.ingest.sync import ingest
    from istok.rag.retrieval.evidence import find_passages
    from istok.rag.values import Scope

    sources = sorted(corpus.resolve().iterdir())
    ingest(open_base(), list(map(str, sources)))
    for line in sys.stdin:
        job, text, scope = json.loads(line)
        # Every scope reaches the whole corpus, but none is the same as another.
        allowed = None if scope is None else (*(each.as_uri() for each in sources), f"file:///team/{scope}")
        started = time.process_time(), time.perf_counter()
        answer(text) if job == "question" else find_passages(open_base(), text, scope=Scope(allowed=allowed))
        print(json.dumps([time.process_time() - started[0], time.perf_counter() - started[1]]), flush=True)


class Contender:
    def __init__(self, python: str, corpus: Path, home: Path, **settings: str) -> None:
        self.python = python
        self.environment = {**os.environ, "ISTOK_HOME": str(home), "ISTOK_MODEL": "none", **settings}
        command = [python, __file__, "--work", str(corpus)]
        self._worker = subprocess.Popen(
            command, env=self.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        for job in ("search", "question"):
            self.timed(job, WARM_UP)

    def timed(self, job: str, text: str, scope: int | None = None) -> list[float]:
        if job == "one-shot search":
            before, started = os.times(), time.perf_counter()
            command = [self.python, "-m", "istok.cli.main", "search", text]
            subprocess.run(command, env=self.environment, check=True, capture_output=True)
            return [sum(os.times()[2:4]) - sum(before[2:4]), time.perf_counter() - started]
        print(json.dumps([job, text, scope]), file=self._worker.stdin, flush=True)
        assert self._worker.stdout
        return list(json.loads(self._worker.stdout.readline()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--keep", type=Path, required=True)
    parser.add_argument("--against", metavar="PYTHON")
    parser.add_argument("--questions", type=int, default=40, help="how many to take from the set")
    parser.add_argument("--scopes", action="store_true", help="also search with more and more scopes in turn")
    arguments = parser.parse_args()
    corpus, keep = arguments.set / "corpus", arguments.keep.resolve()
    lines = (arguments.set / "questions.jsonl").read_text(encoding="utf-8").splitlines()
    questions = [json.loads(line)["question"] for line in lines[: arguments.questions]]
    this = Contender(sys.executable, corpus, keep / "this")
    if arguments.against:
        pair = this, Contender(arguments.against, corpus, keep / "other")
        jobs = {
            "search": questions[::2],
            "question": questions[1::2],
            "one-shot search": questions[:ONE_SHOTS],
        }
        for contender in pair:
            # The first start compiles the modules.
            contender.timed("one-shot search", WARM_UP)
    else:
        team = {
            "ISTOK_DATABASE_URL": os.environ["ISTOK_TEST_POSTGRES"],
            "ISTOK_CHROMA_URL": os.environ["ISTOK_TEST_CHROMA"],
        }
        copy = [sys.executable, "-m", "istok.cli.main", "transfer", "--from", str(keep / "this")]
        subprocess.run(copy, env={**os.environ, "ISTOK_HOME": str(keep / "team"), **team}, check=True)
        pair, jobs = (Contender(sys.executable, corpus, keep / "team", **team), this), {"search": questions}
    for job, texts in jobs.items():
        spent: Counter[tuple[int, int]] = Counter()
        for text in texts:
            for who, contender in enumerate(pair):
                spent.update(
                    {(who, clock): seconds for clock, seconds in enumerate(contender.timed(job, text))}
                )
        for clock, name in enumerate(("processor", "clock")):
            own, other = (spent[who, clock] / len(texts) for who in (0, 1))
            print(f"{job}, {name}: {own:.3f} s against {other:.3f} s, {own / other:.2f}", flush=True)
    for count in SCOPES if arguments.scopes else ():
        # The first round fills whatever is kept for a scope.
        seconds = [this.timed("search", "README", n % count)[0] for n in range(count + SCOPES[0])]
        print(f"search with {count} scopes in turn, processor: {sum(seconds[count:]) / SCOPES[0]:.3f} s")


if __name__ == "__main__":
    work(Path(sys.argv[2])) if sys.argv[1:2] == ["--work"] else main()
