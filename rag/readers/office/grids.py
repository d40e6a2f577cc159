"""A sheet as the cells that it really has: one cell in the far corner costs no more than any other."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field

from istok.rag.readers.blocks import MAX_REPEATED_CELL_CHARS, clean


@dataclass(slots=True)
class Grid:
    name: str = ""
    # By row from 1, then by column from 0.
    cells: dict[int, dict[int, str]] = field(default_factory=dict)
    # First row, last row and column of each cell that is merged downwards.
    merges: list[tuple[int, int, int]] = field(default_factory=list)
    # Formulas that the file holds without a result.
    uncomputed: int = 0

    def put(self, row: int, column: int, text: str) -> None:
        if text := clean(text).strip():
            self.cells.setdefault(row, {})[column] = text

    def rows(self) -> Iterator[tuple[list[str], int]]:
        """Each row's cells and number, without unused columns. One empty row stands for a run of them."""
        numbers = sorted(self.cells)
        for first, last, column in self.merges:
            text = self.cells.get(first, {}).get(column)
            if text and len(text) <= MAX_REPEATED_CELL_CHARS:
                for number in numbers[bisect_right(numbers, first) : bisect_right(numbers, last)]:
                    self.cells[number].setdefault(column, text)
        used = sorted({column for row in self.cells.values() for column in row})
        position = {column: index for index, column in enumerate(used)}
        for number in numbers:
            row = self.cells[number]
            if number != numbers[0] and number - 1 not in self.cells:
                yield [], number - 1
            yield [row.get(column, "") for column in used[: position[max(row)] + 1]], number
