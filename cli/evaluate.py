"""`istok eval`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from istok.cli.output import json_option, show_result, show_warnings
from istok.config.environment import current_settings
from istok.rag.values import Answer

if TYPE_CHECKING:
    from istok.rag.evaluation.replies import RepliesReport
    from istok.rag.evaluation.scoring import SetReport
    from istok.rag.evaluation.sets import Question

_FOLDER = click.Path(file_okay=False, path_type=Path)
_HEADINGS = {
    "questions": "questions",
    "hit_at_1": "hit@1",
    "hit_at_5": "hit@5",
    "mrr": "MRR",
    "answered": "answered",
    "refused": "refused",
    "reach_model": "to model",
    "quote_holds_answer": "in quote",
    "search_median_ms": "median ms",
    "search_p95_ms": "p95 ms",
}
_EVIDENCE_COLUMNS = ("questions", "context", "quoted", "misled")
_REPLY_COLUMNS = ("replies", "false_sentences", "stopped", "true_sentences", "kept", "whole")


@click.command("eval")
@click.argument("sets", metavar="SET...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--corpus", type=_FOLDER, help="The documents for a set that has none of its own.")
@click.option("--own-base", is_flag=True, help="Ask your own knowledge base, and ingest nothing.")
@click.option(
    "--keep", type=_FOLDER, help="Keep the scratch bases here, so that the next run embeds nothing."
)
@click.option("--with-model", is_flag=True, help="Also ask the configured model every question.")
@click.option("--misses", is_flag=True, help="List the questions or sentences that went wrong.")
@click.option(
    "--cases",
    type=click.File("w", encoding="utf-8", lazy=False),
    metavar="FILE",
    help="Write each case's Answer to FILE as a line of JSON, in order.",
)
@json_option
def evaluate_sets(
    sets: Sequence[Path], with_model: bool, misses: bool, cases: TextIO | None, as_json: bool, **where: Any
) -> None:
    """Measure search, refusals and speed on question sets. Only --with-model calls an LLM.

    SET is a folder with questions.jsonl and a corpus, or a questions file. Each line of the questions is
    {"question": "...", "sources": ["path/of/the/file.md"]}; with no sources, the right reply is a refusal.
    "evidence" may list the exact texts that a full answer rests on, and "kind" may label the question.

    A SET with replies.jsonl measures the check of a model's text instead, and calls the reviewer if one is
    set. Each line is {"question", "passages": [{"path", "text"}], "reply", "false": [its false sentences]}.
    """
    from istok.rag.evaluation.replies import RepliesReport, are_replies, read_replies
    from istok.rag.evaluation.scoring import evaluate
    from istok.rag.evaluation.sets import read_questions

    if where["own_base"] and (where["corpus"] or where["keep"]):
        raise click.UsageError("--own-base ingests nothing, so it takes neither --corpus nor --keep.")
    ask = _model_asker() if with_model else None
    # A fault in the last set should not cost the time of all the others.
    for each in sets:
        (read_replies if are_replies(each) else read_questions)(each)

    def measure(path: Path) -> "SetReport | RepliesReport":
        if not are_replies(path):
            return evaluate(path, ask=ask, **where)
        from istok.cli.evaluate_replies import evaluate_replies

        return evaluate_replies(path)

    reports = [measure(each) for each in sets]
    if cases:
        cases.writelines(f"{answer.model_dump_json()}\n" for report in reports for answer in report.cases)
    questions = [report for report in reports if not isinstance(report, RepliesReport)]
    replies = (_reply_lines(report, misses) for report in reports if isinstance(report, RepliesReport))
    dumped = [report.model_dump(exclude=None if misses else {"misses"}) for report in reports]
    show_result({"sets": dumped}, chain(_question_lines(questions, misses), *replies), as_json)
    show_warnings(f"{report.name}: {warning}" for report in reports for warning in report.warnings)


def _model_asker() -> "Callable[[Question], Answer]":
    from istok.agents.asking import answer
    from istok.rag.providers.models import chat_provider

    if chat_provider(current_settings()) is None:
        raise click.UsageError(
            "--with-model needs a model: set GOOGLE_API_KEY, OPENAI_API_KEY or ISTOK_MODEL."
        )
    return lambda question: answer(question.question, history=question.history)


def _reply_lines(report: "RepliesReport", misses: bool) -> Iterator[str]:
    yield f"{report.name}: ISTOK_CHECK={report.check}"
    yield _table("kind", _REPLY_COLUMNS, [("all", report), *report.by_kind.items()])
    yield from (f"\n{miss.id}: {miss.problem}\n  {miss.sentence}" for miss in report.misses if misses)


def _question_lines(reports: Sequence["SetReport"], misses: bool) -> Iterator[str]:
    if reports:
        yield _table("set", list(_HEADINGS), [(report.name, report) for report in reports])
    for report in reports:
        if report.misled is not None:
            yield "\n" + _table(report.name, _EVIDENCE_COLUMNS, [("all", report), *report.by_kind.items()])
            if report.answer_median_chars is not None:
                yield f"The median answer has {report.answer_median_chars:.0f} characters with its quotes."
        if shares := report.with_model:
            yield "\n" + _table("with the model", list(dict(shares)), [(report.name, shares)])
        for miss in report.misses if misses else ():
            yield f"\n{report.name}: {miss.problem}\n  {miss.question}"
            yield f"  expected: {', '.join(miss.expected) or 'a refusal'}"
            yield f"  found: {', '.join(miss.found) or 'nothing'}"


def _cell(figures: Iterable[tuple[str, object]], field: str) -> str:
    value = dict(figures)[field]
    if isinstance(value, float):
        return f"{value:.0f}" if field.endswith(("_ms", "_sent")) else f"{value:.3f}"
    return "-" if value is None else str(value)


def _table(corner: str, fields: Sequence[str], body: Iterable[tuple[str, Any]]) -> str:
    rows = [[corner, *(_HEADINGS.get(field, field.replace("_", " ")) for field in fields)]]
    rows += [[name, *(_cell(figures, field) for field in fields)] for name, figures in body]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = ([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])] for name, *figures in rows)
    return "\n".join(map("  ".join, aligned))
