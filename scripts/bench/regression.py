"""A ridge regression that chooses among options by their named features, fitted by Newton's method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Features = Mapping[str, float]
Floats = NDArray[np.float64]
_STEPS = 12
_RIDGE = 0.3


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


def fit(choices: Sequence[Choice]) -> dict[str, float]:
    """The weights under which the right options are likeliest."""
    problem = _Problem(choices)
    weights = problem.solve(problem.importance, np.ones(len(problem.names), bool))
    return {name: round(float(weight), 2) for name, weight in zip(problem.names, weights, strict=True)}


def report(title: str, choices: Sequence[Choice]) -> None:
    """Each group is measured with weights from the others."""
    problem, groups = _Problem(choices), np.array([each.group for each in choices])

    def left_out(kept: NDArray[np.bool_]) -> Floats:
        chances = np.zeros(len(choices))
        for group in set(groups):
            weights = problem.solve(problem.importance * (groups != group), kept)
            chances[groups == group] = problem.chances(weights)[1][groups == group]
        return chances

    everything = left_out(np.ones(len(problem.names), bool))
    print(f"{title}: the mean chance of a right choice in a set that was left out")
    for group in dict.fromkeys(groups):
        print(f"  {group:28} {everything[groups == group].mean():.2f}")
    print("The loss without each feature, with its standard error")
    for name in problem.names:
        losses = np.log(everything / left_out(np.array(problem.names) != name)) * problem.importance
        print(f"  {name:28} {losses.sum():6.1f} ± {losses.std() * len(losses) ** 0.5:.1f}")


class _Problem:
    def __init__(self, choices: Sequence[Choice]) -> None:
        options, sizes = (
            [option for each in choices for option in each.options],
            [len(each.options) for each in choices],
        )
        self.names = sorted(set().union(*options))
        self.importance = np.array([each.weight for each in choices])
        self._table = np.array([[option.get(name, 0.0) for name in self.names] for option in options], float)
        self._starts, self._owner = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(choices)), sizes)
        self._right = np.concatenate([each.right for each in choices])
        self._start = np.zeros(len(self.names))

    def chances(self, weights: Floats) -> tuple[Floats, Floats]:
        """Of each option, and of a right option in each choice."""
        scores = self._table @ weights
        odds = np.exp(np.maximum(scores - np.maximum.reduceat(scores, self._starts)[self._owner], -200))
        chance = odds / np.add.reduceat(odds, self._starts)[self._owner]
        return chance, np.add.reduceat(chance * self._right, self._starts)

    def solve(self, importance: Floats, kept: NDArray[np.bool_]) -> Floats:
        table, owner, weights = self._table * kept, self._owner, self._start * kept
        for _ in range(_STEPS):
            chance, of_right = self.chances(weights)
            slope = (
                table.T @ ((chance * self._right / of_right[owner] - chance) * importance[owner])
                - _RIDGE * weights
            )
            centred = table - np.add.reduceat(table * chance[:, None], self._starts)[owner]
            curvature = (centred.T * chance * importance[owner]) @ centred + _RIDGE * np.eye(len(weights))
            step = np.linalg.solve(curvature, slope)
            weights = weights + step / max(1.0, float(np.abs(step).max()) / 2)
            if np.abs(step).max() < 0.02:
                break
        # The next fit is of nearly the same data.
        self._start = weights if kept.all() else self._start
        return weights
