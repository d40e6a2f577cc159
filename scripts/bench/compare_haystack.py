"""Istok and Haystack's hybrid pipeline side by side, on the same two models, files and questions.

    uv run python scripts/bench/compare_haystack.py ../shared/eval/tydi-ru [--haystack-python PYTHON]

Each runs in a process of its own. They take turns on every question, so that a slow moment of the machine
falls on both. Without --haystack-python, an environment with Haystack and PyTorch is installed first.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from istok.config import Settings
from istok.rag.evaluation.sets import Question, read_questions, write_corpus
from istok.rag.progress import progress_bar

WORKER = Path(__file__).with_name("compare_worker.py")
HAYSTACK = ("haystack-ai==3.4.1", "sentence-transformers-haystack")
STARTS = 3


@dataclass
class Contender:
    process: "subprocess.Popen[str]"
    # Starts, answers the question that is added to it, and exits.
    one_shot: list[str]
    ingest_seconds: float
    search_seconds: list[float] = field(default_factory=list)
    start_seconds: list[float] = field(default_factory=list)
    ranks: list[int] = field(default_factory=list)
    peak_megabytes: float = 0

    def ask(self, question: Question) -> None:
        assert self.process.stdin
        print(json.dumps(question.question), file=self.process.stdin, flush=True)
        reply = _next_reply(self.process)
        self.search_seconds.append(reply["seconds"])
        self.peak_megabytes = reply["peak_megabytes"]
        if question.sources:
            right = [any(file.endswith(f"/{each}") for each in question.sources) for file in reply["files"]]
            self.ranks.append([*right, *[False] * 5, True].index(True) + 1)

    def figures(self) -> dict[str, float]:
        return {
            "median search, s": statistics.median(self.search_seconds),
            "ingest with vectors, s": self.ingest_seconds,
            "peak memory, MB": self.peak_megabytes,
            "one-shot search, s": statistics.median(self.start_seconds),
            "hit@1": statistics.mean(rank <= 1 for rank in self.ranks),
            "hit@5": statistics.mean(rank <= 5 for rank in self.ranks),
        }


def _next_reply(process: "subprocess.Popen[str]") -> Any:
    assert process.stdout
    if not (line := process.stdout.readline()):
        raise click.ClickException("A contender has stopped; its error is above.")
    return json.loads(line)


def _start(command: list[str], one_shot: list[str], environment: dict[str, str]) -> Contender:
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    )
    return Contender(process, one_shot, _next_reply(process)["seconds"])


def _install_haystack(folder: Path) -> str:
    python = str(folder / "bin" / "python")
    subprocess.run(["uv", "venv", "--no-project", "--python", sys.executable, folder], check=True)
    subprocess.run(["uv", "pip", "install", "--no-config", "--python", python, *HAYSTACK], check=True)
    return python


def _compare(question_set: Path, haystack_python: str, most: int, scratch: Path) -> None:
    questions = read_questions(question_set)[:most]
    corpus = scratch / "corpus"
    write_corpus(question_set, corpus)
    models = [Settings.model_fields[name].default for name in ("ISTOK_EMBEDDER", "ISTOK_RERANKER")]
    environment = {name: value for name, value in os.environ.items() if name not in Settings.model_fields}
    environment |= {"ISTOK_HOME": str(scratch / "istok"), "HAYSTACK_TELEMETRY_ENABLED": "False"}
    haystack = [haystack_python, str(WORKER), "haystack", str(corpus), *models]
    istok = [sys.executable, str(WORKER), "istok", str(corpus), *models]
    contenders = [
        _start(istok, [str(Path(sys.executable).with_name("istok")), "search", "--"], environment),
        _start(haystack, haystack, environment),
    ]
    with progress_bar(question_set.name, len(questions), "questions") as bar:
        for question in questions:
            for contender in contenders:
                contender.ask(question)
            bar.update()
    for contender in contenders:
        contender.process.communicate()
    # The models are on disk by now, and asking the hub about them would count against Haystack.
    environment["HF_HUB_OFFLINE"] = "1"
    for question in questions[:STARTS]:
        for contender in contenders:
            started = time.perf_counter()
            subprocess.run(
                [*contender.one_shot, question.question], env=environment, check=True, capture_output=True
            )
            contender.start_seconds.append(time.perf_counter() - started)

    ours, theirs = (contender.figures() for contender in contenders)
    title = f"{question_set.name}, {len(questions)} questions"
    print(f"{title:32}{'Istok':>10}{'Haystack':>10}{'ratio':>8}")
    for name in ours:
        ratio = "" if name.startswith("hit") else f"{theirs[name] / ours[name]:.1f}"
        print(f"{name:32}{ours[name]:10.3f}{theirs[name]:10.3f}{ratio:>8}", flush=True)


@click.command(help=__doc__)
@click.argument(
    "sets", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--haystack-python", help="The Python of an environment that has Haystack.")
@click.option("--questions", default=200, show_default=True, help="Ask only the first so many of each set.")
def main(sets: Sequence[Path], haystack_python: str | None, questions: int) -> None:
    with tempfile.TemporaryDirectory(prefix="istok-compare-") as scratch:
        python = haystack_python or _install_haystack(Path(scratch) / "haystack")
        for number, question_set in enumerate(sets):
            _compare(question_set, python, questions, Path(scratch).resolve() / str(number))


if __name__ == "__main__":
    main()
