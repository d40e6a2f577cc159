"""What this process has done, for Prometheus. No label holds a question or a user."""

from prometheus_client import CollectorRegistry, Counter, Histogram

# From a keyword search to the default time limit of a question.
_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 300)

# Istok's own, so that a program which embeds Istok keeps the default registry to itself.
REGISTRY = CollectorRegistry()

QUESTIONS = Counter("istok_questions", "Messages, by how they ended.", ["mode", "outcome"], registry=REGISTRY)
QUESTION_SECONDS = Histogram(
    "istok_question_seconds",
    "The time from a message to its end.",
    ["mode"],
    buckets=_SECONDS,
    registry=REGISTRY,
)
STAGE_SECONDS = Histogram(
    "istok_stage_seconds",
    "The time of one stage of an answer.",
    ["stage"],
    buckets=_SECONDS,
    registry=REGISTRY,
)
MODEL_CALLS = Counter(
    "istok_model_calls",
    "Requests to a language model, retries included.",
    ["model", "outcome"],
    registry=REGISTRY,
)
MODEL_TOKENS = Counter(
    "istok_model_tokens", "Tokens, as the model's server counts them.", ["model", "kind"], registry=REGISTRY
)
