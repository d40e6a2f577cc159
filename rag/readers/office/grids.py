"""A sheet as the cells that it really has: one cell in the far corner costs no more than any other."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from openpyxl.utils import column_index_from_string

from istok.rag.readers.blocks import MAX_REPEATED_CELL_CHARS, clean
from istok.rag.readers.inline import comment, linked

# A string, or a cell as Excel and OpenDocument name it: $A2, [.$A2].
_TERM = re.compile(r'"([^"]*)"|(?:\[\.)?\$?([A-Z]{1,3})\$?(\d+)\]?')
_LINK_FORMULA = re.compile(rf"HYPERLINK\(((?:\s*(?:{_TERM.pattern})\s*&?)+)[,;)]")


@dataclass(slots=True)
class Grid:
    name: str = ""
    # By row from 1, then by column from 0.
    cells: dict[int, dict[int, str]] = field(default_factory=dict)
    # The first and last row, and the first and last column, of each merged cell.
    merges: list[tuple[int, int, int, int]] = field(default_factory=list)
    # The row at which each text box stands, and its text.
    boxes: list[tuple[int, str]] = field(default_factory=list)
    # Formulas that the file holds without a result.
    uncomputed: int = 0

    def put(self, row: int, column: int, text: str) -> None:
        if text := clean(text).strip():
            self.cells.setdefault(row, {})[column] = text

    def text(self, row: int, column: int) -> str:
        return self.cells.get(row, {}).get(column, "")

    def link(self, row: int, column: int, address: str | None) -> None:
        self.put(row, column, linked(self.text(row, column), address))

    def link_by_formulas(self, formulas: Iterable[tuple[int, int, str]]) -> None:
        """A HYPERLINK's address is mostly put together from a fixed part and a cell of the same row."""
        links = []
        for row, column, formula in formulas:
            terms = _TERM.findall(link[1]) if (link := _LINK_FORMULA.search(formula)) else []
            parts = [
                self.text(int(number), column_index_from_string(letters) - 1) if letters else text
                for text, letters, number in terms
            ]
            links.append((row, column, "".join(parts) if all(parts) else ""))
        for row, column, address in links:
            self.link(row, column, address)

    def comment(self, row: int, column: int, text: str) -> None:
        self.put(row, column, f"{self.text(row, column)} {comment(text)}")

    def rows(self) -> Iterator[tuple[list[str], int]]:
        """Each row's cells and number, without unused columns. One empty row stands for a run of them."""
        numbers = sorted(self.cells)
        used = sorted({column for row in self.cells.values() for column in row})
        # A cell that is alone in its row is a title, and no value of every column.
        titles = {top for top, *_ in self.merges if len(self.cells.get(top, ())) < 2}
        for top, bottom, left, right in self.merges:
            text = self.text(top, left)
            if text and len(text) <= MAX_REPEATED_CELL_CHARS:
                columns = used[bisect_left(used, left) : bisect_right(used, left if top in titles else right)]
                for number in numbers[bisect_left(numbers, top) : bisect_right(numbers, bottom)]:
                    self.cells[number] = dict.fromkeys(columns, text) | self.cells[number]
        position = {column: index for index, column in enumerate(used)}
        for number in numbers:
            row = self.cells[number]
            if number != numbers[0] and number - 1 not in self.cells:
                yield [], number - 1
            yield [row.get(column, "") for column in used[: position[max(row)] + 1]], number
