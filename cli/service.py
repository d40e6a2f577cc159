"""Commands for sharing a base: the chat service, MCP, API tokens and the move to team mode."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from istok.cli.output import base, json_option, show, show_result, show_warnings
from istok.config.environment import parse_duration
from istok.config.errors import StoreError, UsageError

if TYPE_CHECKING:
    from istok.rag.store.access.callers import Token, Tokens


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but loopback needs a token.")
@click.option(
    "--port", default=8080, show_default=True, type=click.IntRange(0, 65535), help="0: any free port."
)
@click.option("--sync-every", metavar="15m", help="Sync all sources this often; a minute at the least.")
def serve(host: str, port: int, sync_every: str | None) -> None:
    """Run the chat service: a web page, a REST API, OpenAI's routes and MCP."""
    from istok.api import server

    server.serve(host, port, None if sync_every is None else parse_duration(sync_every))


@click.command()
def mcp() -> None:
    """Offer search and answers to an MCP client on stdio."""
    from istok.api.mcp.server import create_server

    create_server().run("stdio")


@click.group()
def token() -> None:
    """Make, list and revoke the service's API tokens."""


@token.command("create")
@click.argument("user")
@click.option(
    "--source", "sources", multiple=True, metavar="PREFIX", help="Limit it to a path or uri; repeatable."
)
@click.option("--expires", metavar="90d", help="How long it works, such as 12h or 90d.  [default: for good]")
@click.option("--admin", is_flag=True, help="Let it manage sources and gaps. Not with --source.")
@click.option("--name", default="", help="What it is for; `istok token list` shows it.")
# `--source A B` limits the token to both, as it reads.
@click.argument("more", nargs=-1, metavar="")
def create_token(
    user: str, sources: tuple[str, ...], more: tuple[str, ...], expires: str | None, **options: Any
) -> None:
    """Print a new token for USER. From the first one on, every API request needs a token."""
    from istok.rag import uris
    from istok.rag.store.documents.origins import stored_prefixes
    from istok.rag.store.rows import is_empty, uri_filter

    if more and not sources:
        raise click.UsageError("Give one USER; sources go after --source.")
    sources += more
    lifetime = None if expires is None else parse_duration(expires)
    show(_tokens().create(user, sources, lifetime, **options))
    with base().database.reading() as connection:
        show_warnings(
            f"Nothing under {prefix} is in the base now."
            for source in sources
            for prefix in sorted(stored_prefixes(connection, source))
            if is_empty(connection, uri_filter(uris.spellings(prefix)))
        )


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List the tokens, without their secrets."""
    tokens = _tokens().all()
    if not (tokens or as_json):
        show("No tokens. Without them or sign-in, the service answers only on this machine.", stderr=True)
    width = max((len(item.user) for item in tokens), default=0)
    show_result(tokens, (_token_line(item, width) for item in tokens), as_json)


@token.command("revoke")
@click.argument("name", metavar="ID|TOKEN|USER")
def revoke_token(name: str) -> None:
    """Revoke a token, or all of a user's. Running services refuse it from their next request."""
    revoked = _tokens().revoke(name)
    show("\n".join(f"Revoked {item.id} of {item.user}." for item in revoked) or "Already revoked.")


@click.command()
@click.option(
    "--from", "folder", type=click.Path(path_type=Path), help="The base's folder.  [default: ISTOK_HOME]"
)
@json_option
def transfer(folder: Path | None, as_json: bool) -> None:
    """Copy a one-machine base into team mode.

    Documents, vectors, chats and tokens go to ISTOK_DATABASE_URL and ISTOK_CHROMA_URL. Uploads go to
    ISTOK_HOME. Nothing is read or embedded again, and the original stays as it is.
    """
    from istok.rag.ingest.uploads import take_over_uploads
    from istok.rag.store.database import Database
    from istok.rag.store.index.vectors import ChromaError
    from istok.rag.store.transfer import copy_base

    team = base()
    settings = team.settings
    if not settings.ISTOK_DATABASE_URL:
        raise UsageError("Set ISTOK_DATABASE_URL and ISTOK_CHROMA_URL to the servers to copy the base to.")
    home = (folder or settings.ISTOK_HOME).expanduser().resolve()
    embedded = settings.model_copy(update={"ISTOK_HOME": home, "ISTOK_DATABASE_URL": None})
    with closing(Database(embedded)) as source, team.ingesting():
        if not Path(source.location).is_file():
            raise UsageError(f"There is no base in {home}. Name its folder with --from.")
        counts = copy_base(source, team.database)
        take_over_uploads(team, home)
        try:
            team.vectors.mend()
        except ChromaError as error:
            raise StoreError(f"{error} All else is copied; `istok reindex` fills Chroma.") from error
    show_result(counts, [f"Copied {', '.join(f'{name}: {n}' for name, n in counts.items())}."], as_json)


def _token_line(item: "Token", width: int) -> str:
    limit = "the rights of a signed-in user" if item.personal else ", ".join(item.sources or ["all sources"])
    limit += "; administrator" if item.admin else ""
    limit += f"; until {item.expires_at:%Y-%m-%d %H:%M} UTC" if item.expires_at else ""
    limit += f"; last used {item.used_at:%Y-%m-%d %H:%M} UTC" if item.used_at else ""
    limit += f'; "{item.name}"' if item.name else ""
    return f"{item.id}  {item.user:{width}}  {item.created_at:%Y-%m-%d}  {item.state:7}  {limit}"


def _tokens() -> "Tokens":
    from istok.rag.store.access.callers import Tokens

    return Tokens(base().database)
