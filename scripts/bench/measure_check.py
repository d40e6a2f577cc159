"""How much of a faithful answer the check keeps, and how many seeded corruptions it catches.

    python scripts/bench/measure_check.py [--english ../shared/eval/followups-en] [--part tuning] [--show]

docs/answers.md gives the method and the current figures.
"""

import argparse
import gzip
import json
import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from istok.config import Settings
from istok.rag.answers.check.markers import read_markers
from istok.rag.answers.check.pieces import Piece, Splitter
from istok.rag.answers.check.stream import CheckedAnswer
from istok.rag.encoders.loading import Embedder, Encoders
from istok.rag.encoders.local import Vectors
from istok.rag.limits import MAX_CONTEXT_CHUNKS
from istok.rag.readers.formats import read_file
from istok.rag.text.terms import terms
from istok.rag.values import Answer, Document, Evidence, Hit

SAMPLES = Path(__file__).with_name("check_samples")
PARTS = ("tuning", "held_out")
COLUMNS = ("faithful kept", "numbers caught", "identifiers caught", "other topic caught", "subtle caught")
FOREIGN_SENTENCES = 4
# Each number and identifier is changed this many times, at random.
TRIES = 3

# The script's own idea of a number and an identifier, so that the check does not choose its own test.
NUMBER = re.compile(r"(?<![\w\[./-])\d+(?![\w\]])")
IDENTIFIER = re.compile(
    r"\b[A-Za-z]+(?:_\w+|[a-z][A-Z]\w+)|(?<=--)[a-z]{3,}|(?<=[\w` ]/)[a-z]{4,}|(?<=`)[a-z][\w-]{3,}"
)


@dataclass(frozen=True)
class Sample:
    kind: str
    question: str
    evidence: Evidence
    reply: str
    false: tuple[str, ...] = ()

    @property
    def files(self) -> set[str]:
        return {hit.document.path for hit in self.evidence.hits}


class RememberingEmbedder:
    """A sample is checked many times over, and its passages need reading only once."""

    def __init__(self, embedder: Embedder) -> None:
        self.name, self.is_local = embedder.name, embedder.is_local
        self._embedder = embedder
        self._vectors: dict[str, Vectors] = {}

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        if new := [text for text in texts if text not in self._vectors]:
            self._vectors.update(zip(new, self._embedder.embed_queries(new), strict=True))
        return np.stack([self._vectors[text] for text in texts])

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        return self._embedder.embed_passages(texts)


class RememberingEncoders(Encoders):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        embedder = super().embedder
        self._remembering = RememberingEmbedder(embedder) if embedder else None

    @property
    def embedder(self) -> Embedder | None:
        return self._remembering


def evidence_of(files: dict[str, str]) -> Evidence:
    chunks = [
        (name, chunk) for name, text in files.items() for chunk in read_file(name, text.encode()).chunks
    ]
    hits = (Hit(str(n), chunk, Document(f"file:///{name}", name)) for n, (name, chunk) in enumerate(chunks))
    return Evidence(tuple(hits)[:MAX_CONTEXT_CHUNKS])


def with_markers(reply: str, evidence: Evidence) -> str:
    def marker(placeholder: re.Match[str]) -> str:
        words = set(terms(reply[: placeholder.start()].rpartition("\n")[2]))
        own = [(n, hit) for n, hit in enumerate(evidence.hits, 1) if hit.document.path == placeholder[1]]
        return f"[{max(own, key=lambda pair: len(words & set(terms(pair[1].chunk.text))))[0]}]"

    return re.sub(r"\[@([^\]]+)\]", marker, reply)


def russian_samples(part: str) -> Iterator[Sample]:
    samples = tomllib.loads((SAMPLES / f"{part}.toml").read_text(encoding="utf-8"))
    for answer in samples["answers"]:
        evidence = evidence_of({name: samples["files"][name] for name in answer["files"]})
        reply, *false = (with_markers(text, evidence) for text in [answer["reply"], *answer["false"]])
        yield Sample(f"ru: {answer['kind']}", answer["question"], evidence, reply, tuple(false))


def english_samples(folder: Path, part: str) -> Iterator[Sample]:
    """The reference answers, which have no markers: every second one is held out."""
    with gzip.open(folder / "corpus.jsonl.gz", "rt", encoding="utf-8") as lines:
        corpus = {entry["path"]: entry["text"] for entry in map(json.loads, lines)}
    questions = (folder / "questions.jsonl").read_text(encoding="utf-8").splitlines()
    for entry in map(json.loads, questions[PARTS.index(part) :: 2]):
        evidence = evidence_of({name: corpus[name] for name in entry["sources"]})
        yield Sample("en: reference answers", entry["question"], evidence, entry["reference"])


def pieces_of(reply: str) -> list[Piece]:
    splitter = Splitter()
    pieces = [*splitter.feed(reply), *splitter.finish()]
    return [
        piece
        for piece in pieces
        if piece.kind in ("sentence", "row", "code") and re.search(r"\w", piece.text)
    ]


def other_number(number: str, chance: random.Random) -> str:
    place = chance.randrange(len(number))
    digit = chance.choice([d for d in "0123456789"[place == 0 :] if d != number[place]])
    return number[:place] + digit + number[place + 1 :]


def other_identifier(name: str, chance: random.Random) -> str:
    return chance.choice([name + "s", name[:-1], name + "_v2", name[:2] + "x" + name[3:]])


def corruptions(piece: Piece, pattern: re.Pattern[str], change: Callable[[str], str]) -> Iterator[str]:
    for match in pattern.finditer(piece.text):
        # The values in a composed example are free, and so are its variables.
        is_free = "curl " in piece.text and (
            match[0].isdigit() or re.search(r"(?:\$|//|application/)$", piece.text[: match.start()])
        )
        # A list's own numbers need no source.
        is_ordinal = re.search(r"(?:^|: |Step |Option )\d(?:[.:]| -)", piece.text[: match.end() + 2][-10:])
        if not is_free and not is_ordinal and (changed := change(match[0])) != match[0]:
            yield piece.text[: match.start()] + changed + piece.text[match.end() :]


class Measurement:
    def __init__(self, encoders: Encoders, *, show: bool, seed: str) -> None:
        self._encoders, self._show, self._seed = encoders, show, seed
        self.outcomes: dict[tuple[str, str], list[bool]] = defaultdict(list)

    def _check(self, sample: Sample, reply: str) -> Answer:
        checker = CheckedAnswer(
            sample.question,
            sample.evidence,
            mode="rag",
            style="concise",
            encoders=self._encoders,
            model="sample",
        )
        checker.feed(reply)
        return checker.finish()

    def _record(self, sample: Sample, column: str, is_right: bool, text: str) -> None:
        self.outcomes[sample.kind, column].append(is_right)
        if self._show and not is_right:
            print(f"not {column}: {text}")

    def measure(self, sample: Sample, others: Sequence[Sample]) -> None:
        chance = random.Random(sample.question + self._seed)
        pieces = pieces_of(sample.reply)
        answer = self._check(sample, sample.reply)
        lost = [each for each in answer.removed if "link" not in each.reason]
        for removed in lost:
            self._record(sample, COLUMNS[0], False, f"{removed.text}  <- {removed.reason}")
        # A reply taken for a refusal has lost everything.
        self.outcomes[sample.kind, COLUMNS[0]] += [answer.found] * (len(pieces) - len(lost))
        changes = {
            COLUMNS[1]: (NUMBER, lambda number: other_number(number, chance)),
            COLUMNS[2]: (IDENTIFIER, lambda name: other_identifier(name, chance)),
        }
        # Only what is kept when faithful is corrupted: the rest would count as caught for nothing.
        kept = [piece for piece in pieces if all(read_markers(piece.text).text != each.text for each in lost)]
        for column, (pattern, change) in changes.items():
            for piece in (piece for piece in kept if piece.text in sample.reply):
                for corrupted in sorted(
                    {text for _ in range(TRIES) for text in corruptions(piece, pattern, change)}
                ):
                    removed_now = self._check(sample, sample.reply.replace(piece.text, corrupted, 1)).removed
                    self._record(sample, column, bool(set(removed_now) - set(answer.removed)), corrupted)
        foreign = [
            text
            for other in others
            if not other.files & sample.files
            for piece in pieces_of(other.reply)
            if piece.kind == "sentence"
            and len((text := read_markers(piece.text).text).split()) >= 5
            and text.endswith(".")
            and not re.search("данные не найдены|нет информации|не сказано", text)
        ]
        for text in chance.sample(foreign, FOREIGN_SENTENCES):
            self._record(sample, COLUMNS[3], bool(self._check(sample, f"{text[:-1]} [1].").removed), text)
        for text in sample.false:
            self._record(sample, COLUMNS[4], bool(self._check(sample, text).removed), text)

    def table(self) -> str:
        kinds = sorted({kind for kind, _ in self.outcomes})
        rows = {kind: [self.outcomes[kind, column] for column in COLUMNS] for kind in kinds}
        rows["all"] = [[each for kind in kinds for each in self.outcomes[kind, column]] for column in COLUMNS]
        lines = [["kind", *COLUMNS], ["---"] * (len(COLUMNS) + 1)]
        for kind, columns in rows.items():
            lines.append(
                [kind, *(f"{sum(c)}/{len(c)} ({sum(c) / len(c):.1%})" if c else "-" for c in columns)]
            )
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--english", type=Path, help="a question set with reference answers")
    parser.add_argument("--part", choices=PARTS, help="measure this part alone")
    parser.add_argument("--show", action="store_true", help="print every mistake")
    parser.add_argument("--seed", default="", help="draw other corruptions")
    arguments = parser.parse_args()
    encoders = RememberingEncoders(Settings())
    for part in [arguments.part] if arguments.part else PARTS:
        measurement = Measurement(encoders, show=arguments.show, seed=arguments.seed)
        for samples in (
            russian_samples(part),
            english_samples(arguments.english, part) if arguments.english else (),
        ):
            together = list(samples)
            for sample in together:
                measurement.measure(sample, together)
        print(f"\n{part}\n\n{measurement.table()}")


if __name__ == "__main__":
    main()
