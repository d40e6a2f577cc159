"""The command that prints the map of a team's systems."""

import click

from istok.cli.output import base, json_option, show, show_json
from istok.rag.values import Scope

_NO_SERVICES = "The map has no services. Ingest a repository, or run `istok sync` if you have just upgraded."
_NO_CALLS = "No calls to other services are known."
_TITLES = {"endpoint": "Endpoints", "outside API": "Outside APIs", "table": "Tables", "setting": "Settings"}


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
    from istok.rag.systems.listing import find_services, list_services, rows_of, summary_of
    from istok.rag.systems.mermaid import flowchart

    if as_json and form != "text":
        raise click.UsageError(f"Give either --json or --format {form}.")
    database = base().database
    system_map, services = find_services(database, Scope(), service)
    if as_json:
        listing = list_services(database, Scope(), service)
        show_json(listing if service is None else listing.services[0])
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
                leads = (f"{label} at {place.uri}" for label, place in row.leads)
                show("\n    ".join([f"  {row.name} {row.detail}".rstrip(), row.stated.uri, *leads]))
    if not (services or as_json):
        show(_NO_SERVICES, stderr=form == "mermaid")
