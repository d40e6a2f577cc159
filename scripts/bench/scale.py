"""Ingest time, search time and memory as a base grows to many times a set's size.

    uv run python -m scripts.bench.scale ../shared/eval/aws-docs

Each copy of the corpus has a different tenth of its words altered, so the vocabulary grows and few chunks
repeat. The stored vectors are synthetic, made from hashed words, because real ones would take hours. Reading,
both indexes, the embedding of the question and the reranker are the real ones.
"""

import re
import resource
import statistics
import tempfile
import time
import zlib
from pathlib import Path

import click

from istok.config import Settings
from istok.rag.base import KnowledgeBase
from istok.rag.evaluation.sets import read_questions, write_corpus
from istok.rag.ingest.sync import ingest
from istok.rag.retrieval.evidence import find_passages
from scripts.bench.synthetic import synthetic_base

_WORD = re.compile(r"[a-z]{4,}")


def _open(home: Path) -> KnowledgeBase:
    return synthetic_base(Settings(ISTOK_HOME=home, ISTOK_DATABASE_URL=None, ISTOK_CHROMA_URL=None))


def _write_copy(question_set: Path, folder: Path, number: int) -> None:
    def altered(word: re.Match[str]) -> str:
        return word[0] + "qz"[number % 2] * (zlib.crc32(word[0].encode()) % 10 == number % 10)

    write_corpus(question_set, folder)
    for path in folder.rglob("*") if number else ():
        if path.is_file():
            path.write_text(_WORD.sub(altered, path.read_text(encoding="utf-8")), encoding="utf-8")


@click.command(help=__doc__)
@click.argument("question_set", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--times", default=10, show_default=True, help="How many copies the large base holds.")
def main(question_set: Path, times: int) -> None:
    with tempfile.TemporaryDirectory(prefix="istok-scale-") as scratch:
        small, large = _open(Path(scratch, "small")), _open(Path(scratch, "large"))
        for number in range(times):
            folder = Path(scratch, f"copy{number}")
            _write_copy(question_set, folder, number)
            if not number:
                ingest(small, [str(folder)])
            started = time.perf_counter()
            ingest(large, [str(folder)])
            elapsed = time.perf_counter() - started
            print(
                f"copy {number + 1}: {elapsed:.0f} s, {large.vectors.status().ready} chunks in all",
                flush=True,
            )

        seconds: dict[KnowledgeBase, list[float]] = {small: [], large: []}
        for question in read_questions(question_set):
            for base, taken in seconds.items():
                started = time.perf_counter()
                evidence = find_passages(base, question.question)
                taken.append(time.perf_counter() - started)
                if evidence.warnings:
                    raise click.ClickException(evidence.warnings[0])
        at_one, at_many = (statistics.median(taken) for taken in seconds.values())
        print(
            f"median search: {at_one:.3f} s at 1x, {at_many:.3f} s at {times}x, ratio {at_many / at_one:.2f}"
        )
        print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
        small.close()
        large.close()


if __name__ == "__main__":
    main()
