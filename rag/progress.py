"""Progress of long work, on stderr."""

import sys
from typing import Any

from tqdm import tqdm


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
