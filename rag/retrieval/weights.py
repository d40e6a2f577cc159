"""The one table of weights. scripts/bench/fit_weights.py writes it, and docs/retrieval.md explains it."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Literal

Features = Mapping[str, float]
# The ranker, and the gates before a model and before a quotation.
Model = Literal["rank", "plausible", "answer"]

WEIGHTS_FILE = Path(__file__).with_name("weights.json")


@cache
def weights() -> dict[Model, dict[str, float]]:
    table: dict[Model, dict[str, float]] = json.loads(WEIGHTS_FILE.read_text(encoding="utf-8"))
    return table


def weigh(model: Model, features: Features) -> float:
    """The weighted sum, in log-odds. A gate is passed above 0."""
    table = weights()[model]
    return table.get("bias", 0.0) + sum(table.get(name, 0.0) * value for name, value in features.items())
