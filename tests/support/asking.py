"""A base filled from files' text, and its answers with no model and no agents."""

from istok.rag.answers.quoting.answer import quoted_answer
from istok.rag.base import open_base
from istok.rag.retrieval.evidence import gather_evidence
from istok.rag.understanding.message import understand
from istok.rag.values import Scope, Turn
from tests.support.evidence import assert_sound


def chat(*texts):
    return [Turn("assistant" if at % 2 else "user", text) for at, text in enumerate(texts)]


def ask(question, *, style="engineering", history=(), scope=Scope()):  # noqa: B008 - frozen
    base = open_base()
    query = understand(base, question, mode="rag", scope=scope, history=history).query
    evidence = gather_evidence(base, query, scope=scope)
    answer = quoted_answer(question, evidence, mode="rag", style=style, encoders=base.encoders)
    assert_sound(answer, evidence)
    return answer


def first_source(question, **options):
    """The file that the answer quotes first; None for the refusal."""
    answer = ask(question, **options)
    return (
        min(answer.citations, key=lambda each: answer.answer.index(f"[{each.n}]")).source
        if answer.found
        else None
    )


def context_of(question, **options):
    return gather_evidence(open_base(), question, **options).hits
