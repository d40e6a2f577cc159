"""Choose the thresholds that group gaps on one set of questions, and measure the shipped ones on two others.

python scripts/bench/gap_groups.py
"""

import random
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from istok.config.environment import current_settings
from istok.rag.encoders.loading import Embedder, Encoders
from istok.rag.gaps.report import LEAST_LIKENESS, Loanwords, groups_of
from istok.rag.text.language import language_of

_SETS = Path(__file__).parent / "gap_questions"
_ORDERS = 5
# A wrong merge hides a gap, while a missed one only lists it twice.
_LEAST_PRECISION = 0.85
_THRESHOLDS = [step / 40 for step in range(12, 37)]


def _pairs(groups: Iterable[Sequence[str]]) -> set[tuple[str, str]]:
    return {pair for group in groups for pair in combinations(sorted(group), 2)}


class _Set:
    def __init__(self, name: str, embedder: Embedder | None) -> None:
        lines = (_SETS / f"{name}.txt").read_text(encoding="utf-8").splitlines()
        gaps = [line.split(" | ") for line in lines if not line.startswith("#")]
        self.questions = [question for gap in gaps for question in gap]
        self.pairs = _pairs(gaps)
        respelled = list(map(Loanwords(self.questions).respelled, self.questions))
        self._vectors = embedder.embed_queries(respelled) if embedder else None

    def scores(self, least: float) -> tuple[float, float, float]:
        """Precision, recall and recall across languages of pairs, as means over orders of asking."""
        across = {pair for pair in self.pairs if language_of(pair[0]) != language_of(pair[1])}
        rows = []
        for seed in range(_ORDERS):
            order = random.Random(seed).sample(range(len(self.questions)), len(self.questions))
            vectors = None if self._vectors is None else self._vectors[order]
            found = _pairs(groups_of([self.questions[at] for at in order], vectors, least))
            right = len(found & self.pairs)
            rows.append(
                [right / (len(found) or 1), right / len(self.pairs), len(found & across) / len(across)]
            )
        precision, recall, recall_across = np.mean(rows, axis=0)
        return precision, recall, recall_across


def main() -> None:
    for method, embedder in (("meaning", Encoders(current_settings()).embedder), ("terms", None)):
        sets = {name: _Set(name, embedder) for name in ("tuning", "held-out", "look-alikes")}
        best = next(each for each in _THRESHOLDS if sets["tuning"].scores(each)[0] >= _LEAST_PRECISION)
        print(f"By {method}: the best threshold is {best}, and {LEAST_LIKENESS[method]} is shipped")
        for name, each in sets.items():
            precision, recall, across = each.scores(LEAST_LIKENESS[method])
            print(
                f"  {name}: {len(each.questions)} questions, {len(each.pairs)} pairs; precision "
                f"{precision:.2f}, recall {recall:.2f}, recall across languages {across:.2f}"
            )


if __name__ == "__main__":
    main()
