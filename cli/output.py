"""What the commands share. Results go to stdout, and warnings to stderr."""

import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click
from pydantic_core import to_json

if TYPE_CHECKING:
    from istok.rag.base import KnowledgeBase

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def base() -> "KnowledgeBase":
    from istok.rag.base import open_base

    return open_base()


def show(text: str, *, newline: bool = True, stderr: bool = False) -> None:
    """Print text that may come from documents, which must not drive the terminal."""
    click.echo(_CONTROL.sub("", text), nl=newline, err=stderr)


def show_status(text: str) -> None:
    """On a terminal, a line that whatever comes next is written over. "" clears it."""
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{text}\r", nl=False, err=True)


def show_result(result: object, lines: Iterable[str], as_json: bool) -> None:
    """The result as JSON, or its lines for a person. It may be a pydantic model, or hold some."""
    if as_json:
        click.echo(to_json(result, indent=2).decode())
    else:
        for line in lines:
            show(line)


def show_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        show(f"Warning: {warning}", stderr=True)
