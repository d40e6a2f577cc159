"""Fits the local check's score, and prints the WEIGHTS of rag/answers/check/local.py.

    python scripts/bench/fit_check.py SET...        # sets of replies, as `istok eval` takes them

A logistic regression tells true sentences from the others. For prose in its chunk's language, the others
are the sentences labelled false in replies with no markers. For translations and code, where a false
sentence has the same features as a true one, they are sentences put to another question's chunks.
The figures are cross-validated: five folds, with all the replies to one question in one fold.
"""

import argparse
import pickle
import random
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from istok.config import Settings
from istok.rag.answers.check.context import Passage
from istok.rag.answers.check.draft import read_draft
from istok.rag.answers.check.local import FEATURES, LocalCheck
from istok.rag.encoders.loading import Embedder, Encoders
from istok.rag.encoders.local import Vectors
from istok.rag.evaluation.replies import Reply, counted_claims, read_replies

Floats = NDArray[np.float64]

FOLDS = 5
# The share of true sentences that each threshold keeps, by `same_language` and by whether they have markers.
KEPT = {(True, True): 0.98, (True, False): 0.95, (False, True): 0.99, (False, False): 0.85}


@dataclass(frozen=True)
class Example:
    fold: int
    # "true", "false" or "unrelated".
    label: str
    cited: bool
    same_language: bool
    features: tuple[float, ...]


class CachedEncoders(Encoders):
    """Keeps the vectors in a file, so that trying other features embeds nothing again."""

    name, is_local = "cached", True

    def __init__(self, file: Path | None) -> None:
        super().__init__(Settings())
        self.vectors: dict[str, Vectors] = pickle.loads(file.read_bytes()) if file and file.is_file() else {}

    @property
    def embedder(self) -> Embedder:
        return self

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        if new := [text for text in texts if text not in self.vectors]:
            if (embedder := super().embedder) is None:
                raise SystemExit("The default embedder is needed.")
            self.vectors.update(zip(new, embedder.embed_passages(new), strict=True))
        return np.array([self.vectors[text] for text in texts])

    # The default embedder treats both alike.
    embed_queries = embed_examples = embed_passages


def examples_of(replies: Sequence[Reply], encoders: Encoders) -> Iterator[Example]:
    checks: dict[str, tuple[LocalCheck, list[Passage]]] = {}
    for reply in replies:
        passages = [Passage(n, hit) for n, hit in enumerate(reply.evidence.hits, 1)]
        checks.setdefault(reply.question, (LocalCheck(reply.question, passages, encoders), passages))
    chance = random.Random(0)
    for reply in replies:
        fold = zlib.crc32(reply.question.encode()) % FOLDS
        false = [claim for text in reply.false for claim in read_draft(text)]
        for claim in false or counted_claims(reply.reply):
            numbers = claim.cited or claim.nearby
            if claim.form == "code" or (false and numbers):
                continue
            check, passages = checks[reply.question]
            trials = [
                ("false" if false else "true", check, [p for p in passages if p.n in numbers] or passages)
            ]
            if numbers:
                other, others = checks[chance.choice([each for each in checks if each != reply.question])]
                trials.append(("unrelated", other, chance.sample(others, min(len(numbers), len(others)))))
            for label, each, pool in trials:
                best = max(each.matches(claim.text, pool), key=lambda match: sum(match.features))
                yield Example(fold, label, bool(numbers), best.same_language, best.features)


def regression(features: Floats, is_true: Floats) -> Floats:
    """Newton's method with a small ridge. The intercept is dropped, since the thresholds take its place."""
    x = np.column_stack([features, np.ones(len(features))])
    weights = np.zeros(x.shape[1])
    for _ in range(30):
        p = 1 / (1 + np.exp(-x @ weights))
        curvature = (x.T * p * (1 - p)) @ x + 0.3 * np.eye(len(weights))
        weights += np.linalg.solve(curvature, x.T @ (is_true - p) - 0.3 * weights)
    return weights[:-1]


def fit(examples: Sequence[Example], same_language: bool, embedder: bool) -> tuple[Floats, float, float]:
    features = np.array([each.features for each in examples]) * [embedder or f != "cosine" for f in FEATURES]
    is_true, cited = np.array([[each.label == "true", each.cited] for each in examples]).T
    used = ~cited if same_language else cited
    weights = regression(features[used], is_true[used])
    scores = features @ weights
    if_cited = np.quantile(scores[is_true & cited], 1 - KEPT[same_language, True])
    otherwise = np.quantile(scores[is_true & used], 1 - KEPT[same_language, False])
    # A claim that has nothing in common with its chunk must never pass.
    return weights, max(float(if_cited), -np.inf if embedder else 0.01), float(otherwise)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--cache", type=Path, help="a file for the vectors")
    options = parser.parse_args()
    encoders = CachedEncoders(options.cache)
    examples = [each for path in options.sets for each in examples_of(read_replies(path), encoders)]
    if options.cache:
        options.cache.write_bytes(pickle.dumps(encoders.vectors))
    for same_language, embedder in ((True, True), (True, False), (False, True), (False, False)):
        group = [each for each in examples if each.same_language == same_language]
        passed: dict[tuple[str, bool], list[bool]] = {}
        for fold in range(FOLDS):
            weights, *least = fit([each for each in group if each.fold != fold], same_language, embedder)
            for each in (each for each in group if each.fold == fold):
                passes = np.dot(weights, each.features) >= least[not each.cited]
                passed.setdefault((each.label, each.cited), []).append(passes)
        for (label, cited), flags in sorted(passed.items()):
            print(
                f"# {label}, {'with' if cited else 'no'} markers: {np.mean(flags):.3f} of {len(flags)} pass"
            )
        weights, *least = fit(group, same_language, embedder)
        row = (tuple(round(float(weight), 2) for weight in weights), *(round(each, 2) for each in least))
        print(f"({same_language}, {embedder}): {row},")


if __name__ == "__main__":
    main()
