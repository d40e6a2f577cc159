"""Moves the fitted ranking weights towards what `search` is measured by: a right file first, and among five.

A regression makes the right chunk likely, and is pulled about by the questions that no weights can get right.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from istok.rag.evaluation.scoring import is_named
from istok.rag.retrieval.ranking import Ranking
from istok.rag.retrieval.weights import weights
from scripts.bench.fitting_data import Case

Floats = NDArray[np.float64]

CHUNKS = 60
# In log-odds: a lead of this size counts as most of a win, so that no single question decides.
SOFTNESS = 0.3
# What it costs to halve or double one weight, in shares of the questions.
COST_OF_A_CHANGE = 0.002


def polish_ranking(rankings: Sequence[tuple[Case, Ranking]]) -> None:
    first, second = (weights()["reranker"][model] for model in ("first_stage", "reranked"))
    names = [(first, name) for name in first] + [(second, name) for name in second if name != "first_stage"]
    values = np.zeros((len(rankings), CHUNKS, len(names)))
    # Each chunk's file, as the place of that file's first chunk. Unused places stay far below all others.
    files = np.tile(np.arange(CHUNKS), (len(rankings), 1))
    right, padding = np.zeros((len(rankings), CHUNKS), bool), np.full((len(rankings), CHUNKS), -99.0)
    for row, (case, ranking) in enumerate(rankings):
        places: dict[str, int] = {}
        for at, each in enumerate(ranking.best_first[:CHUNKS]):
            own, document = each.reranked_features(), each.candidate.hit.document
            values[row, at] = [
                second["first_stage"] * each.features[name] if table is first else own.get(name, 0.0)
                for table, name in names
            ]
            files[row, at], padding[row, at] = places.setdefault(document.uri, at), 0.0
            right[row, at] = any(is_named(document, source) for source in case.question.sources)
    importance = np.array([case.weight for case, _ in rankings])
    start = np.array([table[name] for table, name in names])
    rows = np.arange(len(rankings))[:, None]

    def merit(factors: Floats) -> float:
        by_file = np.full(files.shape, -99.0)
        np.maximum.at(by_file, (rows, files), values @ (start * factors) + padding)
        best = np.where(right, by_file, -99.0).max(axis=1)
        rivals = np.sort(np.where(right, -99.0, by_file), axis=1)[:, [-1, -5]]
        wins = 1 + np.tanh((best[:, None] - rivals) / (2 * SOFTNESS))
        change = COST_OF_A_CHANGE * np.sum(np.log2(factors) ** 2)
        return float(np.average(wins.mean(axis=1), weights=importance) - change)

    factors = np.ones(len(names))
    for step in (1.5, 1.5, 1.25, 1.25, 1.1):
        for moved in np.eye(len(names)):
            factors = max((factors * step ** (way * moved) for way in (0, 1, -1)), key=merit)
    for (table, name), weight in zip(names, start * factors, strict=True):
        table[name] = round(float(weight), 2)
