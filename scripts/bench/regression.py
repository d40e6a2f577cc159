"""Two small ridge regressions over named features, fitted by Newton's method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Features = Mapping[str, float]
_STEPS = 25


@dataclass(frozen=True)
class Choice:
    """Options of which some are right. A yes-or-no case is a choice between its features and none."""

    group: str
    options: Sequence[Features]
    right: Sequence[bool]
    weight: float = 1.0


def yes_or_no(group: str, features: Features, is_yes: bool, weight: float = 1.0) -> Choice:
    return Choice(group, [{**features, "bias": 1.0}, {}], [is_yes, not is_yes], weight)


def score(weights: Features, features: Features) -> float:
    return sum(weights.get(name, 0.0) * value for name, value in features.items())


def accuracy(weights: Features, choices: Sequence[Choice]) -> float:
    picks = (
        each.right[int(np.argmax([score(weights, option) for option in each.options]))] for each in choices
    )
    return float(np.average(list(picks), weights=[each.weight for each in choices]))


def fit(choices: Sequence[Choice], ridge: float, signs: Mapping[str, int]) -> dict[str, float]:
    """Weights under which the right options are likeliest. A weight that would defy its sign is left at 0."""
    names = sorted({name for each in choices for option in each.options for name in option})
    table = np.array(
        [[option.get(name, 0.0) for name in names] for each in choices for option in each.options]
    )
    kept = np.ones(len(names), bool)
    while True:
        weights = np.zeros(len(names))
        weights[kept] = _newton(table[:, kept].astype(float), choices, ridge)
        defiant = weights * [signs.get(name, 0) for name in names]
        if defiant.min() >= 0:
            return {
                name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True) if weight
            }
        kept[defiant.argmin()] = False


def _newton(table: NDArray[np.float64], choices: Sequence[Choice], ridge: float) -> NDArray[np.float64]:
    sizes = [len(each.options) for each in choices]
    starts, owner = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(choices)), sizes)
    right = np.concatenate([each.right for each in choices]).astype(float)
    importance = np.array([each.weight for each in choices])
    weights = np.zeros(table.shape[1])
    for _ in range(_STEPS):
        scores = table @ weights
        odds = np.exp(np.maximum(scores - np.maximum.reduceat(scores, starts)[owner], -200))
        chance = odds / np.add.reduceat(odds, starts)[owner]
        among_right = odds * right / np.add.reduceat(odds * right, starts)[owner]
        slope = table.T @ ((among_right - chance) * importance[owner]) - ridge * weights
        centred = table - np.add.reduceat(table * chance[:, None], starts)[owner]
        curvature = (centred.T * chance * importance[owner]) @ centred + ridge * np.eye(len(weights))
        step = np.linalg.solve(curvature, slope)
        weights += step / max(1.0, float(np.abs(step).max()) / 2)
    return weights
