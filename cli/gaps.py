"""The command that prints what the base lacks."""

from typing import TYPE_CHECKING

import click

from istok.cli.output import json_option, show, show_json, show_warnings

if TYPE_CHECKING:
    from istok.rag.gaps.report import Gap


@click.command("gaps")
@click.option("--since", default="30d", show_default=True, metavar="TIME", help="How far back to look.")
@json_option
def show_gaps(since: str, as_json: bool) -> None:
    """List the chats' refused and badly rated questions, grouped by meaning."""
    from istok.config.durations import parse_duration
    from istok.rag.base import open_base
    from istok.rag.gaps.report import MAX_QUESTIONS, gap_report

    period = parse_duration(since)
    report = gap_report(open_base(), period)
    if as_json:
        show_json(report.model_dump(mode="json"))
    else:
        none = f"No question in the service's chats was refused or badly rated in the last {since}."
        show("\n\n".join(map(_described, report.gaps)) or none)
    if report.gaps and report.grouped_by == "terms":
        show_warnings(["There is no local embedder, so questions are grouped by their words alone."])
    if report.left_out:
        show_warnings([f"These are the latest {MAX_QUESTIONS:,} questions. Left out: {report.left_out:,}."])


def _described(gap: "Gap") -> str:
    counts = {"asked": gap.count, "refused": gap.refused, "not helpful": gap.unhelpful, "users": gap.users}
    lines = [", ".join(f"{name}: {n}" for name, n in counts.items() if n) + f", last on {gap.last_asked}"]
    lines += [f"  {each.count} × {' → '.join([*each.context, each.text])}" for each in gap.questions]
    lines += [f"  Comment: {' '.join(comment.split())}" for comment in gap.comments]
    return "\n".join(lines)


COMMANDS = (show_gaps,)
