"""What this process has done, for Prometheus. No label holds a question or a user."""

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Histogram

# From a keyword search to the default time limit of a question.
_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 300)

# Istok's own, so that a program which embeds Istok keeps the default registry to itself.
REGISTRY = CollectorRegistry()

_counter = partial(Counter, registry=REGISTRY)
_timer = partial(Histogram, buckets=_SECONDS, registry=REGISTRY)

QUESTIONS = _counter("istok_questions", "Messages, by how they ended.", ["mode", "outcome"])
QUESTION_SECONDS = _timer("istok_question_seconds", "The time from a message to its end.", ["mode"])
STAGE_SECONDS = _timer("istok_stage_seconds", "The time of one stage of an answer.", ["stage"])
MODEL_CALLS = _counter(
    "istok_model_calls", "Requests to a language model, with retries.", ["model", "outcome"]
)
MODEL_TOKENS = _counter("istok_model_tokens", "Tokens, as the model's server counts them.", ["model", "kind"])
