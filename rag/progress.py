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
class _Work:
    """What this process is doing, for a worker that stores its progress in place of showing it."""

    is_shown: bool = True
    source: str | None = None
    stage_to_leave: str | None = None
    bars: dict[int, Any] = field(default_factory=dict)


_work = _Work()


class Interrupted(Exception):
    """The work was left between two of its steps."""


class _Bar(tqdm):  # type: ignore[misc]
    def update(self, n: float | None = 1) -> Any:
        if _work.stage_to_leave and _work.stage_to_leave == self.desc:
            raise Interrupted
        return super().update(n)


def interrupt(stage: str | None) -> None:
    """From now on, a step of this stage raises Interrupted."""
    _work.stage_to_leave = stage


def hide_bars() -> None:
    _work.is_shown = False


def working_on(source: str | None) -> None:
    _work.source = source


def current() -> dict[str, Any]:
    """The source in work, and the outermost bar's stage and counts."""
    counts = [{"stage": bar.desc, "done": bar.n, "total": bar.total} for bar in list(_work.bars.values())]
    return {"source": _work.source, **(counts[0] if counts else {})}


@contextmanager
def progress_bar(description: str, total: int | None, unit: str) -> Iterator[Any]:
    """Quick work shows no bar, and a log file gets few updates."""
    on_terminal = sys.stderr.isatty()
    shown = {"delay": 0.5 if on_terminal else 2, "mininterval": 0.2 if on_terminal else 5}
    # A disabled bar does not count.
    options = shown if _work.is_shown else {"delay": math.inf, "disable": False}
    with _Bar(
        desc=description, total=total, unit=f" {unit}", file=sys.stderr, dynamic_ncols=True, **options
    ) as bar:
        _work.bars[id(bar)] = bar
        try:
            yield bar
        finally:
            del _work.bars[id(bar)]


def tracked(items: Collection[T], description: str, unit: str) -> Iterator[T]:
    """The items, with a bar that moves as they are taken."""
    if len(items) < _FEWEST_TRACKED:
        yield from items
        return
    with progress_bar(description, len(items), unit) as bar:
        for item in items:
            yield item
            bar.update()
