"""The command that prints the map of a team's systems."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from istok.cli.output import json_option, show, show_json

if TYPE_CHECKING:
    from istok.rag.systems.listing import Call, Endpoint, ServiceListing, Table, Topic

_NO_SERVICES = "The map has no services. Ingest a repository, or run `istok sync` if you have just upgraded."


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
    from istok.rag.base import open_base
    from istok.rag.systems.listing import list_services
    from istok.rag.systems.mermaid import flowchart
    from istok.rag.values import Scope

    if as_json and form != "text":
        raise click.UsageError(f"Give either --json or --format {form}.")
    listing = list_services(open_base().database, Scope(), service)
    if as_json:
        show_json((listing if service is None else listing.services[0]).model_dump(mode="json"))
    elif form == "mermaid":
        show(flowchart(listing.services))
        if not listing.services:
            show(_NO_SERVICES, stderr=True)
    elif service is not None:
        _show_service(listing.services[0])
    elif not listing.services:
        show(_NO_SERVICES)
    else:
        for each in listing.services:
            _show_summary(each)


def _show_summary(service: "ServiceListing") -> None:
    counts = {
        "endpoints": len({each.name for each in service.endpoints}),
        "settings": len({each.name for each in service.settings}),
        "tables": len({each.name for each in service.tables}),
    }
    held = ", ".join(f"{kind}: {count}" for kind, count in counts.items() if count)
    show(f"{service.name} ({held})" if held else service.name)
    show(f"  {service.folders[0] if service.folders else service.declarations[0].uri}")
    if service.calls:
        show(f"  calls {', '.join(dict.fromkeys(each.service for each in service.calls))}")
    for verb, topics in (("publishes", service.publishes), ("consumes", service.consumes)):
        if topics:
            show(f"  {verb} {', '.join(dict.fromkeys(each.name for each in topics))}")
    if service.gaps:
        show(f"  partly unknown: see `istok map {service.name}`")


def _show_service(service: "ServiceListing") -> None:
    show(service.name)
    if service.aliases:
        show(f"Other names: {', '.join(service.aliases)}")
    for folder in service.folders:
        show(f"Folder: {folder}")
    _show_facts("Declared by", [(each.by, each.uri) for each in service.declarations])
    _show_facts("Endpoints", [(_endpoint_text(each), _endpoint_uris(each)) for each in service.endpoints])
    settings = [
        (f"{each.name} = {each.value}" if each.value else each.name, each.uri) for each in service.settings
    ]
    _show_facts("Settings", settings)
    _show_facts("Tables", [(_table_text(each), each.uri) for each in service.tables])
    _show_facts("Calls", [(_call_text(each), each.uri) for each in service.calls])
    _show_facts("Called by", [(_call_text(each), each.uri) for each in service.callers])
    if not service.calls:
        show("\nNo calls to other services are known.")
    _show_facts("Outside APIs", [(_call_text(each), each.uri) for each in service.outside])
    _show_facts("Publishes", [(_topic_text(each, "to"), each.uri) for each in service.publishes])
    _show_facts("Consumes", [(_topic_text(each, "from"), each.uri) for each in service.consumes])
    _show_facts("Not known", [(each.reason, each.uri) for each in service.gaps])


def _show_facts(title: str, facts: Sequence[tuple[str, str]]) -> None:
    if facts:
        show(f"\n{title}")
    for text, uri in facts:
        show(f"  {text}\n    {uri}")


def _endpoint_text(endpoint: "Endpoint") -> str:
    types = (("takes", endpoint.takes), ("returns", endpoint.returns))
    parts = [endpoint.handler, *(f"{verb} {', '.join(names)}" for verb, names in types if names)]
    return " -> ".join(filter(None, (endpoint.name, "; ".join(filter(None, parts)))))


def _endpoint_uris(endpoint: "Endpoint") -> str:
    handler = endpoint.handler_at
    is_elsewhere = handler and handler.chunk_id != endpoint.chunk_id
    return f"{endpoint.uri}\n    handled at {handler.uri}" if handler and is_elsewhere else endpoint.uri


def _topic_text(topic: "Topic", direction: str) -> str:
    peers = f" {direction} {', '.join(topic.services)}" if topic.services else ""
    return f"{topic.name} ({topic.kind}){peers}"


def _call_text(call: "Call") -> str:
    return call.service if call.address == call.service else f"{call.service} ({call.address})"


def _table_text(table: "Table") -> str:
    columns = ", ".join(table.columns)
    if table.is_altered:
        return f"{table.name} is altered" + (f" to add {columns}" if columns else "")
    return f"{table.name} ({columns})" if columns else table.name


COMMANDS = (show_map,)
