"""A metric for `adk eval` that looks for an answer's facts and leaves its wording free."""

from google.adk.evaluation.eval_case import Invocation
from google.adk.evaluation.eval_metrics import EvalMetric, EvalStatus
from google.adk.evaluation.evaluator import EvaluationResult, PerInvocationResult


def holds_the_facts(
    metric: EvalMetric, actual: list[Invocation], expected: list[Invocation] | None, scenario: object = None
) -> EvaluationResult:
    """A turn passes when the text of each of its rubrics stands in the reply, in any letter case."""
    results = []
    for got, wanted in zip(actual, expected or (), strict=True):
        parts = (got.final_response and got.final_response.parts) or ()
        reply = "".join(part.text or "" for part in parts).casefold()
        facts = [rubric.rubric_content.text_property or "" for rubric in wanted.rubrics or ()]
        score = sum(fact.casefold() in reply for fact in facts) / len(facts) if facts else None
        results.append(
            PerInvocationResult(
                actual_invocation=got, expected_invocation=wanted, score=score, eval_status=_status(score)
            )
        )
    scores = [result.score for result in results if result.score is not None]
    overall = sum(scores) / len(scores) if scores else None
    return EvaluationResult(
        overall_score=overall, overall_eval_status=_status(overall), per_invocation_results=results
    )


def _status(score: float | None) -> EvalStatus:
    if score is None:
        return EvalStatus.NOT_EVALUATED
    return EvalStatus.PASSED if score == 1 else EvalStatus.FAILED
