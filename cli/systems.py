"""The command that prints the map of a team's systems."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from istok.cli.output import json_option, show, show_json

if TYPE_CHECKING:
    from istok.rag.systems.listing import Call, Endpoint, ServiceListing, Table


@click.command("map")
@click.argument("service", required=False)
@json_option
def show_map(service: str | None, as_json: bool) -> None:
    """List the services, or show one's endpoints, settings, tables and calls."""
    from istok.rag.base import open_base
    from istok.rag.systems.listing import listing_of, service_called
    from istok.rag.systems.system_map import load_map

    with open_base().database.reading() as connection:
        system_map = load_map(connection, None)
    if service is not None:
        listing = listing_of(service_called(system_map, service))
        if as_json:
            show_json(listing.model_dump(mode="json"))
        else:
            _show_service(listing)
        return
    listings = [listing_of(each) for each in system_map.services]
    if as_json:
        show_json({"services": [each.model_dump(mode="json") for each in listings]})
    elif not listings:
        show("The map has no services. Ingest a repository, or run `istok sync` if you have just upgraded.")
    else:
        for each in listings:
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


def _show_service(service: "ServiceListing") -> None:
    show(service.name)
    if service.aliases:
        show(f"Other names: {', '.join(service.aliases)}")
    for folder in service.folders:
        show(f"Folder: {folder}")
    _show_facts("Declared by", [(each.by, each.uri) for each in service.declarations])
    _show_facts("Endpoints", [(_endpoint_text(each), each.uri) for each in service.endpoints])
    settings = [
        (f"{each.name} = {each.value}" if each.value else each.name, each.uri) for each in service.settings
    ]
    _show_facts("Settings", settings)
    _show_facts("Tables", [(_table_text(each), each.uri) for each in service.tables])
    _show_facts("Calls", [(_call_text(each), each.uri) for each in service.calls])
    _show_facts("Called by", [(_call_text(each), each.uri) for each in service.callers])


def _show_facts(title: str, facts: Sequence[tuple[str, str]]) -> None:
    if facts:
        show(f"\n{title}")
    for text, uri in facts:
        show(f"  {text}\n    {uri}")


def _endpoint_text(endpoint: "Endpoint") -> str:
    types = (("takes", endpoint.takes), ("returns", endpoint.returns))
    parts = [endpoint.handler, *(f"{verb} {', '.join(names)}" for verb, names in types if names)]
    return " -> ".join(filter(None, (endpoint.name, "; ".join(filter(None, parts)))))


def _call_text(call: "Call") -> str:
    return call.service if call.address == call.service else f"{call.service} ({call.address})"


def _table_text(table: "Table") -> str:
    columns = ", ".join(table.columns)
    if table.is_altered:
        return f"{table.name} is altered" + (f" to add {columns}" if columns else "")
    return f"{table.name} ({columns})" if columns else table.name


COMMANDS = (show_map,)
