"""Progress of long work, on stderr."""

import math
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")

# A bar costs more to set up than fewer items than this take.
_FEWEST_TRACKED = 1000


@dataclass
class Work:
    """What this process is doing, for a worker that stores its progress in place of showing it."""

    is_shown: bool = True
    source: str | None = None
    # A step of this stage raises Interrupted.
    stage_to_leave: str | None = None
    bars: dict[int, Any] = field(default_factory=dict)

    def report(self) -> dict[str, Any]:
        """The source in work, and the outermost bar's stage and counts."""
        counts = [{"stage": bar.desc, "done": bar.n, "total": bar.total} for bar in list(self.bars.values())]
        return {"source": self.source, **(counts[0] if counts else {})}


work = Work()


class Interrupted(Exception):
    """The work was left between two of its steps."""


class _Bar(tqdm):  # type: ignore[misc]
    def update(self, n: float | None = 1) -> Any:
        if work.stage_to_leave and work.stage_to_leave == self.desc:
            raise Interrupted
        return super().update(n)


@contextmanager
def progress_bar(description: str, total: int | None, unit: str) -> Iterator[Any]:
    """Quick work shows no bar, and a log file gets few updates."""
    on_terminal = sys.stderr.isatty()
    shown = {"delay": 0.5 if on_terminal else 2, "mininterval": 0.2 if on_terminal else 5}
    # A disabled bar does not count.
    options = shown if work.is_shown else {"delay": math.inf, "disable": False}
    with _Bar(
        desc=description, total=total, unit=f" {unit}", file=sys.stderr, dynamic_ncols=True, **options
    ) as bar:
        work.bars[id(bar)] = bar
        try:
            yield bar
        finally:
            del work.bars[id(bar)]


def tracked(items: Collection[T], description: str, unit: str, fewest: int = _FEWEST_TRACKED) -> Iterator[T]:
    """The items, with a bar that moves as they are taken."""
    if len(items) < fewest:
        yield from items
        return
    with progress_bar(description, len(items), unit) as bar:
        for item in items:
            yield item
            bar.update()
