"""The commands that ask: search, grep, ask, analyze, web and map."""

import asyncio
import sys
import threading
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import click

from istok.cli.output import base, json_option, show, show_result, show_status, show_warnings
from istok.cli.sources import ingest_lines
from istok.rag.limits import DEFAULT_TOP_K, MAX_TOP_K
from istok.rag.processes import short_lived
from istok.rag.text.language import language_of
from istok.rag.values import Answer, Scope, Stage

source_option = click.option(
    "--source",
    "sources",
    multiple=True,
    metavar="PREFIX...",
    help="Stay within these uri prefixes, paths or file names.",
)
style_option = click.option(
    "--style",
    type=click.Choice(["engineering", "concise"]),
    help="A sectioned report, or the answer and its sources alone.  [default: ISTOK_STYLE, or engineering]",
)
_NO_SERVICES = "The map has no services. Ingest a repository, or run `istok sync` if you have just upgraded."
_NO_CALLS = "No calls to other services are known."
_TITLES = {"endpoint": "Endpoints", "outside API": "Outside APIs", "table": "Tables", "setting": "Settings"}


class _QuestionCommand(click.Command):
    """Lets one `--source` take several values, which click cannot do by itself."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = ["--source" if word.startswith("--source=") else word for word in args]
        ctx.allow_extra_args = True
        extra = super().parse_args(ctx, args)
        if not extra:
            return extra
        if "--source" not in given:
            ctx.fail("Put the question in quotes: it must be one argument.")
        words = [ctx.params["question"], *extra]
        question_first = given.index(words[0]) < given.index("--source")
        ctx.params["question"] = words.pop(0 if question_first else -1)
        ctx.params["sources"] += tuple(words)
        return []


@click.command(cls=_QuestionCommand)
@click.argument("question", metavar="QUERY")
@click.option(
    "--top-k",
    type=click.IntRange(1, MAX_TOP_K),
    default=DEFAULT_TOP_K,
    show_default=True,
    help="How many passages to list.",
)
@source_option
@json_option
def search(question: str, top_k: int, sources: tuple[str, ...], as_json: bool) -> None:
    """List the passages that match QUERY. Calls no LLM and needs no key."""
    _start_quickly(question)
    from istok.rag.answers.citations import search_answer
    from istok.rag.retrieval.evidence import find_passages
    from istok.rag.understanding.message import understand

    # A search needs no agent, and ADK takes longer to import than the search takes.
    message = understand(base(), question, mode="search", scope=Scope(sources))
    evidence = find_passages(base(), message.query, top_k=top_k, scope=message.scope)
    result = search_answer(message.text, evidence)
    _show_end(question, result, as_json, result.answer)


@click.command(cls=_QuestionCommand)
@click.argument("question", metavar="PATTERN")
@click.option("--path", default="", metavar="GLOB", help="Only files whose path holds this, or matches it.")
@click.option("-i", "--ignore-case", is_flag=True)
@click.option("-F", "--fixed-strings", "literal", is_flag=True, help="PATTERN is plain text.")
@source_option
@json_option
def grep(question: str, path: str, sources: tuple[str, ...], as_json: bool, **options: bool) -> None:
    """List every stored line that the regular expression PATTERN matches, with its uri."""
    from istok.rag.navigation.grep import Pattern, matching_lines
    from istok.rag.navigation.view import viewing

    with viewing(base(), Scope(sources)) as view:
        found = matching_lines(view, Pattern(question, **options), path)
        lines = chain(first := list(islice(found, 1)), found)
        show_result({"lines": lines}, (f"{line.uri}: {line.text}" for line in lines), as_json)
    if not (first or as_json):
        show("No match.", stderr=True)


@click.command(cls=_QuestionCommand)
@click.argument("question")
@style_option
@source_option
@click.option("--ingest", "locations", multiple=True, metavar="PATH", help="First add or update this source.")
@json_option
def ask(question: str, locations: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Answer QUESTION with checked citations. With no model set, quote the best passages."""
    _start_quickly(question)
    complete = not locations or _ingest(locations)
    asyncio.run(_show_answer(question, as_json, mode="rag", **options))
    sys.exit(0 if complete else 1)


@click.command(cls=_QuestionCommand)
@click.argument("question", metavar="TOPIC")
@style_option
@source_option
@json_option
def analyze(question: str, as_json: bool, **options: Any) -> None:
    """Write a report on TOPIC from the chosen sources, or from the whole base."""
    _start_quickly(question)
    asyncio.run(_show_answer(question, as_json, mode="analysis", **options))


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True)
def web(port: int) -> None:
    """Chat in ADK's developer page, on this machine only. For a team, use `istok serve`."""
    from google.adk.cli.cli_tools_click import main as adk

    import istok.agents

    threading.Thread(target=base().warm_up).start()
    folder = Path(istok.agents.__file__).parent
    # Without the flag, ADK would keep its chats inside the installed package.
    arguments = [str(folder), "--port", str(port), "--no_use_local_storage", "--no-reload"]
    adk.commands["web"].main(arguments, prog_name="istok web")


def _start_quickly(question: str) -> None:
    """For a process that asks one question and ends."""
    from istok.rag.retrieval.query import checked_question

    checked_question(question)
    short_lived.set()
    click.get_current_context().call_on_close(short_lived.clear)
    # The encoders load outside the GIL, on one core, while the rest is imported on another.
    threading.Thread(target=base().warm_up).start()


def _ingest(locations: tuple[str, ...]) -> bool:
    """Whether every file was read. The report goes to stderr, since stdout is the answer's."""
    from istok.rag.ingest.sync import ingest

    report = ingest(base(), locations)
    show("Ingested: " + "\n".join(ingest_lines(report)), stderr=True)
    show_warnings([*report.warnings, *(f"{problem.uri}: {problem.reason}" for problem in report.problems)])
    return not report.problems


async def _show_answer(question: str, as_json: bool, **options: Any) -> None:
    from istok.agents.asking import answer_async, stream_answer
    from istok.rag.answers.wording import stage_text

    if as_json:
        _show_end(question, await answer_async(question, **options), as_json)
        return
    language, steps = language_of(question), count()
    # Whether the answer's last line is still open, which is then no place for a status.
    has_text = False
    try:
        async for piece in stream_answer(question, stages=True, **options):
            if not has_text:
                show_status("")
            if isinstance(piece, str):
                has_text = True
                show(piece, newline=False)
            elif not isinstance(piece, Stage):
                _show_end(question, piece, as_json)
            # The first step is the question itself.
            elif piece.step and next(steps):
                show("\n" * has_text + f"· {stage_text(piece, language)}", stderr=True)
                has_text = False
            elif not has_text:
                show_status(stage_text(piece, language))
    finally:
        if not has_text:
            show_status("")


def _show_end(question: str, result: Answer, as_json: bool, text: str = "") -> None:
    """Remarks go to stderr, so that stdout holds the answer or the refusal and nothing else."""
    from istok.rag.answers.wording import check_note, places_to_look, remarks_on

    show_result(result, [text], as_json)
    language = language_of(question)
    remarks = [places_to_look(result, language), check_note(result, language), *remarks_on(result, language)]
    for remark in () if as_json else filter(None, remarks):
        show(f"\n{remark}", stderr=True)
    show_warnings(result.warnings)


@click.command("map")
@click.argument("service", required=False)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "mermaid"]),
    default="text",
    help="`mermaid` draws the services and their calls, or one service with its neighbours.",
)
@json_option
def show_map(service: str | None, form: str, as_json: bool) -> None:
    """List the services, or show one's endpoints, settings, tables, calls and topics."""
    from istok.rag.systems.listing import find_services, flowchart, list_services, rows_of, summary_of

    if as_json and form != "text":
        raise click.UsageError(f"Give either --json or --format {form}.")
    database = base().database
    system_map, services = find_services(database, Scope(), service)
    if as_json:
        listing = list_services(database, Scope(), service)
        show_result(listing if service is None else listing.services[0], (), as_json)
    elif form == "mermaid":
        show(flowchart(list_services(database, Scope(), service).services))
    elif service is None:
        for each in services:
            heading, *uses = summary_of(each)
            uses += [f"partly unknown: see `istok map {each.name}`"] if each.gaps else []
            show("\n  ".join([heading, each.folders[0] if each.folders else each.declarations[0].uri, *uses]))
    else:
        [found] = services
        aliases = [f"Other names: {', '.join(found.aliases)}"] if found.aliases else []
        show("\n".join([found.name, *aliases, *(f"Folder: {folder}" for folder in found.folders)]))
        for kind, rows in rows_of(found, system_map.given_to(found)).items():
            if rows or kind == "calls":
                show(f"\n{_TITLES.get(kind, kind.capitalize()) if rows else _NO_CALLS}")
            for row in rows:
                targets = (f"{label} at {place.uri}" for label, place in row.targets)
                show("\n    ".join([f"  {row.name} {row.detail}".rstrip(), row.stated.uri, *targets]))
    if not (services or as_json):
        show(_NO_SERVICES, stderr=form == "mermaid")
