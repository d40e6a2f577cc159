"""A sheet as the cells that it really has: one cell in the far corner costs no more than any other."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from openpyxl.utils import column_index_from_string

from istok.rag.chunking.packing import Section
from istok.rag.readers.blocks import Block, block_sections, clean
from istok.rag.readers.inline import comment, linked
from istok.rag.readers.tables import Merges, merged_rows, table_sections
from istok.rag.uris import locator

# A string, or a cell as Excel and OpenDocument name it: $A2, [.$A2].
_TERM = re.compile(r'"([^"]*)"|(?:\[\.)?\$?([A-Z]{1,3})\$?(\d+)\]?')
_LINK_FORMULA = re.compile(rf"HYPERLINK\(((?:\s*(?:{_TERM.pattern})\s*&?)+)[,;)]")


@dataclass(slots=True)
class Sheet:
    name: str
    # By row from 1, then by column from 0.
    cells: dict[int, dict[int, str]] = field(default_factory=dict)
    merges: Merges = field(default_factory=dict)
    # The row at which each text box or picture stands, and its text.
    boxes: list[tuple[int, Sequence[Block]]] = field(default_factory=list)
    # What is written after a cell's text, and the terms of its link's address, wait until all cells are in.
    remarks: list[tuple[int, int, str]] = field(default_factory=list)
    links: dict[tuple[int, int], list[tuple[str, str, str]]] = field(default_factory=dict)

    def add(self, row: int, column: int, text: str) -> None:
        if text := clean(text).strip():
            self.cells.setdefault(row, {})[column] = f"{self._text(row, column)} {text}".lstrip()

    def merge(self, row: int, column: int, down: int, across: int) -> None:
        if down * across > 1:
            self.merges[row, column] = (row + down - 1, column + across - 1)

    def comment(self, row: int, column: int, text: str) -> None:
        self.remarks.append((row, column, comment(text)))

    def link(self, row: int, column: int, address: str) -> None:
        self.links.setdefault((row, column), [(address, "", "")])

    def formula(self, row: int, column: int, formula: str) -> None:
        """A HYPERLINK's address is mostly put together from a fixed part and a cell of the same row."""
        if link := _LINK_FORMULA.search(formula):
            self.links[row, column] = _TERM.findall(link[1])

    def sections(self) -> Iterator[Section]:
        addresses = {spot: [self._term(*term) for term in terms] for spot, terms in self.links.items()}
        for (row, column), parts in addresses.items():
            if all(parts) and (text := self._text(row, column)):
                self.cells[row][column] = linked(text, clean("".join(parts)))
        for remark in self.remarks:
            self.add(*remark)
        rows = merged_rows(self.cells, self.merges)
        yield from table_sections(((row, locator(sheet=self.name, row=n)) for row, n in rows), self.name)
        for number, blocks in self.boxes:
            for section in block_sections(blocks, locator(sheet=self.name, row=number)):
                yield replace(section, heading=self.name)

    def _text(self, row: int, column: int) -> str:
        return self.cells.get(row, {}).get(column, "")

    def _term(self, text: str, letters: str, row: str) -> str:
        return self._text(int(row), column_index_from_string(letters) - 1) if letters else text
