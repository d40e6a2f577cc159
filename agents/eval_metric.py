"""A metric for `adk eval` that looks for an answer's facts and leaves its wording free."""

import re
from statistics import fmean

from google.adk.evaluation.eval_case import Invocation
from google.adk.evaluation.eval_metrics import EvalMetric, EvalStatus
from google.adk.evaluation.evaluator import EvaluationResult, PerInvocationResult

from istok.agents.models import text_of
from istok.rag.answers.wording import REFUSAL, WORDING
from istok.rag.text.terms import is_identifier, terms, tokens

# Where to read on, markers and the numbers of a list's items all shift when a source is edited.
_LAST_SECTIONS = "|".join(name for each in WORDING.values() for name in (each.conclusion, each.sources))
_ENDING = re.compile(rf"^\*\*(?:{_LAST_SECTIONS})\*\*$", re.MULTILINE)
_REFERENCES = re.compile(r"\[\d+\]|\(источник: [^)\n]*\)|\w+://\S+#\S+|^\W*\d+\. ", re.MULTILINE)


def holds_the_facts(
    metric: EvalMetric, actual: list[Invocation], expected: list[Invocation] | None, scenario: object = None
) -> EvaluationResult:
    """A turn passes when its reply holds the text of each rubric or, with none, the saved reply's facts."""
    results = []
    for got, wanted in zip(actual, expected or (), strict=True):
        reply, saved = text_of(got.final_response), text_of(wanted.final_response)
        facts = [rubric.rubric_content.text_property or "" for rubric in wanted.rubrics or ()]
        held = [fact.casefold() in reply.casefold() for fact in facts] or [says_the_same(reply, saved)]
        scored = {"score": fmean(held), "eval_status": _status(fmean(held))}
        results.append(PerInvocationResult(actual_invocation=got, expected_invocation=wanted, **scored))
    overall = fmean(result.score or 0 for result in results)
    return EvaluationResult(
        overall_score=overall, overall_eval_status=_status(overall), per_invocation_results=results
    )


def says_the_same(reply: str, saved: str) -> bool:
    """Both refuse, or the reply has each number and identifier of the saved one, and half of its terms."""
    if REFUSAL in reply or REFUSAL in saved:
        return REFUSAL in reply and REFUSAL in saved
    reply, saved = (_REFERENCES.sub("", _ENDING.split(text, maxsplit=1)[0]) for text in (reply, saved))
    exact = {token for token in tokens(saved) if token[0].isdigit() or is_identifier(token)}
    wanted = set(terms(saved))
    return bool(saved) and exact <= set(tokens(reply)) and 2 * len(wanted & set(terms(reply))) >= len(wanted)


def _status(score: float) -> EvalStatus:
    return EvalStatus.PASSED if score == 1 else EvalStatus.FAILED
