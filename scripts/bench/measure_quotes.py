"""How often the answer quoted without a model holds the right answer, given the right document.

    python scripts/bench/measure_quotes.py ../shared/eval/tydi-ru [--show]

This measures the choice of sentences alone; `istok eval` measures it together with retrieval.
"""

import argparse
import gzip
import json
from pathlib import Path

from istok.config import Settings
from istok.rag.answers.plain import quoted_answer
from istok.rag.encoders.loading import Encoders
from istok.rag.readers.formats import read_file
from istok.rag.text.terms import folded
from istok.rag.values import Document, Evidence, Hit


def comparable(text: str) -> str:
    return " ".join(folded(text).lower().split())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("set", type=Path, help="a question set with short answers")
    parser.add_argument("--show", action="store_true", help="print every miss")
    arguments = parser.parse_args()
    with gzip.open(arguments.set / "corpus.jsonl.gz", "rt", encoding="utf-8") as lines:
        corpus = {entry["path"]: entry["text"] for entry in map(json.loads, lines)}
    entries = map(json.loads, (arguments.set / "questions.jsonl").read_text(encoding="utf-8").splitlines())
    encoders = Encoders(Settings())
    outcomes, lengths = [], []
    for entry in (entry for entry in entries if entry["sources"]):
        name = entry["sources"][0]
        chunks = read_file(name, corpus[name].encode()).chunks
        hits = tuple(
            Hit(str(n), chunk, Document(f"file:///{name}", name), n) for n, chunk in enumerate(chunks)
        )
        evidence = Evidence(hits, confident=True)
        answer = quoted_answer(
            entry["question"], evidence, mode="rag", style="engineering", encoders=encoders
        )
        text = answer.answer.rpartition("\n\n**")[0]
        quoted = comparable(text.rpartition("\n\n**")[0].replace(name, ""))
        outcomes.append(any(comparable(right) in quoted for right in entry["answers"]))
        lengths.append(len(text))
        if arguments.show and not outcomes[-1]:
            print(entry["question"], entry["answers"], text.split("\n\n")[1], sep="\n  ")
    print(f"right answer quoted: {sum(outcomes)}/{len(outcomes)} ({sum(outcomes) / len(outcomes):.1%})")
    print(f"characters before the source list: mean {sum(lengths) // len(lengths)}, most {max(lengths)}")


if __name__ == "__main__":
    main()
