"""The `istok` command. Commands import what they need when they run, so `--help` stays instant."""

import atexit
import gc
import io
import os
import sys

import click

from istok.cli import evaluate, questions, service, sources
from istok.config import logs
from istok.config.errors import IstokError, UsageError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="istok")
def istok() -> None:
    """Cited answers from your team's documents, code and chats, in Russian and English."""


for command in (
    *(sources.ingest, sources.sync, sources.forget, sources.status, sources.reindex, sources.show_gaps),
    *(questions.search, questions.grep, questions.ask, questions.analyze, questions.web, questions.show_map),
    *(service.serve, service.mcp, service.token, service.transfer, evaluate.evaluate_sets),
):
    istok.add_command(command)


def main() -> None:
    # Start-up makes a million objects that stay. Collecting among them, then and at exit, takes a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # NumPy's matrices are small here, and its idle threads would spin on the cores that the encoders need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A pipe on Windows or under cron may default to an encoding with no Cyrillic.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        if not {"-h", "--help", "--version"}.intersection(sys.argv[1:]) and sys.argv[1:]:
            logs.configure_logging()
        istok()
    except IstokError as error:
        click.echo(f"Error: {logs.redact(str(error))}", err=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)


if __name__ == "__main__":
    main()
