"""The one table of weights. scripts/bench/fit_weights.py writes it, and docs/retrieval.md explains it."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Literal

from istok.rag.encoders.loading import Encoders

Features = Mapping[str, float]
Model = Literal["first_stage", "reranked", "plausible", "support", "excerpt", "answer", "context", "variety"]
# With fewer encoders, the features that are left must count for more.
Profile = Literal["reranker", "embedder", "keywords"]

WEIGHTS_FILE = Path(__file__).with_name("weights.json")


@cache
def weights() -> dict[Profile, dict[Model, dict[str, float]]]:
    table: dict[Profile, dict[Model, dict[str, float]]] = json.loads(WEIGHTS_FILE.read_text(encoding="utf-8"))
    return table


def profile_of(encoders: Encoders) -> Profile:
    return "reranker" if encoders.reranker else "embedder" if encoders.embedder else "keywords"


def weigh(profile: Profile, model: Model, features: Features) -> float:
    """The weighted sum, in log-odds. A gate is passed above 0."""
    table = weights()[profile][model]
    return table.get("bias", 0.0) + sum(table.get(name, 0.0) * value for name, value in features.items())
