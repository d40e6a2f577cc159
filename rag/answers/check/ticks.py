"""A table cell that holds only "yes" or "no", compared with the cell of a source's table."""

import re
from collections.abc import Sequence

from istok.rag.answers.passages import Passage, Statement, roots

_TICK = re.compile(r"[*_ ]*(?:(?P<yes>да|есть|yes|true|[✅✓✔+])|нет|no|false|[❌✗✘])\W*", re.IGNORECASE)


def tick_of(cell: str) -> bool | None:
    match = _TICK.fullmatch(cell)
    return bool(match["yes"]) if match else None


def ticks_about(subject: str, passages: Sequence[Passage]) -> dict[bool, Statement]:
    """The rows that say yes or no where both the row's label and the column's name fit `subject` best."""
    words = roots(subject)
    fitting: dict[int, dict[bool, Statement]] = {}
    for row in (each for passage in passages for each in passage.statements if each.form == "row"):
        label = words & roots(row.fields[0][1]) if row.fields else frozenset()
        for name, cell in row.fields[1:]:
            column = words & roots(name)
            if label and column and (tick := tick_of(cell)) is not None:
                fitting.setdefault(len(label | column), {})[tick] = row
    return fitting[max(fitting)] if fitting else {}
