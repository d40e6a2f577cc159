"""`istok eval`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from istok.cli.output import json_option, show, show_json, show_warnings

if TYPE_CHECKING:
    from istok.rag.evaluation.scoring import SetReport

_FOLDER = click.Path(file_okay=False, path_type=Path)
_COLUMNS = {
    "set": "name",
    "questions": "questions",
    "hit@1": "hit_at_1",
    "hit@5": "hit_at_5",
    "MRR": "mrr",
    "answered": "answered",
    "refused": "refused",
    "to model": "reach_model",
    "in quote": "quote_holds_answer",
    "median ms": "search_median_ms",
    "p95 ms": "search_p95_ms",
}


@click.command("eval")
@click.argument("sets", metavar="SET...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--corpus", type=_FOLDER, help="The documents for a set that has none of its own.")
@click.option("--own-base", is_flag=True, help="Ask your own knowledge base, and ingest nothing.")
@click.option(
    "--keep", type=_FOLDER, help="Keep the scratch bases here, so that the next run embeds nothing."
)
@click.option("--misses", is_flag=True, help="List the questions that went wrong.")
@json_option
def evaluate_sets(
    sets: Sequence[Path], corpus: Path | None, own_base: bool, keep: Path | None, misses: bool, as_json: bool
) -> None:
    """Measure search, refusals and speed on question sets, with no LLM.

    SET is a folder with questions.jsonl and a corpus, or a questions file. Each line of the questions is
    {"question": "...", "sources": ["path/of/the/file.md"]}; with no sources, the right reply is a refusal.
    """
    from istok.rag.evaluation.running import evaluate
    from istok.rag.evaluation.sets import read_questions

    if own_base and (corpus or keep):
        raise click.UsageError("--own-base ingests nothing, so it takes neither --corpus nor --keep.")
    # A fault in the last set should not cost the time of all the others.
    for question_set in sets:
        read_questions(question_set)
    reports = [evaluate(each, corpus=corpus, keep=keep, own_base=own_base) for each in sets]
    if as_json:
        show_json({"sets": [report.model_dump(exclude=None if misses else {"misses"}) for report in reports]})
        return
    _show_table(reports)
    for report in reports:
        for miss in report.misses if misses else ():
            show(f"\n{report.name}: {miss.problem}\n  {miss.question}")
            show(
                f"  expected: {', '.join(miss.expected) or 'a refusal'}\n"
                f"  found: {', '.join(miss.found) or 'nothing'}"
            )
        show_warnings(f"{report.name}: {warning}" for warning in report.warnings)


def _show_table(reports: Sequence["SetReport"]) -> None:
    def cell(field: str, value: object) -> str:
        if isinstance(value, float):
            return f"{value:.0f}" if field.endswith("_ms") else f"{value:.3f}"
        return "-" if value is None else str(value)

    rows = [list(_COLUMNS), *([cell(f, getattr(report, f)) for f in _COLUMNS.values()] for report in reports)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures in rows:
        show("  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]))


COMMANDS: list[click.Command] = [evaluate_sets]
