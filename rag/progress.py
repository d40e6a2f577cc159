"""Progress of long work, on stderr."""

import sys
from collections.abc import Collection, Iterator
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")

# A bar costs more to set up than fewer items than this take.
_FEWEST_TRACKED = 1000


def progress_bar(description: str, total: int | None, unit: str) -> Any:
    """A bar to use in a `with` block. Quick work shows none, and a log file gets few updates."""
    on_terminal = sys.stderr.isatty()
    return tqdm(
        desc=description,
        total=total,
        unit=f" {unit}",
        file=sys.stderr,
        delay=0.5 if on_terminal else 2,
        mininterval=0.2 if on_terminal else 5,
        dynamic_ncols=True,
    )


def tracked(items: Collection[T], description: str, unit: str) -> Iterator[T]:
    """The items, with a bar that moves as they are taken."""
    if len(items) < _FEWEST_TRACKED:
        yield from items
        return
    with progress_bar(description, len(items), unit) as bar:
        for item in items:
            yield item
            bar.update()
