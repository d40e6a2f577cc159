"""The commands that fill the base and look after it: ingest, sync, forget, status, gaps and reindex."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from istok.cli.output import base, json_option, show, show_result, show_warnings
from istok.config.environment import parse_duration

if TYPE_CHECKING:
    from istok.rag.gaps.report import Gap
    from istok.rag.ingest.report import IngestReport
    from istok.rag.ingest.upkeep import ReindexReport, SourceState
    from istok.rag.store.browsing import Problem

_PROBLEMS_SHOWN = 50
_OUTCOMES = ("added", "updated", "unchanged", "removed", "skipped", "failed")


class _Resumable(click.Command):
    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except (KeyboardInterrupt, ImportError) as error:
            # A native library that is interrupted while it loads reports that as an ImportError.
            if "KeyboardInterrupt" not in f"{error!r} {error.__cause__!r}":
                raise
            show("\nInterrupted. What was done is kept: run the command again to finish.", stderr=True)
            sys.exit(1)


@click.command(cls=_Resumable)
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--ref", help="The git branch, tag or commit to read, in place of the default branch.")
@click.option(
    "--as", "alias", metavar="gitlab://GROUP/REPO", help="Cite a local clone under its GitLab name."
)
@click.option("--issues/--no-issues", default=None, help="Read GitLab's issues too. This is remembered.")
@click.option("--merge-requests/--no-merge-requests", default=None, help="The same for merge requests.")
@click.option("--wiki/--no-wiki", default=None, help="The same for wiki pages.")
@json_option
def ingest(sources: tuple[str, ...], ref: str | None, alias: str | None, as_json: bool, **given: Any) -> None:
    """Add or update a path, a git address, gitlab://GROUP[/REPO], confluence://SPACE or nextcloud://PATH."""
    from istok.rag.ingest import sync as ingesting

    features: Any = {feature: is_on for feature, is_on in given.items() if is_on is not None}
    report = ingesting.ingest(base(), sources, ref=ref, alias=alias, features=features)
    _finish(report, ingest_lines(report), as_json)


@click.command(cls=_Resumable)
@click.option(
    "--confirm-deletion",
    "confirmed",
    metavar="FOLDER",
    multiple=True,
    help="Remove the documents that are gone from this folder or source, however many they are.",
)
@json_option
def sync(confirmed: tuple[str, ...], as_json: bool) -> None:
    """Update every source that has been ingested."""
    from istok.rag.ingest import sync as ingesting

    report = ingesting.sync(base(), confirmed)
    _finish(report, ingest_lines(report), as_json)


@click.command(cls=_Resumable)
@click.argument("source")
@click.option(
    "--purge", is_flag=True, help="Also erase the text that old answers cite, and every trace on disk."
)
@json_option
def forget(source: str, purge: bool, as_json: bool) -> None:
    """Remove a source, or a folder or a file in one, from the base."""
    from istok.rag.ingest import forget as forgetting

    report = forgetting.forget(base(), source, purge=purge)
    verb = "Purged" if purge else "Forgot"
    lines = [f"{verb} {report.source}: {_count(report.removed, 'document')} removed."]
    if report.left_out_of:
        lines.append(f"Syncs of {report.left_out_of} leave it out until you ingest it again.")
    if report.cited_chunks:
        fate = "erased" if purge else "kept as their evidence (--purge erases it)"
        lines.append(f"Cited by old answers and {fate}: {_count(report.cited_chunks, 'chunk')}.")
    show_warnings(report.warnings)
    show_result(report, lines, as_json)


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show the sources, the size of the base and every file that failed or was skipped."""
    from istok.rag.ingest import upkeep

    state = upkeep.status(base())
    made_with = f" ({state.embedder})" if state.embedder else ""
    pending = f"; {state.vectors_pending:,} to go, which `istok sync` makes" if state.vectors_pending else ""
    lines = [
        f"Base:    {state.database}",
        f"Holds:   {_count(state.documents, 'document')}, {_count(state.chunks, 'chunk')}",
        f"Vectors: {state.vectors:,}{made_with}{pending}",
        f"Model:   {state.model or 'none, so answers are quoted'}",
        "Sources:" if state.sources else "There are no sources yet: add one with `istok ingest SOURCE`.",
        *(line for source in state.sources for line in _source_lines(source)),
        *(f"Left out: {uri}" for uri in state.left_out),
        *_listed("Problems:", state.problems, most=None),
        *_listed("Skipped:", state.skipped, most=None),
    ]
    show_result(state, lines, as_json)


@click.command(cls=_Resumable)
@json_option
def reindex(as_json: bool) -> None:
    """Rebuild the keyword and vector indexes from the stored text."""
    from istok.rag.ingest import upkeep

    report = upkeep.reindex(base())
    summary = f"Reindexed {_count(report.chunks, 'chunk')}; {report.chunks_embedded:,} had to be embedded."
    _finish(report, [summary], as_json)


@click.command("gaps")
@click.option("--since", default="30d", show_default=True, metavar="TIME", help="How far back to look.")
@json_option
def show_gaps(since: str, as_json: bool) -> None:
    """List the chats' refused and badly rated questions, grouped by meaning."""
    from istok.rag.gaps.report import MAX_QUESTIONS, gap_report

    report = gap_report(base(), parse_duration(since))
    none = f"No question in the service's chats was refused or badly rated in the last {since}."
    show_result(report, ["\n\n".join(map(_described, report.gaps)) or none], as_json)
    if report.gaps and report.grouped_by == "terms":
        show_warnings(["There is no local embedder, so questions are grouped by their words alone."])
    if report.left_out:
        show_warnings([f"These are the latest {MAX_QUESTIONS:,} questions. Left out: {report.left_out:,}."])


def _finish(report: "IngestReport | ReindexReport", lines: Iterable[str], as_json: bool) -> None:
    show_warnings(report.warnings)
    show_result(report, [*lines, *_listed("Problems:", report.problems)], as_json)
    sys.exit(1 if report.problems else 0)


def ingest_lines(report: "IngestReport") -> Iterator[str]:
    counts = ", ".join(f"{dict(report)[outcome]:,} {outcome}" for outcome in _OUTCOMES)
    yield f"{counts}; {_count(report.chunks_embedded, 'chunk')} embedded."
    if report.commits:
        yield f"History: {_count(report.commits, 'new commit')}."
    if report.skipped:
        reasons = sorted(report.skipped_by_reason.items(), key=lambda item: (-item[1], item[0]))
        yield "Skipped: " + ", ".join(f"{reason} ({count:,})" for reason, count in reasons)
    yield from _listed("Secrets were masked in:", report.with_secrets)


def _source_lines(source: "SourceState") -> Iterator[str]:
    clone = f" from {source.location}" if source.location != source.uri else ""
    yield f"  {source.uri}{f' at {source.ref}' if source.ref else ''}{clone}"
    when = source.synced_at
    synced = f", synced {when.astimezone():%Y-%m-%d %H:%M}" if when else ", never synced to the end"
    yield f"    {_count(source.documents, 'document')}, {_count(source.chunks, 'chunk')}{synced}"
    if source.problem_count or source.skipped_count:
        yield f"    {source.problem_count:,} failed or read in part, {source.skipped_count:,} skipped"
    if source.state == "unfinished":
        yield "    Unfinished: it is being synced, or `istok sync` or `istok serve` will finish it"
    elif source.error:
        yield f"    Problem: {source.error}"


def _described(gap: "Gap") -> str:
    counts = {"asked": gap.count, "refused": gap.refused, "not helpful": gap.unhelpful, "users": gap.users}
    lines = [", ".join(f"{name}: {n}" for name, n in counts.items() if n) + f", last on {gap.last_asked}"]
    lines += [f"  {each.count} × {' → '.join([*each.context, each.text])}" for each in gap.questions]
    lines += [f"  Comment: {' '.join(comment.split())}" for comment in gap.comments]
    return "\n".join(lines)


def _listed(heading: str, files: "Sequence[Problem | str]", most: int | None = _PROBLEMS_SHOWN) -> list[str]:
    lines = [
        f"  {file}" if isinstance(file, str) else f"  {file.uri}: {file.reason}" for file in files[:most]
    ]
    if rest := len(files) - len(lines):
        lines.append(f"  and {rest:,} more, which --json lists")
    return [heading, *lines] if lines else []


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
