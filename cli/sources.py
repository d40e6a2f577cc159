"""The commands that fill the base and look after it: ingest, sync, forget, status and reindex."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from istok.cli.output import json_option, show, show_json, show_warnings

if TYPE_CHECKING:
    from istok.rag.ingest.report import IngestReport
    from istok.rag.ingest.upkeep import SourceState
    from istok.rag.store.browsing.contents import Problem
    from istok.rag.values import Feature

_PROBLEMS_SHOWN = 50


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--ref", help="The git branch, tag or commit to read, in place of the default branch.")
@click.option(
    "--as", "alias", metavar="gitlab://GROUP/REPO", help="Cite a local clone under its GitLab name."
)
@click.option("--issues/--no-issues", default=None, help="Read GitLab's issues too. This is remembered.")
@click.option("--merge-requests/--no-merge-requests", default=None, help="The same for merge requests.")
@click.option("--wiki/--no-wiki", default=None, help="The same for wiki pages.")
@json_option
def ingest(
    sources: tuple[str, ...],
    ref: str | None,
    alias: str | None,
    issues: bool | None,
    merge_requests: bool | None,
    wiki: bool | None,
    as_json: bool,
) -> None:
    """Add or update a path, a git address, gitlab://GROUP[/REPO], confluence://SPACE or nextcloud://PATH."""
    from istok.rag.base import open_base
    from istok.rag.ingest import sync as ingesting

    given: dict[Feature, bool | None] = {"issues": issues, "merge_requests": merge_requests, "wiki": wiki}
    features = {feature: is_on for feature, is_on in given.items() if is_on is not None}
    with _resumable():
        _finish(ingesting.ingest(open_base(), sources, ref=ref, alias=alias, features=features), as_json)


@click.command()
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
    from istok.rag.base import open_base
    from istok.rag.ingest import sync as ingesting

    with _resumable():
        _finish(ingesting.sync(open_base(), confirmed), as_json)


@click.command()
@click.argument("source")
@click.option(
    "--purge", is_flag=True, help="Also erase the text that old answers cite, and every trace on disk."
)
@json_option
def forget(source: str, purge: bool, as_json: bool) -> None:
    """Remove a source, or a folder or a file in one, from the base."""
    from istok.rag.base import open_base
    from istok.rag.ingest import forget as forgetting

    with _resumable():
        report = forgetting.forget(open_base(), source, purge=purge)
    show_warnings(report.warnings)
    if as_json:
        show_json(report.model_dump(mode="json"))
        return
    show(f"{'Purged' if purge else 'Forgot'} {report.source}: {_count(report.removed, 'document')} removed.")
    if report.left_out_of:
        show(f"Syncs of {report.left_out_of} leave it out until you ingest it again.")
    if report.cited_chunks:
        fate = "erased" if purge else "kept as their evidence (--purge erases it)"
        show(f"Cited by old answers and {fate}: {_count(report.cited_chunks, 'chunk')}.")


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show the sources, the size of the base and every file that failed or was skipped."""
    from istok.rag.base import open_base
    from istok.rag.ingest import upkeep

    state = upkeep.status(open_base())
    if as_json:
        show_json(state.model_dump(mode="json"))
        return
    show(f"Base:    {state.database}")
    show(f"Holds:   {_count(state.documents, 'document')}, {_count(state.chunks, 'chunk')}")
    made_with = f" ({state.embedder})" if state.embedder else ""
    pending = f"; {state.vectors_pending:,} to go, which `istok sync` makes" if state.vectors_pending else ""
    show(f"Vectors: {state.vectors:,}{made_with}{pending}")
    show(f"Model:   {state.model or 'none, so answers are quoted'}")
    show("Sources:" if state.sources else "There are no sources yet: add one with `istok ingest SOURCE`.")
    for source in state.sources:
        _show_source(source)
    for uri in state.left_out:
        show(f"Left out: {uri}")
    _show_files("Problems:", state.problems, most=None)
    _show_files("Skipped:", state.skipped, most=None)


@click.command()
@json_option
def reindex(as_json: bool) -> None:
    """Rebuild the keyword and vector indexes from the stored text."""
    from istok.rag.base import open_base
    from istok.rag.ingest import upkeep

    with _resumable():
        report = upkeep.reindex(open_base())
    show_warnings(report.warnings)
    if as_json:
        show_json(report.model_dump(mode="json"))
    else:
        show(f"Reindexed {_count(report.chunks, 'chunk')}; {report.chunks_embedded:,} had to be embedded.")
        _show_files("Problems:", report.problems)
    sys.exit(1 if report.problems else 0)


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, ImportError) as error:
        # A native library that is interrupted while it loads reports that as an ImportError.
        if "KeyboardInterrupt" not in f"{error!r} {error.__cause__!r}":
            raise
        show("\nInterrupted. What was done is kept: run the command again to finish.", stderr=True)
        sys.exit(1)


def _finish(report: "IngestReport", as_json: bool) -> None:
    show_warnings(report.warnings)
    if as_json:
        show_json(report.model_dump(mode="json"))
    else:
        show(
            f"{report.added:,} added, {report.updated:,} updated, {report.unchanged:,} unchanged, "
            f"{report.removed:,} removed, {report.skipped:,} skipped, {report.failed:,} failed; "
            f"{_count(report.chunks_embedded, 'chunk')} embedded."
        )
        if report.commits:
            show(f"History: {_count(report.commits, 'new commit')}.")
        if report.skipped:
            reasons = sorted(report.skipped_by_reason.items(), key=lambda item: (-item[1], item[0]))
            show("Skipped: " + ", ".join(f"{reason} ({count:,})" for reason, count in reasons))
        _show_list("Secrets were masked in:", report.with_secrets)
        _show_files("Problems:", report.problems)
    sys.exit(1 if report.problems else 0)


def _show_source(source: "SourceState") -> None:
    clone = f" from {source.location}" if source.location != source.uri else ""
    show(f"  {source.uri}{f' at {source.ref}' if source.ref else ''}{clone}")
    synced = (
        f", synced {source.synced_at.astimezone():%Y-%m-%d %H:%M}"
        if source.synced_at
        else ", never synced to the end"
    )
    show(f"    {_count(source.documents, 'document')}, {_count(source.chunks, 'chunk')}{synced}")
    if source.problem_count or source.skipped_count:
        show(f"    {source.problem_count:,} failed or read in part, {source.skipped_count:,} skipped")
    if source.state == "unfinished":
        show("    Unfinished: it is being synced, or `istok sync` or `istok serve` will finish it")
    elif source.error:
        show(f"    Problem: {source.error}")


def _show_files(heading: str, files: "Sequence[Problem]", most: int | None = _PROBLEMS_SHOWN) -> None:
    _show_list(heading, [f"{file.uri}: {file.reason}" for file in files], most)


def _show_list(heading: str, lines: Sequence[str], most: int | None = _PROBLEMS_SHOWN) -> None:
    if lines:
        show("\n  ".join([heading, *lines[:most]]))
    if most and len(lines) > most:
        show(f"  and {len(lines) - most:,} more, which --json lists")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


COMMANDS: list[click.Command] = [ingest, sync, forget, status, reindex]
